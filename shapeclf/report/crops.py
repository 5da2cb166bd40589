"""Write what isolation finds: crops, masks, a table and a contact sheet."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from shapeclf.images.batches import process
from shapeclf.images.isolate import Isolation
from shapeclf.images.items import Item
from shapeclf.images.shape import Shape
from shapeclf.output import PathLike, atomic_folder, csv_writer, safe_text, say
from shapeclf.parallel import map_batches
from shapeclf.progress import track
from shapeclf.report import contact_sheet

COLUMNS = ("path", "label", "status", "crop", "x", "y", "width", "height", "objects")
MARGIN = 0.15  # Around a crop, as a share of the shape's span.


@dataclass(frozen=True, eq=False)
class Found:
    """A row of the table, a tile for the sheet, and any fault."""

    row: list[object]
    tile: np.ndarray | None
    caption: str
    error: str | None


def crop_and_mask(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The image around a shape, and the shape's mask over the same pixels."""
    x, y, width, height = shape.box or (0, 0, *shape.cover.shape[::-1])
    margin = round(MARGIN * max(width, height)) + 2
    left, top = max(x - margin, 0), max(y - margin, 0)
    crop = shape.image[top : y + height + margin, left : x + width + margin]
    matrix = np.array(
        [[shape.step, 0, shape.origin[0] - left], [0, shape.step, shape.origin[1] - top]]
    )
    mask = cv2.warpAffine(shape.cover, matrix, crop.shape[1::-1])
    return crop, cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]


def save_png(pixels: np.ndarray, path: Path) -> None:
    """Write pixels, making the folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=1)


def folder_name(label: str) -> str:
    """A class's name, made safe to use as one folder.

    >>> folder_name("../a/b"), folder_name("nut")
    ('_._a_b', 'nut')
    """
    return re.sub(r'^\.|[/\\:*?"<>|\0-\x1f]', "_", label)[:80]


def write_isolated(
    items: Iterable[Item], isolation: Isolation, folder: PathLike, jobs: int | None
) -> Counter[str]:
    """Fill a folder, which appears only when it is whole. Counts the images of each status."""
    statuses = Counter[str]()
    tiles: list[tuple[np.ndarray | None, str]] = []
    with atomic_folder(folder) as draft, csv_writer(draft / "shapes.csv", COLUMNS) as write_rows:
        batches = map_batches(partial(_isolate, isolation, draft), _named(items), jobs=jobs)
        for batch in track(batches, "Isolating", size=len):
            write_rows(found.row for found in batch)
            statuses.update(str(found.row[2]) for found in batch)
            tiles += [(found.tile, found.caption) for found in batch][
                : contact_sheet.MOST - len(tiles)
            ]
            for error in filter(None, (found.error for found in batch)):
                say(error)
        contact_sheet.contact_sheet(tiles).save(draft / "contact-sheet.png")
    return statuses


def _named(items: Iterable[Item]) -> Iterator[tuple[Item, str]]:
    """Give each image a file name of its own, under its class."""
    taken = Counter[str]()
    for item in items:
        stem = os.path.join(*map(folder_name, filter(None, (item.label, Path(item.path).stem))))
        taken[stem.lower()] += 1
        yield item, f"{stem}{f'~{taken[stem.lower()]}' * (taken[stem.lower()] > 1)}.png"


def _isolate(isolation: Isolation, folder: Path, batch: list[tuple[Item, str]]) -> list[Found]:
    found = []
    outcomes = process([item for item, _ in batch], isolation, list)
    for (item, name), outcome in zip(batch, outcomes, strict=True):
        caption = safe_text(name.removesuffix(".png"))
        if (shape := outcome.result) is None:
            status = "error" if outcome.error else "blank"
            row: list[object] = [item.path, item.label, status, *[None] * 6]
            found.append(Found(row, None, f"{caption}: {status}", outcome.error))
            continue
        for part, pixels in zip(("crops", "masks"), crop_and_mask(shape), strict=True):
            save_png(pixels, folder / part / name)
        row = [item.path, item.label, "ok", f"crops/{name}", *shape.original_box, shape.objects]
        found.append(Found(row, contact_sheet.tile(shape), caption, None))
    return found
