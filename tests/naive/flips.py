"""The nearest change of label, by trying every combination of values that could matter."""

import itertools

from shapeclf.rules.tree import And, Compare, Not


def is_true(expression, values):
    if isinstance(expression, Compare):
        value, limit = values[expression.feature], expression.value
        truths = {"<": value < limit, "<=": value <= limit, ">": value > limit}
        return truths.get(expression.op, value >= limit)
    if isinstance(expression, Not):
        return not is_true(expression.operand, values)
    truths = [is_true(operand, values) for operand in expression.operands]
    return all(truths) if isinstance(expression, And) else any(truths)


def answer(rules, values):
    for rule in rules.rules:
        if is_true(rule.when, values):
            return rule.label
    return rules.otherwise


def least_distance(rules, values, candidates, scales):
    """The least sum of scaled changes that alters the answer; None when nothing does."""
    distances = []
    for combination in itertools.product(*([value, *candidates] for value in values.values())):
        changed = dict(zip(values, combination, strict=True))
        if answer(rules, changed) != answer(rules, values):
            distances.append(sum(abs(changed[n] - values[n]) / scales[n] for n in values))
    return min(distances, default=None)
