"""Apply rules to columns of features.

Features and thresholds are both rounded to single precision before they are compared, so a
value printed as 0.1 equals the threshold 0.1 whatever type its column has. A comparison with a
missing value (NaN) is false, and ``not`` makes that true.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.rules.tree import And, Closest, Compare, CompareFeatures, Expression, Not, RuleList

_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def apply(
    rules: RuleList,
    columns: Mapping[str, np.ndarray],
    classes: Sequence[str],
    closest: np.ndarray | None,
    rows: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Classify every row by the first rule that holds.

    Parameters
    ----------
    columns : mapping of name to (rows,) array
        At least the features that the rules name.
    closest : (rows,) int array or None
        The class of the closest template, as an index into `classes`.

    Returns
    -------
    answers : (rows,) int array
        Indices into `classes`.
    deciders : (rows,) int array
        Indices into ``rules.rules``; ``len(rules.rules)`` stands for the last line.

    Examples
    --------
    >>> from shapeclf.rules.tree import Rule
    >>> rules = RuleList((Rule("ring", Compare("holes", ">=", 1)),), "disc")
    >>> apply(rules, {"holes": np.array([0, 2, np.nan])}, ["disc", "ring"], None, 3)
    (array([0, 1, 0]), array([1, 0, 1]))
    """
    last = _require(closest) if rules.otherwise is None else _index(rules.otherwise, classes)
    answers = np.full(rows, last, dtype=np.intp)
    deciders = np.full(rows, len(rules.rules), dtype=np.intp)
    for number, rule in reversed(list(enumerate(rules.rules))):
        fired = holds(rule.when, columns, classes, closest)
        answers[fired] = _index(rule.label, classes)
        deciders[fired] = number
    return answers, deciders


def holds(
    expression: Expression,
    columns: Mapping[str, np.ndarray],
    classes: Sequence[str] = (),
    closest: np.ndarray | None = None,
) -> np.ndarray:
    """Whether an expression is true of each row, as a boolean array; arguments as for `apply`.

    >>> holds(Not(Compare("x", ">", 0.1)), {"x": np.array([0.1, 0.2, np.nan], np.float32)})
    array([ True, False,  True])
    """
    match expression:
        case Compare(feature, op, value):
            return _COMPARISONS[op](_column(feature, columns), _single(value))
        case CompareFeatures(left, op, right):
            return _COMPARISONS[op](_column(left, columns), _column(right, columns))
        case Closest(label):
            return np.equal(_require(closest), _index(label, classes))
        case Not(operand):
            return ~holds(operand, columns, classes, closest)
    join = np.logical_and if isinstance(expression, And) else np.logical_or
    first, *others = expression.operands
    truth = holds(first, columns, classes, closest)
    for other in others:
        truth = join(truth, holds(other, columns, classes, closest))
    return truth


def _single(values: Any) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.asarray(values, dtype=np.float32)


def _column(name: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    if name not in columns:
        raise ShapeclfError(f"The rules need the feature {name!r}; add a column of that name.")
    return _single(columns[name])


def _index(label: str, classes: Sequence[str]) -> int:
    if label not in classes:
        raise ShapeclfError(f"The rules name the class {label!r}; use one that the model has.")
    return classes.index(label)


def _require(closest: np.ndarray | None) -> np.ndarray:
    if closest is None:
        raise ShapeclfError(
            "The rules ask for the closest template, but there are no templates; "
            "use features and class names alone."
        )
    return closest
