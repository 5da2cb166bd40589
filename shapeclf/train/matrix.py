"""The numbers that the rule search sees."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shapeclf._util.sampling import class_weights
from shapeclf.errors import ShapeclfError
from shapeclf.features.base import Feature, FeatureKind
from shapeclf.features.learning import Learner
from shapeclf.model.columns import Columns, closest_class
from shapeclf.rules.apply import apply
from shapeclf.rules.problem import Problem
from shapeclf.rules.tree import RuleList


def excluded(name: str, patterns: Sequence[str]) -> bool:
    """Whether a feature is named, or matched with ``*`` and ``?``, by any pattern."""
    return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """Features by row. A row's learned features come from fits that left it out.

    ``kinds`` say how many templates a feature costs. ``sources`` are the learners behind the
    learned ones, each with the number of templates that it was asked for.
    """

    features: list[Feature]
    values: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    kinds: tuple[FeatureKind, ...] = ()
    sources: tuple[tuple[Learner, int], ...] = ()

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def beside(
        self, kind: FeatureKind, values: np.ndarray, source: tuple[Learner, int]
    ) -> "FeatureMatrix":
        """This matrix with the columns of a learned kind."""
        if twice := {feature.name for feature in kind.features()}.intersection(self.names):
            raise ShapeclfError(f"Two families of features give {min(twice)}. Leave one out.")
        return replace(
            self,
            features=self.features + kind.features(),
            values=np.concatenate([self.values, values], axis=1),
            kinds=(*self.kinds, kind),
            sources=(*self.sources, source),
        )

    def columns(self, rows: np.ndarray) -> Columns:
        """Some rows, by feature name."""
        return dict(zip(self.names, self.values[rows].T, strict=True))

    def apply(self, rules: RuleList, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The class that a list gives each of some rows, and the line that decides it."""
        columns = self.columns(rows)
        return apply(rules, columns, self.classes, closest_class(columns, self.classes), len(rows))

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
            np.array([self.features[i].grain for i in used]),
        )
