"""One pass over labelled data, keeping the few images that a page shows."""

import bisect
import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from PIL import Image

from shapeclf._util.output import PathLike, say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.io.collection import stream_labelled
from shapeclf.io.items import SPLITS, Item
from shapeclf.io.tables import Row
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import classify, takes_as_table
from shapeclf.model.prediction import Prediction
from shapeclf.report.deviation import views
from shapeclf.report.field_guide import FieldGuide, Specimens, field_guide
from shapeclf.report.thumbnails import Thumbnail, address, thumbnails
from shapeclf.segment.batches import process
from shapeclf.train.behind import predict_known_rows
from shapeclf.train.evaluate import Evaluation

NEIGHBOURS, MOST_NEIGHBOURS = 4, 600  # For each template, and in all.
MISSES, CONFUSIONS = 6, 60  # Images for each confusion, and confusions with images.
SUSPECTS = 36
DEVIANTS, MOST_DEVIANTS = 3, 36  # For each label, and in all.
VIEW_SIDE = 288
SURE = 0.8  # The confidence from which a contradicted label is suspect.
PARTS = {"train": "training", "val": "validation", "test": "test"}

Sighting = tuple[Prediction, dict[str, float]]
"""What the model made of an item, and the item's score for each template."""


class Exhibit(NamedTuple):
    """An item worth showing, and the number that made it so."""

    score: float
    item: Item
    result: Prediction

    @property
    def name(self) -> str:
        """The end of its path, which tells nobody how the user's disk is laid out."""
        parts = PurePath(self.item.path).parts
        has_split = len(parts) > 2 and parts[-3].lower() in SPLITS
        return "/".join(parts[-3 if has_split else -2 :])


class Best(list[Exhibit]):
    """The highest-scoring exhibits, highest first; of equals, the earliest."""

    def offer(self, exhibit: Exhibit, most: int) -> None:
        if len(self) < most or (most and exhibit.score > self[-1].score):
            bisect.insort(self, exhibit, key=lambda one: -one.score)
            del self[most:]


@dataclass(eq=False)
class Exhibits:
    """What labelled data add to a page.

    Attributes
    ----------
    parts
        How many items each part of the data holds. ``evaluation`` is of the ``scored`` part.
    misses
        By true class and guess, the surest misses in the scored part, for the commonest confusions.
    suspects, doubted
        The surest contradictions of a label in any part, and how many there are in all.
    neighbours
        By template, the closest shapes in the first part.
    are_photos
        Whether those are shown as photos, as templates that read markings are.
    deviants
        The parts of each label that deviate most, with the addresses of their `views`.
    guide
        Short rules that describe the classes, from images of every part.
    """

    name: str
    parts: Counter[str]
    evaluation: Evaluation
    misses: dict[tuple[str, str | None], Best]
    suspects: Best
    doubted: int
    neighbours: dict[str, Best]
    unreadable: int
    thumbnails: dict[Item, Thumbnail] = field(default_factory=dict)
    are_photos: bool = False
    guide: FieldGuide = field(default_factory=FieldGuide)
    deviants: dict[Exhibit, tuple[str, ...]] = field(default_factory=dict)

    @property
    def scored(self) -> str:
        return self._words(-1)

    @property
    def searched(self) -> str:
        return self._words(0)

    def _words(self, place: int) -> str:
        part = [words for part, words in PARTS.items() if part in self.parts][place]
        return f"the {part} part of {self.name}" if len(self.parts) > 1 else self.name


def collect_exhibits(
    model: BaseModel, path: PathLike, jobs: int | None = None, name: str = ""
) -> Exhibits:
    """Classify every part of some data, naming each unreadable image on standard error."""
    is_table = takes_as_table(model, path)
    stream = stream_labelled(path, model.names if is_table else None, every_part=True)
    if not name:
        say(stream.reading)
    channel = model.fixed.channel if model.fixed else None
    rows, asked = itertools.tee(
        row._replace(item=replace(row.item, channel=channel)) if channel else row
        for row in stream.rows
    )
    sightings = _of_rows(model, asked, jobs) if is_table else _of_images(model, asked, jobs)
    name, specimens = name or os.path.basename(os.path.abspath(path)), Specimens(model.classes)
    found = _gather(model, name, rows, sightings, specimens)
    if is_table:
        found.deviants = {}
    else:
        found.guide = field_guide(model, specimens, jobs)
        kinds = set(model.templates_of(model.classifier).values())
        found.are_photos = any(kind.first_layer() for kind in kinds)
        wanted = {one.item: found.are_photos for best in found.neighbours.values() for one in best}
        wanted |= {o.item: True for best in (found.suspects, *found.misses.values()) for o in best}
        wanted = dict(sorted(wanted.items(), key=lambda one: one[0].scene or ""))
        draw = partial(thumbnails, model.features.isolation)
        drawn = track(map_batches(draw, wanted.items(), jobs=jobs), "Drawing", len(wanted), len)
        found.thumbnails = dict(zip(wanted, itertools.chain.from_iterable(drawn), strict=True))
        found.deviants = {one: _views(model, one.item) for one in found.deviants}
    return found


def _views(model: BaseModel, item: Item) -> tuple[str, ...]:
    assert model.deviation
    [outcome] = process([item], model.features.isolation, list)
    limit = model.stopping_deviation
    pictures = (one for shape in outcome.shapes for one in views(model.deviation, shape, limit))
    return tuple(address(Image.fromarray(picture), VIEW_SIDE, True) for picture in pictures)


def _gather(
    model: BaseModel,
    name: str,
    rows: Iterator[Row],
    sightings: Iterator[Sighting],
    specimens: Specimens,
) -> Exhibits:
    each = min(NEIGHBOURS, MOST_NEIGHBOURS // max(model.size.templates, 1)) or 1
    evaluations = {part: Evaluation.of(model) for part in PARTS}
    misses: dict[str, dict] = {part: defaultdict(Best) for part in PARTS}
    neighbours: dict[str, dict] = {part: defaultdict(Best) for part in PARTS}
    suspects, deviants, doubted = Best(), defaultdict[str | None, Best](Best), 0
    for row, (result, scores) in zip(rows, sightings, strict=True):
        evaluations[row.split].add([result])
        specimens.offer(row, result)
        if result.error:
            say(result.error)
        for template, score in scores.items():
            neighbours[row.split][template].offer(Exhibit(score, row.item, result), each)
        if result.deviation is not None:
            deviants[result.label].offer(Exhibit(result.deviation, row.item, result), DEVIANTS)
        if result.guess != (truth := evaluations[row.split].gate.truth(result.label, result.guess)):
            exhibit = Exhibit(result.confidence or 0, row.item, result)
            misses[row.split][truth, result.guess].offer(exhibit, MISSES)
            if result.status == "ok" and exhibit.score >= SURE and result.label in model.classes:
                suspects.offer(exhibit, SUSPECTS)
                doubted += 1
    parts = Counter({part: one.images for part, one in evaluations.items() if one.images})
    first, last = next(iter(parts)), next(reversed(parts))
    commonest = evaluations[last].scores().mistakes[:CONFUSIONS]
    return Exhibits(
        name,
        parts,
        evaluations[last],
        {(label, guess): misses[last][label, guess] for label, guess, _ in commonest},
        suspects,
        doubted,
        dict(itertools.islice(neighbours[first].items(), MOST_NEIGHBOURS)),
        sum(one.statuses["error"] for one in evaluations.values()),
        deviants=dict.fromkeys(
            itertools.islice(itertools.chain(*deviants.values()), MOST_DEVIANTS), ()
        ),
    )


def _of_rows(model: BaseModel, rows: Iterator[Row], jobs: int | None) -> Iterator[Sighting]:
    return ((one, {}) for batch in predict_known_rows(model, rows, jobs) for one in batch)


def _of_images(model: BaseModel, rows: Iterator[Row], jobs: int | None) -> Iterator[Sighting]:
    batches = map_batches(partial(_look, model), (row.item for row in rows), jobs=jobs)
    return (one for batch in track(batches, "Classifying", size=len) for one in batch)


def _look(model: BaseModel, items: list[Item]) -> list[Sighting]:
    templates, sightings = model.templates_of(model.classifier), []
    for outcome in classify(model, items, fingerprints=True):
        [result], scores = outcome.results, dict[str, np.ndarray]()
        for kind in dict.fromkeys(templates.values()) if result.guess else ():
            scores |= kind.template_scores(outcome.shapes)
        sightings.append((result, {name: float(scores[name][0]) for name in templates if scores}))
    return sightings
