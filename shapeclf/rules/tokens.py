"""Split rule text into tokens that remember where they stood."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shapeclf.errors import ShapeclfError
from shapeclf.rules.text import ESCAPES, KEYWORDS, format_name

_TOKEN = re.compile(
    r"""
    (?P<skip>(?:[^\S\r\n]|\ufeff)++|\#[^\r\n]*+)
    | (?P<newline>[\r\n](?:\s++|\#[^\r\n]*+)*+)
    | (?P<quoted>"(?:[^"\\\r\n]++|\\[^\r\n])*+")
    | (?P<unclosed>")
    | (?P<symbol>[()]|[<>=!&|≤≥]++)
    | (?P<word>[^\s"\#()<>=!&|≤≥]++)
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|.)")
_UNESCAPED = {escape: letter for letter, escape in ESCAPES.items()}
_LONGEST_SHOWN = 60


class Token(NamedTuple):
    """`kind` is keyword, word, quoted, symbol, newline or end; `start` indexes the text."""

    kind: str
    text: str
    start: int

    def __str__(self) -> str:
        if self.kind in ("newline", "end"):
            return "the end of the line"
        shown = format_name(self.text[:_LONGEST_SHOWN])
        quoted = shown if shown.startswith('"') else f'"{shown}"'
        return quoted + ("…" if len(self.text) > _LONGEST_SHOWN else "")


class RuleSyntaxError(ShapeclfError):
    """A mistake in rule text, at `line` and `column` (both counted from 1)."""

    line: int
    column: int


class Source(NamedTuple):
    """Rule text, and what to call it in messages."""

    text: str
    name: str

    def error(self, offset: int, fault: str) -> RuleSyntaxError:
        """The error for a fault found at an index into the text."""
        before = self.text[:offset].replace("\r\n", "\n").replace("\r", "\n")
        line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
        error = RuleSyntaxError(f"{self.name}, line {line}, column {column}: {fault}")
        error.line, error.column = line, column
        return error


def tokenize(source: Source) -> Iterator[Token]:
    """Tokens on demand, then "end" for ever. Blank and comment lines join the newline before.

    >>> tokens = tokenize(Source('"a b" IF x>=1', "rules"))
    >>> [next(tokens).text for _ in range(5)]
    ['a b', 'if', 'x', '>=', '1']
    """
    for found in _TOKEN.finditer(source.text):
        kind, text, start = str(found.lastgroup), found.group(), found.start()
        if kind == "unclosed":
            raise source.error(start, 'this quote is never closed. Add " after the name.')
        if kind == "quoted":
            yield Token(kind, _unescape(text[1:-1], start + 1, source), start)
        elif kind == "word" and text.lower() in KEYWORDS:
            yield Token("keyword", text.lower(), start)
        elif kind != "skip":
            yield Token(kind, text, start)
    while True:
        yield Token("end", "", len(source.text))


def _unescape(text: str, start: int, source: Source) -> str:
    def letter(found: re.Match[str]) -> str:
        if code := found[1] or found[2]:
            return chr(int(code, 16))
        if found[0] in _UNESCAPED:
            return _UNESCAPED[found[0]]
        raise source.error(start + found.start(), r"unknown escape. Write \\ for a backslash.")

    return _ESCAPE.sub(letter, text)
