"""Walk folders of images, in an order that is the same on every system."""

import os
from collections.abc import Iterator

from shapeclf.io import formats
from shapeclf.io.idx import idx_items, is_idx_images
from shapeclf.io.items import SPLITS, Item
from shapeclf.io.read import looks_like_image

JUNK = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"})


def listing(folder: str) -> tuple[list[str], list[str]]:
    """Give the sorted names of a folder's image files and of its folders, without junk."""
    files, folders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in JUNK:
                continue
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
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


def split_folders(folders: list[str]) -> dict[str, str]:
    """Give the part that each folder holds, or nothing when the folders are classes.

    A lone ``train`` among other names is a class, as beside ``bus`` and ``car``.

    >>> split_folders(["Test", "train"]), split_folders(["bus", "train"])
    ({'Test': 'test', 'train': 'train'}, {})
    """
    parts = {name: SPLITS[name.lower()] for name in folders if name.lower() in SPLITS}
    return parts if len(set(parts.values())) > 1 or len(parts) == len(folders) else {}


def walk(root: str) -> Iterator[Item]:
    """Stream the images under a folder, labelled by the first folder below it that is no split."""
    return _walk(root, None, (os.path.realpath(root),), set())


def _walk(
    folder: str, label: str | None, trail: tuple[str, ...], followed: set[tuple[str | None, str]]
) -> Iterator[Item]:
    """``trail`` holds the real paths of the folders that lead here, this one last."""
    try:
        files, folders = listing(folder)
    except OSError:
        yield Item(folder, trail[-1], label)  # Reading it names the fault.
        return
    shown, real = os.path.join(folder, ""), os.path.join(trail[-1], "")
    for name in files:
        if "idx3" in name and is_idx_images(name):
            yield from idx_items(shown + name)
        else:
            yield Item(shown + name, real + name, label)

    splits = split_folders(folders) if label is None else {}
    for name in folders:
        target = os.path.realpath(real + name)
        inner = name if label is None and not splits else label
        if target != real + name:
            loops = any((step + os.sep).startswith(os.path.join(target, "")) for step in trail)
            if loops or (inner, target) in followed:
                continue
            followed.add((inner, target))
        yield from _walk(shown + name, inner, (*trail, target), followed)
