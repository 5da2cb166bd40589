"""Within-class whitening, which discounts the differences that are common within a class."""

import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.templates.bends import BENDS
from shapeclf.features.templates.poses import SKETCH, WIDTH, sketches
from shapeclf.features.templates.sketch import CHANNELS, WAVES

SHRINKAGE = 0.3  # Variance added in every direction, as a share of the mean.
LEAST_VARIANCE = 0.02  # Of a unit descriptor; flawless training shapes must not make it brittle.


class Metric(msgspec.Struct, frozen=True, eq=False):
    """A linear map that shrinks whatever varies within classes, and commutes with every pose.

    Each wave of the sketch has its own symmetric matrix over the channels; the bends have one.
    """

    sketch: np.ndarray
    bends: np.ndarray
    centre: np.ndarray

    def __post_init__(self) -> None:
        shapes = (self.sketch.shape, self.bends.shape, self.centre.shape)
        if shapes != ((WAVES, CHANNELS, CHANNELS), (BENDS, BENDS), (WIDTH,)):
            raise ValueError(f"a template metric has arrays of the shapes {shapes}")
        for array in (self.sketch, self.bends, self.centre):
            check_array("a template metric", array, np.float32, most=1e5)

    @classmethod
    def fit(cls, rows: np.ndarray, residuals: np.ndarray, bends_weight: float) -> "Metric":
        """Learn from descriptors, and from how each differs from its own template."""
        waves = sketches(residuals).transpose(1, 0, 2, 3).reshape(WAVES, -1, CHANNELS)
        profiles = residuals[:, SKETCH:]
        centre = rows.mean(axis=0, keepdims=True)
        # Only what no pose changes may be taken away.
        sketches(centre)[:, 1:] = sketches(centre)[:, 0, 1] = 0
        return cls(
            _whitening(waves.swapaxes(1, 2) @ waves / len(rows)),
            _whitening(profiles.T @ profiles / len(rows)) * np.float32(bends_weight),
            centre[0],
        )

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Centre and whiten descriptors, and scale them to unit length."""
        rows = rows - self.centre
        waves = sketches(rows).transpose(1, 0, 2, 3).reshape(WAVES, -1, CHANNELS) @ self.sketch
        sketches(rows)[:] = waves.reshape(WAVES, len(rows), 2, CHANNELS).swapaxes(0, 1)
        rows[:, SKETCH:] = rows[:, SKETCH:] @ self.bends
        return unit(rows)


def unit(rows: np.ndarray) -> np.ndarray:
    """Scale rows to unit length."""
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-12)[:, None]


def _whitening(covariance: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(covariance)
    floor = SHRINKAGE * max(variances.sum(), LEAST_VARIANCE) / variances.size
    scaled = axes / np.sqrt(variances.clip(0) + floor)[..., None, :]
    return (scaled @ axes.swapaxes(-1, -2)).astype(np.float32)
