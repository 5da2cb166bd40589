"""Read a file that is named alone, or an object in one, as its folder would give it."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from threading import Lock

from shapeclf.errors import ShapeclfError
from shapeclf.io.exports import Export
from shapeclf.io.items import Item, each_object, file_item
from shapeclf.io.listing import listing
from shapeclf.io.names import names_images, names_masks, part_of
from shapeclf.io.pairs import MaskFinder, beside

CROWDED = 200  # Images, from which a folder that had no masks is not listed again as it fills.


class _Folder:
    """What a folder says of the shapes of its images. It is read again once it has changed."""

    def __init__(self, path: str) -> None:
        self.path, self.lock = path, Lock()
        self.stamp: int | None = None
        self.is_bare = False

    def masked(self, item: Item) -> Item:
        """An image with the mask that lies beside it, or in a subfolder of masks."""
        with self.lock:
            if not self.is_bare and (stamp := os.stat(self.path).st_mtime_ns) != self.stamp:
                self.masks, self.own = (
                    MaskFinder(self.path),
                    beside(self.path, listing(self.path)[0]),
                )
                has_masks = any(self.own.values()) or self.masks.folders_in(self.path)
                self.stamp, self.is_bare = stamp, len(self.own) > CROWDED and not has_masks
            if self.is_bare or os.path.basename(str(item.source)) not in self.own:
                return item
            return self.masks.paired(item, str(item.source), self.own)


class _Surroundings:
    """The data set that a folder of images seems to be part of."""

    def __init__(self, folder: str) -> None:
        self.root, above = folder, os.path.dirname(folder)
        if not _is_inner(folder) and (_is_inner(above) or _holds_masks(above)):
            self.root = above  # The folder is a class's.
        while _is_inner(self.root):
            self.root = os.path.dirname(self.root)
        self.masks = MaskFinder(self.root)

    @cached_property
    def _annotated(self) -> dict[str, list[Item]]:
        known = defaultdict(list)
        with suppress(ShapeclfError):  # A box needs no annotations, so they may be anything.
            for row in found.rows() if (found := Export(self.root).annotations()) else ():
                known[os.path.realpath(str(row.item.source))].append(row.item)
        return known

    def objects(self, image: Item) -> Iterator[Item]:
        yield from self._annotated.get(os.path.realpath(path := str(image.source)), ())
        yield from each_object(self.masks.paired(image, path))


def _is_inner(folder: str) -> bool:
    """Whether a folder is named as the inner ones of data sets are."""
    return bool(names_images(name := os.path.basename(folder)) or part_of(name))


def _holds_masks(folder: str) -> bool:
    return any(map(names_masks, os.listdir(folder)))


_folder = lru_cache(64)(_Folder)


@lru_cache(16)
def _surroundings(folder: str, stamp: int) -> _Surroundings:
    return _Surroundings(folder)


def named_item(path: str) -> Item:
    """The item of a file with its mask; or of an object with its outline, if it was given one.

    An outline is looked for further away than a mask is, since its box must be the name's own.
    """
    item = file_item(path)
    folder = os.path.dirname(str(item.source))
    with suppress(OSError, ShapeclfError):  # Reading the item names any fault that concerns it.
        if item.region is None:
            return _folder(folder).masked(item)
        for one in _surroundings(folder, os.stat(folder).st_mtime_ns).objects(item.whole):
            if one.region and one.region.fragment == item.region.fragment:
                return replace(one, path=path, label=None, group=None)
    return item


def single_item(path: str) -> Item:
    """A `named_item` that is to get one answer, which a mask of several objects cannot give."""
    item = named_item(path)
    return replace(item, mask=None) if each_object(item)[1:] else item
