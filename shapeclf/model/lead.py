"""The answer's lead over the runner-up, and where on the image it lies."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from shapeclf.features.base import match_name
from shapeclf.features.places import Places
from shapeclf.model.counterfactual import Change, Counterfactual
from shapeclf.model.model import BaseModel
from shapeclf.segment.outline import as_pairs
from shapeclf.segment.shape import Shape

SQUARES = 32  # Across what was read; evidence is summed in each.
SPOT = 1 / 7  # The radius of a spot, as a share of that span.
SPOTS, LEAST_SPOT = 3, 0.25  # The most of one sign, and the least share of the strongest.
GATHERED = 0.4  # The share of a lead that is only spread out, from which a spot means something.


class Place(NamedTuple):
    """Points for the answer, or against it if negative, at a pixel of the upright original."""

    x: float
    y: float
    points: float


@dataclass(frozen=True, eq=False)
class Lead:
    """By how many points an answer is ahead of the runner-up, and what they come from.

    Attributes
    ----------
    basis
        With ``templates``, a point is one of match. With ``conditions``, it is one per cent of the
        range of a feature that would have to change.
    is_exact
        Whether each place holds its own terms of the sum that decided. Otherwise the points are
        spread over the places where their features are read.
    sources
        For outline, markings and colour, the points at pixels of ``shape.image``.
    """

    runner_up: str
    points: float
    basis: Literal["templates", "conditions"]
    is_exact: bool
    sources: dict[str, Places] = field(repr=False)
    shape: Shape = field(repr=False)

    @property
    def shares(self) -> dict[str, float]:
        """The points that each source gives."""
        return {source: places.total for source, places in self.sources.items()}

    @cached_property
    def _every(self) -> Places:
        """What lies beyond the image, such as the lack of an edge there, is put on its border."""
        positions, amounts = Places.join(self.sources.values())
        return Places(positions.clip(0, np.subtract(self.shape.image.shape[1::-1], 1)), amounts)

    @cached_property
    def reach(self) -> float:
        """The span of what was read, in pixels of ``shape.image``."""
        read = self._every.positions[self._every.amounts != 0]
        return max(
            self.shape.span / self.shape.scale, 0.8 * np.ptp(read, axis=0).max() if len(read) else 0
        )

    @cached_property
    def places(self) -> Places:
        """All the points, summed in small squares of ``shape.image``."""
        return self._every.binned(max(self.reach / SQUARES, 1))

    @cached_property
    def spots(self) -> Places:
        """The few discs that hold most points for the answer, then most against: greedy peaks."""
        positions, amounts = self.places
        is_near = np.linalg.norm(positions[:, None] - positions, axis=2) <= SPOT * self.reach
        found = []
        for sign in (1, -1) if len(amounts) else ():
            left = (sign * amounts).clip(0)
            for _ in range(SPOTS):
                if not (held := left * is_near[(is_near @ left).argmax()]).any():
                    break
                found.append(Places(held[None] @ positions / held.sum(), sign * held.sum()[None]))
                left = left - held
        positions, amounts = Places.join(found)
        least = LEAST_SPOT * np.abs(amounts).max(initial=0)
        is_strong = np.abs(amounts) >= (least if self.is_exact else GATHERED * self.points)
        return Places(positions[is_strong], amounts[is_strong])

    def in_original(self, places: Places) -> list[Place]:
        """Some places of ``shape.image`` in pixels of the upright original, most points first."""
        rows = np.column_stack([(places.positions + 0.5) * self.shape.scale - 0.5, places.amounts])
        return sorted((Place(*row) for row in rows.tolist()), key=lambda place: -place.points)


def template_lead(
    model: BaseModel, shape: Shape, values: dict[str, float], winner: str, loser: str
) -> Lead:
    """The lead of one class's closest template over another's."""
    names = match_name(winner), match_name(loser)
    points = round(values[names[0]] - values[names[1]], 4)  # Hides the noise of float32.
    if sources := _attributed(model, shape, *names, points):
        return Lead(loser, points, "templates", True, sources, shape)
    return Lead(loser, points, "templates", False, _spread(model, shape, names[0], points), shape)


def condition_lead(
    model: BaseModel, shape: Shape, values: dict[str, float], flip: Counterfactual
) -> Lead:
    """The size of the nearest change, each part of it lying where its feature is read."""
    sources: dict[str, list[Places]] = {}
    for change in flip.changes:
        for source, places in _of_change(model, shape, values, change).items():
            sources.setdefault(source, []).append(places)
    joined = {source: Places.join(parts) for source, parts in sources.items()}
    points = sum(places.total for places in joined.values())
    return Lead(flip.label, points, "conditions", False, joined, shape)


def _of_change(
    model: BaseModel, shape: Shape, values: dict[str, float], change: Change
) -> dict[str, Places]:
    points = 100 * abs(change.new - change.old) / model.classifier.quantiles.scales[change.feature]
    matches = [name for name in map(match_name, model.classes) if name in values]
    for other in matches if change.feature in matches else ():
        gap = values[other] - change.old
        if gap and abs(values[other] - change.new) < 1e-3:  # It passes that match.
            pair = (other, change.feature) if gap > 0 else (change.feature, other)
            if sources := _attributed(model, shape, *pair, abs(gap)):
                scale = points / abs(gap)
                return {name: Places(at, own * scale) for name, (at, own) in sources.items()}
    return _spread(model, shape, change.feature, points)


def _attributed(
    model: BaseModel, shape: Shape, winner: str, loser: str, points: float
) -> dict[str, Places] | None:
    """Matches are rounded, and every term takes its share of that, so the sum is the lead."""
    sources = model.features.catalogue[winner][1].attribute(shape, winner, loser)
    if sources is None:
        return None
    every = Places.join(sources.values())
    rounding = (points - every.total) / (np.abs(every.amounts).sum() or 1)
    return {name: Places(at, own + rounding * np.abs(own)) for name, (at, own) in sources.items()}


def _spread(model: BaseModel, shape: Shape, name: str, points: float) -> dict[str, Places]:
    """What is absent, such as a hole, has no place of its own and lies along the whole shape."""
    kind = model.features.catalogue[name][1]
    places = kind.locate(shape, name)
    return {kind.source: (places if places.total > 0 else _everywhere(shape)).scaled_to(points)}


def _everywhere(shape: Shape) -> Places:
    if shape.box:
        return Places.along(shape.to_image(as_pairs(points)) for points, _ in shape.outlines)
    steps = (np.arange(SQUARES) + 0.5) / SQUARES
    grid = np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2)
    return Places(grid * shape.image.shape[1::-1] - 0.5, np.ones(len(grid)))


def shares_in_words(shares: dict[str, float]) -> str:
    """Each source's share of a lead, as a sentence.

    >>> shares_in_words({"outline": 9.0, "markings": 3.0, "colour": -2.0})
    'Of the lead, 90% comes from the outline and 30% from markings; 20% is lost on colour.'
    >>> shares_in_words({"outline": 2.5})
    'All of the lead comes from the outline.'
    """
    ranked = sorted(shares.items(), key=lambda one: -one[1])
    named = [("the outline" if name == "outline" else name, points) for name, points in ranked]
    if len(named) == 1:
        return f"All of the lead comes from {named[0][0]}."
    if (total := sum(shares.values())) < 0.005:
        return f"It is a tie, on {' and '.join(name for name, _ in named)}."
    (first, most), *others = ((name, round(100 * points / total)) for name, points in named)
    gains = [f"{most}% comes from {first}", *(f"{n}% from {name}" for name, n in others if n >= 0)]
    losses = [f"{-n}% is lost on {name}" for name, n in others if n < 0]
    return f"Of the lead, {'; '.join(' and '.join(own) for own in (gains, losses) if own)}."
