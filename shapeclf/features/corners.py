"""Corners and notches of the isolated shape, wherever they are and however it is turned."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from shapeclf.features.bank import Bank, corner_bank
from shapeclf.features.base import Feature, FeatureKind, Mark
from shapeclf.features.matching import Matcher, Matches, make_matcher, score
from shapeclf.segment.shape import Shape

ALPHA = 12.0
ROTATIONS = 32


class Scale(NamedTuple):
    """The canvas that the shape is drawn on, and the side of the templates matched against it."""

    prefix: str
    canvas: int
    margin: int
    side: int


class Probe(NamedTuple):
    """One bank at one scale. Matches that score ``floor`` or more are counted."""

    scale: Scale
    opening: int
    concave: bool
    floor: float

    @property
    def name(self) -> str:
        return f"{self.scale.prefix}{'notch' if self.concave else 'corner'}{self.opening}"

    @property
    def words(self) -> str:
        size = "broad " if self.scale.prefix else ""
        return f"{size}{self.opening}° {'notch' if self.concave else 'corner'}"


FINE = Scale("", 56, 8, 10)
BROAD = Scale("broad_", 35, 5, 10)  # The fine canvas, reduced to five eighths.
# Each floor lies between the scores of that corner at its worst rotation and of a plain edge.
PROBES = {
    probe.name: probe
    for probe in (
        Probe(FINE, 60, concave=False, floor=190),
        Probe(FINE, 90, concave=False, floor=190),
        Probe(FINE, 120, concave=False, floor=212),
        Probe(FINE, 90, concave=True, floor=188),
        Probe(FINE, 120, concave=True, floor=202),
        Probe(BROAD, 60, concave=False, floor=190),
        Probe(BROAD, 90, concave=False, floor=195),
        Probe(BROAD, 120, concave=False, floor=218),
        Probe(BROAD, 90, concave=True, floor=165),
        Probe(BROAD, 120, concave=True, floor=190),
    )
}


class Corners(FeatureKind, tag="corners", frozen=True):
    """How well, and how often, the shape matches convex and concave corners at two scales.

    >>> square = Shape.whole(np.pad(np.full((60, 60), 255, np.uint8), 5))
    >>> Corners().compute([square], ["corner90.count", "notch90.count"])
    array([[4., 0.]], dtype=float32)
    """

    def features(self) -> list[Feature]:
        return [
            feature
            for name, probe in PROBES.items()
            for feature in (
                Feature(
                    f"{name}.anywhere",
                    f"best match to a {probe.words}, at any place and angle (0–255)",
                ),
                Feature(
                    f"{name}.count", f"number of places like a {probe.words}, give or take 30°"
                ),
            )
        ]

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        columns = {}
        probes = {PROBES[name.partition(".")[0]] for name in names}
        scales = {probe.scale for probe in probes}
        canvases = {scale: [_canvas(shape, scale) for shape in shapes] for scale in scales}
        for probe in probes:
            found = [_survey(probe, canvas) for canvas in canvases[probe.scale]]
            costs = np.array([best.table[0, 0] for best, _ in found])
            columns[f"{probe.name}.anywhere"] = score(costs, ALPHA)
            columns[f"{probe.name}.count"] = np.array([len(peaks) for _, peaks in found])
        values = np.array([columns[name] for name in names], np.float32)
        return values.reshape(len(names), len(shapes)).T

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        probe = PROBES[name.partition(".")[0]]
        bank = _engine(probe)[0]
        best, peaks = _survey(probe, _canvas(shape, probe.scale))
        lines = [
            shape.from_canvas(bank.sketch(*match[1:]), probe.scale.canvas, probe.scale.margin)
            for match in (peaks if name.endswith(".count") and len(peaks) else best).table
        ]
        return [Mark(lines, "fit" if len(peaks) else "misfit")]


@cache
def _engine(probe: Probe) -> tuple[Bank, Matcher, float]:
    """Give a probe's bank, its matcher and the cost that scores its floor."""
    bank = corner_bank(probe.opening, probe.scale.side, ROTATIONS, probe.concave)
    return bank, make_matcher(bank.templates), float(np.log(255 / probe.floor) / ALPHA)


def _canvas(shape: Shape, scale: Scale) -> np.ndarray:
    """Reducing the fine canvas is much quicker than drawing another from the shape."""
    fine = shape.canvas(FINE.canvas, FINE.margin)
    return cv2.resize(fine, (scale.canvas, scale.canvas), interpolation=cv2.INTER_AREA)


def _survey(probe: Probe, canvas: np.ndarray) -> tuple[Matches, Matches]:
    _, matcher, ceiling = _engine(probe)
    return matcher.survey(canvas, ceiling, probe.scale.side // 2)
