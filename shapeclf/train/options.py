"""What a user may decide about training. Whatever is None is chosen from the data."""

from typing import Literal

import msgspec

from shapeclf.errors import ShapeclfError
from shapeclf.features.elements import Elements
from shapeclf.features.grid import Grid
from shapeclf.features.kinds import FIXED_KINDS, Kind
from shapeclf.features.measures import Measures
from shapeclf.features.size import Size
from shapeclf.segment.foreground import Polarity
from shapeclf.segment.isolate import Isolation


class Options(msgspec.Struct, frozen=True):
    """The settings of `shapeclf.train.train.train`; ``evolve-rules --help`` explains each."""

    features: tuple[str, ...] | None = None
    isolate: bool = True
    polarity: Polarity = "auto"
    keep: Literal["auto", "main", "all"] = "auto"
    fill_holes: bool | None = None
    rotate: bool | None = None
    mirror: bool | None = None
    unstretch: bool | None = None
    pixel_size: float | None = None
    unit: str = "px"
    max_size: int | None = None
    max_conditions: int | None = None
    exclude: tuple[str, ...] = ()
    min_confidence: float = 0.5
    cv: int | None = None
    effort: float = 1.0
    seed: int = 0
    bank: Elements | None = None

    def __post_init__(self) -> None:
        known = [*FIXED_KINDS, "elements" if self.bank else "templates"]
        if unknown := [name for name in self.families or [""] if name not in known]:
            raise ShapeclfError(
                f"There is no family of features {unknown[0]!r}. Choose from {', '.join(known)}."
            )
        limits = [
            ("pixel size", self.pixel_size, 1e-12, 1e12),
            ("largest size", self.max_size, 1, 10_000),
            ("most conditions", self.max_conditions, 0, 10_000),
            ("least confidence", self.min_confidence, 0, 1),
            ("number of folds", self.cv, 2, 100),
            ("effort", self.effort, 0.01, 1000),
        ]
        for name, value, low, high in limits:
            if value is not None and not low <= value <= high:
                raise ShapeclfError(f"The {name} is {value:g}; give {low:g} to {high:g}.")
        for kind in self.searched_kinds if not self.isolate else ():
            if kind.needs_isolation:
                raise ShapeclfError(
                    f"The features {kind.tag!r} need an isolated shape. Leave them out, or isolate."
                )

    @property
    def families(self) -> tuple[str, ...]:
        """The families of features that rules are evolved over."""
        usual = ("corners", "measures", "templates") if self.isolate else ("corners", "templates")
        families = usual if self.features is None else self.features
        if self.bank:
            families = (*(self.features or ()), "elements")
        return (*families, "size") if self.pixel_size else families

    @property
    def isolation(self) -> Isolation | None:
        """How shapes are found; holes are filled later, if at all."""
        return Isolation(self.polarity, self.keep) if self.isolate else None

    @property
    def searched_kinds(self) -> list[Kind]:
        """The kinds behind `families`, learned templates aside."""
        kinds = FIXED_KINDS | {"size": Size(self.pixel_size or 1.0, self.unit)}
        if self.bank:
            kinds["elements"] = self.bank
        if not self.isolate:
            kinds["corners"] = kinds["grid"] = Grid()
        return list({kinds[n].tag: kinds[n] for n in self.families if n != "templates"}.values())

    @property
    def kinds(self) -> list[Kind]:
        """The searched kinds, and those that checks, advice and edited rules draw on."""
        spare: list[Kind] = [Measures(), Size()] if self.isolate else []
        searched = self.searched_kinds
        return searched + [kind for kind in spare if kind.tag not in {k.tag for k in searched}]
