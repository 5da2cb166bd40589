"""What the rule search is given: names and numbers, whatever they were measured on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Problem:
    """A labelled table.

    Attributes
    ----------
    values : (rows, features) float32 array
        NaN where a value is missing.
    names : sequence of str
        One for each feature.
    ranks : (features,) int array
        Of features that serve equally well, the one of lower rank is used.
    comparable : (features,) int array
        Features sharing an id of 0 or more may be compared with each other.
    labels : (rows,) int array
        Indices into `classes`.
    classes : sequence of str
    weights : (rows,) float array
        The cost of getting each row wrong.
    closest : (rows,) int array or None
        The class of each row's closest template. If given, every list ends with it.
    grains : (features,) float array or None
        Of conditions that serve equally well, one whose rows lie within its feature's grain of the
        threshold is avoided.
    """

    values: np.ndarray
    names: Sequence[str]
    ranks: np.ndarray
    comparable: np.ndarray
    labels: np.ndarray
    classes: Sequence[str]
    weights: np.ndarray
    closest: np.ndarray | None = None
    grains: np.ndarray | None = None

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The values by feature name, as `shapeclf.rules.apply.apply` takes them."""
        by_feature = np.ascontiguousarray(self.values.T, dtype=np.float32)
        return dict(zip(self.names, by_feature, strict=True))
