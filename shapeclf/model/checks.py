"""Printed checks that may decline to give the rules' answer."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from shapeclf.features.templates.subspaces import STRANGENESS
from shapeclf.model import flaws
from shapeclf.model.columns import Columns, match_table
from shapeclf.model.quantiles import LEVELS, ClassQuantiles
from shapeclf.model.record import Share
from shapeclf.rules import tree
from shapeclf.rules.tree import RuleList
from shapeclf.segment.shape import Shape

Status = Literal["ok", "uncertain", "unfamiliar", "cut", "too-small", "multiple", "blank", "error"]

LEEWAY = {
    "solidity": (0.06, 0),
    "roundness": (0.1, 0),
    "hole_share": (0.15, 0),
    "elongation": (0.35, 0.35),
    "ellipse_misfit": (0.011, 0.15),
}
"""The measures that tell a stranger, and the least room each gets beyond what training showed:
as an amount, and as a share of its value."""

DECLINE_RATE = 0.04
RATES = (*np.arange(0.005, 0.1, 0.005).round(3).tolist(), 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
"""The shares of familiar images for which a limit of strangeness is stored."""

Rate = Annotated[float, msgspec.Meta(ge=0, le=0.5)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
Pixels = Annotated[int, msgspec.Meta(ge=1)]


class Range(msgspec.Struct, frozen=True):
    """The values of a feature that are familiar in one class, or in any when ``label`` is None."""

    label: str | None
    feature: str
    low: float
    high: float

    @classmethod
    def around(
        cls, label: str | None, name: str, values: np.ndarray, room: float, least: float
    ) -> "Range":
        """Go beyond some values by a share of their spread, and by ``least`` at least."""
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        room = max(room * (high - low), float(least)) or 1.0
        digits = 1 - int(np.floor(np.log10(room)))
        floor = -np.inf if label is None else 0.0  # No region measure is negative.
        return cls(label, name, max(round(low - room, digits), floor), round(high + room, digits))


class Tolerance(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The strangeness that each of `RATES` of ``rows`` held-out images passed, and the rate to use.

    The limit is never under ``least``, which no familiar image comes near where classes are tight.

    >>> Tolerance.learn(np.linspace(0, 10, 1000), np.arange(1000), rate=0.1).limit
    9.01
    """

    limits: tuple[Amount, ...]
    rows: Annotated[int, msgspec.Meta(ge=1)]
    rate: Rate = DECLINE_RATE
    least: Amount = 0.0

    def __post_init__(self) -> None:
        if len(self.limits) != len(RATES):
            raise ValueError(f"there are {len(self.limits)} limits of strangeness")

    @classmethod
    def learn(
        cls, scores: np.ndarray, groups: np.ndarray, rate: float, least: float = 0.0
    ) -> "Tolerance":
        """Conformal quantiles of held-out scores, with room where those are too few for a rate.

        Each of the rows' ``groups`` weighs the same, since near-copies are one piece of evidence.
        """
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        order, rates = np.argsort(-scores), np.array(RATES)
        weights = 1 / sizes[group[order]]
        passed = np.cumsum(weights) / (weights.sum() + weights.mean())
        limits = np.interp(rates, passed, scores[order])
        limits *= np.maximum(1 / (rates * (len(scores) + 1)), 1) ** 0.25
        return cls(tuple(limits.round(3).tolist()), len(scores), rate, least)

    @property
    def limit(self) -> float:
        """The most strangeness that is familiar; at a rate of 0, any is."""
        limit = max(float(np.interp(self.rate, RATES, self.limits)), self.least)
        return float(f"{limit:.3g}") if self.rate else np.inf


class Familiarity(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a shape must keep to: a least match, ranges of features, and a limit of strangeness."""

    least_match: float | None = None
    ranges: tuple[Range, ...] = ()
    tolerance: Tolerance | None = None

    @classmethod
    def learn(
        cls,
        rules: RuleList,
        columns: Columns,
        labels: np.ndarray,
        classes: Sequence[str],
        quantiles: ClassQuantiles,
        measured: bool,
    ) -> "Familiarity":
        """Set limits a little beyond the training rows, and further beyond few of them.

        With ``measured``, the columns include the region measures.
        """
        if tree.uses_closest(rules) and (matches := match_table(columns, classes)) is not None:
            low, middle = np.quantile(matches.max(axis=1), (0.003, 0.5))
            return cls(float(np.floor(low - (0.1 + 15 / len(labels)) * (middle - low + 15))))
        if not measured:
            room = 0.5 + 20 / len(labels)
            names = tree.feature_names(rules)
            return cls(None, tuple(Range.around(None, n, quantiles.of(n), room, 0) for n in names))
        ranges = [
            Range.around(
                classes[label],
                name,
                quantiles.of(name)[label],
                0.15 + 4 / count,
                _leeway(name, quantiles.of(name)[label]) * (1 + 3 / count),
            )
            for label, count in enumerate(np.bincount(labels))
            for name in LEEWAY
            if count
        ]
        return cls(None, tuple(ranges))

    def within(self, ranges: Iterable[Range]) -> "Familiarity":
        """The same, where a shape must keep to some further ranges too."""
        merged: dict[tuple[str | None, str], Range] = {}
        for new in (*self.ranges, *ranges):
            old = merged.get(key := (new.label, new.feature), new)
            merged[key] = Range(*key, max(old.low, new.low), min(old.high, new.high))
        return msgspec.structs.replace(self, ranges=tuple(merged.values()))

    @property
    def features(self) -> list[str]:
        """The features that it reads, beside the matches."""
        ranged = dict.fromkeys(limit.feature for limit in self.ranges)
        return [*ranged, *[STRANGENESS] * bool(self.tolerance)]

    def strangers(
        self, columns: Columns, answers: np.ndarray, classes: Sequence[str]
    ) -> np.ndarray:
        """Whether each row is unlike the training rows of the class it was given."""
        strange = np.zeros(len(answers), bool)
        if self.least_match is not None and (matches := match_table(columns, classes)) is not None:
            strange |= matches.max(axis=1) < self.least_match
        if self.tolerance:
            strange |= columns[STRANGENESS] > self.tolerance.limit
        given = {classes[answer]: answers == answer for answer in set(answers.tolist())}
        for limit in self.ranges:
            if limit.label is None or limit.label in given:
                values = columns[limit.feature]
                outside = (values < limit.low) | (values > limit.high)
                strange |= outside if limit.label is None else outside & given[limit.label]
        return strange


def _leeway(name: str, quantiles: np.ndarray) -> float:
    """The misfit's room is for ragged edges, so a class that has them has used some already."""
    least, share = LEEWAY[name]
    used = quantiles[-1] - quantiles[LEVELS.index(0.5)] if name == "ellipse_misfit" else 0
    return float(max(least - used, share * quantiles[0]))


class Sight(NamedTuple):
    """What the checks know of an image beside its features. A table's row has the defaults."""

    span: float = np.inf
    objects: int = 1
    contact: float = 0.0
    blur: float = 0.0
    frame: tuple[int, int] | None = None


def frame_of(shape: Shape) -> tuple[int, int]:
    """The width and height that were searched for a shape, in pixels of the original file."""
    width, height = shape.roi[2:] if shape.roi else shape.image.shape[1::-1]
    return round(width * shape.scale), round(height * shape.scale)


class Checks(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The checks that hold whatever the rules are.

    ``least_span`` is in pixels of the original file; ``single`` declines several objects.
    ``most_contact``, for each class that may be guessed, and ``most_blur`` are limits on the
    measures in `flaws`, where there are any. ``frame`` is the resolution at which the model's
    pixel size holds.
    """

    min_confidence: Share = 0.5
    least_span: float = 0.0
    single: bool = False
    most_contact: tuple[Amount, ...] = ()
    most_blur: Amount | None = None
    frame: tuple[Pixels, Pixels] | None = None

    def look_at(self, shape: Shape) -> Sight:
        """Measure what these checks need of a shape."""
        contact = flaws.contact(shape) if self.most_contact else 0.0
        blur = 0.0 if self.most_blur is None else flaws.blur(shape)
        return Sight(shape.span, shape.objects, contact, blur, frame_of(shape))

    def is_blurred(self, sight: Sight) -> bool:
        return self.most_blur is not None and sight.blur > self.most_blur

    def is_other_frame(self, frame: tuple[int, int] | None) -> bool:
        """Whether a frame, upright or on its side, differs by more than a reduction's rounding."""
        if not (self.frame and frame):
            return False
        return not np.allclose(sorted(frame), sorted(self.frame), rtol=0, atol=max(frame) / 500)

    def status(
        self, sight: Sight, answer: int, confidence: float, is_strange: bool, is_guesswork: bool
    ) -> Status:
        """The first reason to decline an answer, or ``ok``."""
        if is_guesswork:
            return "uncertain"
        if self.single and sight.objects > 1:
            return "multiple"
        if self.most_contact and sight.contact > self.most_contact[answer]:
            return "cut"
        if sight.span < self.least_span:
            return "too-small"
        if is_strange or self.is_blurred(sight) or self.is_other_frame(sight.frame):
            return "unfamiliar"
        return "uncertain" if confidence < self.min_confidence else "ok"
