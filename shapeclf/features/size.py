"""Absolute size, which changes with the camera and so is used only on request."""

from collections.abc import Sequence
from typing import Annotated

import cv2
import msgspec
import numpy as np

from shapeclf.features.base import Feature, FeatureKind, Invariances, Mark
from shapeclf.features.measures import closed_lines
from shapeclf.features.region import Region
from shapeclf.segment.shape import Shape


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
