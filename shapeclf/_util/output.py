"""Write results without harming what is already there, and keep users' text as text."""

import csv
import io
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from shapeclf.errors import ShapeclfError

PathLike = str | os.PathLike[str]

# Cells that a spreadsheet would run or a reader would trim, and those that look already guarded.
RISKY_CELL = re.compile(r"'*(?!-\d+\Z)[-=+@\s]|.*\s\Z", re.DOTALL)
ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")
UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def safe_text(text: object, lines: bool = False) -> str:
    r"""Spell out control characters and bytes that are not UTF-8, so a terminal only shows them.

    With ``lines``, line breaks are kept. For Rich, also turn markup off.

    >>> print(safe_text("nut\x1b[2J"), safe_text("écrou"))
    nut\x1b[2J écrou
    """
    return UNSAFE.sub(lambda m: m[0] if lines and m[0] == "\n" else ascii(m[0])[1:-1], str(text))


def say(message: object) -> None:
    """Print one line of news on standard error."""
    print(safe_text(message), file=sys.stderr, flush=True)


def guard_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula.

    >>> guard_cell("=1+1"), guard_cell("nut"), restore_cell(guard_cell("=1+1"))
    ("'=1+1", 'nut', '=1+1')
    """
    return f"'{text}" if RISKY_CELL.match(text) else text


def restore_cell(cell: str) -> str:
    """Give back the text of a cell that `csv_writer` wrote; other cells are trimmed."""
    cell = cell[1:] if cell.startswith("'") and RISKY_CELL.match(cell, 1) else cell.strip()
    return ESCAPED_BYTE.sub(lambda match: chr(int(match[1], 16)), cell)


def is_stream(path: PathLike) -> bool:
    """Tell whether a path is a device or a pipe, which is written in place."""
    if os.path.abspath(path) in ("/dev/stdout", "/dev/stderr"):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _hidden_twin(target: Path, role: str) -> Path:
    return target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.{role}")


@contextmanager
def _naming_faults(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ShapeclfError(
            f"{os.fspath(path)} was not written: {error.strerror or error}. "
            "Make room, or choose another place."
        ) from error


@contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary file that takes its name only once it is whole and on the disk."""
    with _naming_faults(path):
        if is_stream(path):
            with open(path, "ab") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = _hidden_twin(target, "partial")
        try:
            with open(draft, "xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Give an empty folder to fill, which then takes the place of ``path`` and all that it held."""
    with _naming_faults(path):
        target = Path(os.path.realpath(path))
        draft, old = _hidden_twin(target, "partial"), _hidden_twin(target, "old")
        draft.mkdir(parents=True)
        try:
            yield draft
            if target.exists():
                target.rename(old)
            draft.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(old, ignore_errors=True)


@contextmanager
def csv_writer(
    path: PathLike | None, header: Sequence[str]
) -> Iterator[Callable[[Iterable[Sequence[Any]]], None]]:
    """Give a function that adds rows to a UTF-8 table: an atomic file, or standard output.

    Strings are guarded by `guard_cell`, so pass numbers as numbers. None is an empty cell.
    """
    with _sink(path) as write:

        def write_rows(rows: Iterable[Sequence[Any]]) -> None:
            write("".join(map(_csv_line, rows)))

        write_rows([header])
        yield write_rows


def _csv_line(row: Sequence[Any]) -> str:
    line = io.StringIO()
    # The default line ending has both kinds of line break in a cell quoted.
    csv.writer(line).writerow([guard_cell(c) if isinstance(c, str) else c for c in row])
    return line.getvalue()[:-2] + "\n"


@contextmanager
def _sink(path: PathLike | None) -> Iterator[Callable[[str], object]]:
    if path is not None:
        with atomic_file(path) as file:
            yield lambda text: file.write(text.encode(errors="backslashreplace"))
    elif sys.stdout.isatty():
        yield lambda text: sys.stdout.write(safe_text(text, lines=True))
    else:
        sys.stdout.flush()
        yield lambda text: sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
