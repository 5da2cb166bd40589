"""The chance that an answer is right, learned from answers on held-out rows."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from shapeclf.model.columns import Columns, match_table
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.rules import tree
from shapeclf.rules.tree import Compare, CompareFeatures, Condition, RuleList

ENOUGH = 200  # Held-out rows, under which a confidence is only rough.
NEAREST = 0.02  # The share of answers whose margins may be under a calibration's `reach`.
LEAST_REACH, MOST_REACH = 0.01, 0.2

Support = tuple[tuple[int, int], ...]
"""For each line of a rule list, how many rows it decided and how many of those rightly."""


def support_of(rules: RuleList, deciders: np.ndarray, right: np.ndarray) -> Support:
    """Count what each line decided."""
    lines = range(len(rules.rules) + 1)
    return tuple((int((deciders == n).sum()), int(right[deciders == n].sum())) for n in lines)


def clearance(
    condition: Condition, columns: Columns, quantiles: ClassQuantiles
) -> np.ndarray | float:
    """How far each row is from changing a condition's truth, in ranges of its feature."""
    match condition:
        case Compare(name, _, value):
            return np.abs(columns[name] - value) / quantiles.scales[name]
        case CompareFeatures(name, _, other):
            return np.abs(columns[name] - columns[other]) / quantiles.scales[name]
    return 1.0


def confidence_inputs(
    rules: RuleList,
    support: Support,
    deciders: np.ndarray,
    columns: Columns,
    classes: Sequence[str],
    quantiles: ClassQuantiles,
) -> np.ndarray:
    """Inputs of the confidence curve, a row of three for each answer.

    They are the log-odds of the deciding line's record; the lead of the closest template over the
    next class's, where it decides; and the clearance of the tightest condition on the way.
    """
    decided, right = np.array(support).T
    record = np.log((right + 1) / (decided - right + 1))[deciders]
    lead, tightest = np.zeros(len(deciders)), np.ones(len(deciders))
    if rules.otherwise is None and (matches := match_table(columns, classes)) is not None:
        second, first = np.sort(matches, axis=1)[:, -2:].T
        lead = np.where(deciders == len(rules.rules), (first - second).clip(max=50) / 5, 0)
    for number, rule in enumerate(rules.rules):
        for condition in tree.conditions(rule):
            nearer = np.fmin(tightest, clearance(condition, columns, quantiles))
            tightest = np.where(deciders >= number, nearer, tightest)
    return np.column_stack([record, lead, 5 * np.sqrt(tightest)])


def _logistic(terms: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Ridge logistic regression by projected Newton steps; SciPy's takes longer to import.

    More evidence must never lower the confidence, so only the last weight may be negative.
    """
    weights, is_slope = np.zeros(4), np.arange(4) < 3

    def loss(weights: np.ndarray) -> float:
        odds = terms @ weights
        return float((np.logaddexp(0, odds) - target * odds).sum() + is_slope @ weights**2 / 2)

    for _ in range(50):
        chance = 0.5 + 0.5 * np.tanh(terms @ weights / 2)
        slope = terms.T @ (chance - target) + is_slope * weights
        curve = (terms.T * (chance * (1 - chance))) @ terms + np.diag(is_slope + 1e-9)
        free = ~is_slope | (weights > 0) | (slope < 0)
        step, least = np.zeros(4), loss(weights) - 1e-9
        step[free] = np.linalg.solve(curve[np.ix_(free, free)], slope[free])
        tries = (np.maximum(weights - step / 2**n, (0, 0, 0, -np.inf)) for n in range(20))
        if (better := next((one for one in tries if loss(one) < least), None)) is None:
            break
        weights = better
    return weights


class Calibration(msgspec.Struct, frozen=True):
    """Platt scaling: a logistic curve over `confidence_inputs`, fitted on ``rows`` answers.

    They are held out, except that for edited rules ``in_training`` of them were not. Mistakes
    alone shape that curve, so it is flat where there were none. Within ``reach`` of another answer,
    where next to no row has been seen, the confidence therefore falls evenly to a half.
    """

    weights: tuple[float, float, float]
    bias: float
    rows: int
    in_training: int = 0
    reach: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0

    def __post_init__(self) -> None:
        if not all(abs(number) <= 1e6 for number in (*self.weights, self.bias)):
            raise ValueError("the weights of the confidence are out of range")

    @classmethod
    def fit(
        cls, evidence: np.ndarray, right: np.ndarray, margins: np.ndarray | float = 0.0
    ) -> "Calibration":
        """Fit with Platt's softened targets, so that a flawless record is not certainty."""
        count, wins = len(right), int(right.sum())
        target = np.where(right, (wins + 1) / (wins + 2), 1 / (count - wins + 2))
        middle = evidence.mean(axis=0)
        best = _logistic(np.column_stack([evidence - middle, np.ones(count)]), target)
        bias = round(float(best[3] - best[:3] @ middle), 4)
        reach = round(float(np.clip(np.quantile(margins, NEAREST), LEAST_REACH, MOST_REACH)), 4)
        return cls(tuple(best[:3].round(4).tolist()), bias, count, reach=reach)

    @property
    def is_rough(self) -> bool:
        return self.rows - self.in_training < ENOUGH

    def apply(self, evidence: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Confidences, to three decimals and short of certainty."""
        odds = (evidence @ self.weights + self.bias).clip(-6.9, 6.9)
        most = 0.5 + 0.5 * margins / self.reach if self.reach else 1.0
        return np.minimum(1 / (1 + np.exp(-odds)), most).round(3)
