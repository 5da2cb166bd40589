"""The header, cells and numbers of a CSV file, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from shapeclf._util.output import restore_cell
from shapeclf.errors import ShapeclfError
from shapeclf.io import formats
from shapeclf.io.idx import is_idx_images
from shapeclf.io.text import delimiter_of, open_text

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})
DATE = re.compile(r"(\d\d?\. ?\d\d?\. ?(\d\d|\d{4})|\d{4}\. ?\d\d?\. ?\d\d?)\.?( .*)?")
ARCHIVES = frozenset({".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"})
LONGEST_LINE = 1 << 26
TITLE_LINES = 50  # The header is looked for this far down.
SAMPLE_ROWS = 500  # Decide which columns hold numbers.


class Sheet:
    """A CSV file. Its header is the first line with a key of the first set, or else of the next.

    ``needs`` names such a column, for when there is none.
    """

    def __init__(self, path: str, keys: Sequence[set[str]], needs: str) -> None:
        self.path = path
        if formats.suffix_of(path) in formats.WORKBOOKS:
            raise ShapeclfError(f"{path} is a workbook. Save the sheet as CSV.")
        if is_archive(path):
            raise ShapeclfError(f"{path} is an archive. Unpack it, and give the folder.")
        self._title_lines, self._delimiter, self.header = self._find_header(keys, needs)
        self._columns = {name: column for column, name in enumerate(self.header)}

    def _find_header(self, keys: Sequence[set[str]], needs: str) -> tuple[int, str, list[str]]:
        with open_text(self.path) as file:
            lines = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), TITLE_LINES))
        for known in keys:
            for number, line in enumerate(lines):
                # Only the header is shown to the detector, since decimal commas would mislead it.
                delimiter = delimiter_of(line[:2000].rstrip("\r\n"))
                with suppress(csv.Error):
                    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                    if known & set(map(key_of, cells)):
                        return number, delimiter, [restore_cell(cell) for cell in cells]
        raise ShapeclfError(
            f"{self.path} has no header with a column {needs}. "
            "Give a CSV file whose first row names its columns."
        )

    def _cells(self) -> Iterator[tuple[int, list[str]]]:
        """Give the line number and the cells of each row that is not empty."""
        width = len(self.header)
        with open_text(self.path) as file:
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
    def _sample(self) -> list[list[str]]:
        return [cells for _, cells in islice(self._cells(), SAMPLE_ROWS)]

    def _sampled(self, column: int) -> list[str]:
        return [cells[column].strip() for cells in self._sample]

    def _is_numeric(self, column: int) -> bool:
        return _holds_measurements(self._sampled(column))

    def _column(self, name: str) -> int:
        if name in self._columns:
            return self._columns[name]
        alike = [i for i, own in enumerate(self.header) if own.casefold() == name.casefold()]
        if len(alike) != 1:
            raise ShapeclfError(
                f'{self.path} has no column "{name}". Give a table with the model\'s features.'
            )
        return alike[0]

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


def is_archive(path: str) -> bool:
    """Tell by its name whether a file holds others."""
    return formats.suffix_of(path) in ARCHIVES and not is_idx_images(path)


def key_of(name: str) -> str:
    """A column's name without its case, spaces and dashes."""
    return re.sub(r"[\s_-]", "", name).casefold()


def _holds_measurements(cells: list[str]) -> bool:
    """Mostly numbers, however they are spelled, and not a count of the rows."""
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    spelled = r"[-+−(]?[$€£]?[\d.,][\d.,'\s]*([eE][-+]?\d+)?\s?[%$€£)]?"
    numbers = sum(bool(re.fullmatch(spelled, cell)) and not DATE.fullmatch(cell) for cell in filled)
    counts = any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))
    return 2 * numbers > len(filled) and not (counts and len(cells) >= 10)
