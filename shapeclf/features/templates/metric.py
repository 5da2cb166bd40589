"""Within-class whitening, which discounts the differences that are common within a class."""

from collections.abc import Sequence
from functools import cached_property
from math import prod

import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.templates.poses import OUTLINE, Block, split

SHRINKAGE = 0.3  # Variance added in every direction, as a share of the mean.
MARKINGS_SHRINKAGE = 0.1
LEAST_VARIANCE = 0.02  # Of a unit descriptor; flawless training shapes must not make it brittle.
BATCH = 256  # Rows whitened at a time, which bounds the temporary arrays.


class Metric(msgspec.Struct, frozen=True, eq=False, dict=True):
    """Within-class covariance normalisation, in a form that commutes with every pose.

    Attributes
    ----------
    matrices : float32
        For each block, matrices over its channels: ``(waves, channels, channels)`` for a
        spectrum, and otherwise ``(channels, channels)``.
    centre : float32, (width,)
        What is taken from a descriptor first.
    """

    matrices: tuple[np.ndarray, ...]
    centre: np.ndarray

    def __post_init__(self) -> None:
        shapes = [matrix.shape for matrix in self.matrices]
        are_square = all(len(shape) in (2, 3) and shape[-1] == shape[-2] for shape in shapes)
        if not are_square or self.centre.shape != (sum(map(prod, self.blocks)),):
            shapes.append(self.centre.shape)
            raise ValueError(f"a template metric has arrays of the shapes {shapes}")
        for array in (*self.matrices, self.centre):
            check_array("a template metric", array, np.float32, most=1e5)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """The blocks of the descriptors that it takes."""
        return tuple((len(m), 2, m.shape[2]) if m.ndim == 3 else (len(m),) for m in self.matrices)

    @classmethod
    def fit(
        cls, rows: np.ndarray, residuals: np.ndarray, blocks: Sequence[Block], bends_weight: float
    ) -> "Metric":
        """Learn from descriptors, and from how each differs from its own template."""
        centre, matrices = rows.mean(axis=0, dtype=np.float32, keepdims=True), []
        for block, mean, part in zip(
            blocks, split(centre, blocks), split(residuals, blocks), strict=True
        ):
            if part.ndim > 2:
                mean[:, 1:] = mean[:, 0, 1] = 0  # Only what no pose changes may be taken away.
                part = part.swapaxes(0, 1).reshape(block[0], -1, block[2])
            shrinkage = SHRINKAGE if block in OUTLINE else MARKINGS_SHRINKAGE
            matrix = _whitening(part.swapaxes(-1, -2) @ part / len(rows), shrinkage)
            matrices.append(matrix * np.float32(bends_weight if block == OUTLINE[1] else 1))
        return cls(tuple(matrices), centre[0])

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """Multiply rows by the whitening matrix, without centring or scaling them."""
        whitened, blocks = np.empty(rows.shape, np.float32), self.blocks
        for matrix, old, new in zip(
            self.matrices, split(rows, blocks), split(whitened, blocks), strict=True
        ):
            if old.ndim > 2:
                old, new = old.transpose(1, 2, 0, 3), new.transpose(1, 2, 0, 3)
                matrix = matrix[:, None]
            np.matmul(old, matrix, out=new)
        return whitened

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """What descriptors are multiplied with to give their whitened products with some rows."""
        return Metric(tuple(m.swapaxes(-1, -2) for m in self.matrices), self.centre).whiten(rows)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Centre and whiten descriptors, and scale them to unit length."""
        result = np.empty(rows.shape, np.float32)
        for start in range(0, len(rows), BATCH):
            some = slice(start, start + BATCH)
            result[some] = unit(self.whiten(rows[some] - self.centre))
        return result


def unit(rows: np.ndarray) -> np.ndarray:
    """Scale rows to unit length."""
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-12)[:, None]


def _whitening(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    """Cholesky whitening: any root of the inverse gives the same cosines, and this is quickest."""
    variances = np.einsum("...ii->...i", covariance)
    floor = shrinkage * max(variances.sum(), LEAST_VARIANCE) / variances.size
    root = np.linalg.cholesky(covariance + floor * np.eye(covariance.shape[-1]), upper=True)
    return np.linalg.inv(root).astype(np.float32)
