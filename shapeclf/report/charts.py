"""The geometry of a page's charts. Places are percentages, so a chart fits any width."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shapeclf.features.base import match_name
from shapeclf.model.model import BaseModel
from shapeclf.model.scores import Scores
from shapeclf.rules import tree
from shapeclf.rules.text import format_expression, format_number
from shapeclf.rules.tree import Compare, CompareFeatures

MOST_CONDITIONS = 60
MATRIX_CLASSES = 28


class Axis(NamedTuple):
    """A range of values, laid out evenly or by their logarithms.

    >>> Axis(0, 8).place(2), Axis(1, 100, log=True).place(10)
    (25.0, 50.0)
    >>> [label for label, _ in Axis(0.12, 0.87).ticks]
    ['0.2', '0.4', '0.6', '0.8']
    """

    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, values: Sequence[float] | np.ndarray, log: bool = False) -> "Axis":
        """The range of the finite values, with a little room."""
        finite = np.asarray(values, float)[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        if log:
            return cls(low / 1.15, high * 1.15, log)
        room = 0.05 * (high - low) or max(0.05 * abs(low), 0.5)
        return cls(low - room, high + room)

    def place(self, value: float) -> float:
        low, high, value = (math.log(v) if self.log else v for v in (self.low, self.high, value))
        return round(100 * (min(max(value, low), high) - low) / (high - low), 2)

    @property
    def ticks(self) -> list[tuple[str, float]]:
        """Three to six round values, each with its place."""
        if self.log:
            values = [m * 10.0**e for e in range(6) for m in (1, 2, 5)]
        else:
            unit = 10.0 ** math.floor(math.log10((self.high - self.low) / 6))
            step = next(s * unit for s in (1, 2, 5, 10) if (self.high - self.low) / (s * unit) <= 6)
            values = [(math.ceil(self.low / step) + i) * step for i in range(7)]
        return [(f"{v:.7g}", self.place(v)) for v in values if self.low <= v <= self.high]


class BoxRow(NamedTuple):
    """One class. Each box has the places of the quantiles that `ClassQuantiles` keeps."""

    label: str
    boxes: list[list[float]]
    is_answer: bool = False
    note: str = ""


class Distribution(NamedTuple):
    """Box plots by class, those that matter most first. ``keys`` name each row's boxes."""

    title: str
    rule: int
    keys: list[str]
    rows: list[BoxRow]
    axis: Axis
    threshold: tuple[str, float] | None = None


def distributions(model: BaseModel) -> list[Distribution]:
    """A chart for each of the first conditions, and one for the closest template."""
    rules = model.classifier.rules
    charts: dict[tree.Condition, Distribution] = {}
    for number, rule in enumerate(rules.rules, 1):
        for condition in tree.conditions(rule):
            is_plain = isinstance(condition, Compare | CompareFeatures)
            if is_plain and condition not in charts and len(charts) < MOST_CONDITIONS:
                charts[condition] = _of_condition(model, condition, number, rule.label)
    return [*charts.values(), *([_of_closest(model)] if tree.uses_closest(rules) else [])]


def _of_condition(
    model: BaseModel, condition: tree.Condition, number: int, answer: str
) -> Distribution:
    names = tree.feature_names(condition)
    boxes = np.stack([model.classifier.quantiles.of(name) for name in names], axis=1).astype(float)
    limits = [condition.value] if isinstance(condition, Compare) else []
    axis = Axis.around([*boxes[..., 1:-1].ravel(), *limits])
    gaps = np.abs(boxes[:, 0, 3] - (limits[0] if limits else boxes[:, -1, 3]))
    order = np.lexsort((gaps, [label != answer for label in model.classes]))
    rows = [
        BoxRow(model.classes[i], _placed(boxes[i], axis), model.classes[i] == answer) for i in order
    ]
    threshold = (format_number(limits[0]), axis.place(limits[0])) if limits else None
    return Distribution(format_expression(condition), number, names, rows, axis, threshold)


def _of_closest(model: BaseModel) -> Distribution:
    """Each class's match to its own templates and to its nearest rival's, narrowest lead first."""
    quantiles, classes = model.classifier.quantiles, np.arange(len(model.classes))
    matches = np.array([quantiles.of(match_name(label)) for label in model.classes], float)
    medians = np.nan_to_num(matches[..., 3], nan=-np.inf)
    np.fill_diagonal(medians, -np.inf)
    rivals = medians.argmax(axis=0)
    boxes = np.stack([matches[classes, classes], matches[rivals, classes]], axis=1)
    axis = Axis.around(boxes[..., 1:-1].ravel())
    rows = [
        BoxRow(model.classes[i], _placed(boxes[i], axis), note=f"rival: {model.classes[rivals[i]]}")
        for i in np.argsort(boxes[:, 0, 3] - boxes[:, 1, 3], kind="stable")
    ]
    keys = ["match to its own templates", "match to its nearest rival's"]
    return Distribution("closest template", 0, keys, rows, axis)


def _placed(boxes: np.ndarray, axis: Axis) -> list[list[float]]:
    return [
        [axis.place(v) for v in box] if np.isfinite(box).all() else [] for box in boxes.tolist()
    ]


class Point(NamedTuple):
    """A place from the left and from the top, with its words."""

    x: float
    y: float
    words: str
    is_marked: bool


class Curve(NamedTuple):
    """Accuracy against something that grows by factors."""

    points: list[Point]
    across: list[tuple[str, float]]
    down: list[tuple[str, float]]


def curve(
    points: Sequence[tuple[int, float]], unit: str, marked: int | None = None
) -> Curve | None:
    """Lay out pairs of a whole number and an accuracy, if there are any."""
    if not (points := sorted(point for point in points if point[0] > 0)):
        return None
    across = Axis.around([x for x, _ in points], log=True)
    down = Axis(max(0, min(100 * y for _, y in points) - 4), 100)
    placed = [
        Point(across.place(x), 100 - down.place(100 * y), f"{unit} {x}: {y:.1%}", x == marked)
        for x, y in points
    ]
    ticks = across.ticks if len(across.ticks) > 2 else _own_ticks(placed, points)
    return Curve(placed, ticks, [(f"{label}%", 100 - place) for label, place in down.ticks])


def _own_ticks(placed: list[Point], points: list[tuple[int, float]]) -> list[tuple[str, float]]:
    every = -(-len(points) // 5)
    return [(str(x), point.x) for point, (x, _) in zip(placed, points, strict=True)][::every]


class Cell(NamedTuple):
    """A count of one true class given one guess, and its share of that class."""

    images: int
    share: float
    guess: str | None


class Matrix(NamedTuple):
    """A confusion matrix, of the most confused classes where there are many."""

    guesses: list[str | None]
    rows: list[tuple[str, list[Cell]]]
    left_out: int


def matrix(scores: Scores) -> Matrix:
    """Choose the classes to show, and work out each cell."""
    everything: list[str | None] = [*scores.labels, None]
    shown = list(scores.labels)
    if len(shown) > MATRIX_CLASSES:
        shown = list(dict.fromkeys(_confused(scores)))[:MATRIX_CLASSES]
    guesses: list[str | None] = [*shown, *[None] * bool(scores.confusion[:, -1].any())]
    rows = []
    for label in shown:
        counts = dict(
            zip(everything, scores.confusion[everything.index(label)].tolist(), strict=True)
        )
        total = max(sum(counts.values()), 1)
        rows.append(
            (label, [Cell(counts[guess], counts[guess] / total, guess) for guess in guesses])
        )
    return Matrix(guesses, rows, len(scores.labels) - len(shown))


def _confused(scores: Scores) -> Iterator[str]:
    for label, guess, _ in scores.mistakes:
        yield from (label,) if guess is None else (label, guess)
