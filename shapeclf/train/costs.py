"""Move the thresholds of evolved rules to where mistakes cost least."""

import dataclasses
from collections.abc import Sequence
from itertools import count

import numpy as np

from shapeclf.features.base import match_name
from shapeclf.model.classifier import size_of
from shapeclf.model.columns import Columns, closest_class
from shapeclf.model.costs import Cost, cost_matrix
from shapeclf.rules import tree
from shapeclf.rules.apply import apply
from shapeclf.rules.search.thresholds import round_in_gap
from shapeclf.rules.tree import And, Closest, Compare, Expression, Not, Or, Rule, RuleList
from shapeclf.train.compare import Candidate
from shapeclf.train.validation import Validation


def costed(candidate: Candidate, validation: Validation, costs: Sequence[Cost]) -> Candidate:
    """Move a candidate's thresholds, and validate it again with those of its trials moved."""
    if not costs:
        return candidate
    matrix, trials = candidate.matrix, validation.trials
    prices = cost_matrix(costs, matrix.classes)

    def on(rules: RuleList, rows: np.ndarray) -> RuleList:
        return moved(rules, matrix.columns(rows), matrix.labels[rows], matrix.classes, prices)

    rules = on(candidate.rules, validation.rows)
    others = [on(one, fit) for one, (fit, _) in zip(candidate.counterparts, trials, strict=True)]
    answers = [matrix.apply(one, check)[0] for one, (_, check) in zip(others, trials, strict=True)]
    truth = matrix.labels[validation.checked]
    return dataclasses.replace(
        candidate,
        rules=rules,
        size=size_of(rules, matrix.kinds, matrix.classes).total,
        counterparts=others,
        right=np.concatenate(answers) == truth,
        weights=prices.max(axis=1)[truth],
    )


def moved(
    rules: RuleList,
    columns: Columns,
    labels: np.ndarray,
    classes: Sequence[str],
    prices: np.ndarray,
) -> RuleList:
    """Some rules with each threshold moved in turn, for some rows and a `cost_matrix`.

    The closest template has no threshold, so each dear mistake puts a rule with one before it.
    """
    closest = closest_class(columns, classes)

    def tuned(rules: RuleList, place: int) -> Compare:
        old = tree.conditions(rules)[place]
        assert isinstance(old, Compare)
        extremes = (_with(rules, place, Compare(old.feature, old.op, x)) for x in (-np.inf, np.inf))
        above, below = (apply(one, columns, classes, closest, len(labels))[0] for one in extremes)
        return _cheapest(old, columns[old.feature], prices[labels, below], prices[labels, above])

    for place, condition in enumerate(tree.conditions(rules)):
        if isinstance(condition, Compare):
            rules = _with(rules, place, tuned(rules, place))
    for truth, guess in np.argwhere(prices > prices.T) if rules.otherwise is None else ():
        # This starts by deciding no row, and is kept if it is worth moving.
        name = match_name(classes[truth])
        start = Compare(name, ">", float(np.ceil(np.nanmax(columns[name]))))
        rule = Rule(classes[truth], And((Closest(classes[guess]), start)))
        longer = RuleList((*rules.rules, rule), None)
        place = len(tree.conditions(longer)) - 1
        if (end := tuned(longer, place)) != start:
            rules = _with(longer, place, end)
    return rules


def _cheapest(old: Compare, values: np.ndarray, below: np.ndarray, above: np.ndarray) -> Compare:
    """Move a threshold, given what each row costs when it lies below, and when above.

    It goes to the gap between rows that costs least, and divides that gap as the costs do, so that
    the dear mistake gets the wide margin.
    """
    hangs = (below != above) & ~np.isnan(values)
    gains = (above - below)[hangs]  # What a row saves by lying below.
    if not (gains > 0).any() or not (gains < 0).any():
        return old
    up, down = gains[gains > 0].mean(), -gains[gains < 0].mean()
    levels, level = np.unique(values[hangs].astype(float), return_inverse=True)
    if np.isclose(up, down) or len(levels) < 2:
        return old
    saved = np.cumsum(np.bincount(level, gains))[:-1]
    best = np.flatnonzero(np.isclose(saved, saved.max()))[-1 if up > down else 0]
    low, high = levels[best : best + 2].tolist()
    is_above = old.op in (">", ">=")
    if (levels % 1 == 0).all() and old.op in ("<=", ">="):  # A count.
        new = Compare(old.feature, old.op, (high - 1 if up > down else low) + is_above)
    else:
        room = (high - low) * min(up, down) / (up + down)
        value = round_in_gap(*((high - 2 * room, high) if up > down else (low, low + 2 * room)))
        new = Compare(old.feature, ">" if is_above else "<", value)
    return new if (new.value - old.value) * (up - down) > 0 else old


def _with(rules: RuleList, place: int, condition: Compare) -> RuleList:
    """Some rules with another condition at one place in reading order."""
    places = count()

    def rebuilt(part: Expression) -> Expression:
        match part:
            case And(operands) | Or(operands):
                return type(part)(tuple(map(rebuilt, operands)))
            case Not(operand):
                return Not(rebuilt(operand))
        return condition if next(places) == place else part

    return RuleList(tuple(Rule(r.label, rebuilt(r.when)) for r in rules.rules), rules.otherwise)
