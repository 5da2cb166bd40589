"""The one way from images, or the rows of a table, to predictions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shapeclf._util.output import PathLike, say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import find_images, is_table, stream_table
from shapeclf.io.items import Item, on_channel
from shapeclf.io.tables import CsvTable, Row
from shapeclf.model.model import BaseModel
from shapeclf.model.prediction import ObjectPrediction, Prediction
from shapeclf.model.seen import Seen, fingerprint
from shapeclf.model.signature import signature
from shapeclf.segment.batches import Outcome, process
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.objects import SceneObject, Search
from shapeclf.segment.shape import Shape

Batches = Iterator[list[Prediction]]


def classify(
    model: BaseModel,
    items: Iterable[Item],
    search: Search | None = None,
    fingerprints: bool = False,
) -> Iterator[Outcome[Prediction]]:
    """Read and classify a batch of images or, with ``search``, the objects in each.

    Every outcome has a prediction: one that is blank or unreadable has it as its status.
    """
    isolation = scene_isolation(model) if search else model.features.isolation
    framing = model.features.framing if search and model.reads_frame else None
    items = on_channel(items, model.features.channel)
    predict = partial(_from_corners, model) if search else model.predict_shapes
    for outcome in process(items, isolation, predict, search, framing=framing):
        item, found = outcome.item, outcome.results
        if outcome.scene:
            found = list(map(_placed, found, outcome.scene.objects))
        if item.region and found and model.deviation:
            found = [_moved(one, *item.crop_box()[:2]) for one in found]
        known: dict[str, Any] = {"path": item.path, "label": item.label, "error": outcome.error}
        if fingerprints and outcome.shapes:
            known["fingerprint"] = fingerprint(outcome.shapes[0].image)
            known["signature"] = signature(outcome.shapes[0].image)
        found = found or [Prediction("error" if outcome.error else "blank")]
        yield replace(outcome, results=[replace(one, **known) for one in found])


def scene_isolation(model: BaseModel) -> Isolation:
    """How a model finds the objects of a scene; one that takes images whole is refused."""
    if model.deviation and not model.deviation.window.alignment.is_loose:
        raise ShapeclfError(
            "This model inspects one part in a fixture, so it cannot find the objects in a scene. "
            "Train it on loose parts, or with --rotate."
        )
    if (isolation := model.features.isolation) is None:
        raise ShapeclfError(
            "This model takes each image whole, so it cannot classify the objects in one. "
            "Use a model that was trained with isolation, such as with --features templates."
        )
    return isolation


def _from_corners(model: BaseModel, shapes: list[Shape]) -> Iterator[Prediction]:
    """Give places from the corner of each object's box, which a close-up keeps."""
    for one, shape in zip(model.predict_shapes(shapes), shapes, strict=True):
        yield _moved(one, -shape.original_box[0], -shape.original_box[1])


def _moved(one: Prediction, x: int, y: int) -> Prediction:
    if one.deviation_x is None or one.deviation_y is None:
        return one
    return replace(one, deviation_x=one.deviation_x + x, deviation_y=one.deviation_y + y)


def _placed(prediction: Prediction, one: SceneObject) -> ObjectPrediction:
    x, y, width, height = one.shape.original_box
    place: dict[str, Any] = {"x": x, "y": y, "width": width, "height": height, "cut": one.cut}
    prediction = _moved(prediction, x, y)
    return ObjectPrediction(**vars(prediction), **place, object=one.number, shape=one.shape)


def predict_items(
    model: BaseModel, items: Iterable[Item], fingerprints: bool = False
) -> list[Prediction]:
    """`classify` images of one shape each, and keep only the predictions."""
    return [outcome.results[0] for outcome in classify(model, items, None, fingerprints)]


def takes_as_table(model: BaseModel, path: PathLike) -> bool:
    """Whether a file is to be read as features, and not as images or a list of them."""
    if model.fixed is None:
        return True
    return (
        is_table(path)
        and bool(model.names)
        and set(model.names) <= set(CsvTable(str(path), model.names).features)
    )


def predict_images(
    model: BaseModel,
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    fingerprints: bool = False,
) -> Batches:
    """Classify images, in order."""
    model = model.with_record(seen=Seen())  # Which every batch would carry to its worker.
    work = partial(predict_items, model, fingerprints=fingerprints)
    return track(map_batches(work, items, jobs=jobs, scheduler=scheduler), "Classifying", size=len)


def predict_rows(model: BaseModel, rows: Iterable[Row]) -> Batches:
    """Classify rows that hold the model's features, in order."""
    return map_batches(partial(_classify_rows, model), rows, jobs=1, batch_size=1024)


def _classify_rows(model: BaseModel, rows: list[Row]) -> list[Prediction]:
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
    """What knows a table's row without its image: its name, and the features the model reads."""
    name = np.frombuffer(item.path.encode(errors="backslashreplace"), np.uint8)
    return fingerprint(np.concatenate([name, values.astype(np.float32).view(np.uint8)]))


def predict_paths(
    model: BaseModel,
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
    items = find_images(paths, warn=say)
    return predict_images(model, items, jobs=jobs, scheduler=scheduler), "images"
