"""The rows, crops and overlays that ``predict`` writes for each image."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shapeclf._util.output import atomic_file
from shapeclf.io.items import Item
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import classify
from shapeclf.model.prediction import DEVIATION_COLUMNS, ObjectPrediction, Prediction
from shapeclf.report.crops import crop_and_mask, folder_name, object_stem, save_png
from shapeclf.report.overlay import overlay
from shapeclf.segment.batches import Outcome
from shapeclf.segment.objects import Search

COLUMNS = ("path", "prediction", "guess", "confidence", "status", "rule")
OBJECT_COLUMNS = ("object", "x", "y", "width", "height", "cut")
COUNT_COLUMNS = ("path", "class", "count", "declined")
PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


@dataclass(frozen=True, eq=False)
class Answer:
    """The rows for one image: one, or in a scene one for each object if it has any."""

    rows: list[Prediction]
    specks: int = 0
    is_label_mask: bool = False

    @property
    def objects(self) -> list[ObjectPrediction]:
        return [row for row in self.rows if isinstance(row, ObjectPrediction)]

    def counts(self, classes: Iterable[str]) -> list[tuple[str, str, int, int]]:
        """For each class, the objects predicted to be of it, and those guessed but declined."""
        tally = Counter((one.guess, one.status == "ok") for one in self.rows)
        return [(self.rows[0].path, c, tally[c, True], tally[c, False]) for c in classes]


@dataclass(frozen=True, eq=False)
class Job:
    """How to answer images. With ``search`` they are scenes.

    ``crops`` is a folder to sort crops into; ``overlays`` is a folder, or else one file.
    """

    model: BaseModel
    search: Search | None = None
    crops: Path | None = None
    overlays: Path | None = None

    def answer(self, batch: list[tuple[Item, str]]) -> list[Answer]:
        """Answer images, each given with the stem of its pictures' names."""
        outcomes = classify(self.model, (item for item, _ in batch), self.search)
        return [self._answer(one, stem) for one, (_, stem) in zip(outcomes, batch, strict=True)]

    def _answer(self, outcome: Outcome[Prediction], stem: str) -> Answer:
        rows, scene = list(outcome.results), outcome.scene
        for place, row in enumerate(rows):
            if self.crops and row.guess:
                shape = outcome.shapes[place]
                crop, _ = scene.crop(shape) if scene else crop_and_mask(outcome.item, shape)
                name = object_stem(stem, scene.objects[place]) if scene else stem
                save_png(crop, self.crops / folder_name(row.guess) / f"{name}.png")
        if scene is None:
            return Answer(rows)
        objects = Answer(rows).objects
        if self.overlays:
            path = self.overlays / f"{stem}.jpg" if self.overlays.is_dir() else self.overlays
            picture = overlay(scene.pixels, objects, self.model.classes)
            with atomic_file(path) as file:
                picture.save(file, PICTURES[path.suffix.lower()], quality=90, compress_level=1)
        rows = [replace(one, shape=None) for one in objects] or rows
        return Answer(rows, scene.specks, not scene.layout)

    def record(self, answer: Answer) -> dict[str, Any]:
        """An answer as one JSON object."""
        first = answer.rows[0]
        if not self.search:
            return {
                name: getattr(first, name) for name in (*COLUMNS, *added_by(self.model), "error")
            }
        names = (*OBJECT_COLUMNS, *COLUMNS[1:], *added_by(self.model))
        return {
            "path": first.path,
            "status": "ok" if answer.objects else first.status,
            "counts": {name: count for _, name, count, _ in answer.counts(self.model.classes)},
            "declined": sum(one.status != "ok" for one in answer.objects),
            "objects": [{name: getattr(one, name) for name in names} for one in answer.objects],
            "error": first.error,
        }


def added_by(model: BaseModel) -> tuple[str, ...]:
    """The columns that only some models have."""
    return DEVIATION_COLUMNS if model.deviation else ()


def cells(row: Prediction, columns: Iterable[str]) -> list[object]:
    """A row of the table. A scene without objects has no box, and a flag is 0 or 1."""
    values = (getattr(row, name, None) for name in columns)
    return [int(value) if isinstance(value, bool) else value for value in values]


@dataclass
class Tally:
    """Totals over all the answers."""

    statuses: Counter[str] = field(default_factory=Counter)
    classes: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)

    def add(self, answer: Answer) -> None:
        self.statuses.update(row.status for row in answer.rows)
        for one in answer.objects:
            self.classes[one.prediction or "declined"] += 1
            self.notes["Objects cut by the frame"] += one.cut
        self.notes["Left out as specks, under the minimum size"] += answer.specks
        self.notes["Read as label masks, with an object for each id"] += answer.is_label_mask

    def sentences(self, unit: str) -> list[str]:
        lines = [f"Read the input as {unit}: {_listed(self.statuses) or 'none'}."]
        if self.classes:
            lines.append(f"Counted {self.classes.total():,} objects: {_listed(self.classes)}.")
        return lines + [f"{note}: {count:,}." for note, count in self.notes.items() if count]


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
