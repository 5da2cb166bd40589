"""How each feature is spread within each class of the training data."""

import warnings
from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from shapeclf._util.arrays import check_array

LEVELS = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)


class ClassQuantiles(msgspec.Struct, frozen=True, dict=True, eq=False):
    """The quantiles at `LEVELS`, as float32 ``(features, classes, levels)``; NaN where unknown."""

    names: tuple[str, ...]
    values: np.ndarray

    def __post_init__(self) -> None:
        if self.values.ndim != 3 or self.values.shape[::2] != (len(self.names), len(LEVELS)):
            raise ValueError(f"quantiles of shape {self.values.shape} do not fit their names")
        check_array("quantiles", self.values, np.float32)
        if np.isinf(self.values).any():
            raise ValueError("a quantile is infinite")

    @classmethod
    def measure(
        cls, names: Sequence[str], values: np.ndarray, labels: np.ndarray, classes: int
    ) -> "ClassQuantiles":
        """Summarise ``(rows, names)`` values by their class indices."""
        quantiles = np.full((len(names), classes, len(LEVELS)), np.nan, np.float32)
        quantile = np.nanquantile if np.isnan(values).any() else np.quantile
        with warnings.catch_warnings(action="ignore"):  # A column may be empty in a class.
            for label in np.unique(labels):
                quantiles[:, label] = quantile(values[labels == label], LEVELS, axis=0).T
        return cls(tuple(names), quantiles)

    def beside(self, other: "ClassQuantiles") -> "ClassQuantiles":
        """These features and some others."""
        return ClassQuantiles(self.names + other.names, np.concatenate([self.values, other.values]))

    def of(self, name: str) -> np.ndarray:
        """One feature's quantiles, as ``(classes, levels)``."""
        return self.values[self.names.index(name)]

    def usual(self, name: str) -> tuple[float, float]:
        """The ends of the range that holds most of every class."""
        own = self.of(name)
        return float(np.fmin.reduce(own[:, 1])), float(np.fmax.reduce(own[:, -2]))

    @cached_property
    def counts(self) -> frozenset[str]:
        """The features that seem to take whole numbers only."""
        is_whole = (np.nan_to_num(self.values[..., [0, -1]]) % 1 == 0).all(axis=(1, 2))
        return frozenset(name for name, whole in zip(self.names, is_whole, strict=True) if whole)

    @cached_property
    def scales(self) -> dict[str, float]:
        """The range over which each feature usually varies, never 0."""
        high, low = (
            np.fmax.reduce(self.values[..., -2], 1),
            np.fmin.reduce(self.values[..., 1], 1),
        )
        return dict(zip(self.names, np.where(high > low, high - low, 1).tolist(), strict=True))
