"""Refuse an output that would replace anything unasked, or any input at all."""

import os
from collections.abc import Iterable
from pathlib import Path

from shapeclf._util.output import PathLike, expect_new, is_stream
from shapeclf.errors import ShapeclfError
from shapeclf.io import formats


def check_output(
    path: PathLike | None, force: bool, inputs: Iterable[PathLike] = (), *, folder: bool = False
) -> None:
    """Refuse, before any work, an output that cannot or must not be written.

    An input is never replaced, and anything else only with ``force``. None is standard output.
    With ``folder``, the output is a folder, and an empty one counts as new.
    """
    if path is None or (not folder and is_stream(path)):
        return
    target, name = Path(os.path.realpath(path)), os.fspath(path)
    # A drive that is missing has no part that exists.
    parent = next(filter(os.path.exists, target.parents), Path(target.anchor))
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise ShapeclfError(f"{name} cannot be written in {parent}. Choose another place.")
    if not force:
        expect_new(target)
    if not target.exists():
        return
    if target.is_dir() != folder:
        found, wanted = ("file", "folder") if folder else ("folder", "file")
        raise ShapeclfError(f"{name} is a {found}. Give the name of a {wanted} to write.")
    if folder and Path.cwd().is_relative_to(target):
        raise ShapeclfError(f"{name} is or holds the current folder. Name a new folder inside it.")
    if folder and not any(target.iterdir()):
        return
    for source in inputs:
        if _would_harm(target, Path(os.path.realpath(source))):
            raise ShapeclfError(
                f"Writing {name} would overwrite input from {os.fspath(source)}. "
                "Choose another name."
            )
    if not force:
        raise ShapeclfError(f"{name} already exists. Choose another name, or add --force.")


def _would_harm(target: Path, source: Path) -> bool:
    if not source.exists():
        return False
    if source.is_relative_to(target) or source.samefile(target):
        return True
    if target.is_dir():
        return target.is_relative_to(source) or _lists_files_in(source, target)
    # A table, or a link in a folder, may lead to any image.
    is_image = formats.suffix_of(target) in formats.IMAGES or "-ubyte" in target.name
    return is_image and (target.is_relative_to(source) or _lists_files_in(source, target))


def _lists_files_in(source: Path, target: Path) -> bool:
    """Tell whether a table or folder leads to ``target``, or to anything inside it."""
    from shapeclf.io.collection import find_images, is_listing

    if not source.is_dir() and not is_listing(source):
        return False
    try:
        files = (
            f for one in find_images(source) for f in (one.source, one.mask) if isinstance(f, str)
        )
        return any(Path(os.path.realpath(file)).is_relative_to(target) for file in files)
    except ShapeclfError:  # It lists no images.
        return False
