"""Folders that a command may write again, because it can tell that all in them is its own."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from shapeclf._util.output import PathLike, atomic_folder
from shapeclf.errors import ShapeclfError
from shapeclf.io.guard import check_output

LEDGER = ".shapeclf-files"
BROWSER_FILES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini"})


def check_folder(path: PathLike, force: bool, inputs: Iterable[PathLike]) -> None:
    """Refuse, before any work, a folder that must not be replaced."""
    check_output(path, force, inputs, folder=True)
    _check_untouched(Path(path))


@contextmanager
def owned_folder(path: PathLike) -> Iterator[Path]:
    """Like `atomic_folder`, but it lists what was written, and replaces nothing else."""
    # Someone may have been sorting in the meantime.
    with atomic_folder(path, check=lambda: _check_untouched(Path(path))) as draft:
        yield draft
        with open(draft / LEDGER, "w") as ledger:
            ledger.writelines(sorted(_entry(draft, file) for file in _files(draft)))


def _check_untouched(folder: Path) -> None:
    ledger = folder / LEDGER
    written = set(ledger.read_text("latin-1").splitlines(True)) if ledger.is_file() else set()
    for file in _files(folder):
        if file.is_symlink() or not file.is_file() or _entry(folder, file) not in written:
            raise ShapeclfError(
                f"{folder} holds {file.relative_to(folder)}, which shapeclf did not write there or "
                "which has been changed. Name a new folder."
            )


def _files(folder: Path) -> Iterator[Path]:
    for place, folders, files in os.walk(folder):
        yield from (Path(place, name) for name in folders if Path(place, name).is_symlink())
        yield from (Path(place, n) for n in files if n != LEDGER and n not in BROWSER_FILES)


def _entry(folder: Path, file: Path) -> str:
    return json.dumps([file.relative_to(folder).as_posix(), zlib.crc32(file.read_bytes())]) + "\n"
