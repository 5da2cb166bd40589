"""How far each row is from getting another answer."""

from collections.abc import Sequence

import numpy as np

from shapeclf.model.columns import Columns, match_table
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.rules.apply import holds
from shapeclf.rules.tree import And, Closest, Compare, CompareFeatures, Expression, Not, RuleList

MATCH_RANGE = 100.0  # The points of lead that count as one range of a feature.


def margins(
    rules: RuleList,
    answers: np.ndarray,
    columns: Columns,
    classes: Sequence[str],
    quantiles: ClassQuantiles,
) -> np.ndarray:
    """The least change, in ranges of a feature and up to 1, that could alter each answer.

    This is the robustness degree of temporal logic: ``and`` takes the least of its operands'
    signed distances, and ``or`` the greatest. A threshold that decides nothing does not count.
    """
    matches = match_table(columns, classes)

    def lead(labels: np.ndarray) -> np.ndarray:
        assert matches is not None
        is_own = np.arange(len(classes)) == labels[:, None]
        return (matches[is_own] - np.where(is_own, -np.inf, matches).max(axis=1)) / MATCH_RANGE

    def degree(expression: Expression) -> np.ndarray:
        match expression:
            case Closest(label):
                return lead(np.full(len(answers), classes.index(label)))
            case Compare() | CompareFeatures():
                distance = np.fmin(_distance(expression, columns, quantiles), 1)
                return np.where(holds(expression, columns), distance, -distance)
            case Not(operand):
                return -degree(operand)
        join = np.minimum if isinstance(expression, And) else np.maximum
        return join.reduce([degree(operand) for operand in expression.operands])

    if rules.otherwise is None:
        margin = lead(answers)
    else:
        margin = np.where(answers == classes.index(rules.otherwise), 1.0, -1.0)
    for rule in reversed(rules.rules):
        own, agrees = degree(rule.when), answers == classes.index(rule.label)
        margin = np.where(agrees, np.maximum(own, margin), np.minimum(-own, margin))
    return np.nan_to_num(margin, nan=1.0).clip(0, 1)


def _distance(
    condition: Compare | CompareFeatures, columns: Columns, quantiles: ClassQuantiles
) -> np.ndarray:
    if isinstance(condition, CompareFeatures):
        name, gap = condition.left, columns[condition.left].astype(float) - columns[condition.right]
    else:
        name, gap = condition.feature, columns[condition.feature].astype(float) - condition.value
    gap = np.abs(gap)
    if name in quantiles.counts:  # One hole is a whole step from failing "holes >= 1".
        gap = np.where(columns[name] % 1 == 0, np.maximum(gap, 0.5), gap)
    return gap / quantiles.scales[name]
