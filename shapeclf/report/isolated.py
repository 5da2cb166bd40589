"""Write what isolation finds: crops, masks, a table and a contact sheet."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from shapeclf._util.output import PathLike, csv_writer, safe_text, say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.io.items import Item
from shapeclf.io.owned import owned_folder
from shapeclf.report import contact_sheet
from shapeclf.report.crops import crop_and_mask, object_stem, save_png, with_stems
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
    doubt: str | None = None
    error: str | None = None

    def row(self, length: int) -> list[object]:
        crop = f"crops/{self.stem}.png" if self.status == "ok" else None
        row: list[object] = [self.item.path, self.item.label, self.status, crop, *self.numbers]
        return row + [None] * (length - len(row))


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
    shown: list[Found] = []
    columns = (*COLUMNS, "object", "cut") if search else (*COLUMNS, "objects")
    with owned_folder(folder) as draft, csv_writer(draft / "shapes.csv", columns) as write_rows:
        work = partial(_isolate, isolation, search, draft)
        named = enumerate(with_stems(items, by_class=True))
        batches = map_batches(work, named, jobs=jobs, batch_size=1 if search else 16)
        for batch in track(batches, "Isolating", size=len):
            write_rows(found.row(len(columns)) for found in batch)
            statuses.update(found.status for found in batch)
            shown += (found for found in batch if found.tile is not None or found.doubt)
            shown.sort(key=lambda found: contact_sheet.rank(found.doubt))
            del shown[contact_sheet.MOST :]
            for error in filter(None, (found.error for found in batch)):
                say(error)
        tiles = [(found.tile, safe_text(found.stem), found.doubt) for found in shown]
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
        if outcome.error:
            found.append(Found(item, stem, "error", doubt="error", error=outcome.error))
        elif (shape := outcome.result) is None:
            tile = contact_sheet.tile(item.read(2 * contact_sheet.TILE).pixels, None)
            found.append(Found(item, stem, "blank", tile=tile, doubt="blank"))
        elif outcome.scene:
            found += _objects(item, stem, outcome.scene, isolation, folder)
        else:
            _save(folder, stem, *crop_and_mask(item, shape))
            doubt = contact_sheet.doubt_about(shape, isolation)
            is_shown = doubt or index < contact_sheet.MOST
            picture = contact_sheet.tile(shape.image, shape) if is_shown else None
            numbers = (*shape.original_box, shape.objects)
            found.append(Found(item, stem, "ok", numbers, picture, doubt))
    return found


def _objects(
    item: Item, stem: str, scene: Scene, isolation: Isolation, folder: Path
) -> Iterator[Found]:
    for index, one in enumerate(scene.objects):
        shape, name = one.shape, object_stem(stem, one)
        crop, mask = scene.crop(shape)
        _save(folder, name, crop, mask)
        x, y = np.subtract(shape.origin, crop_box(shape)[:2])
        doubt = "cut by the frame" if one.cut else contact_sheet.doubt_about(shape, isolation)
        is_shown = doubt or index < contact_sheet.MOST
        tile = contact_sheet.tile(crop, replace(shape, origin=(x, y))) if is_shown else None
        yield Found(item, name, "ok", (*shape.original_box, one.number, int(one.cut)), tile, doubt)


def _save(folder: Path, stem: str, crop: np.ndarray, mask: np.ndarray) -> None:
    save_png(crop, folder / "crops" / f"{stem}.png")
    save_png(mask, folder / "masks" / f"{stem}.png")
