"""Learn the deviation from the images of one class."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from shapeclf._util.output import say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.errors import ShapeclfError
from shapeclf.features.deviation.kind import Deviation
from shapeclf.features.deviation.learn import learn_deviation, learn_window, room_for
from shapeclf.features.deviation.placing import learn_alignment
from shapeclf.features.deviation.spindle import learn_spindle
from shapeclf.features.deviation.window import Part, Window
from shapeclf.features.kinds import FeatureSet
from shapeclf.io.items import Item
from shapeclf.model import flaws
from shapeclf.model.checks import Sight, frame_of
from shapeclf.model.seen import Seen, fingerprint
from shapeclf.model.signature import signature
from shapeclf.segment.batches import process_batch
from shapeclf.segment.isolate import read_shape
from shapeclf.segment.settings import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.train.copies import find_copies
from shapeclf.train.options import Options
from shapeclf.train.splits import join_groups, link

LAID = 32  # Images from which the alignment is learned.
FEWEST, ENOUGH = 5, 50  # Different good parts.
SIDE = 2048  # Images are reduced no further than to this.


class Survey(NamedTuple):
    """How good parts lie, and their usual misfit to their mean: 0 if all are alike, up to 1."""

    window: Window
    misfit: float


class Reading(NamedTuple):
    """What training keeps of one good image."""

    part: Part
    fingerprint: int
    signature: np.ndarray
    sight: Sight
    values: np.ndarray


class Study(NamedTuple):
    """The kind, and for the items at ``rows`` their held-out deviations and what was read."""

    kind: Deviation
    rows: np.ndarray
    deviations: np.ndarray
    readings: list[Reading]
    seen: Seen
    notes: list[str]
    unreadable: int


def survey(items: Sequence[Item], isolation: Isolation | None, options: Options) -> Survey:
    """Find out from a few images whether parts are loose or held, and what to inspect."""
    shapes: list[Shape] = []
    for row in np.random.default_rng(options.seed).permutation(len(items)):
        shapes += _shapes(items[row], isolation)
        if len(shapes) == LAID:
            break
    _check_count(len(shapes), items)
    alignment, reach = learn_alignment(shapes, options.rotate, options.mirror, options.roi)
    window, poses = learn_window(alignment, reach, shapes), list(map(alignment.find, shapes))
    if alignment.turns and not options.rotate:
        spindle = learn_spindle(shapes, poses, alignment.width)
        window = msgspec.structs.replace(window, spindle=spindle)
    return Survey(window, float(np.median(list(map(alignment.misfit, shapes, poses)))))


def _shapes(item: Item, isolation: Isolation | None) -> list[Shape]:
    """An image's shape, or else all of it. Its faults are named when every image is read."""
    try:
        shape = read_shape(item, isolation) if isolation else None
        if shape is None:
            picture = item.read(SIDE)
            shape = replace(Shape.whole(picture.pixels), scale=picture.scale)
    except ShapeclfError:
        return []
    return [] if shape.is_flat else [shape]


def study(
    items: Sequence[Item],
    window: Window,
    features: FeatureSet,
    names: Sequence[str],
    seed: int,
    jobs: int | None,
) -> Study:
    """Learn from as many good images as a model has room for, and compute ``names`` of each."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(items))[: room_for(window)])
    work = partial(process_batch, features.isolation, partial(_read, window, features, names))
    batches = map_batches(work, [items[row] for row in rows], jobs=jobs)
    outcomes = [one for b in track(batches, "Laying parts", len(rows), len) for one in b]
    for lost in (one for one in outcomes if one.result is None):
        say(lost.fault)
    readings = [one.result for one in outcomes if one.result]
    rows = rows[[one.result is not None for one in outcomes]]

    marks, labels = [one.fingerprint for one in readings], np.zeros(len(rows), int)
    _check_count(len(set(marks)), items)
    copies = find_copies(marks, [one.signature for one in readings], labels)
    named = [items[row].group for row in rows]
    choices = join_groups(named, marks, copies.groups, labels), link(named, marks), link(marks)
    groups = next(one for one in choices if len(np.unique(one)) >= FEWEST)
    parts = [one.part for one in readings]
    kind, deviations, is_stray = learn_deviation(str(items[0].label), window, parts, groups)
    for row, deviation in zip(rows[is_stray], deviations[is_stray], strict=True):
        say(f"{items[row].path} deviates by {deviation:.3g} from the other good parts.")

    different = len(np.unique(groups))
    counts = {
        "Good images that the model had no room for": len(items) - len(outcomes),
        "Unreadable or blank good images, left out": len(outcomes) - len(rows),
        "Good parts that are far from all the others, and were not learned from": is_stray.sum(),
        "Good images held out together with a copy or with their group": len(rows) - different,
    }
    notes = [f"{words}: {count:,}." for words, count in counts.items() if count]
    if different < ENOUGH:
        few = f"{different} {'separate groups of ' * (different < len(rows))}good parts"
        notes.append(f"With only {few} the limit is rough. Give {ENOUGH} or more.")
    seen = copies.seen(np.array(marks, np.int64), np.arange(len(rows)))
    unreadable = sum(one.error is not None for one in outcomes)
    return Study(kind, rows, deviations, readings, seen, notes, unreadable)


def _read(
    window: Window, features: FeatureSet, names: Sequence[str], shapes: list[Shape]
) -> list[Reading | None]:
    values = features.compute(shapes, names)
    return [
        None
        if shape.is_flat
        else Reading(
            window.cut(shape),
            fingerprint(shape.image),
            signature(shape.image),
            Sight(shape.span, shape.objects, flaws.contact(shape), frame=frame_of(shape)),
            row,
        )
        for shape, row in zip(shapes, values, strict=True)
    ]


def _check_count(count: int, items: Sequence[Item]) -> None:
    if count < FEWEST:
        raise ShapeclfError(
            f'The class "{items[0].label}" has {count} different usable image{"s" * (count != 1)}, '
            f"and inspection needs {FEWEST}, or better {ENOUGH}.\nAdd good parts; or, to tell "
            "classes apart, put each class's images in a folder named after it."
        )
