"""The two tests of a part against good ones: its patches, and the band of tones at each pixel."""

from functools import cached_property
from typing import Annotated

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.deviation.cells import PATCH, SHIFTS, padded
from shapeclf.features.deviation.window import Blur, Share

SAMPLES = (PATCH // 2) ** 2
IGNORED = 1e5  # The limit away from the part.

Ratio = Annotated[float, msgspec.Meta(ge=0.01, le=100)]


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
    level
        The usual `level_of` a good part.
    quantile, levels, give
        Which of a part's misfits is its level; the bounds on that, over the usual level; and the
        power of it by which the limits move. Older files rest on these defaults, and the next.
    evening
        The blur of misfits among overlapping patches.
    """

    patterns: np.ndarray
    pictures: np.ndarray
    limits: np.ndarray
    level: Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)] = 1.0
    quantile: Share = 0.75
    levels: tuple[Ratio, Ratio] = (0.75, 1.3)
    give: Share = 0.7
    evening: Blur = 0.7

    def __post_init__(self) -> None:
        check_array("good patterns", self.patterns, np.uint8)
        check_array("good pictures", self.pictures, np.uint8)
        check_array("limits", self.limits, np.float32, most=1e6)
        if not 1e-3 <= self.limits.min() < IGNORED:
            raise ValueError("the limits on deviation are out of range")

    @cached_property
    def _memory(self) -> np.ndarray:
        from shapeclf.features.deviation.nearest import interleaved  # Loads Numba.

        return interleaved(self.patterns)

    def compare(self, patterns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each patch's squared difference from each good part's: ``(rows, columns, parts)``."""
        from shapeclf.features.deviation.nearest import distances

        return distances(self._memory, patterns, weights)[..., : len(self.patterns)]

    def misfits(self, squares: np.ndarray) -> np.ndarray:
        """The root mean square to the closest good patch, evened out among overlapping patches."""
        return cv2.GaussianBlur(np.sqrt(squares.min(axis=2) / SAMPLES), (5, 5), self.evening)

    def deviations(self, misfit: np.ndarray) -> np.ndarray:
        """Each patch's misfit over its limit, which gives a little where a part misfits all over.

        Other light or another finish raises every patch, and a fault only a few.
        """
        level = np.clip(self.level_of(misfit) / self.level, *self.levels)
        return misfit / self.limits / np.float32(level**self.give)

    def level_of(self, misfit: np.ndarray) -> float:
        """An upper quantile of a part's misfits over their limits."""
        return float(np.quantile((misfit / self.limits)[self.limits < IGNORED], self.quantile))

    def gaps(
        self, patterns: np.ndarray, weights: np.ndarray, goods: np.ndarray, corner: np.ndarray
    ) -> np.ndarray:
        """The mean squared difference from some good parts, over the patch at ``corner``: x, y."""
        (x, y), side = corner, PATCH // 2
        theirs = self.patterns[goods, :, y // 2 :, x // 2 :][..., :side, :side]
        ours = padded(patterns)[:, y:, x:]
        shifted = np.array([ours[:, i::2, j::2][:, :side, :side] for i, j in SHIFTS])
        gaps = np.einsum("c,gscyx->gsyx", weights**2, (shifted - theirs[:, None]) ** 2)
        return gaps[np.arange(len(goods)), gaps.sum(axis=(2, 3)).argmin(axis=1)].mean(axis=0)
