"""Counterfactual explanations: the least change in features that would give another class."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shapeclf.features.base import match_name
from shapeclf.model.columns import closest_class
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.rules import tree
from shapeclf.rules.apply import apply, holds
from shapeclf.rules.tree import Closest, Compare, CompareFeatures, Condition, RuleList

BUDGET = 20_000  # Conditions tried; past it, the nearest change found so far is given.


class Change(NamedTuple):
    """One feature's value now, and the value that it would need."""

    feature: str
    old: float
    new: float


class Counterfactual(NamedTuple):
    """Changes that together make line ``rule`` (from 1) give the class ``label``.

    ``distance`` adds up the changes, each as a share of the range over which its feature varies.
    """

    label: str
    rule: int
    changes: tuple[Change, ...]
    distance: float


def nearest_counterfactual(
    rules: RuleList, classes: Sequence[str], quantiles: ClassQuantiles, values: dict[str, float]
) -> Counterfactual | None:
    """Search outward from some feature values, one threshold at a time, for another answer.

    >>> from shapeclf.rules.tree import Rule
    >>> quantiles = ClassQuantiles.measure(["holes"], np.array([[0.0], [1.0]]), np.array([0, 1]), 2)
    >>> rules = RuleList((Rule("ring", Compare("holes", ">=", 1)),), "disc")
    >>> nearest_counterfactual(rules, ["disc", "ring"], quantiles, {"holes": 2}).changes
    (Change(feature='holes', old=2.0, new=0.0),)
    """
    space = _Space(rules, classes, quantiles, list(values))
    start = np.array(list(values.values()), np.float32)
    [answer], [line] = space.decide(start[None])
    order, seen, tried = itertools.count(), {start.tobytes()}, 0
    queue = [(0.0, next(order), start, line)]
    best: Counterfactual | None = None
    while queue and tried < BUDGET and (best is None or queue[0][0] < best.distance):
        *_, state, line = heapq.heappop(queue)
        steps = list(space.steps(state, line, state == start))
        tried += len(steps)
        fresh = {key: step for step in steps if (key := step.tobytes()) not in seen}
        seen.update(fresh)
        states = np.array(list(fresh.values())).reshape(len(fresh), len(start))
        for state, given, line in zip(states, *space.decide(states), strict=True):
            moved = np.flatnonzero(state != start)
            distance = float((np.abs(state - start) / space.scales)[moved].sum())
            if given == answer:
                heapq.heappush(queue, (distance, next(order), state, line))
            elif best is None or distance < best.distance:
                changes = (Change(space.names[i], float(start[i]), float(state[i])) for i in moved)
                best = Counterfactual(classes[given], line + 1, tuple(changes), distance)
    return best


class _Space:
    """Rows of feature values, and the steps that carry one across a threshold."""

    def __init__(
        self, rules: RuleList, classes: Sequence[str], quantiles: ClassQuantiles, names: list[str]
    ) -> None:
        self.rules, self.classes, self.quantiles, self.names = rules, classes, quantiles, names
        self.index = {name: i for i, name in enumerate(names)}
        self.matches = [self.index[n] for n in map(match_name, classes) if n in self.index]
        self.scales = np.array([quantiles.scales[name] for name in names])
        if self.matches:  # They are compared with each other, so they share a scale.
            self.scales[self.matches] = self.scales[self.matches].mean()

    def decide(self, states: np.ndarray) -> tuple[list[int], list[int]]:
        columns = dict(zip(self.names, states.T, strict=True))
        closest = closest_class(columns, self.classes)
        answers, lines = apply(self.rules, columns, self.classes, closest, len(states))
        return answers.tolist(), lines.tolist()

    def steps(self, state: np.ndarray, line: int, is_free: np.ndarray) -> Iterator[np.ndarray]:
        """Rows that differ in one of the conditions on the way to the deciding line.

        Only a feature that ``is_free`` may overtake another, or two would leapfrog without end.
        """
        conditions = [c for rule in self.rules.rules[: line + 1] for c in tree.conditions(rule)]
        by_template = self.rules.otherwise is None and line == len(self.rules.rules)
        if by_template or any(isinstance(condition, Closest) for condition in conditions):
            lead = np.nextafter(state[self.matches].max(), np.float32(np.inf))
            leader = self.matches[state[self.matches].argmax()]  # Raising it changes nothing.
            yield from (_with(state, i, lead) for i in self.matches if is_free[i] and i != leader)
        for condition in dict.fromkeys(conditions):
            match condition:
                case Compare(name, _, value):
                    yield from self._across(state, condition, name, np.float32(value))
                case CompareFeatures(left, _, right):
                    for name, other in ((left, right), (right, left)):
                        edge = state[self.index[other]]
                        if is_free[self.index[name]]:
                            yield from self._across(state, condition, name, edge)

    def _across(
        self, state: np.ndarray, condition: Condition, name: str, edge: np.float32
    ) -> Iterator[np.ndarray]:
        place = self.index[name]
        if self._is_count(name) and state[place] % 1 == 0:
            near = np.floor(edge) + np.array([-1, 0, 1], np.float32)
        else:
            near = np.nextafter(edge, np.array([-np.inf, edge, np.inf], np.float32))
        rows = np.array([state, *(_with(state, place, value) for value in near)])
        truths = holds(
            condition, {n: rows[:, self.index[n]] for n in tree.feature_names(condition)}
        )
        if len(across := rows[truths != truths[0]]):
            yield across[np.abs(across[:, place] - state[place]).argmin()]

    def _is_count(self, name: str) -> bool:
        """Whether a feature took whole values in training, so that it moves in whole steps."""
        ends = self.quantiles.of(name)[:, [0, -1]]
        ends = ends[np.isfinite(ends)]
        return len(np.unique(ends)) > 1 and not (ends % 1).any()


def _with(state: np.ndarray, place: int, value: np.float32) -> np.ndarray:
    changed = state.copy()
    changed[place] = value
    return changed
