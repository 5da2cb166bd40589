"""The registry of kinds of feature, and sets of them."""

from abc import ABC
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.features.appearance import Colour, Shading
from shapeclf.features.base import Feature, FeatureKind
from shapeclf.features.corners import Corners
from shapeclf.features.deviation.kind import Deviation
from shapeclf.features.elements import Elements
from shapeclf.features.grid import Grid
from shapeclf.features.learning import LearnedKind
from shapeclf.features.measures import Measures
from shapeclf.features.parts import Parts
from shapeclf.features.size import Size
from shapeclf.features.templates.amounts import MarkingAmounts
from shapeclf.features.templates.kind import Templates
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.shape import Shape

KINDS: dict[str, type[FeatureKind]] = {}
"""What a model file may hold, by tag."""

K = TypeVar("K", bound=type[FeatureKind])

if TYPE_CHECKING:
    Kind = FeatureKind
else:

    class Kind(ABC):  # noqa: B024
        """Stands for any registered kind in a stored struct; `decoding_kinds` fills it in."""


def register(kind: K) -> K:
    """Let model files hold a kind, and offer it to ``--features`` by its tag."""
    KINDS[str(kind.__struct_config__.tag)] = kind
    Kind.register(kind)  # type: ignore[attr-defined]
    return kind


for _kind in (
    Grid,
    Corners,
    Measures,
    Size,
    Shading,
    Colour,
    Parts,
    Templates,
    MarkingAmounts,
    Elements,
    Deviation,
):
    register(_kind)


def fixed_kinds() -> dict[str, FeatureKind]:
    """The kinds that need no learning, with their default settings."""
    return {tag: kind() for tag, kind in KINDS.items() if not issubclass(kind, LearnedKind)}


def learned_kinds() -> dict[str, type[LearnedKind]]:
    """The learned kinds that ``--features`` may name."""
    learned = {tag: kind for tag, kind in KINDS.items() if issubclass(kind, LearnedKind)}
    return {tag: kind for tag, kind in learned.items() if kind.is_family}


def decoding_kinds(decode_array: Callable[[type, Any], Any]) -> Callable[[type, Any], Any]:
    """Extend a msgspec ``dec_hook`` for arrays to one that also decodes `Kind`."""

    def hook(wanted: type, data: Any) -> Any:
        if wanted is not Kind:
            return decode_array(wanted, data)
        if (tag := msgspec.convert(data, dict).get("kind")) not in list(KINDS):
            raise ValueError(f"there is no kind of feature {tag!r}")
        return msgspec.convert(data, KINDS[tag], dec_hook=hook)

    return hook


class FeatureSet(msgspec.Struct, frozen=True, dict=True, eq=False, forbid_unknown_fields=True):
    """How images become named numbers. Without ``isolation``, images are taken as they are.

    ``framing`` is how many spans of its shape a training image usually measured across. Kinds that
    read the frame see that much around each object of a scene. ``channel`` is the one that is read
    of an image with several, from 1.
    """

    kinds: tuple[Kind, ...]
    isolation: Isolation | None = None
    framing: Annotated[float, msgspec.Meta(ge=1, le=100)] = 2.0
    channel: Annotated[int, msgspec.Meta(ge=1)] | None = None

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
    kinds = fixed_kinds()
    if not names or names.keys() - kinds.keys():
        raise ShapeclfError(f"Choose features from {', '.join(kinds)}, not {families!r}.")
    return FeatureSet(tuple(kinds[name] for name in names), Isolation())
