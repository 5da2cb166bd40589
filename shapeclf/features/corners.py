"""Corners and notches of the isolated shape, wherever they are and however it is turned."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Annotated, NamedTuple

import cv2
import msgspec
import numpy as np

from shapeclf.features.bank import Bank, corner_bank
from shapeclf.features.base import Feature, FeatureKind, Invariances, Mark
from shapeclf.features.matching import Matcher, Matches, make_matcher, score
from shapeclf.segment.shape import Shape


class Scale(NamedTuple):
    """The canvas that the shape is drawn on, and the side of the templates matched against it."""

    prefix: str
    canvas: int
    margin: int
    side: int


class Probe(NamedTuple):
    """One bank at one scale."""

    scale: Scale
    opening: int
    concave: bool

    @property
    def name(self) -> str:
        return f"{self.scale.prefix}{'notch' if self.concave else 'corner'}{self.opening}"

    @property
    def words(self) -> str:
        size = "broad " if self.scale.prefix else ""
        return f"{size}{self.opening}° {'notch' if self.concave else 'corner'}"


FINE = Scale("", 56, 8, 10)
BROAD = Scale("broad_", 35, 5, 10)  # The fine canvas, reduced to five eighths.
PROBES = {
    probe.name: probe
    for scale in (FINE, BROAD)
    for concave, openings in ((False, (60, 90, 120)), (True, (90, 120)))
    for probe in (Probe(scale, opening, concave) for opening in openings)
}


class Corners(FeatureKind, tag="corners", frozen=True):
    """How well, and how often, the shape matches convex and concave corners at two scales.

    Attributes
    ----------
    alpha
        A match of cost ``s`` scores ``255 * exp(-alpha * s)``.
    floors
        For each of `PROBES`, the score from which a match is counted. Each lies between the scores
        of that corner at its worst rotation and of a plain edge.

    Examples
    --------
    >>> square = Shape.whole(np.pad(np.full((60, 60), 255, np.uint8), 5))
    >>> Corners().compute([square], ["corner90.count", "notch90.count"])
    array([[4., 0.]], dtype=float32)
    """

    alpha: Annotated[float, msgspec.Meta(ge=0.01, le=1000)] = 12.0
    rotations: Annotated[int, msgspec.Meta(ge=1, le=360)] = 32
    floors: tuple[float, ...] = (
        190.0,
        190.0,
        212.0,
        188.0,
        202.0,
        190.0,
        195.0,
        218.0,
        165.0,
        190.0,
    )

    def __post_init__(self) -> None:
        if len(self.floors) != len(PROBES) or not all(1 <= floor <= 255 for floor in self.floors):
            raise ValueError("the corners' floors are not a score from 1 to 255 for each")

    @property
    def invariances(self) -> Invariances:
        return Invariances()

    def features(self) -> list[Feature]:
        return [
            feature
            for name, probe in PROBES.items()
            for feature in (
                Feature(
                    f"{name}.anywhere",
                    f"best match to a {probe.words}, at any place and angle (0–255)",
                    suffix="of 255",
                    grain=10,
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
            found = [self._match(probe, canvas) for canvas in canvases[probe.scale]]
            costs = np.array([best.table[0, 0] for best, _ in found])
            columns[f"{probe.name}.anywhere"] = score(costs, self.alpha)
            columns[f"{probe.name}.count"] = np.array([len(peaks) for _, peaks in found])
        values = np.array([columns[name] for name in names], np.float32)
        return values.reshape(len(names), len(shapes)).T

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        probe = PROBES[name.partition(".")[0]]
        bank = _engine(probe, self.rotations)[0]
        best, peaks = self._match(probe, _canvas(shape, probe.scale))
        lines = [
            shape.from_canvas(bank.sketch(*match[1:]), probe.scale.canvas, probe.scale.margin)
            for match in (peaks if name.endswith(".count") and len(peaks) else best).table
        ]
        return [Mark(lines, "fit" if len(peaks) else "misfit")]

    def _match(self, probe: Probe, canvas: np.ndarray) -> tuple[Matches, Matches]:
        """The best match, and the local best ones that reach the probe's floor."""
        floor = self.floors[list(PROBES).index(probe.name)]
        ceiling = math.log(255 / floor) / self.alpha
        return _engine(probe, self.rotations)[1].survey(canvas, ceiling, probe.scale.side // 2)


@cache
def _engine(probe: Probe, rotations: int) -> tuple[Bank, Matcher]:
    bank = corner_bank(probe.opening, probe.scale.side, rotations, probe.concave)
    return bank, make_matcher(bank.templates)


def _canvas(shape: Shape, scale: Scale) -> np.ndarray:
    """Reducing the fine canvas is much quicker than drawing another from the shape."""
    fine = shape.once(Shape.canvas, FINE.canvas, FINE.margin)
    return cv2.resize(fine, (scale.canvas, scale.canvas), interpolation=cv2.INTER_AREA)
