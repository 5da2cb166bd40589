"""Rewrite a rule list to read naturally, keeping its answers and its number of conditions."""

from collections.abc import Collection, Iterable

from shapeclf.rules.tree import And, Closest, Compare, Expression, Not, Op, Or, Rule, RuleList

_OPPOSITE: dict[Op, Op] = {"<": ">=", "<=": ">"}


def join(kind: type[And | Or], parts: Iterable[Expression]) -> Expression:
    """Join expressions without needless nesting.

    The closest template comes first, and the two ends of a range stand together, lower first.

    >>> join(And, [Compare("x", "<", 5), Closest("nut")])
    And(operands=(Closest(label='nut'), Compare(feature='x', op='<', value=5)))
    """
    flat = [inner for part in parts for inner in _operands(kind, part)]
    return kind(tuple(sorted(flat, key=_reading_order))) if len(flat) > 1 else flat[0]


def tidy(rules: RuleList, complete: Collection[str] = ()) -> RuleList:
    """Merge short neighbouring rules for one class, and end on evidence for a class, not against.

    `complete` names the features that are never missing: only their comparisons can be reversed.

    >>> rules = RuleList((Rule("disc", Compare("holes", "<=", 0)),), "ring")
    >>> tidy(rules, {"holes"}).rules
    (Rule(label='ring', when=Compare(feature='holes', op='>', value=0)),)
    """
    lines, otherwise = list(rules.rules), rules.otherwise
    if lines and otherwise is not None:
        label, test = lines[-1].label, lines[-1].when
        if isinstance(test, Compare) and test.op in _OPPOSITE and test.feature in complete:
            lines[-1] = Rule(otherwise, Compare(test.feature, _OPPOSITE[test.op], test.value))
            otherwise = label
    merged: list[Rule] = []
    for rule in lines:
        if merged and _mergeable(merged[-1], rule):
            merged[-1] = Rule(rule.label, join(Or, [merged[-1].when, rule.when]))
        else:
            merged.append(rule)
    return RuleList(tuple(merged), otherwise)


def _mergeable(first: Rule, second: Rule) -> bool:
    return first.label == second.label and And not in (type(first.when), type(second.when))


def _operands(kind: type[And | Or], part: Expression) -> tuple[Expression, ...]:
    return part.operands if isinstance(part, And | Or) and type(part) is kind else (part,)


def _reading_order(part: Expression) -> tuple[int, str, float]:
    if isinstance(part, Compare):
        return 1, part.feature, part.value
    return (0 if isinstance(part, Closest | Not) else 2), "", 0.0
