"""Rewrite a rule list to read naturally, keeping its answers and its number of conditions."""

from collections.abc import Iterable

from shapeclf.rules.tree import And, Closest, Compare, Expression, Not, Or, Rule


def join(kind: type[And | Or], parts: Iterable[Expression]) -> Expression:
    """Join expressions without needless nesting.

    The closest template comes first, and the two ends of a range stand together, lower first.

    >>> join(And, [Compare("x", "<", 5), Closest("nut")])
    And(operands=(Closest(label='nut'), Compare(feature='x', op='<', value=5)))
    """
    flat = [inner for part in parts for inner in _operands(kind, part)]
    return kind(tuple(sorted(flat, key=_reading_order))) if len(flat) > 1 else flat[0]


def merge_rules(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Join neighbouring rules for one class with "or", unless that would need brackets.

    >>> len(merge_rules([Rule("a", Closest("b")), Rule("a", Closest("c"))]))
    1
    """
    merged: list[Rule] = []
    for rule in rules:
        if merged and _mergeable(merged[-1], rule):
            merged[-1] = Rule(rule.label, join(Or, [merged[-1].when, rule.when]))
        else:
            merged.append(rule)
    return tuple(merged)


def _mergeable(first: Rule, second: Rule) -> bool:
    return first.label == second.label and And not in (type(first.when), type(second.when))


def _operands(kind: type[And | Or], part: Expression) -> tuple[Expression, ...]:
    return part.operands if isinstance(part, And | Or) and type(part) is kind else (part,)


def _reading_order(part: Expression) -> tuple[int, str, float]:
    if isinstance(part, Compare):
        return 1, part.feature, part.value
    return (0 if isinstance(part, Closest | Not) else 2), "", 0.0
