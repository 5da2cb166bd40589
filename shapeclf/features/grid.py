"""The grid descriptor: a bank's best match in each cell of the image as it is."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, get_args

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.features.bank import Bank, corner_bank, image_bank, turned_side
from shapeclf.features.base import Feature, FeatureKind, Invariances, Mark
from shapeclf.features.matching import Cost, Engine, Matcher, cell_edges, make_matcher, score
from shapeclf.segment.shape import Shape

MAX_BANKS = 32
MAX_SIDE = 256
MAX_ROTATIONS = 1440
MAX_GRID = 32
MAX_ALPHA = 1000
MAX_PIXELS = 2**24  # In all the templates of all the banks.


class Grid(FeatureKind, tag="grid", frozen=True):
    """The best match to a rotated template in each cell of a grid, from 0 to 255.

    Cells are numbered from 1, row by row. With several banks, each name starts with its bank's.

    Attributes
    ----------
    angles
        A bank for each: the angle in degrees on the white side of a corner. Above 180 the corner is
        concave, so 270 is ``notch90``. May be empty when there are ``templates``.
    size
        The side of the corner templates in pixels.
    rotations
        How many evenly spaced rotations each bank holds.
    alpha
        A match of cost ``s`` scores ``255 * exp(-alpha * s)``.
    grid
        Cells along each side.
    template_names, templates
        A further bank for each of the user's uint8 grey images; see `image_bank`.

    Examples
    --------
    >>> [feature.name for feature in Grid(grid=2).features()]
    ['cell1', 'cell2', 'cell3', 'cell4']
    >>> [feature.name for feature in Grid(angles=(60, 270), grid=1).features()]
    ['corner60.cell1', 'notch90.cell1']
    """

    needs_isolation: ClassVar[bool] = False

    angles: tuple[float, ...] = (60.0,)
    size: int = 10
    rotations: int = 360
    alpha: float = 12.0
    grid: int = 3
    cost: Cost = "ssd"
    engine: Engine = "auto"
    template_names: tuple[str, ...] = ()
    templates: tuple[np.ndarray, ...] = ()

    def __post_init__(self) -> None:
        _check_count("template size", self.size, 2, MAX_SIDE)
        _check_count("number of rotations", self.rotations, 1, MAX_ROTATIONS)
        _check_count("grid", self.grid, 1, MAX_GRID)
        _check_count("number of angles and templates", len(self._sources), 1, MAX_BANKS)
        _check_choice("cost", self.cost, get_args(Cost))
        _check_choice("engine", self.engine, get_args(Engine))
        if not 0 < self.alpha <= MAX_ALPHA:
            raise ShapeclfError(f"Alpha is {self.alpha}; give a number above 0, to {MAX_ALPHA}.")
        sides = [self.size] * len(self.angles)
        sides += [turned_side(len(t), t.shape[1], self.rotations) for t in self.templates]
        if (pixels := self.rotations * sum(side**2 for side in sides)) > MAX_PIXELS:
            raise ShapeclfError(
                f"The banks would hold {pixels:,} pixels, and the limit is {MAX_PIXELS:,}. "
                "Use fewer rotations, or fewer or smaller templates."
            )

    @cached_property
    def _sources(self) -> dict[str, float | np.ndarray]:
        """The angle or image behind each bank, by the bank's name."""
        if len(self.template_names) != len(self.templates):
            raise ShapeclfError(
                f"There are {len(self.templates)} templates and {len(self.template_names)} "
                "template names; give one name for each."
            )
        images = list(zip(self.template_names, self.templates, strict=True))
        for name, image in images:
            _check_template(name, image)
        sources: dict[str, float | np.ndarray] = {}
        corners: list[tuple[str, float | np.ndarray]] = [(_corner_name(a), a) for a in self.angles]
        for name, source in [*corners, *images]:
            if name in sources:
                raise ShapeclfError(f'Two banks are named "{name}"; drop or rename one.')
            sources[name] = source
        return sources

    @cached_property
    def banks(self) -> dict[str, Bank]:
        """Every bank by its name, corners first."""
        return {
            name: image_bank(source, self.rotations)
            if isinstance(source, np.ndarray)
            else corner_bank(min(source, 360 - source), self.size, self.rotations, source > 180)
            for name, source in self._sources.items()
        }

    @cached_property
    def matchers(self) -> dict[str, Matcher]:
        """The engine of every bank, by the bank's name."""
        return {
            name: make_matcher(bank.templates, self.cost, self.engine)
            for name, bank in self.banks.items()
        }

    @cached_property
    def _cells(self) -> dict[str, tuple[str, int]]:
        """The bank and the cell, counted from 0, of each feature."""
        return {
            f"{bank}.cell{cell + 1}" if len(self._sources) > 1 else f"cell{cell + 1}": (bank, cell)
            for bank in self._sources
            for cell in range(self.grid**2)
        }

    @property
    def invariances(self) -> Invariances:
        return Invariances(rotation=0, mirroring=False)

    def features(self) -> list[Feature]:
        return [Feature(name, self._words(*place), rank=1) for name, place in self._cells.items()]

    def _words(self, bank: str, cell: int) -> str:
        source = self._sources[bank]
        if isinstance(source, np.ndarray):
            subject = f'the template "{bank}"'
        else:
            subject = f"a {source:g}° corner" if source < 180 else f"a {360 - source:g}° notch"
        row, column = divmod(cell, self.grid)
        return (
            f"best match to {subject}, at any angle, in row {row + 1}, column {column + 1} "
            f"of a {self.grid}×{self.grid} grid (0–255)"
        )

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        wanted = [self._cells[name] for name in names]
        costs = {bank: np.empty((len(shapes), self.grid**2)) for bank, _ in wanted}
        for bank, table in costs.items():
            for row, shape in enumerate(shapes):
                table[row] = self.matchers[bank].best(shape.cover, self.grid).cost
        columns = np.array([costs[bank][:, cell] for bank, cell in wanted])
        return score(columns.reshape(len(names), len(shapes)).T, self.alpha).astype(np.float32)

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        bank, cell = self._cells[name]
        match = self.matchers[bank].best(shape.cover, self.grid).table[cell]
        # The frame holds the centres of the cell's windows.
        offset = self.banks[bank].side / 2 - 1
        height, width = self.matchers[bank].windows(shape.cover)
        row, column = divmod(cell, self.grid)
        top, bottom = cell_edges(height, self.grid)[row : row + 2] + offset
        left, right = cell_edges(width, self.grid)[column : column + 2] + offset
        frame = np.array([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)])
        return [
            Mark([shape.to_image(frame)], "guide"),
            Mark([shape.to_image(self.banks[bank].sketch(*match[1:]))]),
        ]


def _corner_name(angle: float) -> str:
    if not 1 <= angle <= 359:
        raise ShapeclfError(
            f"The corner angle is {angle}; give 1 to 180 degrees, or up to 359 for a notch."
        )
    name = f"corner{angle:g}" if angle <= 180 else f"notch{360 - angle:g}"
    return name.replace(".", "_")


def _check_count(setting: str, value: int, lowest: int, highest: int) -> None:
    if not isinstance(value, int | np.integer) or not lowest <= value <= highest:
        raise ShapeclfError(
            f"The {setting} is {value}; give a whole number from {lowest} to {highest}."
        )


def _check_choice(setting: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ShapeclfError(f'The {setting} is "{value}"; choose from {", ".join(choices)}.')


def _check_template(name: str, image: np.ndarray) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w{0,63}", name):
        raise ShapeclfError(
            f"The template name {name!r} cannot be part of a rule. Start it with a letter, "
            "and use up to 64 letters, digits and underscores."
        )
    if not isinstance(image, np.ndarray) or image.ndim != 2 or image.dtype != np.uint8:
        raise ShapeclfError(f'The template "{name}" is not a grey uint8 array; convert it first.')
    if not 2 <= min(image.shape) <= max(image.shape) <= MAX_SIDE:
        raise ShapeclfError(
            f'The template "{name}" is {image.shape[1]}×{image.shape[0]} pixels; '
            f"crop or scale it to between 2 and {MAX_SIDE} a side."
        )
    if image.min() == image.max():
        raise ShapeclfError(f'The template "{name}" is one flat grey; give an image of a pattern.')
