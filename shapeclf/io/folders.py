"""Tell the classes of a tree of folders from its parts, wrappers and masks, and walk it."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from shapeclf.io.doubts import LOT, SOUND, doubt_about, named_twins, shared_by, twins_of
from shapeclf.io.idx import idx_items, is_idx_images
from shapeclf.io.items import SPLITS, Item, Row, class_name, each_object
from shapeclf.io.listing import first_image, listing
from shapeclf.io.names import names_images, part_of, residue, words_of
from shapeclf.io.pairs import MaskFinder, beside

IGNORED = "ignored"
BATCH = re.compile(
    r"(?!class|cat|type|grade|label)[^\W\d]+[\W_]*\d+|\d{4}[\W_]?\d\d([\W_]?\d\d)?|\d\d?\W\d\d?\W\d\d+"
    r"|.*(batch|cam|camera|day|lot|plate|run|session|slide)[\W_].*"
    r"|front|back|side|top|bottom|left|right|old|new|day|night|images?|imgs?",
    re.IGNORECASE,
)
"""The names by which the images of one class are divided."""


class Place(NamedTuple):
    """A folder of images, of one class and part. Unless it ``is_deep``, its subfolders are not."""

    folder: str
    label: str | None
    part: str | None
    is_deep: bool = True


def split_folders(folders: list[str]) -> dict[str, str]:
    """Give the part that each folder holds, or nothing when the folders are classes.

    A lone ``train`` among other names is a class, as beside ``bus`` and ``car``. So are names that
    differ by more than the word for their part.

    >>> split_folders(["Test", "train"]), split_folders(["bus", "train"])
    ({'Test': 'test', 'train': 'train'}, {})
    >>> split_folders(["train2017", "val2017"]), split_folders(["test_tube", "toy_train"])
    ({'train2017': 'train', 'val2017': 'val'}, {})
    """
    parts = {name: part for name in folders if (part := part_of(name))}
    rests = {
        name: tuple(
            w for w in words_of(name) if not (w in SPLITS or w.isdigit() or names_images(w))
        )
        for name in parts
    }
    plain = {name for name in parts if not rests[name] or name.lower() in SPLITS}
    if len(plain) == len(folders):
        return parts
    # The words that a training folder shares with another part are the data set's own.
    own = {rests[name] for name in parts if parts[name] == "train"}
    own &= {rests[name] for name in parts if parts[name] != "train"}
    parts = {name: part for name, part in parts.items() if name in plain or rests[name] in own}
    return parts if len(set(parts.values())) > 1 else {}


class Folders:
    """The layout of a tree of folders.

    Attributes
    ----------
    places
        Where the images are. The folders that lie beside the parts are ``ignored``.
    splits
        The folders that hold the parts.
    doubt
        Why it cannot be told which folders are the classes, if so.
    repeated
        The subfolders that most classes hold alike, which a reader may have taken for the classes.
    """

    def __init__(self, root: str) -> None:
        self.root, self.masks = root, MaskFinder(root)
        self.splits: list[str] = []
        self.ignored: list[str] = []
        self.doubt: str | None = None
        self.repeated: list[str] = []
        self.places = list(self._plan(root, None, (os.path.realpath(root),)))
        self.places = [place._replace(part=place.part or "train") for place in self.places]

    @property
    def classes(self) -> set[str]:
        return {place.label for place in self.places if place.label and place.part != IGNORED}

    @property
    def has_classes(self) -> bool:
        """Whether two or more folders are surely classes, and not all named like batches."""
        return (
            len(self.classes) > 1 and not self.doubt and not all(map(LOT.fullmatch, self.classes))
        )

    def _contents(self, folder: str) -> tuple[bool, list[str]]:
        """Whether a folder holds images itself, and its subfolders but for those of masks."""
        try:
            files, folders = listing(folder)
        except OSError:  # Walking it names the fault.
            return False, []
        masks = self.masks.folders_in(folder) if folders else []
        return bool(files), [name for name in folders if name not in masks]

    def _plan(self, folder: str, part: str | None, trail: tuple[str, ...]) -> Iterator[Place]:
        paths = {name: os.path.join(folder, name) for name in self._contents(folder)[1]}
        paths = {name: path for name, path in paths.items() if not _loops(path, trail)}
        inner = {name: self._contents(path) for name, path in paths.items()}
        full = [name for name in paths if inner[name][0] or first_image(paths[name])]
        # The subfolders that could be classes, of each folder that holds nothing else.
        nested = {
            name: {n for n in below if not BATCH.fullmatch(n)}.difference(split_folders(below))
            for name, (has_images, below) in inner.items()
            if name in full and not has_images
        }
        splits = split_folders(list(paths)) or split_folders(full) or named_twins(nested)
        if not splits and len(full) == 1 and _is_wrapper(folder, full[0], *inner[full[0]]):
            splits = {full[0]: part or ""}
        elif not splits and part != IGNORED:
            self.doubt = self.doubt or doubt_about(folder, full, nested, part)
            self.repeated = self.repeated or shared_by(nested, twins_of(nested))
        elif part is None:
            self.splits += [os.path.relpath(paths[name], self.root) for name in splits]
        is_divided = any(splits.values()) and part is None
        for name in self.masks.folders_in(folder) if is_divided else ():
            if not residue(name) and not self.masks.covers_training(os.path.join(folder, name)):
                self.ignored.append(os.path.relpath(os.path.join(folder, name), self.root))
        yield Place(folder, None, IGNORED if is_divided else part, is_deep=False)
        for name, path in paths.items():
            if not splits:
                yield from self._of_class(path, class_name(name), part, inner[name][1])
                continue
            if name not in splits and name in full and part != IGNORED:
                self.ignored.append(os.path.relpath(path, self.root))
            own = (part or splits[name] or None) if name in splits else IGNORED
            yield from self._plan(path, own, (*trail, os.path.realpath(path)))

    def _of_class(
        self, folder: str, label: str | None, part: str | None, below: list[str]
    ) -> Iterator[Place]:
        splits = split_folders(below) if part is None else {}
        if len(set(splits.values())) < 2:
            yield Place(folder, label, part)
            return
        yield Place(folder, label, "train", is_deep=False)
        for name in below:
            yield Place(os.path.join(folder, name), label, splits.get(name, "train"))

    def rows(self, parts: set[str] | None = None, objects: bool = True) -> Iterator[Row]:
        """Stream the images of some parts, or of all; with ``objects``, each id of a mask."""
        followed: set[tuple[str | None, str]] = set()
        for folder, label, part, is_deep in self.places:
            if parts is None or part in parts:
                trail = os.path.realpath(self.root), os.path.realpath(folder)
                for item in self._walk(folder, label, trail, followed, is_deep):
                    yield from (
                        Row(one, part or "train")
                        for one in (each_object(item) if objects else [item])
                    )

    def _walk(
        self,
        folder: str,
        label: str | None,
        trail: tuple[str, ...],
        followed: set[tuple[str | None, str]],
        is_deep: bool = True,
    ) -> Iterator[Item]:
        """``trail`` holds the real paths of the folders that lead here, this one last."""
        try:
            files, folders = listing(folder)
        except OSError:
            yield Item(folder, trail[-1], label)  # Reading it names the fault.
            return
        shown, real = os.path.join(folder, ""), os.path.join(trail[-1], "")
        for name in (own := beside(folder, files)):
            if "idx3" in name and is_idx_images(name):
                yield from idx_items(shown + name)
            else:
                yield self.masks.paired(Item(shown + name, real + name, label), shown + name, own)

        for name in folders if is_deep else ():
            target = os.path.realpath(real + name)
            if name in self.masks.folders_in(folder):
                continue
            if target != real + name:
                if _loops(target, trail) or (label, target) in followed:
                    continue
                followed.add((label, target))
            yield from self._walk(shown + name, label, (*trail, target), followed)


def _loops(path: str, trail: tuple[str, ...]) -> bool:
    target = os.path.join(os.path.realpath(path), "")
    return any((step + os.sep).startswith(target) for step in trail)


def _is_wrapper(folder: str, name: str, has_images: bool, below: list[str]) -> bool:
    """Whether a folder's only subfolder is no class, as when an archive has been unpacked."""
    is_repeated = name == os.path.basename(os.path.abspath(folder))
    holds_more = (
        is_repeated or part_of(name) or split_folders(below) or any(map(names_images, below))
    )
    return names_images(name) or bool(holds_more and not has_images and name.lower() not in SOUND)
