"""List the shapes that ``review`` is given: images, annotated objects, or those found in scenes."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapeclf._util.output import atomic_file, say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import find_images, find_labelled
from shapeclf.io.items import Item, on_channel
from shapeclf.io.label_store import LabelStore, read_rows, side_folder
from shapeclf.io.regions import Region, split_fragment
from shapeclf.segment.batches import process
from shapeclf.segment.objects import Search
from shapeclf.segment.settings import Isolation
from shapeclf.train.options import Options

MOST_SHAPES = 100_000
SAME_OBJECT = 0.5  # Of the smaller box, which two must share.


class Pile(NamedTuple):
    """What to review, and how.

    ``flags`` are the ``options`` as ``evolve-rules`` takes them. With ``fresh``, the labels that
    come with the data are ignored.
    """

    data: str
    table: Path
    model: Path
    options: Options
    flags: Sequence[str] = ()
    search: Search | None = None
    fresh: bool = False
    jobs: int | None = 1

    def stamps(self, items: Sequence[Item]) -> np.ndarray:
        """A number for each item, which changes with its files, the settings and the program."""
        salt = version("shapeclf"), self.flags, self.search, _state(self.options.background)
        start = blake2b(ascii(salt).encode()).digest()
        names = (
            ascii((one.source, one.region and one.region.box, _state(one.source), _state(one.mask)))
            for one in items
        )
        digests = (blake2b(start + name.encode(), digest_size=8).digest() for name in names)
        return np.frombuffer(b"".join(digests), np.int64).copy()

    def open(self) -> LabelStore:
        """List the shapes, with the labels that they have so far."""
        doubts: list[str] = []  # With any, the names of folders may not be classes.
        found = find_images(self.data, bool(self.search), doubts.append)
        items = [_plain(item) for item in self._limited(on_channel(found, self.options.channel))]
        items = list({(one.source, one.region and one.region.box): one for one in items}.values())
        if self.search:
            items = self._limited(self._objects(items))
        if any(item.region for item in items):
            items = _with_kept(items, [row.item for row in read_rows(self.table)])
        if not items:
            raise ShapeclfError(f"No object was found in {self.data}. Try a smaller --min-size.")
        if self.fresh or doubts:
            items = [replace(item, label=None) for item in items]
        return LabelStore(self.table, items, self._parts(items))

    def _limited(self, items: Iterable[Item]) -> list[Item]:
        if len(listed := list(islice(items, MOST_SHAPES + 1))) > MOST_SHAPES:
            raise ShapeclfError(
                f"{self.data} holds more than the limit of {MOST_SHAPES:,} shapes. Review a part "
                "of it, and let the model classify the rest."
            )
        return listed

    def _parts(self, items: Sequence[Item]) -> list[str]:
        """Each item's part, if the data have a test part of their own."""
        with suppress(ShapeclfError):  # They have no labels.
            if any(item.label for item in items) and (dataset := find_labelled(self.data)).test:
                subsets = {"val": dataset.val, "test": dataset.test}
                part = {one.source: k for k, own in subsets.items() if own for one in own.items}
                return [part.get(item.source, "train") for item in items]
        return []

    def _objects(self, scenes: list[Item]) -> Iterator[Item]:
        """The objects of some scenes. Only those that are new or changed are searched."""
        path, stamps = side_folder(self.table) / "objects.json", list(map(str, self.stamps(scenes)))
        try:
            known = json.loads(path.read_bytes())
        except (OSError, ValueError):
            known = {}
        if new := {s: one for s, one in zip(stamps, scenes, strict=True) if s not in known}:
            work = partial(_search, self.options.isolation(scenes, self.jobs), self.search)
            batches = map_batches(work, new.values(), jobs=self.jobs, batch_size=1)
            found = track(chain.from_iterable(batches), "Finding objects", len(new))
            for stamp, one in zip(new, found, strict=True):
                say(one) if isinstance(one, str) else known.update({stamp: one})
            with atomic_file(path) as file:
                file.write(json.dumps({s: known[s] for s in stamps if s in known}).encode())
        for stamp, scene in zip(stamps, scenes, strict=True):
            is_label_mask, boxes = known.get(stamp, (False, ()))
            scene = replace(scene, label=None, mask=scene.source if is_label_mask else None)
            yield from (scene.within(Region.of([x, y, x + w, y + h])) for x, y, w, h in boxes)


def _search(isolation: Isolation | None, search: Search | None, scenes: list[Item]) -> list:
    """For each scene, whether it is a label mask and its objects' boxes; or else its fault."""
    return [
        one.error or (bool(one.scene and not one.scene.layout), list(one.results))
        for one in process(scenes, isolation, lambda all: [s.original_box for s in all], search)
    ]


def _state(path: object) -> tuple[str, int, int] | None:
    with suppress(OSError):
        if isinstance(path, str):
            return path, (found := os.stat(path)).st_size, found.st_mtime_ns
    return None


def _plain(item: Item) -> Item:
    """An item as a table will give it back."""
    if not isinstance(item.source, str):
        raise ShapeclfError(f"{item.path} is no file of its own. Give review image files.")
    return replace(item, region=split_fragment(item.path)[1], number=None) if item.region else item


def _with_kept(items: list[Item], rows: Sequence[Item]) -> list[Item]:
    """Objects that were labelled or mended keep their boxes, whatever has been found since."""
    scenes, kept = {i.source: i.whole for i in items if i.region}, defaultdict(list)
    own = {(item.source, item.region.box) for item in items if item.region}
    listed = {(row.source, row.region.box) for row in rows if row.region}
    for row in rows:
        is_lost = row.region and row.source in scenes and (row.source, row.region.box) not in own
        if is_lost and row.region and (row.label or row.mask):
            kept[row.source].append(scenes[row.source].within(row.region))

    def is_replaced(item: Item) -> bool:
        is_new = item.region and (item.source, item.region.box) not in listed
        return bool(is_new) and any(_overlap(item, one) for one in kept.get(item.source, ()))

    return [*(item for item in items if not is_replaced(item)), *chain(*kept.values())]


def _overlap(*pair: Item) -> bool:
    boxes = np.reshape([one.region.box for one in pair if one.region], (2, 2, 2))
    corners = boxes.cumsum(axis=1)
    shared = (corners[:, 1].min(axis=0) - corners[:, 0].max(axis=0)).clip(0).prod()
    return bool(shared >= SAME_OBJECT * boxes[:, 1].prod(axis=1).min())
