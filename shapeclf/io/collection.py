"""Find images and their labels: in folders, IDX files and tables."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io import formats
from shapeclf.io.folders import listing, split_folders, walk
from shapeclf.io.idx import idx_items, idx_split, is_idx_images
from shapeclf.io.items import Item, on_channel
from shapeclf.io.tables import CsvTable, Row

__all__ = [
    "Dataset",
    "Item",
    "Stream",
    "Subset",
    "find_images",
    "find_labelled",
    "is_table",
    "stream_labelled",
    "stream_table",
]

PathLike = str | os.PathLike[str]
ROLE_OF_PART = {"train": "train on", "val": "choose on", "test": "score on"}


@dataclass(frozen=True, eq=False)
class Subset:
    """Labelled items; from a feature table, also float32 ``(items, names)`` values."""

    items: list[Item]
    names: list[str] | None = None
    values: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Data to train on, perhaps to choose on and to score on, and a sentence on how it was read."""

    train: Subset
    val: Subset | None
    test: Subset | None
    reading: str

    def on_channel(self, channel: int | None) -> "Dataset":
        """The same data, of whose images one channel is to be read."""

        def changed(part: Subset) -> Subset:
            return replace(part, items=list(on_channel(part.items, channel)))

        val, test = (part and changed(part) for part in (self.val, self.test))
        return replace(self, train=changed(self.train), val=val, test=test)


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


def find_images(paths: PathLike | Iterable[PathLike]) -> Iterator[Item]:
    """Stream the images in files, folders, IDX files and tables of paths, in a stable order.

    An image's label is its class folder, where there is one. Files that cannot be read are listed
    too, so that reading them names the fault. A folder or table without images is refused at once.
    """
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    streams = []
    for path in [os.fspath(name) for name in names]:
        items = _images_at(path)
        if (first := next(items, None)) is None:
            raise ShapeclfError(f"{path} holds no images. Give files in {formats.READ}.")
        streams.append(chain([first], items))
    return chain.from_iterable(streams)


def _images_at(path: str) -> Iterator[Item]:
    if os.path.isdir(path):
        return walk(path)
    if is_table(path):
        return (row.item for row in _path_rows(CsvTable(path)))
    if is_idx_images(path):
        return idx_items(path)
    return iter([Item(path, os.path.abspath(path))])


def _path_rows(table: CsvTable) -> Iterator[Row]:
    if "path" not in table.roles:
        raise ShapeclfError(
            f'{table.path} has no column "path". Add one that names the image of each row.'
        )
    return table.rows()


def find_labelled(path: PathLike, group_by: str | None = None) -> Dataset:
    """Read class folders, train and test folders, IDX files, a label table or a feature table.

    ``group_by`` is a regular expression; its first group in an item's path, or else its whole
    match, is the item's group.
    """
    path = os.fspath(path)
    names = None
    if os.path.isfile(path) and not is_idx_images(path):
        table = _labelled_table(path)
        names = table.features or None
        rows, kind = _table_rows(table, names)
    else:
        streams, kind = _folder_parts(path)
        rows = (Row(item, part, None) for part, items in streams.items() for item in items)

    everything = list(rows)
    usable = [r for r in everything if r.item.label and (names is None or r.values is not None)]
    if group_by is not None:
        pattern = _compile(group_by)
        usable = [row._replace(item=_grouped(row.item, pattern)) for row in usable]
    members = {part: [row for row in usable if row.split == part] for part in ROLE_OF_PART}
    parts = {part: _part(rows, names) for part, rows in members.items() if rows}
    if "train" not in parts:
        raise ShapeclfError(
            f"{path} holds nothing labelled to train on. Put each class's images in a folder "
            'named after it, or fill the column "label" of a table.'
        )
    reading = _reading(path, kind, parts, "rows" if names else "images")
    if left_out := len(everything) - len(usable):
        reading += f" Left out {left_out:,} without a label{' or values' if names else ''}."
    return Dataset(parts["train"], parts.get("val"), parts.get("test"), reading)


def stream_labelled(
    path: PathLike, names: Sequence[str] | None = None, every_part: bool = False
) -> Stream:
    """Stream the labelled items to score a model on: the test part, where the data have one.

    With ``names``, the data must be a table with those features; without, they are images. Rows
    without a label are passed over. With ``every_part``, the other parts come too.
    """
    path = os.fspath(path)
    part: str | None
    if names is not None or (os.path.isfile(path) and not is_idx_images(path)):
        table = _labelled_table(path, names or ())
        rows, kind = _table_rows(table, names)
        part = next((part for part in ("test", "val") if part in table.parts), None)
        rows = (row for row in rows if every_part or part in (None, row.split))
    else:
        streams, kind = _folder_parts(path)
        last = next(part for part in ("test", "val", "train") if part in streams)
        wanted = list(streams) if every_part else [last]
        rows = (Row(item, name, None) for name in wanted for item in streams[name])
        part = last if len(streams) > 1 else None
    rows = (row for row in rows if row.item.label)
    if (first := next(rows, None)) is None:
        raise ShapeclfError(
            f"{path} holds nothing labelled. Put each class's images in a folder named after it, "
            'or fill the column "label" of a table.'
        )
    scope = f", and scoring only its {part} part" if part else ""
    return Stream(chain([first], rows), f"Reading {path} as {kind}{scope}.")


def stream_table(path: PathLike, names: Sequence[str]) -> Stream:
    """Stream the named features of every row of a table, which needs no labels."""
    _require_table(os.fspath(path))
    return Stream(
        CsvTable(path, names).rows(names), f"Reading {os.fspath(path)} as a feature table."
    )


def _require_table(path: str) -> None:
    if os.path.isdir(path) or formats.suffix_of(path) in formats.IMAGES or is_idx_images(path):
        raise ShapeclfError(f"{path} is not a table. Give a CSV file with the model's features.")


def _labelled_table(path: str, wanted: Sequence[str] = ()) -> CsvTable:
    if wanted:
        _require_table(path)
    elif formats.suffix_of(path) in formats.IMAGES:
        raise ShapeclfError(f"{path} is a single image. Give a folder of class folders, or a CSV.")
    table = CsvTable(path, wanted)
    if "label" not in table.roles:
        raise ShapeclfError(f'{path} has no column "label". Give the column of classes that name.')
    return table


def _table_rows(table: CsvTable, names: Sequence[str] | None) -> tuple[Iterator[Row], str]:
    if not names:
        return _path_rows(table), "a table of image paths and labels"
    ignored = f" (not features: {', '.join(table.ignored)})" if table.ignored else ""
    return table.rows(names, locate=True), f"a feature table of {len(names)} columns{ignored}"


def _folder_parts(path: str) -> tuple[dict[str, Iterator[Item]], str]:
    """Give a stream for each part that the data have, and the name of their layout."""
    if is_idx_images(path) and not os.path.isdir(path):
        return {"train": idx_items(path)}, "an IDX file"
    try:
        files, folders = listing(path)
    except OSError as error:
        raise ShapeclfError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if idx := [name for name in files if is_idx_images(name)]:
        # A file that has been unpacked beside its archive is read once.
        places = {name: idx_split(name) for name in idx if f"{name}.gz" not in idx}
        kind = "IDX files"
    elif places := split_folders(folders):
        kind = f"class folders in {', '.join(f'{name}/' for name in places)}"
        if others := [f"{name}/" for name in folders if name not in places]:
            kind += f" (ignoring {', '.join(others)})"
    else:
        return {"train": walk(path)}, "class folders"
    streams: dict[str, Iterator[Item]] = {}
    for name, part in places.items():
        streams[part] = chain(streams.get(part, ()), _images_at(os.path.join(path, name)))
    return streams, kind


def _compile(group_by: str) -> re.Pattern[str]:
    try:
        return re.compile(group_by)
    except re.error as error:
        raise ShapeclfError(
            f'The group pattern "{group_by}" is not a regular expression: {error}. '
            r'Try one like "(\w+)_\d+\.png".'
        ) from error


def _grouped(item: Item, pattern: re.Pattern[str]) -> Item:
    match = pattern.search(item.path.replace(os.sep, "/"))
    if match is None or not (group := match[min(pattern.groups, 1)]):
        raise ShapeclfError(
            f'The group pattern "{pattern.pattern}" finds nothing in {item.path}. '
            "Give one that matches every path."
        )
    return replace(item, group=group)


def _part(rows: list[Row], names: list[str] | None) -> Subset:
    values = np.array([row.values for row in rows]) if names else None
    return Subset([row.item for row in rows], names, values)


def _reading(path: str, kind: str, parts: dict[str, Subset], unit: str) -> str:
    classes = len({item.label for item in parts["train"].items})
    text = f"Read {path} as {kind}: {len(parts['train'].items):,} {unit} of {classes} "
    text += "class" if classes == 1 else "classes"
    if len(parts) > 1:
        text += " to train on"
        for name in list(parts)[1:]:
            text += f", {len(parts[name].items):,} to {ROLE_OF_PART[name]}"
    return text + "."
