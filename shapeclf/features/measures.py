"""Named region measures, which ignore position, rotation and scale."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import cv2
import msgspec
import numpy as np

from shapeclf.features.base import Feature, FeatureKind, Invariances, Mark
from shapeclf.features.places import Places
from shapeclf.features.region import CIRCLE, Region
from shapeclf.segment.outline import as_pairs
from shapeclf.segment.shape import Shape

PLAINEST = ("holes", "solidity", "elongation", "roundness", "dents")
COUNTS = ("holes", "pieces", "dents", "teeth")
GRAIN = 0.02  # Every measure is a count, or a ratio of about 1.


class Measure(NamedTuple):
    """What a number means, how it is computed, and the closed lines that show it.

    ``blame`` says how much each point of the edge adds to it, where some add more than others.
    """

    words: str
    value: Callable[[Region], float]
    lines: Callable[[Region], Sequence[np.ndarray]] = lambda region: region.outlines
    blame: Callable[[Region], np.ndarray] | None = None
    suffix: str = ""


def _hull(region: Region) -> list[np.ndarray]:
    return [region.hull]


def _dent_floors(region: Region) -> list[np.ndarray]:
    depths, floors = region.dents
    shown = floors[depths >= min(region.least_dent, depths.max())]
    return [region.hull, *(as_pairs(floor + region.length / 40 * CIRCLE) for floor in shown)]


def _under_hull(region: Region) -> np.ndarray:
    return region.under_hull**2


def _tooth_marks(region: Region) -> list[np.ndarray]:
    rim = region.length / 90 * CIRCLE
    return [region.hull, *(as_pairs(tooth + rim) for tooth in region.edge[region.teeth])]


def _between_teeth(region: Region) -> np.ndarray:
    """All the edge, but most of all where teeth are further apart or closer than usual."""
    count = len(region.edge)
    if not len(teeth := region.teeth):
        return np.ones(count)
    pitches = np.diff(teeth, append=teeth[0] + count)
    oddness = (pitches / np.median(pitches) - 1) ** 4 + 1e-3
    return oddness[np.searchsorted(teeth, np.arange(count), "right") - 1]


def _in_dents(region: Region, least: float) -> np.ndarray:
    """The floors of the dents that are so deep, and of the deepest in any case."""
    depths, floors = region.dents
    gaps = np.abs(region.edge[:, None] - floors[depths >= min(least, depths.max())]).min(axis=1)
    return 1.0 * (gaps < region.length / 40)


def _in_wave(region: Region, count: int) -> np.ndarray:
    """The terms of the wave's Fourier coefficient that strengthen it."""
    turns = np.exp(-2j * np.pi * count * np.arange(len(region.edge)) / len(region.edge))
    terms = (region.radii - np.median(region.radii)) * turns
    return (terms * terms.sum().conjugate()).real.clip(0)


def _wave(region: Region, count: int = 0) -> list[np.ndarray]:
    """The circle of the edge's mean radius, with the wave that repeats ``count`` times on it."""
    centre = region.edge.mean()
    spokes, wave = region.edge - centre, np.fft.rfft(region.radii)[count] if count else 0
    crest = spokes[int(-np.angle(wave) / (2 * np.pi) * len(spokes) / max(count, 1))]
    turns = np.linspace(0, 2 * np.pi, 181)
    radii = np.abs(spokes).mean() * (1 + 2 * abs(wave) / len(spokes) * np.cos(count * turns))
    return [as_pairs(centre + radii * np.exp(1j * (turns + np.angle(crest))))]


def _centres(region: Region) -> list[np.ndarray]:
    dots = (
        as_pairs(c + region.length / 60 * CIRCLE) for c in (region.ellipse[0], region.circle[0])
    )
    return [*region.circle_line(), region.hull, *dots]


def _symmetry(count: int, example: str) -> Measure:
    return Measure(
        f"how strongly the outline bulges {count} times around, as {example} does (0 for a circle)",
        lambda region: region.waves[count],
        lambda region: _wave(region, count),
        lambda region: _in_wave(region, count),
        "radii",
    )


def _thickness(region: Region) -> float:
    edges = sum(length for _, length in region.shape.outlines) + sum(map(len, region.holes))
    return 4 * (region.filled_area - region.hole_area) / edges / region.length


MEASURES = {
    "holes": Measure("number of holes", lambda r: len(r.holes), lambda r: r.holes),
    "hole_share": Measure(
        "share of the area inside the outline that is hole (0–1)",
        lambda r: r.hole_area / r.filled_area,
        lambda r: r.holes,
    ),
    "pieces": Measure("number of separate pieces", lambda r: len(r.outlines)),
    "solidity": Measure(
        "share of its convex hull that the outline encloses (1 without dents)",
        lambda r: r.filled_area / r.hull_area,
        _hull,
        _under_hull,
    ),
    "elongation": Measure(
        "length over width (1 for a circle or a square)",
        lambda r: r.ellipse[2] / r.ellipse[3],
        Region.ellipse_line,
    ),
    "roundness": Measure(
        "share of the smallest circle around it that the outline encloses (1 for a circle)",
        lambda r: r.filled_area / (np.pi * r.circle[1] ** 2),
        Region.circle_line,
        lambda r: (np.abs(r.edge - r.circle[0]) - r.circle[1]) ** 2,
    ),
    "rectangularity": Measure(
        "share of the smallest rectangle around it that its hull fills (1 for a rectangle)",
        lambda r: r.hull_area / (r.rectangle[1][0] * r.rectangle[1][1] + 1e-6),
        lambda r: [cv2.boxPoints(r.rectangle)],
    ),
    "triangularity": Measure(
        "share of its convex hull that the largest triangle inside fills (1 for a triangle)",
        lambda r: r.triangle[0] / r.hull_area,
        lambda r: [r.triangle[1]],
    ),
    "ellipse_misfit": Measure(
        "how far the outline strays from the best ellipse, in radii (0 for an ellipse)",
        lambda r: np.abs(np.abs(r.unstretched) - 1).mean(),
        Region.ellipse_line,
        lambda r: (np.abs(r.unstretched) - 1) ** 2,
        "radii",
    ),
    "circularity": Measure(
        "area for the length of the outline (1 for a circle, less when long or ragged)",
        lambda r: 4 * np.pi * cv2.contourArea(r.outlines[0]) / r.perimeter**2,
    ),
    "convexity": Measure(
        "length of the convex hull over that of the outline (1 when smooth and without dents)",
        lambda r: cv2.arcLength(r.hull, True) / sum(length for _, length in r.shape.outlines),
        _hull,
        _under_hull,
    ),
    "thickness": Measure("typical thickness for its length (1 for a disc)", _thickness),
    "radius_spread": Measure(
        "how much the distance from centre to outline varies (0 for a circle)",
        lambda r: r.radii.std(),
        _wave,
        lambda r: (r.radii - 1) ** 2,
        "radii",
    ),
    "lopsidedness": Measure(
        "how far the hull's weight sits from the middle, in radii (0 when balanced)",
        lambda r: abs(r.ellipse[0] - r.circle[0]) / r.circle[1],
        _centres,
        suffix="radii",
    ),
    "dents": Measure(
        "number of dents deeper than {least_dent:.0%} of its length",
        lambda r: (r.dents[0] >= r.least_dent).sum(),
        _dent_floors,
        lambda r: _in_dents(r, r.least_dent),
    ),
    "dent_depth": Measure(
        "depth of the deepest dent, as a share of its length",
        lambda r: r.dents[0].max(),
        _dent_floors,
        lambda r: _in_dents(r, 1),
        "of its length",
    ),
    "threefold": _symmetry(3, "a triangle"),
    "fourfold": _symmetry(4, "a square"),
    "fivefold": _symmetry(5, "a five-pointed star"),
    "sixfold": _symmetry(6, "a hexagon"),
    "teeth": Measure(
        "number of teeth or lobes that reach its hull and rise {least_tooth:.1%} of its length",
        lambda r: len(r.teeth),
        _tooth_marks,
        _between_teeth,
    ),
    "least_hole": Measure(
        "least diameter of any hole, as a share of its length (0 without holes)",
        lambda r: r.least_hole / r.length,
        lambda r: r.hole_line(is_least=True),
        suffix="of its length",
    ),
    "greatest_hole": Measure(
        "greatest diameter of any hole, as a share of its length (0 without holes)",
        lambda r: r.greatest_hole / r.length,
        lambda r: r.hole_line(is_least=False),
        suffix="of its length",
    ),
    "hole_offset": Measure(
        "how far the centre of its holes lies from its own, as a share of its length",
        lambda r: r.hole_offset / r.length,
        Region.offset_lines,
        suffix="of its length",
    ),
}


def closed_lines(shape: Shape, lines: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Close polygons of ``shape.cover`` and place them on the image."""
    return [shape.to_image(np.concatenate([line, line[:1]])) for line in lines]


class Measures(FeatureKind, tag="measures", frozen=True):
    """Region properties, as in `skimage.measure.regionprops` but on the sub-pixel outline.

    ``least_dent`` is the depth from which a dent is counted, as a share of the shape's length,
    and ``least_tooth`` the height from which teeth are; at 0 the measures end before ``teeth``.
    """

    least_dent: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.05
    least_tooth: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.025

    def _region(self, shape: Shape) -> Region:
        return Region(shape, self.least_dent, self.least_tooth)

    @property
    def invariances(self) -> Invariances:
        return Invariances()

    def features(self) -> list[Feature]:
        count = None if self.least_tooth else list(MEASURES).index("teeth")
        return [
            Feature(
                name,
                measure.words.format(least_dent=self.least_dent, least_tooth=self.least_tooth),
                -(name in PLAINEST),
                suffix=measure.suffix,
                grain=GRAIN,
            )
            for name, measure in list(MEASURES.items())[:count]
        ]

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        regions = map(self._region, shapes)
        values = [[MEASURES[name].value(region) for name in names] for region in regions]
        return np.array(values, np.float32).reshape(len(shapes), len(names))

    def locate(self, shape: Shape, name: str) -> Places:
        if (blame := MEASURES[name].blame) is None:
            return super().locate(shape, name)
        region = self._region(shape)
        return Places(shape.to_image(region.outlines[0]), blame(region)).scaled_to(1)

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        return [Mark(closed_lines(shape, MEASURES[name].lines(self._region(shape))), "guide")]
