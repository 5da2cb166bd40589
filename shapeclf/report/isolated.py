"""Write what isolation finds: crops, masks, a table and a contact sheet."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from shapeclf._util.output import PathLike, csv_writer, safe_text, say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.io.items import Item
from shapeclf.report import contact_sheet
from shapeclf.report.crops import crop_and_mask, object_stem, save_png, with_stems
from shapeclf.report.owned import owned_folder
from shapeclf.segment.batches import process
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.objects import Scene, Search
from shapeclf.segment.windows import crop_box

COLUMNS = ("path", "label", "status", "crop", "x", "y", "width", "height")


@dataclass(frozen=True, eq=False)
class Found:
    """A shape, or the lack of one: the rest of its row in the table, and its tile for the sheet."""

    item: Item
    stem: str
    status: str
    numbers: tuple[int, ...] = ()
    tile: np.ndarray | None = None
    error: str | None = None

    def row(self, length: int) -> list[object]:
        crop = f"crops/{self.stem}.png" if self.status == "ok" else None
        row: list[object] = [self.item.path, self.item.label, self.status, crop, *self.numbers]
        return row + [None] * (length - len(row))

    @property
    def caption(self) -> str:
        return safe_text(self.stem if self.status == "ok" else f"{self.stem}: {self.status}")


def write_isolated(
    items: Iterable[Item],
    isolation: Isolation,
    search: Search | None,
    folder: PathLike,
    jobs: int | None,
) -> Counter[str]:
    """Fill a folder, which appears only when it is whole. Counts the rows of each status.

    With ``search``, each image is a scene and each of its objects gets a row.
    """
    statuses = Counter[str]()
    tiles: list[tuple[np.ndarray | None, str]] = []
    columns = (*COLUMNS, "object", "cut") if search else (*COLUMNS, "objects")
    with owned_folder(folder) as draft, csv_writer(draft / "shapes.csv", columns) as write_rows:
        work = partial(_isolate, isolation, search, draft)
        named = enumerate(with_stems(items, by_class=True))
        batches = map_batches(work, named, jobs=jobs, batch_size=1 if search else 16)
        for batch in track(batches, "Isolating", size=len):
            write_rows(found.row(len(columns)) for found in batch)
            statuses.update(found.status for found in batch)
            room = contact_sheet.MOST - len(tiles)
            tiles += islice(((found.tile, found.caption) for found in batch), room)
            for error in filter(None, (found.error for found in batch)):
                say(error)
        contact_sheet.contact_sheet(tiles).save(draft / "contact-sheet.png")
    return statuses


def _isolate(
    isolation: Isolation,
    search: Search | None,
    folder: Path,
    batch: list[tuple[int, tuple[Item, str]]],
) -> list[Found]:
    found: list[Found] = []
    outcomes = process((item for _, (item, _) in batch), isolation, list, search)
    for (index, (item, stem)), outcome in zip(batch, outcomes, strict=True):
        if (shape := outcome.result) is None:
            found.append(
                Found(item, stem, "error" if outcome.error else "blank", error=outcome.error)
            )
        elif outcome.scene:
            found += _objects(item, stem, outcome.scene, folder)
        else:
            _save(folder, stem, *crop_and_mask(item, shape))
            tile = contact_sheet.tile(shape) if index < contact_sheet.MOST else None
            found.append(Found(item, stem, "ok", (*shape.original_box, shape.objects), tile))
    return found


def _objects(item: Item, stem: str, scene: Scene, folder: Path) -> Iterator[Found]:
    for index, one in enumerate(scene.objects):
        shape, name = one.shape, object_stem(stem, one)
        crop, mask = scene.crop(shape)
        _save(folder, name, crop, mask)
        x, y = np.subtract(shape.origin, crop_box(shape)[:2])
        close_up = replace(shape, image=crop, origin=(x, y))
        tile = contact_sheet.tile(close_up) if index < contact_sheet.MOST else None
        yield Found(item, name, "ok", (*shape.original_box, one.number, int(one.cut)), tile)


def _save(folder: Path, stem: str, crop: np.ndarray, mask: np.ndarray) -> None:
    save_png(crop, folder / "crops" / f"{stem}.png")
    save_png(mask, folder / "masks" / f"{stem}.png")
