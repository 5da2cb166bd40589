"""What the columns of a table mean: images, classes, parts, boxes and features."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from shapeclf._util.output import restore_cell
from shapeclf.errors import ShapeclfError
from shapeclf.io.boxes import CORNER, DETAIL, NUMBERS, PLACE, BoxColumns, bare
from shapeclf.io.items import Item, Row, class_name
from shapeclf.io.locate import Locator
from shapeclf.io.names import part_along, part_of
from shapeclf.io.regions import Region, split_fragment
from shapeclf.io.sheet import Sheet, key_of
from shapeclf.io.text import text_encoding

__all__ = ["CsvTable", "Row", "text_encoding"]

ROLES = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image"),
    "label": ("label", "class"),
    "group": ("group",),
    "split": ("split",),
}
FALLBACKS = {
    "path": ("imagename", "imagefile", "imagefilename", "imgpath", "imgname", "img", "fname"),
    "label": ("classname", "labelname", "categoryname", "category", "labels", "species", "target"),
    "mask": ("mask", "maskpath", "maskfile", "maskfilename", "maskname"),
}
"""Columns of text that take a role which no other has."""
NUMBERED = {
    "path": ("imageid", "imgid", "fileid", "id", "name", *FALLBACKS["path"]),
    "label": ("classid", "categoryid", "labelid", *FALLBACKS["label"]),
}
"""And those that take it even if they hold numbers; an image's, only where nothing is measured."""
IDENTIFIER = re.compile(
    r"(?i:|#|no\.?|nr\.?|row|index|idx|name|sample|unnamed: \d+|(.*[\W_])?(id|uuid|path)"
    r"|id[\W_].*|(row|sample|image|file|object|serial)[\W_]?(id|no\.?|number|index|name))"
    r"|.*[a-z]I[dD]"
)
TICK = re.compile(r"(1([.,]0*)?(e\+?0+)?|true|yes|x)|0([.,]0*)?(e\+?0+)?|false|no|", re.IGNORECASE)
"""A cell of a class's column; the first group is a 1."""


class CsvTable(Sheet):
    """A CSV file whose header names a path, a label, or one of the ``wanted`` features.

    Rows are streamed, and read anew by each call of `rows`.

    Attributes
    ----------
    roles
        The column of the path, label, group, split and mask, where there is one.
    ticked
        Without a label: a column of 0 and 1 for each class.
    boxes
        Where the rows are objects, the columns of their boxes.
    """

    def __init__(self, path: str | os.PathLike[str], wanted: Sequence[str] = ()) -> None:
        usual = {name for names in ROLES.values() for name in names} | set(map(key_of, wanted))
        other = {name for names in NUMBERED.values() for name in names}
        needs = f'"path", or features such as "{wanted[0]}"' if wanted else '"path" or "label"'
        super().__init__(os.fspath(path), [usual, other], needs)
        keys = [key_of(name) for name in self.header]
        self.roles = {
            role: keys.index(name)
            for role, names in ROLES.items()
            for name in reversed(names)
            if name in keys
        }
        used = [name for name in self.header if name]
        used += [
            key for key, name in zip(keys, self.header, strict=True) if key in ROLES.keys() - {name}
        ]
        if twice := [name for name, count in Counter(used).items() if count > 1]:
            raise ShapeclfError(f'{self.path} has two columns named "{twice[0]}". Rename one.')
        self._locator = Locator(os.path.dirname(self.path))
        self.ticked: list[int] = []
        self.boxes: BoxColumns | None = None
        self._assign_other_roles(keys, set(wanted))

    def _assign_other_roles(self, keys: list[str], wanted: set[str]) -> None:
        free = {key: c for c, key in enumerate(keys) if self.header[c] not in wanted}

        def assign(role: str, names: Sequence[str], is_text: bool = False) -> None:
            columns = (free[name] for name in names if name in free)
            for column in (c for c in columns if not (is_text and self._is_numeric(c))):
                if column not in self.roles.values():
                    self.roles.setdefault(role, column)

        for role, names in FALLBACKS.items():
            assign(role, names, is_text=True)
        assign("label", NUMBERED["label"])
        outlines = [c for c, key in enumerate(keys) if key in ("polygon", "points", "segmentation")]
        self.boxes = BoxColumns.among(keys, [c for c in outlines if not self._holds_points(c)])
        if "label" not in self.roles and not wanted:
            taken = {*self.roles.values(), *(self.boxes.columns if self.boxes else ())}
            ticked = [c for c in range(len(keys)) if c not in taken and self._holds_ticks(c)]
            others = set(self.features).difference(self.header[c] for c in ticked)
            self.ticked = ticked if ticked[1:] and (self.boxes or not others) else []
            del self.features
        if "path" not in self.roles and not self.features:
            assign("path", NUMBERED["path"])
            if "path" not in self.roles and self.boxes and self.boxes.form == "either":
                self.boxes = None  # Measurements after all.
                del self.features

    def _holds_ticks(self, column: int) -> bool:
        cells = list(filter(None, self._sampled(column)))
        ticks = sum(TICK.fullmatch(cell) is not None for cell in cells)
        return bool(self.header[column]) and 2 * ticks > len(cells)

    def _holds_points(self, column: int) -> bool:
        return any(len(NUMBERS.findall(cell)) >= 4 for cell in self._sampled(column))

    @cached_property
    def features(self) -> list[str]:
        """The columns that mostly hold numbers, less those that only identify or place a row."""
        taken = {*self.roles.values(), *self.ticked}
        found = [
            name
            for column, name in enumerate(self.header)
            if column not in taken
            and key_of(name) not in ROLES["path"]
            and not IDENTIFIER.fullmatch(name)
            and self._is_numeric(column)
        ]
        return found if not self.boxes or any(map(_measures, found)) else []

    @property
    def ignored(self) -> list[str]:
        """The named columns that are neither features nor a path, label, group or split."""
        used = {*self.features, *(self.header[column] for column in self.roles.values())}
        return [name for name in self.header if name and name not in used]

    def check_boxes(self) -> None:
        """Refuse a table whose numbers may be boxes, and cannot safely be taken as features."""
        if "path" not in self.roles:
            return
        for column, name in enumerate(self.header):
            if (
                key_of(name) in ("bbox", "box", "boxes")
                and not self.boxes
                and self._holds_points(column)
            ):
                raise ShapeclfError(
                    f'{self.path} holds boxes in the one column "{name}", whose last two numbers '
                    "could be a corner or a size. Part it into xmin, ymin, xmax and ymax, or into "
                    "xmin, ymin, width and height."
                )
        measured = list(filter(_measures, self.features))
        placing = [name for name in self.features if CORNER.search(key_of(name))]
        if placing and not set(measured) - set(placing):
            raise ShapeclfError(
                f'{self.path} seems to give boxes, as in "{placing[0]}", but not in all the '
                "columns that are read. Name them xmin, ymin, xmax and ymax."
            )
        if (
            self.boxes
            and measured
            and os.path.isfile(str(next(self.rows(measured, True)).item.source))
        ):
            raise ShapeclfError(
                f'{self.path} has boxes, and also measurements such as "{measured[0]}". Delete '
                "those columns to learn from the boxed objects, or the columns of the boxes to "
                "learn from the measurements."
            )

    def rows(self, names: Sequence[str] = (), locate: bool = False) -> Iterator[Row]:
        """Stream the rows, with float32 values of the named features.

        A row whose features are all empty, as an unreadable image leaves it, has no values. The
        image of a row with features is looked for only with ``locate``.
        """
        columns = [self._column(name) for name in names]
        marks: dict[int, str] = {}
        for line, cells in self._cells():
            text = {role: restore_cell(cells[column]) for role, column in self.roles.items()}
            if not names and not text.get("path"):
                raise self._error(line, "has no path. Fill it in, or delete the row.")
            path, part = text.get("path") or f"{self.path}:{line}", self._part(line, cells)
            label = self._ticked_class(line, cells) if self.ticked else text.get("label", "")
            item = Item(path, path, class_name(label), text.get("group") or None)
            if text.get("path") and (locate or not names):
                item = self._located(item, part if "split" in self.roles else None, not names)
            if not names and text.get("mask"):
                item = replace(item, mask=self._beside(text["mask"]))
            if not names and self.boxes and (region := self._region(line, cells)):
                item = self.placed(item).within(region)
            filled = any(cells[column].strip() for column in columns)
            values = [self._number(line, cells, c, marks) for c in columns] if filled else None
            yield Row(item, part, np.array(values, np.float32) if filled else None)

    def _part(self, line: int, cells: list[str]) -> str:
        return (self._split(line, cells) if self.parts else None) or "train"

    def _ticked_class(self, line: int, cells: list[str]) -> str:
        ticks = {self.header[c]: TICK.fullmatch(cells[c].strip()) for c in self.ticked}
        if odd := [name for name, tick in ticks.items() if tick is None]:
            raise self._error(line, f'has neither 0 nor 1 for the class "{odd[0]}". Give one.')
        if (classes := [name for name, tick in ticks.items() if tick and tick[1]])[1:]:
            raise self._error(
                line,
                f'marks both "{classes[0]}" and "{classes[1]}". An image has one class: mark one, '
                'or add a column "label".',
            )
        return "".join(classes)

    def _box_numbers(self, line: int, cells: list[str], marks: dict[int, str]) -> list[float]:
        """The coordinates in a row; none if it is of a whole image."""
        assert self.boxes is not None
        if not any(cells[column].strip("[] ") for column in self.boxes.columns):
            return []
        if self.boxes.form != "polygon":
            return [self._number(line, cells, column, marks) for column in self.boxes.columns]
        numbers = list(map(float, NUMBERS.findall(cells[self.boxes.columns[0]])))
        if len(numbers) < 4 or len(numbers) % 2 or max(map(abs, numbers)) > 3e38:
            raise self._error(line, "has an outline that is no list of x and y. Give one.")
        return numbers

    @cached_property
    def _settled_boxes(self) -> BoxColumns:
        assert self.boxes is not None
        marks: dict[int, str] = {}
        rows = (self._box_numbers(line, cells, marks) for line, cells in self._cells())
        if (boxes := self.boxes.settled(list(filter(None, rows)))).form == "either":
            raise ShapeclfError(
                f"{self.path} gives x and y as shares of the image, which could be a box's corner "
                "or its centre. Name them xmin and ymin, or x_center and y_center."
            )
        return boxes

    def _region(self, line: int, cells: list[str]) -> Region | None:
        if not (numbers := self._box_numbers(line, cells, {})):
            return None
        boxes = self._settled_boxes
        size = [float(cell) for c in boxes.size if (cell := cells[c].strip()).isdecimal()]
        region = boxes.region(numbers, size if size[1:] else [])
        if min(region.box[2:]) < 0:
            names = ", ".join(self.header[column] for column in boxes.columns)
            raise self._error(line, f"has a box that ends before it begins. Check {names}.")
        return region

    @cached_property
    def parts(self) -> set[str]:
        """The parts of a data set that the rows are divided into, if they are."""
        found = set()
        for line, cells in self._cells():
            if (part := self._split(line, cells)) is None:
                return set()
            found.add(part)
        return found if found > {"train"} or "split" in self.roles else set()

    def _split(self, line: int, cells: list[str]) -> str | None:
        """Give the part that a row names, in its split column or else in a folder of its path."""
        text = {role: cells[column].strip().lower() for role, column in self.roles.items()}
        if "split" in text:
            if (part := part_of(text["split"])) is None:
                raise self._error(line, f'has the split "{text["split"]}". Use train, val or test.')
            return part
        folders = re.split(r"[/\\]|-images-idx3", text.get("path", ""))[:-1]
        if text.get("label") in folders:  # A class may be called train.
            folders.remove(text["label"])
        return next(filter(None, map(part_of, reversed(folders))), None)

    def _beside(self, path: str) -> str:
        """Look beside the table, then in the current folder; a backslash may part folders."""
        folder = os.path.dirname(self.path)
        places = [os.path.join(f, p) for p in (path, path.replace("\\", "/")) for f in (folder, "")]
        return os.path.abspath(next(filter(os.path.isfile, places), places[2]))

    def _located(self, item: Item, part: str | None, search: bool) -> Item:
        """An item with its image's file. That of a row of features is never searched for."""
        name, region = split_fragment(item.path)
        (folder, own), source = os.path.split(self.path), self._beside(name)
        if search:
            found = self._locator.find(name, folder, part or part_along(own), source)
            source = os.path.abspath(found)
        return replace(item, source=source, region=region)

    def placed(self, item: Item) -> Item:
        """A row's item under a path that leads to its image as the table's own path does to it."""
        folder, path = os.path.dirname(self.path), str(item.source)
        if path.startswith(inside := os.path.join(os.path.abspath(folder), "")):
            path = os.path.join(folder, path[len(inside) :])
        return replace(item, path=path + (item.region.fragment if item.region else ""))


def _measures(name: str) -> bool:
    key = bare(key_of(name))
    return not (PLACE.fullmatch(key) or DETAIL.fullmatch(key))
