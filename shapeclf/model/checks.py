"""Printed checks that may decline to give the rules' answer."""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from shapeclf.model.columns import Columns, match_table
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.model.record import Share
from shapeclf.rules import tree
from shapeclf.rules.tree import RuleList

Status = Literal["ok", "uncertain", "unfamiliar", "too-small", "multiple", "blank", "error"]

LEEWAY = {"solidity": 0.06, "roundness": 0.1, "hole_share": 0.15, "elongation": 0.35}
"""The measures that tell a stranger, and the least room each gets beyond what training showed."""


class Range(msgspec.Struct, frozen=True):
    """The values of a feature that are familiar in one class, or in any when ``label`` is None."""

    label: str | None
    feature: str
    low: float
    high: float


class Familiarity(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a shape must keep to: a least match to its closest template, or ranges of features."""

    least_match: float | None = None
    ranges: tuple[Range, ...] = ()

    @classmethod
    def learn(
        cls,
        rules: RuleList,
        columns: Columns,
        labels: np.ndarray,
        classes: Sequence[str],
        quantiles: ClassQuantiles,
        measured: bool,
    ) -> "Familiarity":
        """Set limits a little beyond the training rows, and further beyond few of them.

        With ``measured``, the columns include the region measures.
        """
        if tree.uses_closest(rules) and (matches := match_table(columns, classes)) is not None:
            low, middle = np.quantile(matches.max(axis=1), (0.003, 0.5))
            return cls(float(np.floor(low - (0.1 + 15 / len(labels)) * (middle - low + 15))))
        if not measured:
            room = 0.5 + 20 / len(labels)
            names = tree.feature_names(rules)
            return cls(None, tuple(_range(None, n, quantiles.of(n), room, 0) for n in names))
        ranges = [
            _range(
                classes[label],
                name,
                quantiles.of(name)[label],
                0.15 + 4 / count,
                least * (1 + 3 / count),
            )
            for label, count in enumerate(np.bincount(labels))
            for name, least in LEEWAY.items()
            if count
        ]
        return cls(None, tuple(ranges))

    @property
    def features(self) -> list[str]:
        """The features that the ranges name."""
        return list(dict.fromkeys(limit.feature for limit in self.ranges))

    def strangers(
        self, columns: Columns, answers: np.ndarray, classes: Sequence[str]
    ) -> np.ndarray:
        """Whether each row is unlike the training rows of the class it was given."""
        strange = np.zeros(len(answers), bool)
        if self.least_match is not None and (matches := match_table(columns, classes)) is not None:
            strange |= matches.max(axis=1) < self.least_match
        for limit in self.ranges:
            outside = (columns[limit.feature] < limit.low) | (columns[limit.feature] > limit.high)
            strange |= (
                outside
                if limit.label is None
                else outside & (answers == classes.index(limit.label))
            )
        return strange


def _range(label: str | None, name: str, quantiles: np.ndarray, room: float, least: float) -> Range:
    low, high = float(np.nanmin(quantiles)), float(np.nanmax(quantiles))
    room = max(room * (high - low), least * max(low, 1)) or 1.0
    digits = 1 - int(np.floor(np.log10(room)))
    floor = -np.inf if label is None else 0.0  # No region measure is negative.
    return Range(label, name, max(round(low - room, digits), floor), round(high + room, digits))


class Checks(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The checks that hold whatever the rules are.

    ``least_span`` is in pixels of the original file; ``single`` declines several objects.
    """

    min_confidence: Share = 0.5
    least_span: float = 0.0
    single: bool = False

    def status(self, confidence: float, is_strange: bool, span: float, objects: int) -> Status:
        """The first reason to decline an answer, or ``ok``."""
        if self.single and objects > 1:
            return "multiple"
        if span < self.least_span:
            return "too-small"
        if is_strange:
            return "unfamiliar"
        return "uncertain" if confidence < self.min_confidence else "ok"
