"""Send predictions where they are wanted: to tables and folders, or a line at a time."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice, permutations
from pathlib import Path
from typing import NamedTuple

from shapeclf._util.output import csv_writer, is_stream, say
from shapeclf._util.parallel import BATCH_SIZE, map_batches
from shapeclf._util.progress import track
from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import find_images
from shapeclf.io.guard import check_output
from shapeclf.io.items import Item
from shapeclf.io.named import named_item, single_item
from shapeclf.io.owned import check_folder, owned_folder
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import predict_paths, scene_isolation
from shapeclf.report import answers
from shapeclf.report.answers import Answer, Job, Tally
from shapeclf.report.crops import with_stems
from shapeclf.segment.objects import Search
from shapeclf.synth.draw import draw_shape


class Destinations(NamedTuple):
    """Where to write. Without ``output``, the table goes to standard output."""

    output: Path | None = None
    counts: Path | None = None
    crops: Path | None = None
    overlay: Path | None = None

    @property
    def has_one_overlay(self) -> bool:
        """Whether ``overlay`` names a picture, and not a folder of them."""
        return self.overlay is not None and self.overlay.suffix.lower() in answers.PICTURES

    def check(self, force: bool, model_file: str, images: Sequence[str]) -> None:
        """Refuse, before any work, what would harm the inputs, other files or one another."""
        inputs = [model_file, *images]
        for name, path in self._asdict().items():
            if path and (name == "crops" or (name == "overlay" and not self.has_one_overlay)):
                check_folder(path, force, inputs)
            else:
                check_output(path, force, inputs)
        for inner, outer in permutations((p for p in self if p and not is_stream(p)), 2):
            if inner.resolve().is_relative_to(outer.resolve()):
                raise ShapeclfError(f"{inner} is in the way of {outer}. Give each its own place.")
        if self.has_one_overlay and len(list(islice(find_images(images, scenes=True), 2))) > 1:
            raise ShapeclfError(
                f"{self.overlay} can show one scene, but there are several. Name a folder instead."
            )


def write_predictions(
    model: BaseModel,
    search: Search | None,
    paths: Sequence[str],
    outputs: Destinations,
    jobs: int | None,
    scheduler: str | None,
) -> Counter[str]:
    """Classify images or, with ``search``, the objects in them. Counts the rows of each status."""
    columns = answers.COLUMNS + (answers.OBJECT_COLUMNS if search else ()) + answers.added_by(model)
    tally = Tally()
    with ExitStack() as stack:
        crops, overlays = outputs.crops, outputs.overlay and outputs.overlay.absolute()
        if crops:
            crops = stack.enter_context(owned_folder(crops))
        if overlays and not outputs.has_one_overlay:
            overlays = stack.enter_context(owned_folder(overlays))
        stream, unit = _answers(Job(model, search, crops, overlays), paths, jobs, scheduler)
        write_rows = stack.enter_context(csv_writer(outputs.output, columns))
        if outputs.counts:
            write_counts = stack.enter_context(csv_writer(outputs.counts, answers.COUNT_COLUMNS))
        for answer in stream:
            write_rows(answers.cells(row, columns) for row in answer.rows)
            tally.add(answer)
            if error := answer.rows[0].error:
                say(error)
            elif outputs.counts:
                write_counts(answer.counts(model.classes))
    for sentence in tally.sentences(unit):
        say(sentence)
    return tally.statuses


def _answers(
    job: Job, paths: Sequence[str], jobs: int | None, scheduler: str | None
) -> tuple[Iterator[Answer], str]:
    if not job.search and not job.crops:
        rows, unit = predict_paths(job.model, paths, jobs=jobs, scheduler=scheduler)
        return (Answer([row]) for row in chain.from_iterable(rows)), unit
    _check_model(job)
    items = find_images(paths, scenes=bool(job.search), warn=say)
    named = with_stems(items) if job.crops or job.overlays else ((item, "") for item in items)
    size = 1 if job.search else BATCH_SIZE
    batches = map_batches(job.answer, named, jobs=jobs, scheduler=scheduler, batch_size=size)
    stream = track(chain.from_iterable(batches), "Classifying")
    return stream, "scenes" if job.search else "images"


def _check_model(job: Job) -> None:
    if job.search:
        scene_isolation(job.model)
    elif job.crops:
        job.model.features  # noqa: B018 - Explains why this model cannot read images.


def answer_lines(model: BaseModel, search: Search | None, lines: Iterable[bytes]) -> Counter[str]:
    """Print a line of JSON for each path as it arrives. Counts the rows of each status."""
    job, tally = Job(model, search), Tally()
    _check_model(job)
    paths = (os.fsdecode(line.rstrip(b"\r\n")) for line in lines)
    item_of = named_item if search else single_item
    # A drawn shape goes first, so that no real one waits for the kernels to load.
    items = chain([Item("", draw_shape("star"))], (item_of(p) if p else Item(p, p) for p in paths))
    batches = map_batches(job.answer, ((item, "") for item in items), jobs=1, batch_size=1)
    next(batches)
    say("Ready for paths, one a line.")
    for [answer] in batches:
        print(json.dumps(job.record(answer)), flush=True)
        tally.add(answer)
        if error := answer.rows[0].error:
            say(error)
    return tally.statuses
