"""Absolute size, which changes with the camera and so is used only on request."""

import re
from collections.abc import Sequence
from typing import Annotated

import cv2
import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.features.base import Feature, FeatureKind, Invariances, Mark
from shapeclf.features.measures import closed_lines
from shapeclf.features.region import Region
from shapeclf.segment.shape import Shape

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
    """Length, width and area, where one pixel of the original file is ``pixel`` units wide."""

    pixel: Annotated[float, msgspec.Meta(gt=0, le=1e12)] = 1.0
    unit: str = "px"

    @property
    def invariances(self) -> Invariances:
        return Invariances()

    def features(self) -> list[Feature]:
        unit = self.unit
        return [
            Feature(
                "length", f"diameter of the smallest circle around it, in {unit}", 1, None, unit
            ),
            Feature(
                "width", f"width of the smallest rectangle around it, in {unit}", 1, None, unit
            ),
            Feature("area", f"area without its holes, in square {unit}", 1, None, f"{unit}²"),
        ]

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        values = [[sizes[name] for name in names] for sizes in map(self._sizes, shapes)]
        return np.array(values, np.float32).reshape(len(shapes), len(names))

    def _sizes(self, shape: Shape) -> dict[str, float]:
        region, step = Region(shape), shape.step * shape.scale * self.pixel
        return {
            "length": region.length * step,
            "width": min(region.rectangle[1]) * step,
            "area": (region.filled_area - region.hole_area) * step**2,
        }

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        region = Region(shape)
        lines = {"length": region.circle_line(), "width": [cv2.boxPoints(region.rectangle)]}
        return [Mark(closed_lines(shape, lines.get(name, region.outlines)), "guide")]
