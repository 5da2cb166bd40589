"""Absolute size, which changes with the camera and so is used only on request."""

import re
from collections.abc import Sequence
from typing import Annotated

import cv2
import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.features.base import Feature, FeatureKind, Invariances, Mark
from shapeclf.features.measures import Measure, closed_lines
from shapeclf.features.region import Region
from shapeclf.segment.shape import Shape

SIZES = {
    "length": Measure(
        "diameter of the smallest circle around it", lambda r: r.length, Region.circle_line
    ),
    "width": Measure(
        "width of the smallest rectangle around it",
        lambda r: min(r.rectangle[1]),
        lambda r: [cv2.boxPoints(r.rectangle)],
    ),
    "area": Measure("area without its holes", lambda r: r.filled_area - r.hole_area),
    "least_hole_diameter": Measure(
        "least diameter of any hole (0 without holes)",
        lambda r: r.least_hole,
        lambda r: r.hole_line(is_least=True),
    ),
    "greatest_hole_diameter": Measure(
        "greatest diameter of any hole (0 without holes)",
        lambda r: r.greatest_hole,
        lambda r: r.hole_line(is_least=False),
    ),
    "hole_distance": Measure(
        "offset of the centre of its holes from its own",
        lambda r: r.hole_offset,
        Region.offset_lines,
    ),
}
METRES = {"m": 1, "cm": 0.01, "mm": 1e-3, "um": 1e-6, "μm": 1e-6, "nm": 1e-9, "in": 0.0254}


def in_unit(length: str, unit: str) -> float:
    """Read a length as a number of some unit, which is also that of a bare number.

    >>> in_unit("50um", "mm"), in_unit("0.2", "mm")
    (0.05, 0.2)
    """
    match = re.fullmatch(r"(\d*\.?\d+(?:[eE][-+]?\d+)?)\s*([^\W\d]*)", length.strip())
    if not match or not 1e-12 <= float(match[1]) <= 1e12:
        raise ShapeclfError(f"The pixel size {length!r} is not a length such as 0.05mm.")
    given, own = (match[2] or unit).casefold(), unit.casefold()
    if given == own:
        return float(match[1])
    if not {given, own} <= METRES.keys():
        raise ShapeclfError(
            f"This model measures in {unit}, which {match[2]} cannot be turned into. "
            "Give the pixel size as a bare number, in the model's unit."
        )
    return float(f"{float(match[1]) * METRES[given] / METRES[own]:.12g}")


class Size(FeatureKind, tag="size", frozen=True):
    """Lengths and the area, where one pixel of the original file is ``pixel`` units wide."""

    pixel: Annotated[float, msgspec.Meta(gt=0, le=1e12)] = 1.0
    unit: str = "px"

    @property
    def invariances(self) -> Invariances:
        return Invariances()

    def features(self) -> list[Feature]:
        features = []
        for name, measure in SIZES.items():
            unit, suffix = (f"square {self.unit}", "²") if name == "area" else (self.unit, "")
            words = f"{measure.words}, in {unit}"
            features.append(Feature(name, words, 1, None, self.unit + suffix))
        return features

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        values = [self._sizes(shape, names) for shape in shapes]
        return np.array(values, np.float32).reshape(len(shapes), len(names))

    def _sizes(self, shape: Shape, names: Sequence[str]) -> list[float]:
        region, step = Region(shape), shape.step * shape.scale * self.pixel
        return [SIZES[name].value(region) * step ** (1 + (name == "area")) for name in names]

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        return [Mark(closed_lines(shape, SIZES[name].lines(Region(shape))), "guide")]
