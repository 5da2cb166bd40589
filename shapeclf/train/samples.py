"""Read a labelled collection once, into everything that training needs of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from shapeclf._util.output import say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.errors import ShapeclfError
from shapeclf.features.base import Feature
from shapeclf.features.kinds import FeatureSet
from shapeclf.features.parts import outlines
from shapeclf.features.templates.bends import bends
from shapeclf.features.templates.poses import join
from shapeclf.features.templates.sketch import sketch
from shapeclf.io.collection import Dataset
from shapeclf.io.items import Item
from shapeclf.model.record import fingerprint
from shapeclf.segment.batches import Outcome, process
from shapeclf.segment.isolate import filled
from shapeclf.segment.shape import Shape
from shapeclf.train.splits import link


class View(NamedTuple):
    """Images with their holes left open, or with them filled; every array has a row an image.

    ``plain`` and ``unstretched`` are template descriptors, in half precision to save memory.
    """

    values: np.ndarray
    plain: np.ndarray | None = None
    unstretched: np.ndarray | None = None
    outlines: np.ndarray | None = None


class Sample(NamedTuple):
    """One image: its open and its filled view, and what the checks need."""

    views: tuple[View, View]
    fingerprint: int
    span: float = np.inf
    objects: int = 1


@dataclass(eq=False)
class Samples:
    """The usable images or rows of a collection: first those to train on, then any to choose on.

    ``twins`` numbers duplicates alike; ``groups`` joins those with the user's groups.
    ``features`` are the columns of each view's ``values``.
    """

    items: list[Item]
    classes: tuple[str, ...]
    labels: np.ndarray
    train: np.ndarray
    val: np.ndarray
    twins: np.ndarray
    groups: np.ndarray
    features: list[Feature]
    views: tuple[View, View]
    fingerprints: np.ndarray
    spans: np.ndarray
    objects: np.ndarray
    unreadable: int = 0
    notes: list[str] = field(default_factory=list)


def from_table(dataset: Dataset, features: FeatureSet | None) -> Samples:
    """Take the columns of a feature table; ``features`` is what wrote it, if that is known."""
    known = features.catalogue if features else {}
    columns = [
        known[name][0] if name in known else Feature(name, "a column of the table")
        for name in dataset.train.names or ()
    ]
    outcomes = [
        Outcome(item, Sample((view, view), fingerprint(view.values)))
        for part in filter(None, (dataset.train, dataset.val))
        for item, view in zip(part.items, map(View, np.asarray(part.values)), strict=True)
    ]
    return _assemble(outcomes, len(dataset.train.items), columns)


def from_images(
    dataset: Dataset, features: FeatureSet, sketched: bool, jobs: int | None
) -> Samples:
    """Compute every feature of every image, and with ``sketched`` what templates learn from."""
    items = dataset.train.items + (dataset.val.items if dataset.val else [])
    _check_classes(dataset.train.items)
    batches = map_batches(partial(_read, features, sketched), items, jobs=jobs)
    outcomes = [o for batch in track(batches, "Reading images", len(items), len) for o in batch]
    outcomes = [Outcome(item, o.result, o.error) for item, o in zip(items, outcomes, strict=True)]
    columns = [feature for feature, _ in features.catalogue.values()]
    return _assemble(outcomes, len(dataset.train.items), columns)


def _read(features: FeatureSet, sketched: bool, items: list[Item]) -> list[Outcome[Sample]]:
    return list(process(items, features.isolation, partial(_sample, features, sketched)))


def _sample(features: FeatureSet, sketched: bool, shapes: list[Shape]) -> list[Sample | None]:
    solids = [filled(shape) if shape.box else shape for shape in shapes]
    changed = [solid for solid, shape in zip(solids, shapes, strict=True) if solid is not shape]
    views = dict(zip(shapes + changed, _views(features, sketched, shapes + changed), strict=True))
    return [
        None
        if shape.is_flat
        else Sample(
            (views[shape], views[solid]), fingerprint(shape.image), shape.span, shape.objects
        )
        for shape, solid in zip(shapes, solids, strict=True)
    ]


def _views(features: FeatureSet, sketched: bool, shapes: list[Shape]) -> list[View]:
    arrays = [features.compute(shapes, list(features.catalogue))]
    if sketched:
        profiles = bends(shapes)
        arrays.append(join(sketch(shapes, False), profiles).astype(np.float16))
        if features.isolation:
            arrays += [join(sketch(shapes, True), profiles).astype(np.float16), outlines(shapes)]
    return [View(*row) for row in zip(*arrays, strict=True)]


def _check_classes(items: Sequence[Item]) -> tuple[str, ...]:
    classes = tuple(sorted({str(item.label) for item in items}))
    if len(classes) < 2:
        found = f'one class, "{classes[0]}"' if classes else "no usable image"
        raise ShapeclfError(
            f"The training data hold {found}; rules need two or more classes.\n"
            "Put each class's images in a folder named after it."
        )
    return classes


def _assemble(outcomes: list[Outcome[Sample]], training: int, features: list[Feature]) -> Samples:
    for outcome in outcomes:
        if outcome.result is None:
            say(outcome.fault)
    classes = _check_classes([o.item for o in outcomes[:training] if o.result])
    index = {label: number for number, label in enumerate(classes)}
    usable = [(i, o.item, o.result) for i, o in enumerate(outcomes) if o.result]
    usable = [(i, item, sample) for i, item, sample in usable if item.label in index]
    places, items, samples = zip(*usable, strict=True)
    views, fingerprints, spans, objects = zip(*samples, strict=True)
    is_training = np.array(places) < training
    if len(set(fingerprints[: is_training.sum()])) < 2:
        raise ShapeclfError("All the training data are the same. Give each class its own examples.")

    opened = _stack([view[0] for view in views])
    has_holes = any(view[0] is not view[1] for view in views)
    groups = link([item.group for item in items], fingerprints)
    # A validation image with a twin or a group in training would flatter every choice.
    is_fair = ~np.isin(groups, groups[is_training])
    result = Samples(
        list(items),
        classes,
        np.array([index[str(item.label)] for item in items]),
        np.flatnonzero(is_training),
        np.flatnonzero(is_fair),
        link(fingerprints),
        groups,
        features,
        (opened, _stack([view[1] for view in views]) if has_holes else opened),
        np.array(fingerprints, np.int64),
        np.array(spans),
        np.array(objects),
        unreadable=sum(outcome.error is not None for outcome in outcomes),
    )
    blank = sum(outcome.result is None for outcome in outcomes) - result.unreadable
    _note_gaps(result, outcomes[:training], blank)
    return result


def _stack(views: list[View]) -> View:
    return View(*(np.array(rows) for rows in zip(*views, strict=True) if rows[0] is not None))


def _note_gaps(samples: Samples, training: list[Outcome[Sample]], blank: int) -> None:
    if samples.unreadable or blank:
        samples.notes.append(
            f"Images left out: {samples.unreadable:,} unreadable and {blank:,} blank."
        )
    if lost := {str(outcome.item.label) for outcome in training}.difference(samples.classes):
        samples.notes.append(f"No usable image was left of: {', '.join(sorted(lost))}.")
    if unfair := len(samples.items) - len(samples.train) - len(samples.val):
        samples.notes.append(
            f"Left out {unfair:,} validation images that have a duplicate or a group in training."
        )
    if copies := len(samples.train) - len(np.unique(samples.twins[samples.train])):
        samples.notes.append(
            f"Duplicates, kept on their originals' side of every split: {copies:,}."
        )
    pairs = np.unique(np.stack([samples.labels, samples.groups])[:, samples.train], axis=1)
    if lone := [samples.classes[label] for label in np.flatnonzero(np.bincount(pairs[0]) == 1)]:
        samples.notes.append(
            "Validation cannot learn a class of a single image or group, and counts it as wrong: "
            f"{', '.join(lone)}."
        )
