"""Turn a list that tells good parts from faulty ones into rules that only name the faults."""

from collections.abc import Sequence

from shapeclf.rules.simplify import join
from shapeclf.rules.tree import And, Closest, Compare, Expression, Not, Op, Or, Rule, RuleList

OPPOSITES: dict[Op, Op] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def naming_faults(
    rules: RuleList, good: str, classes: Sequence[str], gate: Expression | None = None
) -> tuple[Rule, ...]:
    """Rules that hold just where the list gives another class than ``good``, and ``gate`` holds.

    >>> naming_faults(RuleList((Rule("ok", Compare("teeth", ">=", 48)),), "worn"), "ok", [])
    (Rule(label='worn', when=Compare(feature='teeth', op='<', value=48)),)
    """
    lines = [(rule.label, [rule.when]) for rule in rules.rules]
    if rules.otherwise is None:
        lines += [(label, [Closest(label)]) for label in classes if label != good]
    else:
        lines.append((rules.otherwise, []))
    naming, unless = [], [gate] if gate else []
    for label, own in lines:
        if label == good:
            unless += map(_negated, own)
        elif own or unless:
            naming.append(Rule(label, join(And, [*own, *unless])))
    return tuple(naming)


def _negated(part: Expression) -> Expression:
    match part:
        case Compare(name, op, value):
            return Compare(name, OPPOSITES[op], value)
        case And(operands) | Or(operands):
            return join(Or if isinstance(part, And) else And, map(_negated, operands))
        case Not(operand):
            return operand
    return Not(part)
