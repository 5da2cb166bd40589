"""What every kind of feature provides."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import msgspec
import numpy as np

from shapeclf.features.places import Places
from shapeclf.segment.shape import Shape


@dataclass(frozen=True)
class Feature:
    """One named number that a rule may use.

    ``words`` is a plain line on what it measures. Among rules that are otherwise equal, those on
    features of lower ``rank`` win: 0 ignores position and scale, 1 depends on either, and -1 is
    for the few that anyone knows.
    Features of the same ``unit`` may be compared with each other. ``suffix`` follows a value in
    an explanation, such as ``mm``. ``grain`` is about the least difference that a person would
    see; of equally good conditions, one whose margin is finer than that loses.
    """

    name: str
    words: str
    rank: int = 0
    unit: str | None = None
    suffix: str = ""
    grain: float = 0.0


@dataclass(frozen=True)
class Mark:
    """Lines to draw over the image as evidence for a feature.

    ``lines`` are ``(points, 2)`` arrays of x, y in the pixels of ``Shape.image``.
    """

    lines: Sequence[np.ndarray]
    role: Literal["fit", "misfit", "guide"] = "fit"


def fit_marks(lines: Sequence[np.ndarray], poor: Sequence[np.ndarray]) -> list[Mark]:
    """Cut lines into the runs that fit and those that do not, given a flag for each point."""
    runs: dict[bool, list[np.ndarray]] = {False: [], True: []}
    for line, flags in zip(lines, poor, strict=True):
        for start, stop in itertools.pairwise([0, *np.flatnonzero(np.diff(flags)) + 1, len(line)]):
            runs[bool(flags[start])].append(line[start : stop + 1])
    return [Mark(runs[False], "fit"), Mark(runs[True], "misfit")]


class Contrast(NamedTuple):
    """A template's picture as uint8 RGB, and the rival template that it is set against, if any."""

    picture: np.ndarray
    rival: str | None = None


class Invariances(NamedTuple):
    """What leaves a kind's values unchanged.

    ``rotation`` is in degrees either way, so 180 is any turn.

    >>> print(Invariances(rotation=15, mirroring=False))
    Rotation matters beyond 15°, mirroring matters, and stretch matters.
    """

    rotation: float = 180
    mirroring: bool = True
    stretch: bool = False

    def __str__(self) -> str:
        turn = {180: "is ignored", 0: "matters"}.get(self.rotation)  # type: ignore[call-overload]
        return (
            f"Rotation {turn or f'matters beyond {self.rotation:g}°'}, "
            f"mirroring {'is ignored' if self.mirroring else 'matters'}, "
            f"and stretch {'is undone' if self.stretch else 'matters'}."
        )


class FeatureKind(
    msgspec.Struct, tag_field="kind", frozen=True, dict=True, eq=False, forbid_unknown_fields=True
):
    """A family of features. Its fields are its settings, and are stored in the model file.

    Fields hold JSON values or NumPy arrays; anything derived is a ``functools.cached_property``.
    """

    needs_isolation: ClassVar[bool] = True
    is_readable: ClassVar[bool] = True
    source: ClassVar[str] = "outline"
    """What its features read, in a word: ``outline``, ``markings`` or ``colour``."""
    legend: ClassVar[str] = ""
    """How to read its pictures, where that is not plain."""
    per_template: ClassVar[tuple[str, ...]] = ()
    """The fields that have an entry for each learned template; the first holds their names."""

    @property
    def tag(self) -> str:
        """The kind's name, in model files and for ``--features``."""
        return str(self.__struct_config__.tag)

    @property
    def invariances(self) -> Invariances:
        """What its values ignore. The report prints this."""
        raise NotImplementedError

    @property
    def reads_frame(self) -> bool:
        """Whether it reads the whole image even where a shape is isolated."""
        return False

    def first_layer(self) -> dict[str, list[np.ndarray]]:
        """Pictures of the learned patterns that its templates are built over, by caption."""
        return {}

    def features(self) -> list[Feature]:
        """List every feature of this kind."""
        raise NotImplementedError

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        """Compute the named features, and no others, as float32 ``(shapes, names)``."""
        raise NotImplementedError

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        """Show where on the image the value of one feature comes from."""
        raise NotImplementedError

    def locate(self, shape: Shape, name: str) -> Places:
        """Where a feature is read, in amounts that sum to 1: by default, along its `evidence`."""
        return Places.along(line for mark in self.evidence(shape, name) for line in mark.lines)

    def attribute(self, shape: Shape, winner: str, loser: str) -> dict[str, Places] | None:
        """Lay the difference of two match features out on the image exactly, by `source`.

        None means that it cannot, and then the difference is spread by `locate`.
        """
        return None

    def templates_behind(self, names: Collection[str]) -> list[str]:
        """Name the learned templates behind some features. Each adds one to a model's size."""
        return []

    def template_scores(self, shapes: Sequence[Shape]) -> dict[str, np.ndarray]:
        """Score shapes against each learned template by its name; higher is closer.

        By default a template scores as the features that read it, which suits one template each.
        """
        names = [feature.name for feature in self.features()]
        columns = zip(names, self.compute(shapes, names).T, strict=True)
        return {one: column for name, column in columns for one in self.templates_behind([name])}

    def picture(self, template: str) -> np.ndarray:
        """Draw a learned template, as uint8 RGB."""
        raise NotImplementedError

    def contrast(self, template: str, rival: str | None = None) -> Contrast:
        """A template's picture, with what its numbers reward and punish where that hides them.

        They are set against the template ``rival``, or else the nearest of another class.
        """
        return Contrast(self.picture(template))

    def learned_numbers(self) -> tuple[int, int]:
        """How many learned numbers each template holds, and how many all share; 0 if unknown."""
        return 0, 0

    def without(self, templates: Collection[str]) -> Self:
        """The same kind less some of its learned templates."""
        if not self.per_template:
            return self
        fields = {name: getattr(self, name) for name in self.per_template}
        kept = [i for i, name in enumerate(fields[self.per_template[0]]) if name not in templates]
        changes = {
            name: old[kept] if isinstance(old, np.ndarray) else tuple(old[i] for i in kept)
            for name, old in fields.items()
            if old is not None
        }
        return msgspec.structs.replace(self, **changes)


def match_name(label: str) -> str:
    """The feature that holds the best match to a class. The highest gives the closest template."""
    return f"match.{label}"
