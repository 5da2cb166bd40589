"""Rule lists applied one row at a time."""

import operator
import struct

OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def holds(expression, row, closest):
    kind = type(expression).__name__
    if kind == "Compare":
        return OPERATORS[expression.op](single(row[expression.feature]), single(expression.value))
    if kind == "CompareFeatures":
        return OPERATORS[expression.op](single(row[expression.left]), single(row[expression.right]))
    if kind == "Closest":
        return closest == expression.label
    if kind == "Not":
        return not holds(expression.operand, row, closest)
    truths = [holds(operand, row, closest) for operand in expression.operands]
    return all(truths) if kind == "And" else any(truths)


def classify(rules, row, closest):
    """The class name for a dict of features, and the index of the line that gave it."""
    for index, rule in enumerate(rules.rules):
        if holds(rule.when, row, closest):
            return rule.label, index
    return (closest if rules.otherwise is None else rules.otherwise), len(rules.rules)


def error(rules, problem):
    """The weight of the rows that a list gets wrong."""
    total = 0.0
    for i, values in enumerate(problem.values.tolist()):
        closest = None if problem.closest is None else problem.classes[problem.closest[i]]
        answer, _ = classify(rules, dict(zip(problem.names, values, strict=True)), closest)
        if answer != problem.classes[problem.labels[i]]:
            total += problem.weights[i]
    return total
