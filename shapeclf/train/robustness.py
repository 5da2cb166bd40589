"""Try a model on spoilt copies of its training images, and set the checks that this calls for."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf._util.sampling import stratified_sample
from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.model import flaws
from shapeclf.model.checks import Checks
from shapeclf.model.columns import closest_class
from shapeclf.model.model import BaseModel
from shapeclf.model.prediction import Prediction
from shapeclf.model.record import Robustness, Trial
from shapeclf.rules import tree
from shapeclf.rules.apply import holds
from shapeclf.rules.text import format_expression
from shapeclf.segment.batches import process
from shapeclf.segment.isolate import WORKING_SIDE
from shapeclf.segment.shape import Shape
from shapeclf.synth.perturb import MOVES, PERTURBATIONS
from shapeclf.train.samples import Samples
from shapeclf.train.stage import Stage

IMAGES, FEWEST = 64, 24
VALUES = 4_000_000  # Pixels times channels in all the images, so that large ones are fewer.
STRAYS = 0.005  # The share of training images that may hold several objects by mistake.
TOUCHING = 0.01  # And that may be cut by the frame.
ROOM = 0.08  # Of the span, beyond a class's contact with the frame.
SPANS = (8, 12, 16, 24, 32, 48, 64, 96, 128)
BLURS = {"blur 0.5%": 0.005, "blur 1%": 0.01, "blur": 0.02, "blur 4%": 0.04}
TOLERANCE = 0.05  # The accuracy that may be lost at the smallest span that is accepted.
BLUR_TOLERANCE = 0.03  # And at the most blur.

Key = str | int
"""The image as it is (""), a perturbation or a blur by name, or a span."""


class Tried(NamedTuple):
    """What a model made of one image's copies, and how blurred those were that had a shape."""

    label: str | None
    copies: dict[Key, Prediction | None]
    blurs: dict[str, float]
    contact: float


def with_checks(model: BaseModel, samples: Samples, seed: int, jobs: int | None) -> BaseModel:
    """Try the model on spoilt copies, and set the checks that need images."""
    tried = _try_sample(model, [samples.items[row] for row in samples.train], seed, jobs)
    found, isolates = _robustness(model, tried), model.features.isolation is not None
    contacts = most_contact(samples.contacts, samples.labels, len(model.classes))
    if samples.is_table:  # Only the images that were tried are known, if any.
        seen = np.array([one.contact for one in tried])
        contacts = most_contact(seen, np.zeros(len(seen)), 1) * len(model.classes) if tried else ()
    checks = Checks(
        model.checks.min_confidence,
        least_span(found, samples.spans[samples.spans > 0]),
        bool(isolates and np.mean(samples.objects > 1) <= STRAYS),
        contacts if isolates else (),
        _most_blur(tried),
    )
    return msgspec.structs.replace(model, checks=checks).with_record(robustness=found)


def measure_robustness(
    model: BaseModel, items: Sequence[Item], seed: int, jobs: int | None
) -> Robustness | None:
    """Measure robustness on a sample of labelled images, or give None if none can be read."""
    return _robustness(model, _try_sample(model, items, seed, jobs))


def least_span(robustness: Robustness | None, spans: np.ndarray) -> float:
    """The smallest span from which accuracy holds, but never one that training images go under."""
    if robustness is None or not robustness.spans:
        return 0.0
    failing = [s for s, accuracy in robustness.spans if accuracy < robustness.accuracy - TOLERANCE]
    holding = [s for s, _ in robustness.spans if s > max(failing, default=0)]
    spans = np.nan_to_num(spans, posinf=max(SPANS) * 2)  # A table's rows have none.
    return float(min([*holding, np.floor(0.85 * np.quantile(spans, 0.005))]))


def most_contact(contacts: np.ndarray, labels: np.ndarray, classes: int) -> tuple[float, ...]:
    """For each class, a little more contact with the frame than its training shapes have.

    >>> most_contact(np.zeros(4), np.array([0, 0, 1, 1]), 2)
    (0.0, 0.0)
    >>> most_contact(np.array([0, 0, 0.1, 0.5]), np.array([0, 0, 1, 1]), 2)
    (0.08, 0.68)
    """

    def usual(some: np.ndarray) -> float:
        return float(np.quantile(some, 1 - TOUCHING, method="higher")) if len(some) else 0.0

    room = ROOM if usual(contacts) else 0.0  # Where some touch, any may graze the frame.
    return tuple(round(1.2 * usual(contacts[labels == c]) + room, 2) for c in range(classes))


def _most_blur(tried: list[Tried]) -> float | None:
    """The most blur under which accuracy holds, but always more than training images have."""
    least = _accuracy(tried, "") - BLUR_TOLERANCE if tried else 0
    failing = next((key for key in BLURS if tried and _accuracy(tried, key) < least), None)
    if failing is None:
        return None
    # Most of the copies that fail must be past the limit, however sharp they seem.
    blurs = [one.blurs[failing] for one in tried if failing in one.blurs]
    harmful = 0.7 * float(np.median(blurs)) if blurs else 0.0
    usual = 1.25 * max(one.blurs[""] for one in tried)
    return round(max(harmful, usual, 0.002), 4)


def _accuracy(tried: list[Tried], key: Key) -> float:
    answers = ((one.label, one.copies.get(key, one.copies[""])) for one in tried)
    return round(float(np.mean([bool(a and a.guess == label) for label, a in answers])), 4)


def _robustness(model: BaseModel, tried: list[Tried]) -> Robustness | None:
    if not tried:
        return None
    trials = [
        Trial(name, words, _accuracy(tried, name), _culprit(model, tried, name))
        for name, (words, _) in PERTURBATIONS.items()
    ]
    spans = [(s, _accuracy(tried, s)) for s in SPANS if any(s in one.copies for one in tried)]
    return Robustness(len(tried), _accuracy(tried, ""), tuple(trials), tuple(spans))


def _try_sample(
    model: BaseModel, items: Sequence[Item], seed: int, jobs: int | None
) -> list[Tried]:
    labels = np.unique([str(item.label) for item in items], return_inverse=True)[1]
    rows = stratified_sample(np.arange(len(items)), labels, IMAGES, seed)
    size = np.mean([_size(items[row]) for row in rows[:: -(-len(rows) // 5)]])
    count = int(np.clip(VALUES // size, FEWEST, IMAGES))
    sample = [(items[row], row) for row in np.random.default_rng(seed).permutation(rows)[:count]]
    batches = map_batches(partial(_try, model, seed), sample, jobs=jobs, batch_size=8)
    return [one for b in track(batches, "Trying spoilt copies", len(sample), len) for one in b]


def _size(item: Item) -> int:
    try:
        return item.read(WORKING_SIDE).pixels.size
    except ShapeclfError:
        return 1


def _try(model: BaseModel, seed: int, batch: list[tuple[Item, int]]) -> list[Tried]:
    tried: list[Tried] = []
    for item, index in batch:
        copy = partial(_copies, model, item.label, np.random.default_rng([seed, index]))
        [outcome] = process([item], model.features.isolation, copy)
        tried += outcome.results
    return tried


def _copies(
    model: BaseModel, label: str | None, random: np.random.Generator, shapes: list[Shape]
) -> list[Tried]:
    """Spoil the image itself, and find the shape anew in each copy."""
    [shape] = shapes
    stage = Stage.of(shape, model.features.isolation)
    found: dict[Key, Shape | None] = {"": shape}
    for name, (_, perturb) in PERTURBATIONS.items():
        found[name] = stage.spoilt(perturb, random, moves=name in MOVES)
    found |= {name: stage.blurred(share) for name, share in BLURS.items() if name not in found}
    for span in SPANS if stage.isolation else ():
        if (factor := span * stage.scale / shape.span) < 1:
            found[span] = stage.shrunk(factor)
    predictions = iter(model.predict_shapes([one for one in found.values() if one]))
    copies = {key: next(predictions) if one else None for key, one in found.items()}
    blurs = {name: flaws.blur(one) for name in ("", *BLURS) if (one := found[name])}
    return [Tried(label, copies, blurs, flaws.contact(shape))]


def _culprit(model: BaseModel, tried: list[Tried], name: str) -> str | None:
    """The condition whose truth changed on most of the copies that were lost."""
    lost = [
        (before.values, after.values)
        for label, copies, *_ in tried
        if (before := copies[""])
        and (after := copies[name])
        and before.guess == label != after.guess
    ]
    if not lost:
        return None
    sides = [
        dict(zip(model.names, np.transpose(side), strict=True)) for side in zip(*lost, strict=True)
    ]
    closest = [closest_class(side, model.classes) for side in sides]
    changes = {}
    if tree.uses_closest(model.classifier.rules):
        changes["the closest template"] = np.count_nonzero(closest[0] != closest[1])
    for condition in tree.conditions(model.classifier.rules):
        truths = [
            holds(condition, s, model.classes, c) for s, c in zip(sides, closest, strict=True)
        ]
        changes[format_expression(condition)] = np.count_nonzero(truths[0] != truths[1])
    return max(changes, key=lambda text: changes[text], default=None)
