"""The annotated objects of a data set, whatever format they came in."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item, Row, class_name
from shapeclf.io.names import part_along
from shapeclf.io.regions import Region

MOSTLY = 0.9


@dataclass(eq=False)
class Annotations:
    """Objects by their image, the name of their format, and what was left out, counted by why."""

    kind: str
    images: dict[str, list[Row]] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)

    def add(self, image: str, label: str, region: Region, part: str | None) -> None:
        """Add an object in the image at some path."""
        item = Item(image, os.path.abspath(image), class_name(label.strip()))
        self.add_row(Row(item.within(region), part or "train"))

    def add_row(self, row: Row) -> None:
        item = row.item
        if item.region and item.region.is_empty:
            self.left_out["without width or height"] += 1
            return
        own = self.images.setdefault(str(item.source), [])
        if own and own[0].split != row.split and (item.region or own[0].item.region):
            raise ShapeclfError(
                f"{item.whole.path} has objects in both the {own[0].split} and the {row.split} "
                "part. Keep each image in one part."
            )
        own.append(row)

    @property
    def parts(self) -> set[str]:
        return {own[0].split for own in self.images.values()}

    @property
    def classes(self) -> set[str | None]:
        return {row.item.label for own in self.images.values() for row in own} - {None}

    def rows(self) -> Iterator[Row]:
        """An image's objects come together, so that it is decoded once for them all.

        Where nearly all outlines are parallelograms, they are boxes, perhaps turned.
        """
        rows = [row for own in self.images.values() for row in own]
        drawn = [r.item.region.polygons for r in rows if r.item.region and r.item.region.polygons]
        are_loose = bool(drawn) and np.mean(list(map(_is_parallelogram, drawn))) >= MOSTLY
        for row in rows:
            item = row.item
            if are_loose and item.region and _is_parallelogram(item.region.polygons):
                item = replace(item, region=replace(item.region, is_loose=True))
            yield row._replace(item=item)


def _is_parallelogram(polygons: tuple[np.ndarray, ...]) -> bool:
    if len(polygons) != 1 or len(points := polygons[0]) not in (4, 5):
        return False
    is_closed = len(points) == 4 or (points[0] == points[4]).all()
    skew = np.abs(points[0] + points[2] - points[1] - points[3])
    return bool(is_closed and (skew <= 0.06 * np.ptp(points, axis=0)).all())


def parts_of_files(paths: list[str], root: str) -> dict[str, str | None]:
    """The part that each file's name or folder stands for.

    Beside a training part, a file without one is the whole before it was split, and is left out.
    """
    parts = {p: part_along(os.path.splitext(os.path.relpath(p, root))[0]) for p in paths}
    is_split = "train" in parts.values()
    return {path: part for path, part in parts.items() if part or not is_split}


def turned(corners: list[float], degrees: float) -> np.ndarray:
    """The four corners of a box that is turned clockwise about its centre.

    >>> turned([0, 0, 4, 2], 90).round().astype(int).tolist()
    [[3, -1], [3, 3], [1, 3], [1, -1]]
    """
    left, top, right, bottom = corners
    points = np.array([left, right, right, left]) + 1j * np.array([top, top, bottom, bottom])
    points = points.mean() + (points - points.mean()) * np.exp(1j * np.deg2rad(degrees))
    return np.column_stack([points.real, points.imag])


def sniff(path: str, size: int = 1 << 16) -> bytes:
    """The start and the end of a file; nothing if it cannot be read."""
    try:
        with open(path, "rb") as file:
            start = file.read(size)
            file.seek(max(file.seek(0, os.SEEK_END) - size, len(start)))
            return (start + file.read()).replace(b"\0", b"")
    except OSError:
        return b""
