"""Rule lists as plain data, and the limits they must keep."""

from collections.abc import Collection, Iterator
from typing import Literal

import msgspec

from shapeclf.errors import ShapeclfError

MAX_DEPTH = 32
"""Levels of and, or and not in one rule, the condition itself included."""
MAX_CONDITIONS = 10_000
"""Conditions in one list."""
MAX_THRESHOLD = 3.4e38
"""Comparisons are made in single precision, which ends here."""

Op = Literal["<", "<=", ">", ">="]


class _Node(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind"):
    """A part of an expression."""


class Compare(_Node, frozen=True, tag="compare"):
    """A feature against a constant."""

    feature: str
    op: Op
    value: float


class CompareFeatures(_Node, frozen=True, tag="compare-features"):
    """A feature against another feature."""

    left: str
    op: Op
    right: str


class Closest(_Node, frozen=True, tag="closest"):
    """The closest template is of the class `label`."""

    label: str


class And(_Node, frozen=True, tag="and"):
    """All of two or more expressions hold."""

    operands: "tuple[Expression, ...]"


class Or(_Node, frozen=True, tag="or"):
    """At least one of two or more expressions holds."""

    operands: "tuple[Expression, ...]"


class Not(_Node, frozen=True, tag="not"):
    """An expression does not hold."""

    operand: "Expression"


Condition = Compare | CompareFeatures | Closest
Expression = Compare | CompareFeatures | Closest | And | Or | Not


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Give the class `label` where the expression `when` holds."""

    label: str
    when: Expression


class RuleList(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Ordered rules: the first that holds decides.

    Where none holds the class is `otherwise`, or that of the closest template if it is None.
    """

    rules: tuple[Rule, ...]
    otherwise: str | None


Subset = RuleList | Rule | Expression


def _children(part: Subset) -> tuple[Expression, ...]:
    match part:
        case RuleList():
            return tuple(rule.when for rule in part.rules)
        case Rule():
            return (part.when,)
        case And() | Or():
            return part.operands
        case Not():
            return (part.operand,)
    return ()


def _walk(part: Subset) -> Iterator[tuple[Subset, int]]:
    """Every node with its level, in reading order; without recursion, so any depth is safe."""
    stack = [(part, 0 if isinstance(part, RuleList | Rule) else 1)]
    while stack:
        node, level = stack.pop()
        yield node, level
        stack.extend((child, level + 1) for child in reversed(_children(node)))


def conditions(part: Subset) -> list[Condition]:
    """The conditions of a list, rule or expression, in reading order, repeats included.

    >>> len(conditions(And((Compare("holes", ">=", 1), Not(Closest("nut"))))))
    2
    """
    return [node for node, _ in _walk(part) if isinstance(node, Condition)]


def feature_names(part: Subset) -> list[str]:
    """The features that are compared, once each, in reading order.

    >>> feature_names(Or((CompareFeatures("width", ">", "height"), Compare("width", "<", 3))))
    ['width', 'height']
    """
    names = []
    for condition in conditions(part):
        if isinstance(condition, Compare):
            names.append(condition.feature)
        elif isinstance(condition, CompareFeatures):
            names += [condition.left, condition.right]
    return list(dict.fromkeys(names))


def labels(rules: RuleList) -> list[str]:
    """The classes a list names, as answers or in `Closest` conditions, once each."""
    names = [rule.label for rule in rules.rules]
    names += [] if rules.otherwise is None else [rules.otherwise]
    names += [node.label for node in conditions(rules) if isinstance(node, Closest)]
    return list(dict.fromkeys(names))


def uses_closest(part: Subset) -> bool:
    """Whether the closest template must be known to apply this list, rule or expression."""
    if isinstance(part, RuleList) and part.otherwise is None:
        return True
    return any(isinstance(node, Closest) for node in conditions(part))


def depth(part: Subset) -> int:
    """The deepest nesting: 1 for a bare condition, 0 for a list without rules."""
    return max(level for _, level in _walk(part))


def validate(
    rules: RuleList,
    *,
    features: Collection[str] | None = None,
    classes: Collection[str] | None = None,
) -> None:
    """Refuse a list that is malformed, past a limit, or names an unknown feature or class.

    Names are checked only against the collections that are given.
    """
    count = 0
    for node, level in _walk(rules):
        count += isinstance(node, Condition)
        if fault := _fault(node, level, count):
            raise ShapeclfError(f"The rules {fault}.")
    _check_known("feature", feature_names(rules), features)
    _check_known("class", labels(rules), classes)


def _fault(node: Subset, level: int, count: int) -> str | None:
    if level > MAX_DEPTH:
        return f"nest more than {MAX_DEPTH} levels deep; split the deepest rule into several"
    if count > MAX_CONDITIONS:
        return f"hold more than {MAX_CONDITIONS:,} conditions; use fewer"
    if isinstance(node, And | Or) and len(node.operands) < 2:
        return 'hold an "and" or "or" with fewer than two parts; give it two or more'
    if isinstance(node, Compare) and not abs(node.value) <= MAX_THRESHOLD:
        return f"compare {node.feature!r} with {node.value}; use a number within ±{MAX_THRESHOLD}"
    return None


def _check_known(kind: str, used: list[str], known: Collection[str] | None) -> None:
    if known is None:
        return
    if unknown := sorted(set(used).difference(known)):
        raise ShapeclfError(
            f"The rules name the {kind} {unknown[0]!r}, which the model does not have; "
            "use one that it has."
        )
