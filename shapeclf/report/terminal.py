"""Print a report. Users' text is never taken for markup or control codes."""

import textwrap
from collections.abc import Iterable

from rich import table as rich_table
from rich.console import Console
from rich.text import Text

from shapeclf._util.output import safe_text
from shapeclf.report.sections import Listing, Section, Table

WIDEST = 100


def print_sections(sections: Iterable[Section]) -> None:
    """Write to standard output. Paragraphs wrap; rules and tables keep their lines whole."""
    width = min(Console().width, WIDEST)
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, width=10_000)
    for number, section in enumerate(sections):
        console.print(Text("\n" * bool(number) + safe_text(section.title), style="bold"))
        for place, block in enumerate(section.blocks):
            if isinstance(block, Table):
                lines = _lay_out(block, console)
            elif isinstance(block, Listing):
                lines = safe_text(block.text, lines=True).split("\n")
            else:
                lines = textwrap.wrap(safe_text(block), max(width - 2, 40), break_on_hyphens=False)
            is_apart = place and not (
                isinstance(block, str) and isinstance(section.blocks[place - 1], str)
            )
            console.print("\n" * bool(is_apart) + "\n".join(f"  {line}".rstrip() for line in lines))


def _lay_out(block: Table, console: Console) -> list[str]:
    table = rich_table.Table(box=None, pad_edge=False, show_header=bool(block.header))
    for title, align in zip(block.header or [""] * len(block.align), block.align, strict=True):
        table.add_column(Text(safe_text(title)), justify="right" if align == "r" else "left")
    for row in block.rows:
        table.add_row(*(Text(safe_text(cell)) for cell in row))
    return ["".join(part.text for part in line) for line in console.render_lines(table, pad=False)]
