"""Corners and notches of the isolated shape, wherever they are and however it is turned."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from shapeclf.features.bank import Bank, corner_bank
from shapeclf.features.base import Feature, FeatureKind, Mark
from shapeclf.features.matching import Matcher, Matches, make_matcher, score
from shapeclf.images.shape import Shape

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


FINE = Scale("", 52, 6, 10)
BROAD = Scale("broad_", 32, 5, 10)
# Each floor lies between the scores of that corner at its worst rotation and of a plain edge.
PROBES = {
    probe.name: probe
    for probe in (
        Probe(FINE, 60, concave=False, floor=190),
        Probe(FINE, 90, concave=False, floor=190),
        Probe(FINE, 120, concave=False, floor=212),
        Probe(FINE, 90, concave=True, floor=178),
        Probe(FINE, 120, concave=True, floor=202),
        Probe(BROAD, 60, concave=False, floor=185),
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
                Feature(f"{name}.count", f"number of places that match a {probe.words}"),
            )
        ]

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        columns = {}
        for name in {name.partition(".")[0] for name in names}:
            found = [_survey(PROBES[name], shape) for shape in shapes]
            costs = np.array([best.table[0, 0] for best, _ in found])
            columns[f"{name}.anywhere"] = score(costs, ALPHA)
            columns[f"{name}.count"] = np.array([len(peaks) for _, peaks in found])
        values = np.array([columns[name] for name in names], np.float32)
        return values.reshape(len(names), len(shapes)).T

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        probe = PROBES[name.partition(".")[0]]
        bank = _engine(probe)[0]
        best, peaks = _survey(probe, shape)
        lines = [
            shape.from_canvas(bank.sketch(*match[1:]), probe.scale.canvas, probe.scale.margin)
            for match in (peaks if name.endswith(".count") else best).table
        ]
        return [Mark(lines)] if lines else []


@cache
def _engine(probe: Probe) -> tuple[Bank, Matcher, float]:
    """Give a probe's bank, its matcher and the cost that scores its floor."""
    bank = corner_bank(probe.opening, probe.scale.side, ROTATIONS, probe.concave)
    return bank, make_matcher(bank.templates), float(np.log(255 / probe.floor) / ALPHA)


def _survey(probe: Probe, shape: Shape) -> tuple[Matches, Matches]:
    _, matcher, ceiling = _engine(probe)
    canvas = shape.canvas(probe.scale.canvas, probe.scale.margin)
    return matcher.survey(canvas, ceiling, probe.scale.side // 2)
