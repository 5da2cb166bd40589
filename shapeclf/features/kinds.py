"""Every kind of feature, and sets of them."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import get_args

import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.features.base import Feature, FeatureKind
from shapeclf.features.corners import Corners
from shapeclf.features.elements import Elements
from shapeclf.features.grid import Grid
from shapeclf.features.measures import Measures
from shapeclf.features.parts import Parts
from shapeclf.features.size import Size
from shapeclf.features.templates.kind import Templates
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.shape import Shape

Kind = Grid | Corners | Measures | Size | Parts | Templates | Elements
"""What a model file may hold. A kind without settings is also offered to training, by its tag."""

FIXED_KINDS: dict[str, Kind] = {
    kind().tag: kind()
    for kind in get_args(Kind)
    if not any(field.required for field in msgspec.structs.fields(kind))
}
"""The kinds that need no learning, by the name that ``features`` knows them by."""


class FeatureSet(msgspec.Struct, frozen=True, dict=True, eq=False, forbid_unknown_fields=True):
    """How images become named numbers. Without ``isolation``, images are taken as they are."""

    kinds: tuple[Kind, ...]
    isolation: Isolation | None = None

    def __post_init__(self) -> None:
        if len({kind.tag for kind in self.kinds}) < len(self.kinds):
            raise ValueError("a kind of feature is given twice")
        for kind in self.kinds:
            if self.isolation is None and kind.needs_isolation:
                raise ValueError(f"the features '{kind.tag}' need an isolated shape")

    @cached_property
    def catalogue(self) -> dict[str, tuple[Feature, FeatureKind]]:
        """Every feature by its name, with its kind."""
        return {feature.name: (feature, kind) for kind in self.kinds for feature in kind.features()}

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        """Compute the named features, and no others, as float32 ``(shapes, names)``."""
        values = np.empty((len(shapes), len(names)), np.float32)
        for kind in self.kinds if shapes else ():
            if own := [i for i, name in enumerate(names) if self.catalogue[name][1] is kind]:
                values[:, own] = kind.compute(shapes, [names[i] for i in own])
        return values

    def templates_behind(self, names: Collection[str]) -> dict[str, FeatureKind]:
        """The learned templates behind some features, by name, each with its kind."""
        return {template: kind for kind in self.kinds for template in kind.templates_behind(names)}


def of_families(families: str | Sequence[str]) -> FeatureSet:
    """Fixed kinds over the isolated shape, by their names in a list or between commas."""
    listed = families.split(",") if isinstance(families, str) else families
    names = dict.fromkeys(name.strip() for name in listed)
    if not names or names.keys() - FIXED_KINDS.keys():
        raise ShapeclfError(f"Choose features from {', '.join(FIXED_KINDS)}, not {families!r}.")
    return FeatureSet(tuple(FIXED_KINDS[name] for name in names), Isolation())
