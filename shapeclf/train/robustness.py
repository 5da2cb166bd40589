"""Try a model on spoilt and shrunken copies of its training images."""

from collections.abc import Sequence
from functools import partial

import cv2
import msgspec
import numpy as np

from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf._util.sampling import stratified_sample
from shapeclf.io.items import Item
from shapeclf.model.checks import Checks
from shapeclf.model.columns import closest_class
from shapeclf.model.model import BaseModel
from shapeclf.model.prediction import Prediction
from shapeclf.model.record import Robustness, Trial
from shapeclf.rules import tree
from shapeclf.rules.apply import holds
from shapeclf.rules.text import format_expression
from shapeclf.segment.batches import process
from shapeclf.segment.isolate import find_shape
from shapeclf.segment.shape import Shape
from shapeclf.synth.perturb import PERTURBATIONS, shrink
from shapeclf.train.samples import Samples

IMAGES = 120
STRAYS = 0.005  # The share of training images that may hold several objects by mistake.
SPANS = (8, 12, 16, 24, 32, 48, 64, 96, 128)
TOLERANCE = 0.05  # The accuracy that may be lost at the smallest span that is accepted.


def with_checks(model: BaseModel, samples: Samples, seed: int, jobs: int | None) -> BaseModel:
    """Try the model on spoilt copies, and set the checks that need images."""
    found = measure_robustness(model, [samples.items[row] for row in samples.train], seed, jobs)
    is_single = model.features.isolation is not None and np.mean(samples.objects > 1) <= STRAYS
    checks = Checks(
        model.checks.min_confidence,
        least_span(found, samples.spans[samples.spans > 0]),
        bool(is_single),
    )
    return msgspec.structs.replace(model, checks=checks).with_record(robustness=found)


def measure_robustness(
    model: BaseModel, items: Sequence[Item], seed: int, jobs: int | None
) -> Robustness | None:
    """Measure robustness on a sample of labelled images, or give None if none can be read."""
    labels = np.unique([str(item.label) for item in items], return_inverse=True)[1]
    sample = [(items[i], i) for i in stratified_sample(np.arange(len(items)), labels, IMAGES, seed)]
    batches = map_batches(partial(_try, model, seed), sample, jobs=jobs, batch_size=8)
    batches = track(batches, "Trying spoilt copies", len(sample), len)
    if not (tried := [one for batch in batches for one in batch]):
        return None

    def accuracy(key: str | int) -> float:
        return round(
            float(
                np.mean([_is_right(label, copies.get(key, copies[""])) for label, copies in tried])
            ),
            4,
        )

    trials = [
        Trial(name, words, accuracy(name), _culprit(model, tried, name))
        for name, (words, _) in PERTURBATIONS.items()
    ]
    spans = [(span, accuracy(span)) for span in SPANS if any(span in c for _, c in tried)]
    return Robustness(len(tried), accuracy(""), tuple(trials), tuple(spans))


def least_span(robustness: Robustness | None, spans: np.ndarray) -> float:
    """The smallest span from which accuracy holds, but never one that training images go under."""
    if robustness is None or not robustness.spans:
        return 0.0
    failing = [s for s, accuracy in robustness.spans if accuracy < robustness.accuracy - TOLERANCE]
    holding = [s for s, _ in robustness.spans if s > max(failing, default=0)]
    spans = np.nan_to_num(spans, posinf=max(SPANS) * 2)  # A table's rows have none.
    return float(min([*holding, np.floor(0.85 * np.quantile(spans, 0.005))]))


Copies = dict[str | int, Prediction | None]
"""What a model made of an image (""), of each perturbation by name, and of each span."""


def _is_right(label: str | None, prediction: Prediction | None) -> bool:
    return prediction is not None and prediction.guess == label


def _try(
    model: BaseModel, seed: int, batch: list[tuple[Item, int]]
) -> list[tuple[str | None, Copies]]:
    tried = []
    for item, index in batch:
        copy = partial(_copies, model, np.random.default_rng([seed, index]))
        [outcome] = process([item], model.features.isolation, copy)
        if outcome.result:
            tried.append((item.label, outcome.result))
    return tried


def _copies(model: BaseModel, random: np.random.Generator, shapes: list[Shape]) -> list[Copies]:
    [shape], isolation = shapes, model.features.isolation
    if isolation:  # Copies are made of the shape as it was found, which is bright.
        isolation = isolation.for_silhouettes()
    pixels = _stage(shape)
    found: dict[str | int, Shape | None] = {"": shape}
    for name, (_, perturb) in PERTURBATIONS.items():
        found[name] = find_shape(perturb(pixels, random), isolation, shape.scale)
    for span in SPANS if isolation else ():
        if (factor := span * shape.scale / shape.span) < 1:
            found[span] = find_shape(shrink(pixels, factor), isolation, shape.scale / factor)
    predictions = iter(model.predict_shapes([one for one in found.values() if one]))
    return [{key: next(predictions) if one else None for key, one in found.items()}]


def _stage(shape: Shape) -> np.ndarray:
    """Grey pixels to perturb: an isolated shape at its own size with room around it."""
    if shape.box is None:
        return shape.cover
    cover = cv2.resize(
        shape.cover, None, fx=shape.step, fy=shape.step, interpolation=cv2.INTER_AREA
    )
    side = int(1.15 * np.hypot(*cover.shape))
    down, across = (side - cover.shape[0]) // 2, (side - cover.shape[1]) // 2
    return cv2.copyMakeBorder(cover, down, down, across, across, cv2.BORDER_CONSTANT)


def _culprit(model: BaseModel, tried: list[tuple[str | None, Copies]], name: str) -> str | None:
    """The condition whose truth changed on most of the copies that were lost."""
    lost = [
        (before.values, after.values)
        for label, copies in tried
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
