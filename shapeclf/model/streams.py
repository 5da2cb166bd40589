"""Run a model over images or a table of any length, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shapeclf._util.output import PathLike, say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.io.collection import find_images, is_table, stream_labelled, stream_table
from shapeclf.io.items import Item
from shapeclf.io.tables import CsvTable, Row
from shapeclf.model.model import Model, Prediction
from shapeclf.model.record import fingerprint
from shapeclf.train.evaluate import Evaluation

Batches = Iterator[list[Prediction]]


def takes_as_table(model: Model, path: PathLike) -> bool:
    """Whether a file is to be read as features, and not as images or a list of them."""
    if model.fixed is None:
        return True
    return (
        is_table(path)
        and bool(model.names)
        and set(model.names) <= set(CsvTable(str(path), model.names).features)
    )


def predict_images(
    model: Model,
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    fingerprints: bool = False,
) -> Batches:
    """Classify images, in order."""
    classify = partial(model.predict_items, fingerprints=fingerprints)
    return track(
        map_batches(classify, items, jobs=jobs, scheduler=scheduler), "Classifying", size=len
    )


def predict_rows(model: Model, rows: Iterable[Row]) -> Batches:
    """Classify rows that hold the model's features, in order."""
    return map_batches(partial(_classify_rows, model), rows, jobs=1, batch_size=1024)


def _classify_rows(model: Model, rows: list[Row]) -> list[Prediction]:
    filled = [row.values for row in rows if row.values is not None]
    decided = iter(
        model.decide(np.array(filled, np.float32).reshape(len(filled), len(model.names)))
    )
    return [
        replace(
            Prediction("error", error=f"{row.item.path} has no values in the table.")
            if row.values is None
            else replace(next(decided), fingerprint=row_fingerprint(row.item, row.values)),
            path=row.item.path,
            label=row.item.label,
        )
        for row in rows
    ]


def row_fingerprint(item: Item, values: np.ndarray) -> int:
    """A number for a row of a table: of its name, and the features that the model reads."""
    name = np.frombuffer(item.path.encode(errors="backslashreplace"), np.uint8)
    return fingerprint(np.concatenate([name, values.astype(np.float32).view(np.uint8)]))


def predict_paths(
    model: Model,
    paths: Sequence[PathLike],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> tuple[Batches, str]:
    """Classify files and folders of images, or feature tables; also say which they were."""
    if all(takes_as_table(model, path) for path in paths):
        if not any(map(is_table, paths)):
            model.features  # noqa: B018 - Explains why this model cannot read images.
        tables = [stream_table(path, model.names) for path in paths]
        rows = (row for table in tables for row in table.rows)
        return predict_rows(model, rows), "rows of a feature table"
    return predict_images(model, find_images(paths), jobs=jobs, scheduler=scheduler), "images"


def predict_labelled(model: Model, path: PathLike, jobs: int | None = None) -> tuple[Batches, str]:
    """Classify labelled data (their test part, if they have one); also say how they were read."""
    if takes_as_table(model, path):
        table = stream_labelled(path, model.names)
        return _recognised(model, path, predict_rows(model, table.rows)), table.reading
    images = stream_labelled(path)
    return predict_images(model, images.items, jobs=jobs, fingerprints=True), images.reading


def _recognised(model: Model, path: PathLike, batches: Batches) -> Batches:
    """Edited rules read other columns than those by which the training rows are known."""
    names = list(model.record.fingerprinted or model.names)
    if names == model.names or not set(names) <= set(CsvTable(str(path), names).features):
        yield from batches
        return
    rows = stream_labelled(path, names).rows
    for batch in batches:
        yield [
            one
            if row.values is None
            else replace(one, fingerprint=row_fingerprint(row.item, row.values))
            for one, row in zip(batch, rows, strict=False)
        ]


def evaluate(model: Model, batches: Batches) -> Evaluation:
    """Tally labelled predictions, naming each unreadable image on standard error."""
    evaluation = Evaluation(model.classes, model.record.fingerprints)
    for batch in batches:
        evaluation.add(batch)
        for error in filter(None, (one.error for one in batch)):
            say(error)
    return evaluation
