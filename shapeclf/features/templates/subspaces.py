"""How the shapes of each class vary, by which a stranger is told from them.

Templates are trained to tell classes apart, which makes them poor judges of what is foreign.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.templates.metric import Metric

STRANGENESS = "strangeness"
"""The feature that `Subspaces.strangeness` gives."""

CLUSTER = 60  # Shapes to a cluster, at least.
DIRECTIONS = 8  # Of a cluster; at most one for two shapes, so that none can be rebuilt.
MOST_ROWS = 400  # Means and directions in all, which bounds the file.
LEAST_SPREAD = 0.02  # Of a unit descriptor; flawless training shapes must not make it brittle.
OWN_SHARE = 0.75  # The weight of a cluster's own spread, beside the usual one, in its scale.
WHITENED_OWN_SHARE = 0.4  # Whitening has evened the clusters out already.
SLIGHT = 0.06  # A squared distance that fewer pixels, or a softer edge, may cause in any shape.
CLEAR_LEAD, AMBIGUITY = 10, 0.04  # Points of match, and what each that is missing costs.

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Subspaces(msgspec.Struct, frozen=True, dict=True, eq=False, forbid_unknown_fields=True):
    """Local PCA: each class is a few clusters of posed descriptors, each with its main directions.

    Attributes
    ----------
    labels
        Each cluster's class index, in rising order.
    means : float32, (clusters, width)
    directions : int8, (clusters, directions, width)
        Orthogonal rows of any length; those that a cluster does not use are 0.
    scales : float32, (clusters,)
        The squared distance that counts as a strangeness of 1.
    whitened
        The same in the templates' metric, which sees small differences where a class never varies.
    whitened_share, ambiguity_share
        The powers to which that second error, and `ambiguity`, count.
    """

    labels: tuple[int, ...]
    means: np.ndarray
    directions: np.ndarray
    scales: np.ndarray
    whitened: "Subspaces | None" = None
    whitened_share: Share = 0.6
    ambiguity_share: Share = 1.0

    def __post_init__(self) -> None:
        check_array("cluster means", self.means, np.float32, most=1e3)
        check_array("cluster directions", self.directions, np.int8)
        check_array("cluster scales", self.scales, np.float32, most=1e6)
        count, shapes = len(self.labels), (self.means.shape, self.directions.shape)
        if (
            self.directions.ndim != 3
            or self.means.shape != (count, self.directions.shape[2])
            or not (len(self.directions),) == self.scales.shape == (count,)
        ):
            raise ValueError(f"{count} clusters have arrays of the shapes {shapes}")
        if self.scales.min(initial=1) < 1e-6 or np.any(np.diff(self.labels) < 0):
            raise ValueError("the clusters have no scale, or are out of order")
        if self.whitened and self.whitened.means.shape[1] != self.means.shape[1]:
            raise ValueError("the whitened clusters differ in width")

    @classmethod
    def fit_both(cls, rows: np.ndarray, labels: np.ndarray, metric: Metric) -> "Subspaces":
        """`fit` posed descriptors as they are, and whitened."""
        whitened = cls.fit(metric.apply(rows), labels, WHITENED_OWN_SHARE)
        return msgspec.structs.replace(
            cls.fit(rows, labels), whitened=whitened, ambiguity_share=0.5
        )

    @classmethod
    def fit(cls, rows: np.ndarray, labels: np.ndarray, own_share: float = OWN_SHARE) -> "Subspaces":
        """Learn from posed descriptors in random order, by k-means and PCA within each class."""
        present, counts = np.unique(labels, return_counts=True)
        allowed = max(MOST_ROWS // len(present), 2)
        depth = min(DIRECTIONS, allowed - 1, int(counts.max()) // 2)
        owners, clusters = zip(
            *(
                (label, cluster)
                for label in present.tolist()
                for cluster in _clusters(rows[labels == label], allowed // (depth + 1))
            ),
            strict=True,
        )
        spreads = np.array([c.var(axis=0, ddof=len(c) > 1).sum() for c in clusters]) + LEAST_SPREAD
        usual = np.median(spreads)
        spreads[[len(cluster) < 3 for cluster in clusters]] = usual
        return cls(
            owners,
            np.array([cluster.mean(axis=0) for cluster in clusters], np.float32),
            np.array([_directions(cluster, depth) for cluster in clusters]),
            (spreads**own_share * usual ** (1 - own_share)).astype(np.float32),
        )

    @cached_property
    def slight(self) -> float:
        """The strangeness that counts for nothing, however alike the training shapes are."""
        return float(f"{SLIGHT / np.median(self.scales):.3g}")

    @cached_property
    def _axes(self) -> np.ndarray:
        """``directions`` at unit length, as ``(clusters, width, directions)``."""
        axes = self.directions.astype(np.float32)
        axes /= np.linalg.norm(axes, axis=2, keepdims=True).clip(1)
        return axes.swapaxes(1, 2)

    def strangeness(
        self, rows: np.ndarray, labels: np.ndarray, metric: Metric, matches: np.ndarray
    ) -> np.ndarray:
        """A geometric mean of the two `errors` of posed descriptors, and their `ambiguity`."""
        found = plain = self.errors(rows, labels)
        if self.whitened:
            share = self.whitened_share
            found = plain ** (1 - share) * self.whitened.errors(metric.apply(rows), labels) ** share
            # Whitening magnifies whatever flawless training shapes lack, however slight it is.
            found = np.minimum(
                found, np.where(plain < self.slight, (plain + self.slight) / 2, found)
            )
        return found * ambiguity(matches) ** self.ambiguity_share

    def errors(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each posed descriptor's reconstruction error in the nearest cluster of its given class.

        It is in units of that cluster's scale, so ragged classes are allowed more than neat ones.
        """
        found = np.zeros(len(rows), np.float32)
        for label in set(labels.tolist()).intersection(self.labels):
            first, ours = self.labels.index(label), labels == label
            own = slice(first, first + self.labels.count(label))
            offsets = rows[ours] - self.means[own, None]
            along = offsets @ self._axes[own]
            errors = np.einsum("cij,cij->ci", offsets, offsets) - np.square(along).sum(axis=2)
            found[ours] = errors.min(axis=0).clip(0) / self.scales[own][errors.argmin(axis=0)]
        return found


def ambiguity(matches: np.ndarray) -> np.ndarray:
    """What strangeness is multiplied by: strangers tend to fall between two classes.

    >>> ambiguity(np.array([[80.0, 50, 20], [80, 75, 20], [80, 80, 20]])).round(2)
    array([1.  , 1.22, 1.49])
    """
    second, first = np.partition(matches, -2, axis=1)[:, -2:].T
    return np.exp(AMBIGUITY * (CLEAR_LEAD - (first - second)).clip(0))


def _clusters(rows: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Lloyd's k-means. Clusters of a few outliers are left out."""
    centres = rows[: np.clip(len(rows) // CLUSTER, 1, most)]
    for _ in range(8 if len(centres) > 1 else 1):
        nearest = (rows @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
        members = (np.unique(nearest)[:, None] == nearest).astype(np.float32)
        centres = members @ rows / members.sum(axis=1, keepdims=True)
    return (rows[one > 0] for one in members if one.sum() >= min(len(rows), 8))


def _directions(cluster: np.ndarray, depth: int) -> np.ndarray:
    """The principal axes of some rows, from their Gram matrix, as int8 ``(depth, width)``."""
    some = cluster[: 3 * CLUSTER] - cluster.mean(axis=0)
    variances, weights = np.linalg.eigh(some @ some.T)
    count = min(depth, len(some) // 2, np.count_nonzero(variances > 1e-4))
    axes = weights[:, ::-1][:, :count].T @ some
    directions = np.zeros((depth, cluster.shape[1]), np.int8)
    directions[:count] = np.round(127 * axes / np.abs(axes).max(axis=1, keepdims=True))
    return directions
