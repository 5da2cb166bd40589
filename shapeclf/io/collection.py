"""Find images and their labels: in folders, IDX files, exports and tables."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io import formats
from shapeclf.io.exports import Export, is_annotation_file
from shapeclf.io.folders import Folders
from shapeclf.io.idx import idx_items, is_idx_images
from shapeclf.io.items import Item, Row, each_object, file_item, on_channel
from shapeclf.io.layouts import (
    PARTS,
    annotations_in,
    annotations_of,
    labelled_layout,
    labelled_table,
    labels_from_tables,
    of_table,
    require_table,
)
from shapeclf.io.named import named_item
from shapeclf.io.sheet import is_archive
from shapeclf.io.tables import CsvTable

__all__ = [
    "Dataset",
    "Item",
    "Stream",
    "Subset",
    "find_images",
    "find_labelled",
    "find_one",
    "is_listing",
    "is_table",
    "stream_labelled",
    "stream_table",
]

PathLike = str | os.PathLike[str]
Warn = Callable[[str], None]
ROLE_OF_PART = {"train": "train on", "val": "choose on", "test": "score on"}


@dataclass(frozen=True, eq=False)
class Subset:
    """Labelled items; from a feature table, also float32 ``(items, names)`` values."""

    items: list[Item]
    names: list[str] | None = None
    values: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Data to train on, perhaps to choose on and to score on, and a sentence on how it was read.

    ``teachers`` have a mask but no label, so they can only teach the foreground.
    """

    train: Subset
    val: Subset | None
    test: Subset | None
    reading: str
    teachers: Sequence[Item] = ()

    def on_channel(self, channel: int | None) -> "Dataset":
        """The same data, of whose images one channel is to be read."""

        def changed(part: Subset) -> Subset:
            return replace(part, items=list(on_channel(part.items, channel)))

        val, test = (part and changed(part) for part in (self.val, self.test))
        teachers = list(on_channel(self.teachers, channel))
        return replace(self, train=changed(self.train), val=val, test=test, teachers=teachers)


@dataclass(frozen=True, eq=False)
class Stream:
    """Rows that are read as they are asked for, once, and a sentence on how they are read."""

    rows: Iterator[Row]
    reading: str

    @property
    def items(self) -> Iterator[Item]:
        """The item of each row."""
        return (row.item for row in self.rows)


def is_table(path: PathLike) -> bool:
    """Tell by its name whether a file is a table."""
    suffix = formats.suffix_of(path)
    return suffix in formats.TABLES | formats.WORKBOOKS and not os.path.isdir(path)


def is_listing(path: PathLike) -> bool:
    """Tell by its name whether a file lists images, as tables and annotations do."""
    return is_table(path) or is_annotation_file(os.fspath(path))


def find_images(
    paths: PathLike | Iterable[PathLike], scenes: bool = False, warn: Warn | None = None
) -> Iterator[Item]:
    """Stream the images in files, folders, IDX files, exports and tables, in a stable order.

    Each annotated object is an item; with ``scenes``, each image is, whole. An image's label is its
    class folder, where there is one; ``warn`` is told if that may be no class. Files that cannot be
    read are listed too, so that reading them names the fault. A folder or table without images is
    refused at once.
    """
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    streams = []
    for path in [os.fspath(name) for name in names]:
        items = _images_at(path, scenes, warn)
        if (first := next(items, None)) is None:
            raise ShapeclfError(f"{path} holds no images. Give files in {formats.READ}.")
        streams.append(chain([first], items))
    return chain.from_iterable(streams)


def find_one(path: str, data: PathLike | None = None) -> Item:
    """The one image or object of a name: as ``data`` gives it, or else as its own folder does."""
    named = file_item(path)
    if data is None:
        found = each_object(named_item(path))
    else:
        real = os.path.realpath(str(named.source))
        files = (one for one in find_images(data) if isinstance(one.source, str))
        found = [one for one in files if os.path.realpath(str(one.source)) == real]
    if data is not None and named.region:
        box = named.region.fragment
        found = [one for one in found if one.region and one.region.fragment == box]
    if not found:
        raise ShapeclfError(f"{path} is not in {data}. Name it as predict does for that data.")
    if not named.region and found[1:] and found[0].region:
        raise ShapeclfError(
            f"{path} holds {len(found):,} marked objects, each with an answer of its own. Name one "
            f'as predict does, such as "{path}{found[0].region.fragment}".'
        )
    return found[0]


def _images_at(path: str, scenes: bool, warn: Warn | None) -> Iterator[Item]:
    if os.path.isdir(path):
        return _images_under(path, scenes, warn)
    if is_idx_images(path):
        return idx_items(path)
    if is_annotation_file(path):
        rows = annotations_of(path).rows()
    elif is_table(path) or is_archive(path):
        rows = of_table(CsvTable(path), None).rows(set(PARTS))
    else:
        item = named_item(path)
        return iter([item] if scenes else each_object(item))
    items = (row.item for row in rows)
    if not scenes:
        return items
    wholes = groupby(items, lambda item: item.source if item.region else item)
    return (next(own).whole for _, own in wholes)


def _images_under(path: str, scenes: bool, warn: Warn | None) -> Iterator[Item]:
    """Each image's annotated objects, or the image itself if it has none."""
    folders, found = Folders(path), None
    if not scenes:
        export = Export(path)
        found = annotations_in(folders, export) or labels_from_tables(folders, export)
    if found is None:
        if folders.doubt and warn:
            warn(f"Labels are the names of the first folders, but {folders.doubt}")
        yield from (row.item for row in folders.rows(objects=not scenes))
        return
    known = defaultdict(list)
    for row in found.rows():
        known[os.path.realpath(str(row.item.source))].append(row.item)
    for item in (row.item for row in folders.rows(objects=False)):
        own = (
            known.pop(os.path.realpath(item.source), None) if isinstance(item.source, str) else None
        )
        for one in own or [item if folders.has_classes else replace(item, label=None)]:
            yield one if one.region else replace(one, path=item.path)
    yield from (one for own in known.values() for one in own if one.region)  # Perhaps missing.


def find_labelled(
    path: PathLike, group_by: str | None = None, unlabelled: str | None = None
) -> Dataset:
    """Read class folders, IDX files, an export, or a table of labels, boxes or features.

    ``group_by`` is a regular expression; its first group in an image's path, or else its whole
    match, is the item's group. ``unlabelled`` is the class of a folder's images where nothing in it
    could label them.
    """
    layout = labelled_layout(path := os.fspath(path))
    names, everything = layout.names, list(layout.rows(set(PARTS)))
    if unlabelled and layout.is_bare and not any(row.item.label for row in everything):
        everything = [row._replace(item=replace(row.item, label=unlabelled)) for row in everything]
        layout = replace(layout, kind=f"a folder of parts that are all {unlabelled}")
    usable = [r for r in everything if r.item.label and (names is None or r.values is not None)]
    if group_by is not None:
        pattern = _compile(group_by)
        usable = [row._replace(item=_grouped(row.item, pattern)) for row in usable]
    usable = [row._replace(item=_with_scene(row.item)) for row in usable]
    members = {part: [row for row in usable if row.split == part] for part in ROLE_OF_PART}
    parts = {part: _part(rows, names) for part, rows in members.items() if rows}
    if "train" not in parts:
        raise ShapeclfError(f"{path} holds nothing labelled to train on. {layout.advice}")
    reading = _reading(path, layout.kind, parts)
    if left_out := len(everything) - len(usable):
        reading += f" Left out {left_out:,} without a label{' or values' if names else ''}."
    reading += _left_out(layout.left_out)
    teachers = [
        r.item for r in everything if r.split == "train" and r.item.mask and not r.item.label
    ]
    return Dataset(parts["train"], parts.get("val"), parts.get("test"), reading, teachers)


def stream_labelled(
    path: PathLike, names: Sequence[str] | None = None, every_part: bool = False
) -> Stream:
    """Stream the labelled items to score a model on: the test part, where the data have one.

    With ``names``, the data must be a table with those features; without, they are images. Rows
    without a label are passed over. With ``every_part``, the other parts come too.
    """
    path = os.fspath(path)
    if names is not None or (is_table(path) and not is_annotation_file(path)):
        layout = of_table(labelled_table(path, names or ()), names)
    else:
        layout = labelled_layout(path)
    last = next(part for part in reversed(PARTS) if part in layout.parts)
    rows = layout.rows(set(PARTS) if every_part else {last})
    rows = (row._replace(item=_with_scene(row.item)) for row in rows if row.item.label)
    if (first := next(rows, None)) is None:
        raise ShapeclfError(f"{path} holds nothing labelled. {layout.advice}")
    scope = f", and scoring only its {last} part" if len(layout.parts) > 1 else ""
    reading = f"Reading {path} as {layout.kind}{scope}.{_left_out(layout.left_out)}"
    return Stream(chain([first], rows), reading)


def stream_table(path: PathLike, names: Sequence[str]) -> Stream:
    """Stream the named features of every row of a table, which needs no labels."""
    require_table(os.fspath(path))
    return Stream(
        CsvTable(path, names).rows(names), f"Reading {os.fspath(path)} as a feature table."
    )


def _with_scene(item: Item) -> Item:
    return replace(item, group=item.scene) if item.region and not item.group else item


def _compile(group_by: str) -> re.Pattern[str]:
    try:
        return re.compile(group_by)
    except re.error as error:
        raise ShapeclfError(
            f'The group pattern "{group_by}" is not a regular expression: {error}. '
            r'Try one like "(\w+)_\d+\.png".'
        ) from error


def _grouped(item: Item, pattern: re.Pattern[str]) -> Item:
    match = pattern.search(item.whole.path.replace(os.sep, "/"))
    if match is None or not (group := match[min(pattern.groups, 1)]):
        raise ShapeclfError(
            f'The group pattern "{pattern.pattern}" finds nothing in {item.path}. '
            "Give one that matches every path."
        )
    return replace(item, group=group)


def _part(rows: list[Row], names: list[str] | None) -> Subset:
    values = np.array([row.values for row in rows]) if names else None
    return Subset([row.item for row in rows], names, values)


def _reading(path: str, kind: str, parts: dict[str, Subset]) -> str:
    items = parts["train"].items
    classes, scenes = len({item.label for item in items}), {i.source for i in items if i.region}
    unit = "rows" if parts["train"].names else "objects" if scenes else "images"
    text = f"Read {path} as {kind}: {len(items):,} {unit} of {classes} "
    text += "class" if classes == 1 else "classes"
    if unit == "objects":
        text += f" in {(count := len({item.source for item in items})):,} image{'s' * (count > 1)}"
    if len(parts) > 1:
        text += " to train on"
        for name in list(parts)[1:]:
            text += f", {len(parts[name].items):,} to {ROLE_OF_PART[name]}"
    if masked := sum(item.mask is not None for part in parts.values() for item in part.items):
        text += f"; {masked:,} with a mask"
    return text + "."


def _left_out(counts: Counter[str]) -> str:
    return "".join(
        f" Left out, objects {why}: {count:,}." for why, count in counts.items() if count
    )
