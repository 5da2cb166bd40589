"""Read rule text, as printed or as edited by a person."""

import difflib
import re
from collections.abc import Callable, Collection
from typing import NoReturn, cast, get_args

from shapeclf.errors import ShapeclfError
from shapeclf.rules.text import format_name
from shapeclf.rules.tokens import Source, Token, tokenize
from shapeclf.rules.tree import (
    MAX_CONDITIONS,
    MAX_DEPTH,
    MAX_THRESHOLD,
    And,
    Closest,
    Compare,
    CompareFeatures,
    Expression,
    Not,
    Op,
    Or,
    Rule,
    RuleList,
    depth,
)

MAX_TEXT = 1_000_000
"""Characters of rule text, comments included."""
MAX_GROUPS = 30_000
"""Brackets and "not"s in one list."""

_NUMBER = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?", re.ASCII)
_RULE_NUMBER = re.compile(r"\d++\.", re.ASCII)
_LOOKS_NUMERIC = re.compile(r"[+\-−]?[.,]?\d")
_MEANT = {"=>": ">=", "≥": ">=", "=<": "<=", "≤": "<=", "&": "and", "&&": "and", "|": "or"}
_MEANT |= {"||": "or", "!": "not", "else": "otherwise", "when": "if"}
_TOO_DEEP = f"the rule nests more than {MAX_DEPTH} levels deep. Split it into several rules."


def parse_rules(
    text: str,
    *,
    features: Collection[str] | None = None,
    classes: Collection[str] | None = None,
    closest: bool = True,
    source: str = "rules",
) -> RuleList:
    r"""Read a rule list.

    Parameters
    ----------
    features, classes : collections of str, optional
        The names that may be used; any name if left out.
    closest : bool
        Whether the rules may ask for the closest template.
    source : str
        What to call the text in messages, such as its file name.

    Raises
    ------
    ShapeclfError
        With the line, the column and a suggestion.

    Examples
    --------
    >>> parse_rules("ring if holes >= 1\ndisc otherwise").rules
    (Rule(label='ring', when=Compare(feature='holes', op='>=', value=1.0)),)
    >>> try:
    ...     parse_rules("ring if hole >= 1\ndisc otherwise", features=["area", "holes"])
    ... except ShapeclfError as error:
    ...     print(error)
    rules, line 1, column 9: there is no feature "hole". Did you mean holes?
    """
    check_length(text, source)
    return _Parser(Source(text, source), features, classes, closest).rule_list()


def check_length(text: str, source: str) -> None:
    """Refuse text that is past the limit."""
    if len(text) > MAX_TEXT:
        raise ShapeclfError(
            f"{source} is longer than {MAX_TEXT:,} characters, the limit for rules. "
            "Check that it is the right file."
        )


class _Parser:
    """Recursive descent, with one method for each level of the grammar."""

    def __init__(
        self,
        source: Source,
        features: Collection[str] | None,
        classes: Collection[str] | None,
        closest: bool,
    ) -> None:
        self.source = source
        self.known = {
            kind: None if names is None else dict.fromkeys(names)
            for kind, names in (("feature", features), ("class", classes))
        }
        self.has_templates = closest
        self.conditions = self.terms = 0
        self.tokens = tokenize(source)
        self.token, self.following = next(self.tokens), next(self.tokens)

    def rule_list(self) -> RuleList:
        rules = []
        while True:
            self.skip_newlines()
            if self.token.kind == "end":
                self.fail('the last line is missing. End with "CLASS otherwise".')
            label = self.answer()
            if self.accept("otherwise"):
                break
            if label is None:
                self.expected('"otherwise"', "Only the last line can give the closest template.")
            rules.append(Rule(label, self.test()))
        self.skip_newlines()
        if self.token.kind != "end":
            self.fail('nothing can follow "otherwise". Move this above it, or put # before it.')
        return RuleList(tuple(rules), label)

    def answer(self) -> str | None:
        numbered = self.token.kind == "word" and _RULE_NUMBER.fullmatch(self.token.text)
        if numbered and self.following[:2] not in (("keyword", "if"), ("keyword", "otherwise")):
            self.advance()
        return None if self.closest_template() else self.name("class")

    def test(self) -> Expression:
        if not self.accept("if"):
            self.expected('"if" or "otherwise"', "Put a name with spaces in double quotes.")
        first = self.token
        expression = self.either(0)
        if depth(expression) > MAX_DEPTH:
            self.fail(_TOO_DEEP, first)
        if self.token.kind not in ("newline", "end"):
            self.expected('"and", "or" or the end of the line', "Start a comment with #.")
        return expression

    def either(self, nesting: int) -> Expression:
        return self.chain("or", Or, lambda: self.chain("and", And, lambda: self.term(nesting)))

    def chain(self, word: str, join: type[And | Or], part: Callable[[], Expression]) -> Expression:
        parts = [part()]
        while self.accept(word):
            parts.append(part())
        return join(tuple(parts)) if len(parts) > 1 else parts[0]

    def term(self, nesting: int) -> Expression:
        if nesting > 2 * MAX_DEPTH:  # A level is spelt with at most a "not" and a bracket.
            self.fail(_TOO_DEEP)
        if self.terms - self.conditions > MAX_GROUPS:
            self.fail(f'there are more than {MAX_GROUPS:,} brackets and "not"s. Use fewer.')
        self.terms += 1
        if self.accept("not"):
            return Not(self.term(nesting + 1))
        if self.accept("("):
            inner = self.either(nesting + 1)
            if not self.accept(")"):
                self.expected('")"', "Close every bracket on the line that opens it.")
            return inner
        self.conditions += 1
        if self.conditions > MAX_CONDITIONS:
            self.fail(f"there are more than {MAX_CONDITIONS:,} conditions. Use fewer.")
        return self.closest_is() if self.closest_template() else self.comparison()

    def closest_template(self) -> bool:
        first = self.token
        if not self.accept("closest"):
            return False
        if not self.has_templates:
            self.fail("this model has no templates. Use features and class names alone.", first)
        self.accept("template")
        return True

    def closest_is(self) -> Expression:
        if not self.accept("is"):
            self.expected('"is"', 'Write "closest template is CLASS".')
        if self.accept("not"):
            return Not(Closest(self.name("class")))
        return Closest(self.name("class"))

    def comparison(self) -> Expression:
        if self.at_number():
            self.expected("a feature", 'Put the feature first, as in "holes >= 1".')
        feature = self.name("feature")
        if self.token.kind != "symbol" or self.token.text not in get_args(Op):
            self.expected("<, <=, > or >=", 'For equality write "x >= 3 and x <= 3".')
        op = cast(Op, self.advance().text)
        if self.at_number():
            if abs(float(self.token.text)) > MAX_THRESHOLD:
                self.fail(f"{self.token} is too large. Use a number within ±{MAX_THRESHOLD}.")
            return Compare(feature, op, float(self.advance().text))
        misspelt = self.token.kind == "word" and _LOOKS_NUMERIC.match(self.token.text)
        if misspelt or self.token.kind not in ("word", "quoted"):
            self.expected("a number or a feature", "Write numbers like 1200, -0.5 or 2e-6.")
        return CompareFeatures(feature, op, self.name("feature"))

    def name(self, kind: str) -> str:
        if self.token.kind not in ("word", "quoted"):
            self.expected(
                f"a {kind}",
                'A rule reads "CLASS if FEATURE > NUMBER"; quote a name that is also a keyword.',
            )
        known = self.known[kind]
        if known is not None and self.token.text not in known:
            self.fail(f"there is no {kind} {self.token}. {suggest(self.token.text, known)}")
        return self.advance().text

    def at_number(self) -> bool:
        return self.token.kind == "word" and bool(_NUMBER.fullmatch(self.token.text))

    def advance(self) -> Token:
        passed, self.token, self.following = self.token, self.following, next(self.tokens)
        return passed

    def accept(self, text: str) -> bool:
        found = self.token.kind in ("keyword", "symbol") and self.token.text == text
        if found:
            self.advance()
        return found

    def skip_newlines(self) -> None:
        while self.token.kind == "newline":
            self.advance()

    def expected(self, what: str, remedy: str) -> NoReturn:
        if self.token.kind != "quoted" and (meant := _meant(self.token.text, what)):
            remedy = f'Did you mean "{meant}"?'
        self.fail(f"expected {what} but found {self.token}. {remedy}")

    def fail(self, fault: str, token: Token | None = None) -> NoReturn:
        raise self.source.error((token or self.token).start, fault)


def _meant(text: str, expected: str) -> str | None:
    """The keyword or operator that a stray word most likely stands for."""
    keywords = re.findall(r'"(\w+)"', expected)
    close = difflib.get_close_matches(text[:20].lower(), keywords, n=1)
    return _MEANT.get(text.lower()) or next(iter(close), None)


def suggest(name: str, known: Collection[str]) -> str:
    """A sentence offering the known name most like `name`, or else the first few."""
    folded = {other.casefold(): other for other in known}
    wanted = name[:200].casefold()
    close = difflib.get_close_matches(wanted, folded, n=1)
    if close := close or [other for other in folded if wanted and other.startswith(wanted)]:
        return f"Did you mean {format_name(folded[close[0]])}?"
    if not known:
        return "This model has none."
    shown = [format_name(other) for other in list(known)[:8]]
    return f"Choose from {', '.join(shown)}{' and others' if len(known) > 8 else ''}."
