"""The labels that ``review`` gives, in a table that is whole on the disk after every change."""

import csv
import io
import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path

import msgspec
import numpy as np

from shapeclf._util.output import UNSAFE, atomic_file, guard_cell
from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item, Row, class_name
from shapeclf.io.regions import Region
from shapeclf.io.tables import CsvTable

COLUMNS = ("path", "label", "split", "group", "mask")
LONGEST_NAME = 100
SAMPLE_SHARE, MOST_SAMPLED = 0.2, 300
FEWEST_GROUPS = 10  # With fewer, shapes are sampled one by one.
FEWEST_TESTED = 20  # Labels in the sample, from which it makes a test part.
NEARLY_ALL = 0.95  # Once this share has labels, they are no chosen lot.

Labels = Mapping[int, tuple[str | None, str | None]]


@dataclass(frozen=True)
class Change:
    """What one action did, as values before and after, which is all that undoing it takes."""

    labels: Labels = field(default_factory=dict)
    items: Mapping[int, tuple[Item, Item]] = field(default_factory=dict)
    classes: tuple[tuple[str, ...], tuple[str, ...]] | None = None


class Notes(msgspec.Struct, frozen=True):
    """What a table has no room for. ``confirmed`` paths were given the label that they had."""

    share: float
    classes: tuple[str, ...] = ()
    confirmed: frozenset[str] = frozenset()


def side_folder(table: Path) -> Path:
    """Where to keep what goes with a table, and can be done without."""
    return table.with_name(f".{table.name}.review")


def masks_folder(table: Path) -> Path:
    return table.with_name(f"{table.stem}-masks")


def read_rows(table: Path) -> list[Row]:
    """The rows of a table that may be written again without loss; none if it does not exist."""
    if not table.exists():
        return []
    found = CsvTable(table)
    if {name.lower() for name in found.header if name} != set(COLUMNS):
        raise ShapeclfError(
            f"{table} has other columns than {', '.join(COLUMNS)}, and review would lose them. "
            "Give it as DATA, and name a new table with -o."
        )
    return list(found.rows())


class LabelStore:
    """A label and perhaps a mask for each of some items. What the table says overrides their own.

    Parameters
    ----------
    parts
        Each item's part of the data set, where the data have a test part.

    Attributes
    ----------
    items, labels
        Lists that a change replaces and never alters, so that other threads may hold them.
    draws
        A random number for each item, which only its name decides.
    is_held_out
        The test part, or else a random sample that is drawn before any label is given.
    """

    def __init__(self, path: Path, items: Sequence[Item], parts: Sequence[str] = ()) -> None:
        self.path, self.parts = Path(os.path.abspath(path)), parts
        self.items, self.labels = list(items), [item.label for item in items]
        self._notes_path = side_folder(self.path) / "notes.json"
        self._folders: dict[str, str] = {}
        self._lines: dict[tuple, bytes] = {}
        self.keys = [self._key(item) for item in items]
        self.draws = lots = _draws(self.keys)
        groups = [
            item.group or key.rsplit("#xywh=", 1)[0]
            for item, key in zip(items, self.keys, strict=True)
        ]
        if FEWEST_GROUPS <= len(set(groups)) < len(items):
            lots = _draws(groups)
        share = float(np.sort(lots)[min(int(SAMPLE_SHARE * len(items)), MOST_SAMPLED)])
        self.notes = self._read_notes() or Notes(share)
        self.is_held_out = np.array(parts) == "test" if parts else lots < self.notes.share
        self.version, self._stamp = 0, (-1, -1)
        self.refresh()

    @property
    def classes(self) -> tuple[str, ...]:
        """In the order in which they were added."""
        return self.notes.classes

    def refresh(self) -> None:
        """Read the table again if another program has changed it."""
        if (stamp := _stamp(self.path)) == self._stamp:
            return
        found = {self._key(row.item): row for row in read_rows(self.path)}
        items, labels = list(self.items), list(self.labels)
        for place, item in enumerate(self.items):
            if row := found.pop(self._key(item), None):
                labels[place] = row.item.label
                if row.item.mask != item.mask:
                    items[place] = replace(item, mask=row.item.mask)
        self._absent = [row for row in found.values() if row.item.label or row.item.mask]
        self.items, self.labels, self.notes = items, labels, _with_used(self.notes, labels)
        self._stamp, self.version = stamp, self.version + 1

    def label(self, edits: Labels, added: str | None = None) -> Change:
        """Change labels, unless any is no longer as it was seen; perhaps add a class first.

        Giving a shape the label that it has confirms that.
        """
        self.refresh()
        if any(self.labels[row] != seen for row, (seen, _) in edits.items()):
            raise ShapeclfError("Some of these were labelled elsewhere just now. Look again.")
        more = [] if added is None else [_checked(added)]
        classes = tuple(dict.fromkeys([*self.classes, *more]))
        self._require({new for _, new in edits.values()} - {None}, classes)
        confirmed = [self.keys[row] for row, (old, new) in edits.items() if old == new]
        return self._apply(Change(edits, classes=(self.classes, classes)), confirmed)

    def rename(self, old: str, new: str | None) -> Change:
        """Rename a class, or merge it into another; with None, take its labels away."""
        self.refresh()
        self._require([old], self.classes)
        new = new if new is None or new in self.classes else _checked(new)
        heir = None if new in self.classes and new != old else new
        classes = tuple(filter(None, (heir if own == old else own for own in self.classes)))
        edits = {row: (old, new) for row, label in enumerate(self.labels) if label == old}
        return self._apply(Change(edits, classes=(self.classes, classes)))

    def mend(self, row: int, png: bytes, region: Region | None) -> Change:
        """Give a shape a mask; an object's covers a new box. A mask's file is never changed."""
        self.refresh()
        path = masks_folder(self.path) / f"{blake2b(png, digest_size=8).hexdigest()}.png"
        with atomic_file(path) as file:
            file.write(png)
        old = self.items[row]
        new = replace(old.whole.within(region) if region else old, mask=str(path))
        return self._apply(Change(items={row: (old, new)}))

    def undo(self, change: Change) -> Change:
        """Take back what still stands of a change; what has been changed since is left alone."""
        self.refresh()
        labels = {r: (new, old) for r, (old, new) in change.labels.items() if self.labels[r] == new}
        items = {r: (new, old) for r, (old, new) in change.items.items() if self.items[r] is new}
        before, after = change.classes or ((), ())
        return self._apply(
            Change(labels, items, (after, before) if after == self.classes else None)
        )

    def splits(self, labels: Sequence[str | None]) -> Sequence[str]:
        """Each item's part in the table, if it has parts.

        Labels that were chosen would bias a cross-validation, so the sample is then the test part.
        """
        has_label = np.array([label is not None for label in labels])
        is_chosen = has_label.mean() < NEARLY_ALL
        if self.parts or not is_chosen or has_label[self.is_held_out].sum() < FEWEST_TESTED:
            return self.parts
        return ["test" if is_held_out else "train" for is_held_out in self.is_held_out.tolist()]

    def write(self) -> None:
        """Write the table, though nothing has changed."""
        self.refresh()
        self._commit(self.labels, self.items, self.notes)

    def _apply(self, change: Change, confirmed: Iterable[str] = ()) -> Change:
        labels, items, before = list(self.labels), list(self.items), self.classes
        for row, (_, label) in change.labels.items():
            labels[row] = label
        for row, (_, item) in change.items.items():
            items[row] = item
        changed = {self.keys[row] for row, (old, new) in change.labels.items() if old != new}
        classes = change.classes[1] if change.classes else before
        notes = Notes(self.notes.share, classes, self.notes.confirmed.union(confirmed) - changed)
        self._commit(labels, items, _with_used(notes, labels))
        return replace(change, classes=(before, self.classes))

    def _commit(self, labels: list[str | None], items: list[Item], notes: Notes) -> None:
        """Write first, so that nothing is shown as done that a full disk refused."""
        rows = list(zip(items, labels, self.splits(labels) or ["train"] * len(items), strict=True))
        rows += [(row.item, row.item.label, row.split) for row in self._absent]
        self._lines = {row: self._lines.get(row) or self._line(*row) for row in rows}
        if notes != self.notes or not self._notes_path.exists():
            with atomic_file(self._notes_path) as file:
                file.write(json.dumps(msgspec.to_builtins(notes)).encode())
        with atomic_file(self.path) as file:
            file.write(b"".join([",".join(COLUMNS).encode(), b"\n", *self._lines.values()]))
        self.labels, self.items, self.notes = labels, items, notes
        self._stamp, self.version = _stamp(self.path), self.version + 1

    def _line(self, item: Item, label: str | None, split: str) -> bytes:
        mask = self._relative(item.mask) if isinstance(item.mask, str) else None
        cells = self._key(item), label, split, item.group, mask
        csv.writer(line := io.StringIO()).writerow([guard_cell(cell or "") for cell in cells])
        return f"{line.getvalue()[:-2]}\n".encode(errors="backslashreplace")

    def _read_notes(self) -> Notes | None:
        try:
            notes = msgspec.convert(json.loads(self._notes_path.read_bytes()), Notes)
        except (OSError, ValueError):
            return None
        return notes if self.path.exists() else None

    def _key(self, item: Item) -> str:
        """An item's path in the table."""
        assert isinstance(item.source, str)
        return self._relative(item.source) + (item.region.fragment if item.region else "")

    def _relative(self, path: str) -> str:
        folder, name = os.path.split(path)
        if folder not in self._folders:
            real, home = Path(os.path.realpath(folder)), Path(os.path.realpath(self.path.parent))
            place = Path(os.path.relpath(real, home)) if real.anchor == home.anchor else real
            self._folders[folder] = f"{place.as_posix()}/".removeprefix("./")
        return self._folders[folder] + name

    @staticmethod
    def _require(names: Iterable[str | None], classes: Collection[str]) -> None:
        for name in set(names).difference(classes):
            raise ShapeclfError(f'There is no class "{name}" now. Choose another, or add it.')


def _checked(name: str) -> str:
    if not 0 < len(name) <= LONGEST_NAME or name != name.strip() or UNSAFE.search(name):
        raise ShapeclfError(f"Give a class a name of one line, and 1 to {LONGEST_NAME} characters.")
    return class_name(name) or name


def _with_used(notes: Notes, labels: Iterable[str | None]) -> Notes:
    more = sorted(set(filter(None, labels)).difference(notes.classes))
    return msgspec.structs.replace(notes, classes=(*notes.classes, *more))


def _draws(names: Sequence[str]) -> np.ndarray:
    digests = (blake2b(os.fsencode(name), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8") / 2.0**64


def _stamp(path: Path) -> tuple[int, int]:
    try:
        found = path.stat()
    except FileNotFoundError:
        return 0, 0
    return found.st_mtime_ns, found.st_size
