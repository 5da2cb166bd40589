"""List what folders hold, without junk, in an order that is the same on every system."""

import os
from collections.abc import Iterator

from shapeclf.io import formats
from shapeclf.io.idx import is_idx_images
from shapeclf.io.read import looks_like_image

JUNK = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"})
DEPTH = 4  # Folders below a data set's own, in which its annotations and images are looked for.


def _entries(folder: str) -> Iterator[tuple[os.DirEntry[str], bool]]:
    with os.scandir(folder or os.curdir) as entries:
        for entry in entries:
            if not entry.name.startswith(".") and entry.name.lower() not in JUNK:
                yield entry, os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def listing(folder: str) -> tuple[list[str], list[str]]:
    """Give the sorted names of a folder's image files and of its folders."""
    files, folders = [], []
    for entry, is_folder in _entries(folder):
        if is_folder:
            folders.append(entry.name)
        elif _is_image(entry):
            files.append(entry.name)
    files.sort()
    return files, sorted(folders)


def _is_image(entry: os.DirEntry[str]) -> bool:
    suffix = formats.suffix_of(entry.name)
    if not (os.path.isfile(entry) if entry.is_symlink() else entry.is_file()):
        return suffix in formats.IMAGES and not os.path.exists(entry)  # A broken link, not a pipe.
    if suffix in formats.IMAGES or is_idx_images(entry.name):
        return True
    return suffix not in formats.NEVER_IMAGES and looks_like_image(entry.path)


def survey(
    root: str, suffixes: frozenset[str], depth: int = DEPTH
) -> Iterator[tuple[str, list[str]]]:
    """Each folder near the top of a tree that holds files of some kinds, with their sorted names.

    Folders that cannot be read are passed over, and a link that leads back is not followed.
    """
    level, seen = [root], set()
    for _ in range(depth + 1):
        below = []
        for folder in level:
            if (real := os.path.realpath(folder)) in seen:
                continue
            seen.add(real)
            names, folders = [], []
            try:
                for entry, is_folder in _entries(folder):
                    if is_folder and not _leads_up(entry, real):
                        folders.append(os.path.join(folder, entry.name))
                    elif formats.suffix_of(entry.name) in suffixes and os.path.isfile(entry):
                        names.append(entry.name)
            except OSError:
                continue
            below += sorted(folders)
            if names:
                yield folder, sorted(names)
        level = below


def _leads_up(entry: os.DirEntry[str], real: str) -> bool:
    target = entry.is_symlink() and os.path.join(os.path.realpath(entry), "")
    return bool(target and (real + os.sep).startswith(target))


def first_image(folder: str) -> str | None:
    """The path of an image in or under a folder."""
    found = next(survey(folder, formats.READABLE), None)
    return found and os.path.join(found[0], found[1][0])
