"""The numbers that the rule search sees."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shapeclf.features.base import Feature, match_name
from shapeclf.rules.apply import apply
from shapeclf.rules.problem import Problem
from shapeclf.rules.tree import RuleList
from shapeclf.train.splits import class_weights

Columns = dict[str, np.ndarray]


def closest_class(columns: Columns, classes: Sequence[str]) -> np.ndarray | None:
    """The class of each row's closest template, if the matches are among the columns."""
    matches = match_table(columns, classes)
    return None if matches is None else matches.argmax(axis=1)


def match_table(columns: Columns, classes: Sequence[str]) -> np.ndarray | None:
    """Each row's match to each class, if the matches are among the columns."""
    names = [match_name(label) for label in classes]
    return np.array([columns[n] for n in names]).T if all(n in columns for n in names) else None


def excluded(name: str, patterns: Sequence[str]) -> bool:
    """Whether a feature is named, or matched with ``*`` and ``?``, by any pattern."""
    return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """Features by row. A row's template matches come from templates learned without it.

    ``templates`` is how many were asked for, or 0 when the sheet has no matches.
    """

    features: list[Feature]
    values: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    templates: int = 0

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def beside(
        self, features: list[Feature], values: np.ndarray, templates: int = 0
    ) -> "FeatureMatrix":
        """This sheet with further columns."""
        values = np.concatenate([self.values, values], axis=1)
        return replace(self, features=self.features + features, values=values, templates=templates)

    def columns(self, rows: np.ndarray) -> Columns:
        """Some rows, by feature name."""
        return dict(zip(self.names, self.values[rows].T, strict=True))

    def answers(self, rules: RuleList, rows: np.ndarray) -> np.ndarray:
        """The class that a list gives each of some rows."""
        columns = self.columns(rows)
        return apply(rules, columns, self.classes, closest_class(columns, self.classes), len(rows))[
            0
        ]

    def problem(self, rows: np.ndarray, names: Sequence[str], closest: bool) -> Problem:
        """A search over some rows and features, for lists that end in a class or the closest."""
        wanted = set(names)
        used = [i for i, name in enumerate(self.names) if name in wanted]
        units = [self.features[i].unit for i in used]
        return Problem(
            self.values[rows][:, used],
            [self.names[i] for i in used],
            np.array([self.features[i].rank for i in used], int),
            np.array([units.index(unit) if unit else -1 for unit in units], int),
            self.labels[rows],
            self.classes,
            class_weights(self.labels[rows]),
            closest_class(self.columns(rows), self.classes) if closest else None,
        )
