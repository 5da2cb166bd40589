"""The feature ``deviation.CLASS``: the worst local misfit to good parts, where 1 is the limit."""

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar, NamedTuple

import cv2
import msgspec
import numpy as np
from msgspec.structs import replace

from shapeclf._util.arrays import check_array
from shapeclf.features.base import Feature, Invariances, Mark
from shapeclf.features.deviation.cells import CELL, CELLS, PATCH
from shapeclf.features.deviation.tolerance import Band, Patches
from shapeclf.features.deviation.window import Part, Weight, Window
from shapeclf.features.learning import LearnedKind
from shapeclf.features.places import Places
from shapeclf.segment.shape import Shape

SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])


class Inspection(NamedTuple):
    """What was found in one part.

    Attributes
    ----------
    place
        The worst point, as x, y from the corner of the patterns. ``point`` is it in the image.
    closest
        The good part whose patch there is most like this one's.
    of_patches, of_band
        The deviation of each patch, and the grey levels by which each pixel is outside the band.
    """

    deviation: float
    place: np.ndarray
    point: np.ndarray
    closest: int
    part: Part
    of_patches: np.ndarray
    of_band: np.ndarray


class Deviation(LearnedKind, frozen=True, tag="deviation"):
    """How far a part is from the good ones of the class ``label``.

    ``held_out`` is the sorted deviation of good parts from the others, and ``faults`` that of any
    faulty ones. Each part is scored in training by leaving it out, so `fit` is not used.

    The worst point of a patch is found against so many ``closest`` good ones, and ``band_say`` is
    what leaving the band counts for in that. Older files rest on their defaults.
    """

    label: str
    window: Window
    patches: Patches
    band: Band
    held_out: np.ndarray
    faults: np.ndarray
    closest: Annotated[int, msgspec.Meta(ge=1, le=64)] = 4
    band_say: Weight = 6.0

    needs_isolation: ClassVar[bool] = False
    is_family: ClassVar[bool] = False

    def __post_init__(self) -> None:
        window, patches = self.window, self.patches
        (rows, columns), parts = window.zone.shape, len(patches.patterns)
        if (
            not 0 < parts <= 4096
            or not self.held_out.size
            or (
                patches.patterns.shape != (parts, len(window.weights), rows // 2, columns // 2)
                or patches.pictures.shape != (parts, rows, columns)
                or patches.limits.shape != (rows // CELL - CELLS + 1, columns // CELL - CELLS + 1)
                or not self.band.low.shape == self.band.high.shape == window.sharp_size
                or not self.held_out.ndim == self.faults.ndim == 1
            )
        ):
            raise ValueError("the good parts do not fit their window")
        check_array("good deviations", self.held_out, np.float32, most=1e9)
        check_array("faulty deviations", self.faults, np.float32, most=1e9)

    @classmethod
    def possible_names(cls, classes: Sequence[str]) -> list[str]:
        return []

    @property
    def name(self) -> str:
        return f"deviation.{self.label}"

    @property
    def source(self) -> str:  # type: ignore[override]
        return "outline" if self.window.is_outline else "markings"

    @property
    def invariances(self) -> Invariances:
        alignment = self.window.alignment
        return Invariances(180 * alignment.turns, alignment.flips)

    @property
    def reads_frame(self) -> bool:
        return True

    def features(self) -> list[Feature]:
        words = f"the worst local misfit to parts that are {self.label}, where 1 is the usual limit"
        return [Feature(self.name, words)]

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        return np.array([[self.inspect(one).deviation] * len(names) for one in shapes], np.float32)

    def inspect(self, shape: Shape) -> Inspection:
        """Lay a part over the good ones, and find where it is least like any."""
        window, part = self.window, self.window.cut(shape)
        squares = self.patches.compare(part.patterns, window.weights)
        of_patches = self.patches.deviations(self.patches.misfits(squares))
        of_band = self.band.excess(part.sharp)
        _, worst, _, cell = cv2.minMaxLoc(of_patches)
        excess = of_band.max() / self.band.limit
        if excess > worst:
            is_worst = (of_band == of_band.max()).view(np.uint8)
            pixel = cv2.minMaxLoc(cv2.blur(of_band, (5, 5)), is_worst)[3]
            place = (np.array(pixel) + 0.5) / window.finer
            x, y = self._patch_at(place) // CELL
            goods = squares[y, x].argsort()
        else:
            goods = squares[cell[1], cell[0]].argsort()[: self.closest]
            place = self._peak(part, of_band, goods, CELL * np.array(cell))
        point = window.to_image(shape, part.pose, place)
        point = point.clip(0, np.subtract(shape.image.shape[1::-1], 1))
        deviation = round(float(max(worst, excess)), 3)
        return Inspection(deviation, place, point, int(goods[0]), part, of_patches, of_band)

    def with_pixels(self, ratio: float) -> "Deviation":
        """The same for a camera whose pixels are so many times as wide."""
        alignment = replace(self.window.alignment, pixel=self.window.alignment.pixel * ratio)
        spindle = self.window.spindle if math.isclose(ratio, 1) else None  # Its place is unknown.
        return replace(self, window=replace(self.window, alignment=alignment, spindle=spindle))

    def _peak(
        self, part: Part, of_band: np.ndarray, goods: np.ndarray, corner: np.ndarray
    ) -> np.ndarray:
        """Where a patch differs most from good ones, and all the more if it leaves the band."""
        gaps = self.patches.gaps(part.patterns, self.window.weights, goods, corner)
        (x, y), side = corner * self.window.finer, PATCH * self.window.finer
        outside = of_band[y : y + side, x : x + side] / self.band.limit
        heat = _spread(gaps, 3) * (1 + self.band_say * _spread(outside, 1.5))
        top = (heat - 0.8 * heat.max()).clip(0) + 1e-9
        return corner + 0.5 + (np.indices(top.shape)[::-1] * top).sum(axis=(1, 2)) / top.sum()

    def _patch_at(self, place: np.ndarray) -> np.ndarray:
        """The corner of the patch that is centred nearest a place."""
        last = np.subtract(self.window.zone.shape[::-1], PATCH)
        return (CELL * np.round((place - PATCH / 2) / CELL)).clip(0, last).astype(int)

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        found = self.inspect(shape)
        square = self.window.to_image(shape, found.part.pose, found.place + PATCH * (SQUARE - 0.5))
        return [Mark([square], "misfit" if found.deviation > 1 else "fit")]

    def locate(self, shape: Shape, name: str) -> Places:
        """The worst place alone gives the value."""
        return Places(self.inspect(shape).point[None], np.ones(1))


def _spread(values: np.ndarray, blur: float) -> np.ndarray:
    """Some values over a patch, at each of its pixels."""
    values = cv2.resize(values, (PATCH, PATCH), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(values, (0, 0), blur, borderType=cv2.BORDER_CONSTANT)
