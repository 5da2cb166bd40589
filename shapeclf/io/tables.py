"""Label and feature tables, as spreadsheets save them."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TextIO

import numpy as np

from shapeclf._util.output import restore_cell
from shapeclf.errors import ShapeclfError
from shapeclf.io import formats
from shapeclf.io.items import SPLITS, Item

ROLES = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image"),
    "label": ("label", "class"),
    "group": ("group",),
    "split": ("split",),
}
IDENTIFIER = re.compile(
    r"(?i:|#|no\.?|nr\.?|row|index|idx|name|sample|unnamed: \d+|(.*[\W_])?(id|uuid|path)"
    r"|id[\W_].*|(row|sample|image|file|object|serial)[\W_]?(id|no\.?|number|index|name))"
    r"|.*[a-z]I[dD]"
)
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})
TITLE_LINES = 50  # The header is looked for this far down.
SAMPLE_ROWS = 500  # Decide which columns hold numbers.
SAMPLE_BYTES = 1 << 18


class Row(NamedTuple):
    """A row's item, its part of the data set, and its features if it has any."""

    item: Item
    split: str
    values: np.ndarray | None


class CsvTable:
    """A CSV file whose header names a path, a label, or one of the ``wanted`` features.

    Rows are streamed, and read anew by each call of `rows`.
    """

    def __init__(self, path: str | os.PathLike[str], wanted: Sequence[str] = ()) -> None:
        self.path = os.fspath(path)
        if formats.suffix_of(path) in formats.WORKBOOKS:
            raise ShapeclfError(f"{self.path} is a workbook. Save the sheet as CSV.")
        self._encoding = _encoding(self.path)
        self._title_lines, self._delimiter, self.header = self._find_header(wanted)
        keys = [_key(name) for name in self.header]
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

    def _open(self) -> TextIO:
        return open(self.path, encoding=self._encoding, errors="surrogateescape", newline="")

    def _find_header(self, wanted: Sequence[str]) -> tuple[int, str, list[str]]:
        known = {name for names in ROLES.values() for name in names} | set(map(_key, wanted))
        with self._open() as file:
            lines = file.read(SAMPLE_BYTES).splitlines()[:TITLE_LINES]
        for number, line in enumerate(lines):
            if not any(name in _key(line) for name in known):
                continue
            # Only the header is shown to the detector, since decimal commas would mislead it.
            delimiter = _delimiter(line[:2000])
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            if known & set(map(_key, cells)):
                return number, delimiter, [restore_cell(cell) for cell in cells]
        needs = f'"{wanted[0]}"' if wanted else '"path" or "label"'
        raise ShapeclfError(
            f"{self.path} has no header with a column {needs}. "
            "Give a CSV file whose first row names its columns."
        )

    def _cells(self) -> Iterator[tuple[int, list[str]]]:
        """Give the line number and the cells of each row that is not empty."""
        width = len(self.header)
        with self._open() as file:
            lines = islice(file, self._title_lines + 1, None)
            reader = csv.reader(
                lines, delimiter=self._delimiter, skipinitialspace=True, strict=True
            )
            try:
                for cells in reader:
                    line = reader.line_num + self._title_lines + 1
                    if "".join(cells[width:]).strip():
                        raise self._error(
                            line,
                            f"has {len(cells)} cells under a header of {width}. "
                            f'Put quotes around cells that hold "{self._delimiter}".',
                        )
                    if "".join(cells).strip() and cells != self.header:
                        yield line, cells + [""] * (width - len(cells))
            except (csv.Error, UnicodeError) as error:
                line = reader.line_num + self._title_lines + 1
                raise self._error(line, f"is damaged ({error}). Save it as CSV again.") from error

    def _error(self, line: int, fault: str) -> ShapeclfError:
        return ShapeclfError(f"{self.path}, line {line}, {fault}")

    @cached_property
    def features(self) -> list[str]:
        """The columns that mostly hold numbers, less those that only identify a row."""
        sample = [cells for _, cells in islice(self._cells(), SAMPLE_ROWS)]
        return [
            name
            for column, name in enumerate(self.header)
            if column not in self.roles.values()
            and _key(name) not in ROLES["path"]
            and not IDENTIFIER.fullmatch(name)
            and _holds_measurements([cells[column].strip() for cells in sample])
        ]

    @property
    def ignored(self) -> list[str]:
        """The named columns that are neither features nor a path, label, group or split."""
        used = {*self.features, *(self.header[column] for column in self.roles.values())}
        return [name for name in self.header if name and name not in used]

    def rows(self, names: Sequence[str] = (), locate: bool = False) -> Iterator[Row]:
        """Stream the rows, with float32 values of the named features.

        A row whose features are all empty, as an unreadable image leaves it, has no values. The
        image of a row with features is looked for only with ``locate``.
        """
        columns = [self._column(name) for name in names]
        marks: dict[int, str] = {}
        for line, cells in self._cells():
            text = {role: restore_cell(cells[column]) for role, column in self.roles.items()}
            path = text.get("path") or f"{self.path}:{line}"
            if not names and not text.get("path"):
                raise self._error(line, "has no path. Fill it in, or delete the row.")
            source = self._locate(path) if text.get("path") and (locate or not names) else path
            item = Item(path, source, text.get("label") or None, text.get("group") or None)
            filled = any(cells[column].strip() for column in columns)
            values = [self._number(line, cells, c, marks) for c in columns] if filled else None
            yield Row(
                item,
                (self._split(line, cells) if self.parts else None) or "train",
                np.array(values, np.float32) if filled else None,
            )

    def _column(self, name: str) -> int:
        if name in self.header:
            return self.header.index(name)
        alike = [i for i, own in enumerate(self.header) if own.casefold() == name.casefold()]
        if len(alike) != 1:
            raise ShapeclfError(
                f'{self.path} has no column "{name}". Give a table with the model\'s features.'
            )
        return alike[0]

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
            if text["split"] not in SPLITS:
                raise self._error(line, f'has the split "{text["split"]}". Use train, val or test.')
            return SPLITS[text["split"]]
        folders = re.split(r"[/\\]|-images-idx3", text.get("path", ""))[:-1]
        if text.get("label") in folders:  # A class may be called train.
            folders.remove(text["label"])
        return next((SPLITS[name] for name in reversed(folders) if name in SPLITS), None)

    def _number(self, line: int, cells: list[str], column: int, marks: dict[int, str]) -> float:
        """Read a number; ``marks`` holds the decimal mark that each column has used so far."""
        cell = cells[column].strip().replace("\N{MINUS SIGN}", "-")
        mark = "," if "," in cell else "." if "." in cell else None
        if not NUMBER.fullmatch(cell) or abs(value := float(cell.replace(",", "."))) > 3e38:
            fault = "Give a plain number, without units or thousands separators, or delete the row."
        elif mark and marks.setdefault(column, mark) != mark:
            fault = f'Earlier rows mark decimals with "{marks[column]}"; use one mark throughout.'
        elif mark == self._delimiter and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell):
            fault = "The comma could mark thousands or decimals; save numbers without it."
        else:
            return value
        shown = f'"{cell}"' if cell else "no value"
        raise self._error(line, f'has {shown} in column "{self.header[column]}". {fault}')

    def _locate(self, path: str) -> str:
        """Look beside the table, then in the current folder; a backslash may part folders."""
        folder = os.path.dirname(self.path)
        places = [os.path.join(f, p) for p in (path, path.replace("\\", "/")) for f in (folder, "")]
        return os.path.abspath(next(filter(os.path.exists, places), places[2]))


def _delimiter(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ","]  # A name is likelier to hold a comma than the others.
    try:
        return sniffer.sniff(header, "".join(sniffer.preferred)).delimiter
    except csv.Error:  # A single column.
        return ","


def _encoding(path: str) -> str:
    try:
        with open(path, "rb") as file:
            sample = file.read(SAMPLE_BYTES)
    except OSError as error:
        raise ShapeclfError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if len(sample) == SAMPLE_BYTES:
        sample = sample[: sample.rfind(b"\n") // 2 * 2]  # Not in the middle of a character.
    return text_encoding(sample)


def text_encoding(sample: bytes) -> str:
    """Which of the encodings that editors and spreadsheets save in some bytes have."""
    from charset_normalizer import from_bytes

    found = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    possible = {name for match in found for name in match.could_be_from_charset}
    return "utf_8_sig" if "utf_8" in possible or not possible else found[0].encoding


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _holds_measurements(cells: list[str]) -> bool:
    """Mostly numbers, however they are spelled, and not a count of the rows."""
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    spelled = r"[-+−(]?[$€£]?[\d.,][\d.,'\s]*([eE][-+]?\d+)?\s?[%$€£)]?"
    numbers = sum(re.fullmatch(spelled, cell) is not None for cell in filled)
    counts = any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))
    return 2 * numbers > len(filled) and not (counts and len(cells) >= 10)
