"""What class templates see of an image: its outline, markings and colour, side by side."""

from collections.abc import Collection, Sequence
from functools import cached_property
from math import prod
from typing import Annotated, Literal

import msgspec
import numpy as np

from shapeclf.features.templates.bends import bends
from shapeclf.features.templates.canvas import STILL, Canvas, Nudge, Region, canvas
from shapeclf.features.templates.markings import Layer, Markings
from shapeclf.features.templates.poses import OUTLINE, WIDTH, Block, PolarPoses, join
from shapeclf.features.templates.sketch import FILL, POWER, sketch
from shapeclf.segment.shape import Shape

Family = Literal["markings", "colour"]

LAYERS: dict[Family, tuple[tuple[Layer, int], tuple[Layer, int]]] = {
    "markings": (
        (Layer(48, 6, 1.5, rings=4, sectors=12, waves=6), 16),
        (Layer(96, 6, 3, rings=2), 32),
    ),
    "colour": (
        (Layer(32, 4, 1.5, rings=3, sectors=12, waves=4, colour=True, tone=0.3), 16),
        (Layer(48, 4, 2, rings=2, colour=True, tone=0.3), 32),
    ),
}
"""Each family's layer for arrangement and its layer for texture, with the patches to learn."""
TEACHERS = 300  # Images from which markings are learned.


class View(msgspec.Struct, frozen=True, eq=False):
    """One family of markings, read in one region.

    ``arrangement`` says where broad markings lie, and ``texture`` how common fine ones are.
    """

    region: Region
    arrangement: Markings
    texture: Markings

    def __post_init__(self) -> None:
        if self.texture.layer.sectors > 1 or self.texture.layer.colour != self.is_colour:
            raise ValueError("a view's texture has sectors, or other channels than its arrangement")

    @property
    def is_colour(self) -> bool:
        """Whether its markings have colour."""
        return self.arrangement.layer.colour

    @property
    def name(self) -> str:
        """Its region and family, such as ``inside.markings`` or ``frame.colour``."""
        return f"{self.region}.{'colour' if self.is_colour else 'markings'}"

    @property
    def place(self) -> str:
        """Its region, in words."""
        return "in the whole frame" if self.region == "frame" else "inside the shape"

    @property
    def banks(self) -> tuple[Markings, Markings]:
        """Its markings, in the order of their blocks."""
        return self.arrangement, self.texture


class Descriptor(msgspec.Struct, frozen=True, eq=False, dict=True):
    """Turns shapes into rows: the outline's blocks if it is read, then two for each view.

    ``unstretch`` makes a shape as wide as long, for its outline and its inside alike. ``fill``
    and ``power`` are the settings of the outline's `sketch`.
    """

    outline: bool = True
    unstretch: bool = False
    views: tuple[View, ...] = ()
    fill: Annotated[float, msgspec.Meta(ge=0, le=10)] = FILL
    power: Annotated[float, msgspec.Meta(ge=0.1, le=2)] = POWER

    def __post_init__(self) -> None:
        if not self.names or len(set(self.names)) < len(self.names):
            raise ValueError(f"a descriptor has the views {list(self.names)}")

    @classmethod
    def fit(
        cls, shapes: Sequence[Shape], names: Collection[str], unstretch: bool, seed: int
    ) -> "Descriptor":
        """Learn the markings of the views named, without labels, from up to `TEACHERS` shapes.

        A name is ``outline``, or ``inside`` or ``frame`` followed by ``.markings`` or ``.colour``.
        A view's markings do not depend on which other views are named.
        """
        regions: tuple[Region, ...] = ("inside", "frame", "core")
        known = {f"{region}.{family}": (region, family) for region in regions for family in LAYERS}
        if unknown := set(names) - {"outline", *known}:
            raise ValueError(f"no view is named {min(unknown)}; choose from {['outline', *known]}")
        chosen = np.random.default_rng(seed).permutation(len(shapes))[:TEACHERS]
        views = []
        for index, (name, (region, family)) in enumerate(known.items()):
            if name in names:
                random = np.random.default_rng([seed, index])
                seen = [canvas(shapes[i], region, unstretch, family == "colour") for i in chosen]
                banks = (Markings.fit(layer, seen, size, random) for layer, size in LAYERS[family])
                views.append(View(region, *banks))
        return cls("outline" in names, unstretch, tuple(views))

    @property
    def names(self) -> tuple[str, ...]:
        """What is read, in the order of a row."""
        return ("outline",) * self.outline + tuple(view.name for view in self.views)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """The blocks of a row."""
        return OUTLINE * self.outline + tuple(b.block for view in self.views for b in view.banks)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The columns of a row that each name has."""
        widths = [WIDTH] * self.outline
        widths += [sum(prod(bank.block) for bank in view.banks) for view in self.views]
        stops = np.cumsum(widths).tolist()
        return {n: slice(s - w, s) for n, s, w in zip(self.names, stops, widths, strict=True)}

    def poses(self, rotate: bool, mirror: bool) -> PolarPoses:
        """The poses in which to match its rows."""
        return PolarPoses(rotate, mirror, self.blocks)

    def canvases(self, shape: Shape, nudge: Nudge = STILL) -> dict[Region, Canvas]:
        """The canvas of each region that its views read."""
        colour = {view.region: False for view in self.views}
        colour |= {view.region: True for view in self.views if view.is_colour}
        return {r: canvas(shape, r, self.unstretch, c, nudge) for r, c in colour.items()}

    def describe(
        self, shapes: Sequence[Shape], jitter: np.random.Generator | None = None
    ) -> np.ndarray:
        """Describe shapes as float32 rows, whose blocks have a length of about 1, or 0 if blank.

        With ``jitter``, each shape is first moved, scaled, sheared and exposed a little at random,
        which gives copies to train on.
        """
        if not shapes:
            return np.empty((0, sum(map(prod, self.blocks))), np.float32)
        nudges = [Nudge.draw(jitter) if jitter else STILL for _ in shapes]
        parts = []
        if self.outline:
            spectra = sketch(
                shapes, self.unstretch, [one.matrix for one in nudges], self.fill, self.power
            )
            parts.append(join(spectra, bends(shapes)))
        banks = [(view.region, bank) for view in self.views for bank in view.banks]
        seen = map(self.canvases, shapes, nudges)
        sums = [[bank.pool(canvases[region]) for region, bank in banks] for canvases in seen]
        for (_, bank), own in zip(banks, zip(*sums, strict=True), strict=True):
            parts.append(bank.describe(np.array(own)))
        return np.concatenate(parts, axis=1)

    def amounts(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """For each view, each marking's share of its texture in per cent: ``(rows, markings)``.

        They are read off its rows, and no pose changes them.
        """
        amounts = {}
        for view in self.views:
            stop, (width,) = self.spans[view.name].stop, view.texture.block
            shares = np.square(rows[:, stop - width : stop], dtype=np.float32)
            by_ring = shares.reshape(len(rows), view.texture.layer.rings, view.texture.count)
            amounts[view.name] = 100 * by_ring.sum(axis=1)
        return amounts
