"""Measure an edited model afresh on labelled data, beside the model that it came from."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from shapeclf._util.output import PathLike
from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import stream_labelled
from shapeclf.model import streams
from shapeclf.model.classifier import Classifier
from shapeclf.model.confidence import Calibration, signs, support_of
from shapeclf.model.model import Model, Prediction
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.train.evaluate import Evaluation
from shapeclf.train.robustness import stress


class Effect(NamedTuple):
    """The measured model, how both models did, and how many answers the edit mended and broke."""

    model: Model
    before: Evaluation
    after: Evaluation
    mended: int
    broken: int
    reading: str


def remeasure(original: Model, edited: Model, data: PathLike, jobs: int | None = None) -> Effect:
    """Score two models on the same data, and give the second every figure that it lacks.

    Rules that training found keep their own support and confidence, which come from its folds.
    """
    batches, reading = streams.predict_labelled(edited, data, jobs)
    new = list(chain.from_iterable(batches))
    after = streams.evaluate(edited, iter([new]))
    if not (answered := [one for one in new if one.guess is not None]):
        raise ShapeclfError(f"No image in {data} could be classified. Give other labelled data.")
    old = new
    if original is not edited:
        old = list(chain.from_iterable(streams.predict_labelled(original, data, jobs)[0]))
    before = Evaluation(original.classes, original.record.fingerprints)
    before.add(old)

    model = edited
    if model.classifier.validation is None:
        model = replace(model, classifier=_calibrated(model, answered, after.familiar))
    if model.record.edited or model.record.held_out is None:
        model = replace(model, record=replace(model.record, held_out=after.scores(_method(after))))
    if model.record.edited and not streams.takes_as_table(model, data):
        robustness = stress(model, list(stream_labelled(data).items), 0, jobs)
        model = replace(model, record=replace(model.record, robustness=robustness))
    gains = [(b.guess == b.label) - (a.guess == a.label) for a, b in zip(old, new, strict=True)]
    return Effect(model, before, after, gains.count(1), gains.count(-1), reading)


def _method(evaluation: Evaluation) -> str:
    if evaluation.familiar:
        return (
            f"data that are not held out: {evaluation.familiar:,} of them were in training and "
            "flatter the figure"
        )
    return "data given after training; if they guided an edit, they flatter the figure"


def _calibrated(model: Model, answered: list[Prediction], familiar: int) -> Classifier:
    rules, values = model.classifier.rules, np.array([one.values for one in answered])
    deciders = np.array([one.rule for one in answered]) - 1
    right = np.array([one.guess == one.label for one in answered])
    support, spread = support_of(rules, deciders, right), _completed(model, answered, values)
    columns = dict(zip(model.names, values.T, strict=True))
    fitted = Calibration.fit(signs(rules, support, deciders, columns, model.classes, spread), right)
    calibration = replace(fitted, in_training=min(familiar, fitted.rows))
    return replace(model.classifier, support=support, spread=spread, calibration=calibration)


def _completed(model: Model, answered: list[Prediction], values: np.ndarray) -> ClassQuantiles:
    """Fill in the spread of the features that lost a template."""
    spread, count = model.classifier.spread, len(model.classes)
    index = {label: number for number, label in enumerate(model.classes)}
    labels = np.array([index.get(str(one.label), count) for one in answered])
    fresh = ClassQuantiles.measure(
        model.names, values, labels, count + 1
    )  # The last is unknown classes.
    quantiles = spread.quantiles.copy()
    for name in model.names:
        if np.isnan(spread.of(name)).all():
            quantiles[spread.names.index(name)] = fresh.of(name)[:count]
    return ClassQuantiles(spread.names, quantiles)
