"""Read a labelled collection once, into `Samples`."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from shapeclf._util.output import say
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.errors import ShapeclfError
from shapeclf.features.base import Feature
from shapeclf.features.kinds import KINDS, FeatureSet
from shapeclf.features.learning import Encoder, LearnedKind, Learner
from shapeclf.features.templates.kind import Templates
from shapeclf.io.collection import Dataset
from shapeclf.io.items import Item
from shapeclf.model.flaws import contact
from shapeclf.model.seen import fingerprint
from shapeclf.model.signature import signature
from shapeclf.model.storage import MAX_CLASSES
from shapeclf.segment.batches import Outcome, process_batch
from shapeclf.segment.isolate import filled
from shapeclf.segment.shape import Shape
from shapeclf.train import annotated, leaks
from shapeclf.train.behind import identify
from shapeclf.train.copies import find_copies
from shapeclf.train.hyperparameters import given_by, starting_point
from shapeclf.train.matrix import excluded
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples, encode_all, parts_of
from shapeclf.train.shortcut import backgrounds
from shapeclf.train.splits import join_groups, link

EVEN = 0.02  # Contrast under which an inside counts as one flat tone.
TONED = 30  # Images that are looked at to tell masks from photos.

Encoded = tuple[np.ndarray, ...]
"""One image's values of the fixed features, and then its row from each encoder."""


class Sample(NamedTuple):
    """One image: as it is and with its holes filled, and what the checks need."""

    plain: Encoded
    filled: Encoded
    fingerprint: int
    signature: np.ndarray | None = None
    span: float = np.inf
    objects: int = 1
    is_flat: bool = False
    contact: float = 0.0
    side: float = np.inf


def read_samples(
    dataset: Dataset, options: Options, described: FeatureSet | None, jobs: int | None
) -> Samples:
    """Take the columns of a table, which ``described`` wrote, or read and encode every image."""
    if not (names := dataset.train.names):
        return _from_images(dataset, options, jobs)
    if options.trainer:
        raise ShapeclfError(
            "This is a feature table, and elements are learned from images. Give those."
        )
    if options.masks or options.roi or options.background:
        raise ShapeclfError("This is a feature table; masks, roi and background need the images.")
    _check_exclusions(options, names)
    # A column of the user's own cannot be computed from an image.
    used = {name for name in names if not excluded(name, options.exclude)}
    fixed = described if described and used <= set(described.catalogue) else None
    known = fixed.catalogue if fixed else {}
    columns = [known[n][0] if n in known else Feature(n, "a column of the table") for n in names]
    subsets = list(filter(None, (dataset.train, dataset.val)))
    items = [item for subset in subsets for item in subset.items]
    rows = (row for subset in subsets for row in np.asarray(subset.values))
    images = identify(items, described.isolation, jobs) if described else [None] * len(items)
    outcomes = [
        Outcome(item, [Sample(encoded, encoded, *image or (fingerprint(encoded[0]), None))])
        for item, encoded, image in zip(items, zip(rows), images, strict=True)
    ]
    samples = _assemble(outcomes, len(dataset.train.items), [])
    samples.notes += leaks.on_missing_images(samples) if described else []
    return replace(samples, features=columns, fixed=fixed, is_table=True, jobs=jobs)


def _from_images(dataset: Dataset, options: Options, jobs: int | None) -> Samples:
    classes = _check_classes(dataset.train.items)
    if (options.roi or options.background) and any(item.region for item in dataset.train.items):
        raise ShapeclfError("These objects are annotated, so they need no roi or background.")
    isolation = options.isolation([*dataset.train.items, *dataset.teachers], jobs)
    fixed = FeatureSet(tuple(options.kinds), isolation)
    learned = [
        name
        for kind in KINDS.values()
        if issubclass(kind, LearnedKind)
        for name in kind.possible_names(classes)
    ]
    _check_exclusions(options, [*fixed.catalogue, *learned])
    encoders = _first_encoders(options)

    items = dataset.train.items + (dataset.val.items if dataset.val else [])
    work = partial(process_batch, fixed.isolation, partial(_encode, fixed, encoders), or_whole=True)
    batches = track(map_batches(work, items, jobs=jobs), "Reading images", len(items), len)
    outcomes = [outcome for batch in batches for outcome in batch]
    outcomes = [replace(outcome, item=item) for item, outcome in zip(items, outcomes, strict=True)]
    framings = [one.side / one.span for o in outcomes if (one := o.result) and one.span]
    framing = round(float(np.clip(np.median(framings or 1), 1, 100)), 2)
    fixed = msgspec.structs.replace(fixed, framing=framing)
    searched = {feature.name for kind in options.searched_kinds for feature in kind.features()}
    samples = replace(
        _assemble(outcomes, len(dataset.train.items), encoders),
        features=[feature for feature, _ in fixed.catalogue.values()],
        fixed=fixed,
        spare=frozenset(fixed.catalogue.keys() - searched),
        jobs=jobs,
    )
    samples.notes += annotated.notes(samples)
    if options.fill_holes is None and not options.bank:
        samples.fixed = annotated.with_holes_as_drawn(fixed, samples)
    return replace(samples, varied=_varied(samples, options))


def _first_encoders(options: Options) -> list[Encoder]:
    """What training will want of each image whatever it chooses, and what it chooses by."""
    given = given_by(options)
    starts = [
        starting_point(given),
        starting_point(given | {"unstretch": given["unstretch"] is not False}),
    ]
    learners: list[Learner] = [*options.learners, *([Templates] if None in given.values() else [])]
    wanted = [one for learner in learners for start in starts for one in learner.encoders(start)]
    wanted += [backgrounds] if options.isolate and options.inside else []
    return list(dict.fromkeys(part for encoder in wanted for part in parts_of(encoder)))


def _varied(samples: Samples, options: Options) -> tuple[str, ...]:
    """The families of the inside that are named, or that find more than lines or silhouettes."""
    if options.features is not None:
        return tuple(options.inside)
    columns = dict(
        zip((one.name for one in samples.features), samples.values(False).T, strict=True)
    )

    def varies(name: str) -> bool:
        return name in columns and np.ptp(np.quantile(columns[name], [0.05, 0.95])) > EVEN

    is_shaded = varies("darkness") or np.quantile(columns.get("mottling", 0), 0.9) > EVEN
    is_drawn = samples.isolation and samples.isolation.drawing and not samples.isolation.faint
    tests = {
        "markings": is_shaded and not is_drawn and not _is_two_toned(samples),
        "colour": varies("redness") or varies("yellowness"),
    }
    return tuple(name for name in options.inside if tests[name])


def _is_two_toned(samples: Samples) -> bool:
    """Whether some of the images all hold the same two tones, and others only along edges."""
    tones = set()
    for shape in samples.shapes(samples.train[:: len(samples.train) // TONED + 1]):
        low, high = shape.image.min(), shape.image.max()
        between = ((shape.image > low) & (shape.image < high)).view(np.uint8)
        if cv2.erode(between, np.ones((5, 5), np.uint8)).any():
            return False
        tones.add((low, high))
    return len(tones) == 1


def _encode(fixed: FeatureSet, encoders: list[Encoder], shapes: list[Shape]) -> list[Sample]:
    solids = [filled(shape) if shape.box else shape for shape in shapes]
    every, names = list(dict.fromkeys(shapes + solids)), list(fixed.catalogue)
    is_found = np.array([bool(s.box) if fixed.isolation else not s.is_flat for s in every])
    values = np.zeros((len(every), len(names)), np.float32)
    values[is_found] = fixed.compute(list(compress(every, is_found)), names)
    plain = [i for i, name in enumerate(names) if not fixed.catalogue[name][1].needs_isolation]
    blank = list(compress(every, ~is_found)) if fixed.isolation else []
    values[np.ix_(~is_found & bool(blank), plain)] = fixed.compute(blank, [names[i] for i in plain])
    rows = dict(zip(every, encode_all([lambda _: values, *encoders], every), strict=True))
    return [
        Sample(
            rows[shape],
            rows[solid],
            fingerprint(shape.image),
            signature(shape.image),
            shape.span * found,
            shape.objects,
            shape.is_flat,
            contact(shape),
            shape.scale * max(shape.image.shape[:2]),
        )
        for shape, solid, found in zip(shapes, solids, is_found, strict=False)
    ]


def _check_exclusions(options: Options, names: list[str]) -> None:
    for pattern in options.exclude:
        if not any(excluded(name, [pattern]) for name in names):
            nearest = difflib.get_close_matches(pattern, names, 1, 0)[0]
            raise ShapeclfError(
                f'There is no feature "{pattern}" to exclude. Did you mean {nearest}?'
            )


def _check_classes(items: Sequence[Item]) -> tuple[str, ...]:
    classes = tuple(sorted({str(item.label) for item in items}))
    if len(classes) < 2:
        found = f'one class, "{classes[0]}"' if classes else "no usable image"
        raise ShapeclfError(
            f"The training data hold {found}; rules need two or more classes.\n"
            "Put each class's images in a folder named after it."
        )
    if len(classes) > MAX_CLASSES:
        raise ShapeclfError(
            f"The training data hold {len(classes):,} classes, past the limit of {MAX_CLASSES:,}. "
            "Merge or leave out some."
        )
    return classes


def _assemble(outcomes: Sequence[Outcome], training: int, encoders: list[Encoder]) -> Samples:
    for error in filter(None, (outcome.error for outcome in outcomes)):
        say(error)
    if all(outcome.error for outcome in outcomes):
        raise ShapeclfError(f"There is no usable image: none could be read. {outcomes[0].error}")
    classes = _check_classes(
        [o.item for o in outcomes[:training] if o.result and not o.result.is_flat]
    )
    index = {label: number for number, label in enumerate(classes)}
    usable = [(i, o.item, o.result) for i, o in enumerate(outcomes) if o.result]
    usable = [(i, item, sample) for i, item, sample in usable if item.label in index]
    places, items, samples = zip(*usable, strict=True)
    plain, solid, fingerprints, signatures, spans, objects, flats, contacts, _ = zip(
        *samples, strict=True
    )
    # Empty frames are alike without being copies, and must not be dealt out as one group.
    fingerprints = tuple(
        fingerprint(np.array(place)) if is_flat else mark
        for place, mark, is_flat in zip(places, fingerprints, flats, strict=True)
    )
    is_training = np.array(places) < training
    if len(set(fingerprints[: is_training.sum()])) < 2:
        raise ShapeclfError("All the training data are the same. Give each class its own examples.")

    has_holes = any(one is not other for one, other in zip(plain, solid, strict=True))
    encodings = {
        (encoder, is_filled): np.array(rows)
        for is_filled, images in [(False, plain), (True, solid)][: 1 + has_holes]
        for encoder, rows in zip([None, *encoders], zip(*images, strict=True), strict=True)
    }
    labels = np.array([index[str(item.label)] for item in items])
    copies = find_copies(fingerprints, signatures, labels)
    groups = join_groups(annotated.groups_of(items), fingerprints, copies.groups, labels)
    # A validation image with a twin or a group in training would flatter every choice.
    is_fair = ~np.isin(groups, groups[is_training])
    result = Samples(
        list(items),
        classes,
        labels,
        np.flatnonzero(is_training),
        np.flatnonzero(is_fair),
        link(fingerprints),
        groups,
        np.array(fingerprints, np.int64),
        np.array(spans),
        np.array(objects),
        np.array(flats),
        encodings,
        copies,
        contacts=np.array(contacts),
        unreadable=sum(outcome.error is not None for outcome in outcomes),
    )
    _note_gaps(result, outcomes[:training])
    return result


def _note_gaps(samples: Samples, training: Sequence[Outcome]) -> None:
    if samples.unreadable:
        samples.notes.append(f"Unreadable images, left out: {samples.unreadable:,}.")
    if lost := {str(outcome.item.label) for outcome in training}.difference(samples.classes):
        samples.notes.append(f"No usable image was left of: {', '.join(sorted(lost))}.")
    if unfair := len(samples.items) - len(samples.train) - len(samples.val):
        samples.notes.append(
            f"Left out {unfair:,} validation images that have a copy or a group in training."
        )
    if copies := len(samples.train) - len(np.unique(samples.twins[samples.train])):
        samples.notes.append(
            f"Duplicates, kept on their originals' side of every split: {copies:,}."
        )
    samples.notes += leaks.on_copies(samples)
    pairs = np.unique(np.stack([samples.labels, samples.groups])[:, samples.train], axis=1)
    if lone := [samples.classes[label] for label in np.flatnonzero(np.bincount(pairs[0]) == 1)]:
        samples.notes.append(
            "Validation cannot learn a class of a single image or group, and counts it as wrong: "
            f"{', '.join(lone)}."
        )
