"""Print rules as text that `shapeclf.rules.parse` reads back to the same tree."""

import re
from collections.abc import Sequence

from shapeclf.rules.tree import (
    And,
    Closest,
    Compare,
    CompareFeatures,
    Expression,
    Not,
    Or,
    RuleList,
)

KEYWORDS = frozenset({"if", "otherwise", "and", "or", "not", "closest", "template", "is"})
CLOSEST = "closest template"
ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}

_BARE = re.compile(r"[^\W\d][\w.\-]*")
_WIDEST_ALIGNED = 72  # One long name or rule must not push every other line off the screen.


def format_rules(rules: RuleList, comments: Sequence[str] = ()) -> str:
    """A list as numbered lines, without a final newline.

    `comments`, if given, has one entry for each rule and one for the last line.

    >>> from shapeclf.rules.tree import Rule
    >>> rules = RuleList((Rule("ring", Compare("holes", ">=", 1)),), "flat disc")
    >>> print(format_rules(rules, ["50 of 50 right", "49 of 50"]))
    1. ring         if holes >= 1  # 50 of 50 right
    2. "flat disc"  otherwise      # 49 of 50
    """
    parts = format_lines(rules)
    digits = len(str(len(parts)))
    answers = _align([answer for answer, _ in parts])
    lines = [f"{i + 1:>{digits}}. {answers[i]}  {test}" for i, (_, test) in enumerate(parts)]
    if comments:
        lines = [
            f"{line}  # {''.join(map(_printable, comment))}" if comment else line.rstrip(" ")
            for line, comment in zip(_align(lines), comments, strict=True)
        ]
    return "\n".join(lines)


def format_lines(rules: RuleList) -> list[tuple[str, str]]:
    """The answer and the test of each line, for callers that lay out their own table.

    >>> format_lines(RuleList((), None))
    [('closest template', 'otherwise')]
    """
    lines = [(format_name(r.label), f"if {format_expression(r.when)}") for r in rules.rules]
    last = CLOSEST if rules.otherwise is None else format_name(rules.otherwise)
    return [*lines, (last, "otherwise")]


def format_expression(expression: Expression) -> str:
    """One expression, bracketed wherever ``and`` and ``or`` meet.

    >>> format_expression(And((Not(Closest("7")), CompareFeatures("width", ">", "height"))))
    'closest template is not "7" and width > height'
    """
    match expression:
        case Compare(feature, op, value):
            return f"{format_name(feature)} {op} {format_number(value)}"
        case CompareFeatures(left, op, right):
            return f"{format_name(left)} {op} {format_name(right)}"
        case Closest(label):
            return f"{CLOSEST} is {format_name(label)}"
        case Not(Closest(label)):
            return f"{CLOSEST} is not {format_name(label)}"
        case Not(operand):
            return f"not ({format_expression(operand)})"
    word = " and " if isinstance(expression, And) else " or "
    return word.join(
        f"({format_expression(part)})" if isinstance(part, And | Or) else format_expression(part)
        for part in expression.operands
    )


def format_number(value: float) -> str:
    """The shortest spelling that reads back as the same number.

    >>> format_number(3.0), format_number(0.25)
    ('3', '0.25')
    """
    return repr(float(value)).removesuffix(".0")


def format_name(name: str) -> str:
    r"""A class or feature name, quoted unless it is a plain word; always printable.

    >>> print(*map(format_name, ["corner60.count", "if", "01", "a\tb", "caf\udce9"]))
    corner60.count "if" "01" "a\tb" "caf\udce9"
    """
    if _BARE.fullmatch(name) and name.isprintable() and name.lower() not in KEYWORDS:
        return name
    return '"' + "".join(ESCAPES.get(letter) or _printable(letter) for letter in name) + '"'


def _printable(letter: str) -> str:
    if letter.isprintable():
        return letter
    code = ord(letter)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _align(texts: list[str]) -> list[str]:
    width = max((len(text) for text in texts if len(text) <= _WIDEST_ALIGNED), default=0)
    return [text.ljust(width) for text in texts]
