"""The pieces that a report is made of, whatever it is shown on. All text is plain text."""

from collections.abc import Sequence
from typing import NamedTuple


class Listing(NamedTuple):
    """Lines that are shown as they are, such as rules."""

    text: str


class Table(NamedTuple):
    """Rows under an optional header. ``align`` has ``l`` or ``r`` for each column."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str


Block = str | Listing | Table


class Section(NamedTuple):
    """A title over paragraphs, listings and tables."""

    title: str
    blocks: Sequence[Block]


def percent(share: float | None) -> str:
    """A share to one decimal, which reads 100% only when it is all.

    >>> percent(1), percent(0.99999), percent(0.5), percent(None)
    ('100%', '99.9%', '50.0%', '-')
    """
    if share is None:
        return "-"
    return f"{share:.0%}" if share in (0, 1) else f"{min(share, 0.999):.1%}"


def counted(number: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "rule"), counted(1200, "image")
    ('1 rule', '1,200 images')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
