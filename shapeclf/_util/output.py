"""Write results without harming what is already there, and keep users' text as text."""

import csv
import io
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from shapeclf.errors import ShapeclfError

PathLike = str | os.PathLike[str]

# Cells that a spreadsheet would run or a reader would trim, and those that look already guarded.
RISKY_CELL = re.compile(r"'*(?!-\d+\Z)[-=+@\s]|.*\s\Z", re.DOTALL)
ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")
UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_must_be_new: ContextVar[set[Path]] = ContextVar("must_be_new")


class DivertedError(ShapeclfError):
    """An output was finished, but had to be kept under another name."""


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
        is_barred = isinstance(error, PermissionError | FileExistsError | NotADirectoryError)
        remedy = "Check the path and its permissions" if is_barred else "Make room"
        raise ShapeclfError(
            f"{os.fspath(path)} was not written: {error.strerror or error}. "
            f"{remedy}, or choose another place."
        ) from error


@contextmanager
def guarding_outputs() -> Iterator[None]:
    """Hold the writers here to `expect_new`, for the length of a command."""
    token = _must_be_new.set(set())
    try:
        yield
    finally:
        _must_be_new.reset(token)


def expect_new(path: PathLike) -> None:
    """Have the next write to a path leave alone whatever has appeared there by then."""
    _must_be_new.get(set()).add(Path(os.path.realpath(path)))


@contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary file that takes its name only once it is whole and on the disk."""
    with _naming_faults(path):
        if is_stream(path):
            with open(path, "ab") as file:
                yield file
            return
        with _drafting(path) as draft, open(draft, "xb") as file:
            if os.path.exists(path):
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def atomic_folder(path: PathLike, check: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """Give an empty folder to fill, which then takes the place of ``path`` and all that it held.

    ``check`` may forbid that at the last moment, by raising a `ShapeclfError`.
    """
    with _naming_faults(path), _drafting(path, check) as draft:
        draft.mkdir()
        yield draft


@contextmanager
def _drafting(path: PathLike, check: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """Give a hidden name to write under. What cannot then take its own name is kept beside it."""
    target, reserved = Path(os.path.realpath(path)), _must_be_new.get(set())
    target.parent.mkdir(parents=True, exist_ok=True)
    draft, name = _hidden_twin(target, "partial"), os.fspath(path)
    try:
        try:
            yield draft
        except DivertedError as error:  # The outputs of one run stay together.
            kept = _keep_beside(draft, target)
            raise DivertedError(f"{error} {name} is kept as {kept}.") from error
        try:
            check()
            (_move_new if target in reserved else _move_over)(draft, target)
            reserved.discard(target)
            return
        except FileExistsError:
            cause = f"{name} appeared during the run, and was left as it is."
        except OSError as error:
            cause = f"{name} cannot be replaced ({error.strerror}); a program may have it open."
        except ShapeclfError as error:
            cause = str(error)
        raise DivertedError(f"{cause} The result is kept as {_keep_beside(draft, target)}.")
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()


def _move_new(draft: Path, target: Path) -> None:
    """Give a draft its name, unless that is taken by anything but an empty folder."""
    if draft.is_dir():
        with suppress(OSError):
            target.rmdir()
    try:
        os.link(draft, target)  # Of two runs that finish at once, only one can do this.
    except OSError:  # Folders, and some disks, have no hard links.
        if os.path.lexists(target):
            raise FileExistsError from None
        draft.rename(target)


def _move_over(draft: Path, target: Path) -> None:
    if not draft.is_dir() or not target.exists():
        draft.replace(target)
        return
    old = _hidden_twin(target, "old")
    try:
        target.rename(old)
        draft.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(old, ignore_errors=True)


def _keep_beside(draft: Path, target: Path) -> Path:
    """Give a draft the first free name of ``a-2.csv``, ``a-3.csv`` and on."""
    stem, dot, suffixes = target.name.partition(".")
    names = (target.with_name(f"{stem}-{number}{dot}{suffixes}") for number in count(2))
    while True:
        with suppress(FileExistsError):
            if not os.path.lexists(free := next(names)):
                _move_new(draft, free)
                return free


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
