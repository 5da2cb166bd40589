"""What a user may decide about training. Whatever is None is chosen from the data."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from shapeclf.errors import ShapeclfError
from shapeclf.features.base import FeatureKind
from shapeclf.features.elements import Elements
from shapeclf.features.grid import Grid
from shapeclf.features.kinds import fixed_kinds, learned_kinds
from shapeclf.features.learning import Encoder, Examples, Hyperparameters, LearnedKind, Learner
from shapeclf.features.measures import Measures
from shapeclf.features.size import Size
from shapeclf.features.templates.amounts import MarkingAmounts
from shapeclf.io.items import Item
from shapeclf.model.checks import DECLINE_RATE, RATES
from shapeclf.model.costs import Cost
from shapeclf.segment.camera import Camera
from shapeclf.segment.learn import learn_isolation
from shapeclf.segment.settings import Isolation, Polarity

INSIDE = ("markings", "colour")
USUAL = ("corners", "measures", "templates", *INSIDE)
EXCEPTIONS = 3  # Conditions before the closest template.
MAX_SIZE = 10_000
RULE_SEARCH = (
    "features",
    "pixel_size",
    "unit",
    "max_size",
    "max_conditions",
    "exclude",
    "effort",
    "costs",
    "good",
)


class Trainer:
    """A `Learner` with settings of its own, which is too slow to fit once for each fold.

    It is fitted on one split, and the rows that it leaves out stop it and validate it.

    Attributes
    ----------
    is_repeatable
        Whether it is quick enough to run again for the held-out accuracy.
    settings, libraries
        What to put in the model's record.
    """

    is_supervised = True
    is_posed = is_repeatable = False
    settings: dict[str, Any]
    libraries: tuple[str, ...] = ()

    def encoders(self, chosen: Hyperparameters) -> Sequence[Encoder]:
        return ()

    def template_counts(self, classes: int, images: int, max_size: int) -> list[int]:
        return []

    def fit(self, examples: Examples, count: int) -> LearnedKind:
        raise NotImplementedError


class Options(msgspec.Struct, frozen=True):
    """The settings of `shapeclf.train.fit.fit`; ``evolve-rules --help`` explains each.

    A ``bank`` was learned beforehand, and a ``trainer`` learns its kind here. With either, no other
    family is used unless ``features`` names it.
    """

    features: tuple[str, ...] | None = None
    good: str | None = None
    isolate: bool = True
    polarity: Polarity = "auto"
    keep: Literal["auto", "main", "all"] = "auto"
    masks: str | None = None
    roi: tuple[int, int, int, int] | None = None
    background: str | None = None
    channel: int | None = None
    fill_holes: bool | None = None
    rotate: bool | None = None
    mirror: bool | None = None
    unstretch: bool | None = None
    pixel_size: float | None = None
    unit: str = "units"
    max_size: int | None = None
    max_conditions: int | None = None
    exclude: tuple[str, ...] = ()
    min_confidence: float = 0.5
    decline_rate: float = DECLINE_RATE
    costs: tuple[Cost, ...] = ()
    cv: int | None = None
    effort: float = 1.0
    seed: int = 0
    bank: Elements | None = None
    bank_isolation: Isolation | None = None
    trainer: Trainer | None = None

    def __post_init__(self) -> None:
        known = [*fixed_kinds(), *(["elements"] if self.bank else learned_kinds())]
        named = self.features if self.features is None else self.features or [""]
        if unknown := [name for name in named or () if name not in known]:
            raise ShapeclfError(
                f"There is no family of features {unknown[0]!r}. Choose from {', '.join(known)}."
            )
        limits = [
            ("pixel size", self.pixel_size, 1e-12, 1e12),
            ("largest size", self.max_size, 1, MAX_SIZE),
            ("most conditions", self.max_conditions, 0, MAX_SIZE),
            ("least confidence", self.min_confidence, 0, 1),
            ("decline rate", self.decline_rate, 0, RATES[-1]),
            ("number of folds", self.cv, 2, 100),
            ("channel", self.channel, 1, 65_535),
            ("effort", self.effort, 0.01, 1000),
        ]
        for name, value, low, high in limits:
            if value is not None and not low <= value <= high:
                raise ShapeclfError(f"The {name} is {value:g}; give {low:g} to {high:g}.")
        if not self.isolate and (self.masks or self.roi or self.background):
            raise ShapeclfError("Masks, roi and background need isolation. Leave them out.")
        for name, kind in (self._fixed | learned_kinds()).items() if not self.isolate else ():
            if name in self.families and kind.needs_isolation:
                raise ShapeclfError(
                    f"The features {name!r} need an isolated shape. Leave them out, or isolate."
                )

    @property
    def families(self) -> tuple[str, ...]:
        """The families of features that rules are evolved over."""
        usual = tuple(name for name in USUAL if self.isolate or name != "measures")
        families = self.features or (() if self.bank or self.trainer else usual)
        return (*families, *["elements"] * bool(self.bank), *["size"] * bool(self.pixel_size))

    def isolation(self, items: Sequence[Item], jobs: int | None) -> Isolation | None:
        """Learn how shapes are found, unless a bank says; holes are filled later, if at all."""
        if not self.isolate or self.bank_isolation:
            return self.bank_isolation
        asked = Isolation(
            self.polarity, self.keep, camera=Camera.of(self.roi, self.background, self.channel)
        )
        return learn_isolation(items, asked, self.masks, self.seed, jobs)

    @property
    def _fixed(self) -> dict[str, FeatureKind]:
        kinds = fixed_kinds() | {
            "size": Size(self.pixel_size, self.unit) if self.pixel_size else Size()
        }
        if self.bank:
            kinds["elements"] = self.bank
        if not self.isolate:
            kinds["corners"] = kinds["grid"] = Grid()
        return kinds

    @property
    def searched_kinds(self) -> list[FeatureKind]:
        """The kinds behind `families` that need no fitting."""
        kinds = self._fixed
        return list({kinds[n].tag: kinds[n] for n in self.families if n in kinds}.values())

    @property
    def kinds(self) -> list[FeatureKind]:
        """The searched kinds, and those that checks, advice and edited rules draw on."""
        spare: list[FeatureKind] = [Measures(), Size()] if self.isolate else []
        searched = self.searched_kinds
        return searched + [kind for kind in spare if kind.tag not in {k.tag for k in searched}]

    @property
    def learners(self) -> list[Learner]:
        """What fits the other kinds."""
        named = {*self.families, *["templates"] * bool(self.inside and not self.bank)}
        learners: list[Learner] = [kind for name, kind in learned_kinds().items() if name in named]
        learners += [MarkingAmounts] if self.inside else []
        return [*learners, self.trainer] if self.trainer else learners

    @property
    def inside(self) -> list[str]:
        """The families that read the inside of the shape, or the frame."""
        return [name for name in INSIDE if name in self.families]

    def size_limit(self, classes: int) -> int:
        """The most conditions plus templates."""
        banked = len(self.bank.names) + EXCEPTIONS if self.bank else 0
        return self.max_size or (MAX_SIZE if self.trainer else max(6 * classes, 24, banked))

    @property
    def record(self) -> dict[str, str]:
        """The settings, as a model's record lists them."""
        settings = msgspec.structs.asdict(self)
        del settings["bank_isolation"]
        if trainer := settings.pop("trainer"):
            unused = (*RULE_SEARCH, "cv", "bank", "decline_rate")
            settings = trainer.settings | {k: v for k, v in settings.items() if k not in unused}
        return {name: str(value) for name, value in settings.items()}
