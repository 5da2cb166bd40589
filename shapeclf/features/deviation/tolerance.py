"""The two tests of a part against good ones: its patches, and the band of tones at each pixel."""

from functools import cached_property
from typing import Annotated

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.deviation.cells import PATCH, SHIFTS, padded

SAMPLES = (PATCH // 2) ** 2


class Band(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A grey hit-or-miss element: the least and greatest tone of good parts at each pixel.

    ``limit`` is how far the tones of three by three pixels may lie outside it, on average.
    """

    low: np.ndarray
    high: np.ndarray
    limit: Annotated[float, msgspec.Meta(ge=1, le=1e4)] = 1.0

    def __post_init__(self) -> None:
        check_array("least tones", self.low, np.uint8)
        check_array("greatest tones", self.high, np.uint8)

    def excess(self, sharp: np.ndarray) -> np.ndarray:
        """How far outside the band a picture is about each pixel, in grey levels."""
        outside = cv2.max(cv2.subtract(self.low, sharp), cv2.subtract(sharp, self.high))
        return cv2.blur(outside, (3, 3))


class Patches(msgspec.Struct, frozen=True, dict=True, eq=False, forbid_unknown_fields=True):
    """Good parts, and how far a patch may be from the closest of theirs at the same place.

    Attributes
    ----------
    patterns : uint8, (parts, channels, rows / 2, columns / 2)
        Every other pixel of each part's patterns.
    pictures : uint8, (parts, rows, columns)
        The parts themselves, which are only shown.
    limits : float32
        For each patch, on its `misfits`.
    """

    patterns: np.ndarray
    pictures: np.ndarray
    limits: np.ndarray

    def __post_init__(self) -> None:
        check_array("good patterns", self.patterns, np.uint8)
        check_array("good pictures", self.pictures, np.uint8)
        check_array("limits", self.limits, np.float32, most=1e6)
        if self.limits.min() < 1e-3:
            raise ValueError("a limit on deviation is not positive")

    @cached_property
    def _memory(self) -> np.ndarray:
        from shapeclf.features.deviation.nearest import interleaved  # Loads Numba.

        return interleaved(self.patterns)

    def compare(self, patterns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each patch's squared difference from each good part's: ``(rows, columns, parts)``."""
        from shapeclf.features.deviation.nearest import distances

        return distances(self._memory, patterns, weights)[..., : len(self.patterns)]

    def peak(
        self, patterns: np.ndarray, weights: np.ndarray, good: int, corner: np.ndarray
    ) -> np.ndarray:
        """Where the patch at ``corner`` differs most from one good part's. Both are x, y."""
        (x, y), side = corner, PATCH // 2
        theirs = self.patterns[good, :, y // 2 :, x // 2 :][:, :side, :side]
        ours = padded(patterns)[:, y:, x:]
        gaps = [
            np.tensordot(weights**2, (ours[:, i::2, j::2][:, :side, :side] - theirs) ** 2, 1)
            for i, j in SHIFTS
        ]
        shift = int(np.argmin([gap.sum() for gap in gaps]))
        smooth = cv2.GaussianBlur(gaps[shift], (0, 0), 1, borderType=cv2.BORDER_CONSTANT)
        return corner + 2 * np.array(cv2.minMaxLoc(smooth)[3]) + SHIFTS[shift, ::-1] - 0.5


def misfits(squares: np.ndarray) -> np.ndarray:
    """The root mean square to the closest good patch, evened out among overlapping patches."""
    return cv2.GaussianBlur(np.sqrt(squares.min(axis=2) / SAMPLES), (5, 5), 0.7)
