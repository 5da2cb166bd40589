"""A prediction with its reasons, as fields, text and JSON."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shapeclf.features.base import match_name
from shapeclf.model.checks import Status
from shapeclf.model.counterfactual import Counterfactual
from shapeclf.model.findings import Finding, beside
from shapeclf.model.lead import Lead, Place, shares_in_words
from shapeclf.model.model import BaseModel
from shapeclf.model.prediction import DEVIATION_COLUMNS, Prediction
from shapeclf.model.storage import digest
from shapeclf.rules import tree
from shapeclf.rules.text import format_expression, format_name
from shapeclf.rules.tree import Condition
from shapeclf.segment.shape import Shape

CLOSEST = 3  # Classes whose templates are listed.


class Reading(NamedTuple):
    """One condition, whether it holds of this image, and what was measured, in words."""

    condition: Condition
    holds: bool
    measured: str


class Step(NamedTuple):
    """One line of the rules that was tried, numbered from 1."""

    number: int
    text: str
    fired: bool
    readings: tuple[Reading, ...]


class Likeness(NamedTuple):
    """A class's closest template (None where it has none left), and how well it matches."""

    label: str
    template: str | None
    match: float


@dataclass(frozen=True, eq=False)
class Explanation:
    """A prediction with its reasons. ``str`` gives them as text.

    Attributes
    ----------
    result
        What ``predict`` gives for this image.
    image : uint8, (height, width) or (height, width, 3)
        The upright image, perhaps reduced. ``shape`` is what was found in it, unless it is blank.
    declined
        Why there is no prediction, when the status is not ``ok``.
    values
        Every feature that the rules and the checks name.
    steps
        The lines that were tried; the last one decided.
    closest
        The classes whose templates the rules consult, best match first.
    flip
        The nearest change that gives another class, if any does. ``rival`` is the line that would
        give it, as this image reads on it now.
    lead
        How far the answer is ahead of the runner-up, and where on the image that lies.
    passed
        The checks that found no fault.
    corner
        Where ``image`` begins in the original, if it is the crop around an annotated object.
    given
        What gave the shape, if it was not found in the image.
    file_hash
        The SHA-256 of the model's file, where it was read from one; see `model_hash`.
    """

    model: BaseModel = field(repr=False)
    result: Prediction
    image: np.ndarray = field(repr=False)
    shape: Shape | None = field(default=None, repr=False)
    declined: str | None = None
    values: dict[str, float] = field(default_factory=dict, repr=False)
    steps: tuple[Step, ...] = field(default=(), repr=False)
    closest: tuple[Likeness, ...] = field(default=(), repr=False)
    flip: Counterfactual | None = None
    rival: Step | None = field(default=None, repr=False)
    lead: Lead | None = field(default=None, repr=False)
    passed: tuple[Finding, ...] = field(default=(), repr=False)
    corner: tuple[int, int] = field(default=(0, 0), repr=False)
    given: str | None = field(default=None, repr=False)
    file_hash: str | None = field(default=None, repr=False)

    @property
    def status(self) -> Status:
        return self.result.status

    @property
    def guess(self) -> str | None:
        """The rules' answer, whenever they could run."""
        return self.result.guess

    @property
    def runner_up(self) -> str | None:
        """The next closest class where templates decide; else what the least change would give."""
        return self.lead.runner_up if self.lead else None

    @property
    def evidence(self) -> list[Place]:
        """Places in the upright original whose points sum to the lead, most points first."""
        return self._in_scene(self.lead.in_original(self.lead.places)) if self.lead else []

    def _in_scene(self, places: list[Place]) -> list[Place]:
        return [Place(x + self.corner[0], y + self.corner[1], points) for x, y, points in places]

    @property
    def _rests_on_deviation(self) -> bool:
        """Then its value and place say more than points do, since good parts barely differ."""
        kind, is_by_rule = self.model.deviation, self.lead and self.lead.basis == "conditions"
        changed = {one.feature for one in self.flip.changes} if self.flip else set()
        return bool(kind and is_by_rule and changed == {kind.name})

    @cached_property
    def model_hash(self) -> str:
        """The SHA-256 of the model's file: the one it was read from, or that it would save as."""
        return self.file_hash or digest(self.model)

    @property
    def verdict(self) -> str:
        """The answer, its confidence and the deciding line, as a phrase."""
        result = self.result
        if result.guess is None:
            return f"no answer ({result.status})"
        sure = "" if result.confidence is None else f", confidence {result.confidence:.3f}"
        answer = f"{format_name(result.guess)}, by rule {result.rule}{sure}"
        return answer if result.status == "ok" else f"no answer ({result.status}); guess {answer}"

    @property
    def worst_place(self) -> str | None:
        """The deviation and where it lies, as a sentence, if the model holds good parts."""
        if (one := self.result).deviation is None:
            return None
        return f"The deviation is {one.deviation:g}, at x {one.deviation_x}, y {one.deviation_y}."

    @property
    def nearest_change(self) -> str:
        """The `flip`, as a sentence."""
        if self.flip is None:
            return "No change was found that gives another class."
        changes = " and ".join(
            _change(*change) + unit_of(self.model, change.feature) for change in self.flip.changes
        )
        return (
            f"It would be {format_name(self.flip.label)}, by rule {self.flip.rule}, if {changes}."
        )

    @property
    def margin(self) -> list[str]:
        """The `lead` in sentences, with the nearest change where that says more."""
        if (lead := self.lead) is None or self._rests_on_deviation:
            return [self.nearest_change] if self.steps else []
        if lead.basis == "conditions":
            size = (
                f"That is a lead of {lead.points:.2f} points, each 1% of a feature's usual range."
            )
            return [self.nearest_change, size, shares_in_words(lead.shares)]
        amounts = lead.places.amounts
        start = f"{format_name(self.guess or '')} leads {format_name(lead.runner_up)} by"
        sides = f": {amounts.clip(0).sum():.2f} for, {abs(amounts.clip(None, 0).sum()):.2f} against"
        lines = [f"{start} {lead.points:.2f} points of match{sides * lead.is_exact}."]
        matches = set(map(match_name, self.model.classes))
        is_by_rule = self.flip and any(one.feature not in matches for one in self.flip.changes)
        return [*lines, shares_in_words(lead.shares), *[self.nearest_change] * bool(is_by_rule)]

    def to_dict(self) -> dict[str, Any]:
        """What ``explain --json`` prints."""
        result, lead = self.result, self.lead
        return {
            "path": result.path,
            "status": result.status,
            "prediction": result.prediction,
            "guess": result.guess,
            "confidence": result.confidence,
            "rule": result.rule,
            "declined": self.declined,
            **({"given": self.given} if self.given else {}),
            **{name: getattr(result, name) for name in DEVIATION_COLUMNS if self.model.deviation},
            "runner_up": self.runner_up,
            "lead": round(lead.points, 4) if lead else 0.0,
            "basis": lead.basis if lead else None,
            "exact": bool(lead and lead.is_exact),
            "shares": {name: round(own, 4) for name, own in (lead.shares if lead else {}).items()},
            "values": {name: _number(value) for name, value in self.values.items()},
            "changes": [
                {"feature": name, "from": _number(old), "to": _number(new)}
                for name, old, new in (self.flip.changes if self.flip else ())
            ],
            "passed": [{"check": one.check, "words": one.words} for one in self.passed],
            "model_sha256": self.model_hash,
            "evidence": _rounded(self.evidence, round(lead.points, 4)) if lead else [],
        }

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"{self.result.path}: {self.verdict}" if self.result.path else self.verdict
        if self.declined:
            yield f"Declined: {self.declined}."
        if self.given:
            yield f"The shape is that of {self.given}."
        if self.worst_place:
            yield self.worst_place
        if self.steps:
            yield from self._reasons()
        if self.passed:
            yield "\nChecks passed"
            checks = _padded([one.check for one in self.passed])
            yield from (
                f"  not {c}  {one.words}" for c, one in zip(checks, self.passed, strict=True)
            )
        yield f"\nModel: sha256 {self.model_hash}"

    def _reasons(self) -> Iterator[str]:
        yield "\nRules, in order"
        for step in self.steps:
            yield f"  {step.number}. {step.text}  <- {'decides' if step.fired else 'does not hold'}"
            tests = _padded([format_expression(reading.condition) for reading in step.readings])
            for test, reading in zip(tests, step.readings, strict=True):
                truth = "yes" if reading.holds else "no"
                yield f"       {truth:<3}  {test}  ({reading.measured})"
        conditions = (reading.condition for step in self.steps for reading in step.readings)
        if named := list(dict.fromkeys(n for one in conditions for n in tree.feature_names(one))):
            yield "\nWhat they measure"
            for padded, name in zip(_padded(list(map(format_name, named))), named, strict=True):
                yield f"  {padded}  {self.model.features.catalogue[name][0].words}"
        if closest := self.closest[:CLOSEST]:
            yield "\nClosest templates"
            labels = _padded([format_name(one.label) for one in closest])
            names = _padded([format_name(one.template or "none") for one in closest])
            for label, name, one in zip(labels, names, closest, strict=True):
                yield f"  {label}  template {name}  matches {one.match:.4g}"
        yield f"\nRunner-up: {format_name(self.runner_up) if self.runner_up else 'none'}"
        yield from (f"  {sentence}" for sentence in self.margin)
        if (lead := self.lead) and not self._rests_on_deviation:
            for x, y, points in self._in_scene(lead.in_original(lead.spots)):
                side = "for" if points > 0 else "against"
                yield f"  {points:+8.2f}  {side:<7}  around x {x:.0f}, y {y:.0f}"


def _number(value: float) -> float | None:
    """The shortest decimal of a float32, or None for what JSON cannot hold."""
    return float(str(np.float32(value))) if np.isfinite(value) else None


def _rounded(places: list[Place], total: float) -> list[dict[str, float]]:
    """Round the running sum and not each place, so that the places keep their total."""
    sums = np.cumsum([0, *(place.points for place in places)]).round(6)
    sums[-1] = total
    return [
        {"x": round(place.x, 1), "y": round(place.y, 1), "points": round(points, 6)}
        for place, points in zip(places, np.diff(sums).tolist(), strict=True)
        if points
    ]


def unit_of(model: BaseModel, name: str) -> str:
    """What follows a value of a feature: its unit, if it has one."""
    suffix = model.features.catalogue[name][0].suffix
    return suffix if suffix in ("", "°", "%") else f" {suffix}"


def _padded(texts: list[str]) -> list[str]:
    width = max(map(len, texts), default=0)
    return [text.ljust(width) for text in texts]


def _change(feature: str, old: float, new: float) -> str:
    """In words; a value that is a hair past a threshold reads as over or under it."""
    shown = beside(new, old)
    past = "" if np.float32(shown) == np.float32(new) else "over " if new > old else "under "
    verb = "rose" if new > old else "fell"
    return f"{format_name(feature)} {verb} from {beside(old, new)} to {past}{shown}"
