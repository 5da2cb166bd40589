"""Read the images behind the rows of a table, so that a row is known as its image is."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import tee

import numpy as np

from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.io.items import Item
from shapeclf.io.tables import Row
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import Batches, predict_rows
from shapeclf.model.prediction import Prediction
from shapeclf.model.seen import fingerprint
from shapeclf.model.signature import signature
from shapeclf.segment.batches import process_batch
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.shape import Shape

Identity = tuple[int, np.ndarray]
"""An image's fingerprint and signature."""


def identify(
    items: Iterable[Item], isolation: Isolation | None, jobs: int | None
) -> Iterator[Identity | None]:
    """Read each item's image as a model would; None is one that has gone, or is blank."""
    batches = map_batches(partial(process_batch, isolation, _identities), items, jobs=jobs)
    return (one.result for batch in track(batches, "Reading images", size=len) for one in batch)


def _identities(shapes: list[Shape]) -> list[Identity]:
    return [(fingerprint(shape.image), signature(shape.image)) for shape in shapes]


def predict_known_rows(model: BaseModel, rows: Iterable[Row], jobs: int | None) -> Batches:
    """`predict_rows`, with the identity of each row's image where that can be read."""
    seen = model.record.seen
    if model.fixed is None and not len(seen.hashes):  # It has never met an image.
        yield from predict_rows(model, rows)
        return

    def known(one: Prediction, image: Identity | None) -> Prediction:
        if image is None:
            return one
        is_same_row = seen.likeness(one.fingerprint, None) and not seen.likeness(image[0], None)
        mark = one.fingerprint if is_same_row else image[0]
        return replace(one, fingerprint=mark, signature=image[1])

    rows, again = tee(rows)
    isolation = model.fixed.isolation if model.fixed else None
    images = identify((row.item for row in again), isolation, jobs)
    for batch in predict_rows(model, rows):
        yield list(map(known, batch, images))
