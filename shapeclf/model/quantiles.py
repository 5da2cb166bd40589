"""How each feature is spread within each class of the training data."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.base import match_name

LEVELS = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
MANY_CLASSES = 100  # Above this, a match keeps the spread of its own class and of all the rest.


class ClassQuantiles(msgspec.Struct, frozen=True, dict=True, eq=False):
    """The quantiles at `LEVELS`, as float32 ``(features, classes, levels)``; NaN where unknown.

    The features in ``owners`` each belong to one class. They are left out of ``values``, and
    ``pooled`` holds them as ``(owners, 2, levels)``: that class, and the envelope of the others.
    """

    names: tuple[str, ...]
    values: np.ndarray
    owners: dict[str, int] = {}
    pooled: np.ndarray | None = None

    def __post_init__(self) -> None:
        full = sum(name not in self.owners for name in self.names)
        if self.values.ndim != 3 or self.values.shape[::2] != (full, len(LEVELS)):
            raise ValueError(f"quantiles of shape {self.values.shape} do not fit their names")
        if self._pairs.shape != (len(self.owners), 2, len(LEVELS)) or not all(
            0 <= label < self.values.shape[1] for label in self.owners.values()
        ):
            raise ValueError("the pooled quantiles do not fit their classes")
        for array in (self.values, self._pairs):
            check_array("quantiles", array, np.float32)
            if np.isinf(array).any():
                raise ValueError("a quantile is infinite")

    @property
    def _pairs(self) -> np.ndarray:
        return np.empty((0, 2, len(LEVELS)), np.float32) if self.pooled is None else self.pooled

    @cached_property
    def _rows(self) -> dict[str, np.ndarray]:
        full = (name for name in self.names if name not in self.owners)
        return dict(zip([*full, *self.owners], [*self.values, *self._pairs], strict=True))

    @classmethod
    def measure(
        cls, names: Sequence[str], values: np.ndarray, labels: np.ndarray, classes: int
    ) -> "ClassQuantiles":
        """Summarise ``(rows, names)`` values by their class indices."""
        quantiles = np.full((len(names), classes, len(LEVELS)), np.nan, np.float32)
        quantile = np.nanquantile if np.isnan(values).any() else np.quantile
        for label in np.unique(labels):
            own = values[labels == label]
            if (known := ~np.isnan(own).all(axis=0)).any():
                quantiles[known, label] = quantile(own[:, known], LEVELS, axis=0).T
        return cls(tuple(names), quantiles)

    def compact(self, classes: Sequence[str]) -> "ClassQuantiles":
        """Pool the matches of many classes, whose quantiles would grow with the square of them."""
        if len(classes) <= MANY_CLASSES:
            return self
        owners = {match_name(c): n for n, c in enumerate(classes) if match_name(c) in self._rows}
        return self._of_rows({name: self.of(name) for name in self.names}, owners)

    def updated(self, changes: Mapping[str, np.ndarray | float]) -> "ClassQuantiles":
        """The same features, some of them with other ``(classes, levels)`` quantiles."""
        rows = {name: changes[name] if name in changes else self.of(name) for name in self.names}
        return self._of_rows(rows, self.owners)

    def _of_rows(
        self, rows: Mapping[str, np.ndarray | float], owners: dict[str, int]
    ) -> "ClassQuantiles":
        shape = self.values.shape[1:]
        whole = {name: np.broadcast_to(row, shape) for name, row in rows.items()}
        values = np.array([row for name, row in whole.items() if name not in owners], np.float32)
        pairs = [_pooled(whole[name], label) for name, label in owners.items()]
        pooled = np.array(pairs, np.float32) if pairs else None
        return ClassQuantiles(self.names, values.reshape(-1, *shape), owners, pooled)

    def beside(self, other: "ClassQuantiles") -> "ClassQuantiles":
        """These features and some others, which are not pooled."""
        values = np.concatenate([self.values, other.values])
        return ClassQuantiles(self.names + other.names, values, self.owners, self.pooled)

    def with_classes(self, count: int, names: Sequence[str]) -> "ClassQuantiles":
        """The same with further classes and further features, of which nothing is known."""
        room = (0, len(names)), (0, count), (0, 0)
        values = np.pad(self.values, room, constant_values=np.nan)
        return ClassQuantiles((*self.names, *names), values, self.owners, self.pooled)

    def of(self, name: str) -> np.ndarray:
        """One feature's quantiles, as ``(classes, levels)``."""
        if name not in self.owners:
            return self._rows[name]
        return self._rows[name][(np.arange(self.values.shape[1]) != self.owners[name]).astype(int)]

    def usual(self, name: str) -> tuple[float, float]:
        """The ends of the range that holds most of every class."""
        own = self._rows[name]
        return float(np.fmin.reduce(own[:, 1])), float(np.fmax.reduce(own[:, -2]))

    @cached_property
    def counts(self) -> frozenset[str]:
        """The features that seem to take whole numbers only."""
        ends = {name: np.nan_to_num(row[:, [0, -1]]) for name, row in self._rows.items()}
        return frozenset(name for name in ends if (ends[name] % 1 == 0).all())

    @cached_property
    def scales(self) -> dict[str, float]:
        """The range over which each feature usually varies, never 0."""
        ends = {name: self.usual(name) for name in self.names}
        return {n: float(np.float32(b - a)) if b > a else 1.0 for n, (a, b) in ends.items()}


def _pooled(quantiles: np.ndarray, label: int) -> np.ndarray:
    """One class's quantiles, and those that span every other class's."""
    others, middle = np.delete(quantiles, label, axis=0), LEVELS.index(0.5)
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    return np.stack(
        [quantiles[label], np.r_[low[:middle], (low + high)[middle] / 2, high[-middle:]]]
    )
