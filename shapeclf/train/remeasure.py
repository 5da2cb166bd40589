"""Measure an edited model afresh on labelled data, beside the model that it came from."""

import dataclasses
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from shapeclf._util.output import PathLike
from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import stream_labelled
from shapeclf.model.classifier import Classifier
from shapeclf.model.confidence import Calibration, confidence_inputs, support_of
from shapeclf.model.gate import Gate
from shapeclf.model.margin import margins
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import takes_as_table
from shapeclf.model.prediction import Prediction
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.train.against import Comparison, compare
from shapeclf.train.baseline import CLEAR_HELD_OUT, is_guesswork
from shapeclf.train.evaluate import Evaluation, evaluate, predict_labelled
from shapeclf.train.robustness import measure_robustness


class Effect(NamedTuple):
    """The measured model, how it did beside the one before, and how the data were read."""

    model: BaseModel
    comparison: Comparison
    reading: str


def remeasure(
    original: BaseModel, edited: BaseModel, data: PathLike, jobs: int | None = None
) -> Effect:
    """Score two models on the same data, and give the second every figure that it lacks.

    Rules that training found keep their own support and confidence, which come from its folds.
    """
    batches, reading = predict_labelled(edited, data, jobs)
    new = list(chain.from_iterable(batches))
    if original is edited:
        after = evaluate(edited, iter([new]))
        comparison = Comparison(after, after, [], [])
    else:
        comparison = compare(original, edited, iter([new]), data, jobs)
        after = comparison.after
    answered = [
        dataclasses.replace(one, label=after.gate.truth(one.label, one.guess))
        for one in new
        if one.guess is not None
    ]
    if not answered:
        raise ShapeclfError(f"No image in {data} could be classified. Give other labelled data.")

    model = edited
    if model.classifier.validation is None:
        model = replace(
            model, classifier=_calibrated(model, answered, after.familiar + after.near_copies)
        )
    if model.record.edited or model.record.held_out is None:
        model = replace(model, record=replace(model.record, held_out=after.scores(_method(after))))
    if model.record.edited and not takes_as_table(model, data):
        spelt, given = after.gate.spelt, stream_labelled(data).items
        items = [dataclasses.replace(i, label=spelt[i.label]) for i in given if i.label in spelt]
        robustness = measure_robustness(model, items, 0, jobs) if items else None
        model = replace(model, record=replace(model.record, robustness=robustness))
    return Effect(model, comparison, reading)


def _method(evaluation: Evaluation) -> str:
    if familiar := evaluation.familiar + evaluation.near_copies:
        return (
            f"data that are not held out: {familiar:,} of them were in training"
            f"{', or are near-copies,' * bool(evaluation.near_copies)} and flatter the figure"
        )
    return "data given after training; if they guided an edit, they flatter the figure"


def _calibrated(model: BaseModel, answered: list[Prediction], familiar: int) -> Classifier:
    rules, values = model.classifier.rules, np.array([one.values for one in answered])
    deciders = np.array([one.rule for one in answered]) - 1
    gate = Gate.of(model)
    stopped = [one.guess == gate.catch_all and not gate.is_good(one.label) for one in answered]
    right = np.array([one.guess == one.label for one in answered]) | stopped
    support, quantiles = support_of(rules, deciders, right), _completed(model, answered, values)
    columns = dict(zip(model.names, values.T, strict=True))
    answers = np.array([model.classes.index(str(one.guess)) for one in answered])
    fitted = Calibration.fit(
        confidence_inputs(rules, support, deciders, columns, model.classes, quantiles),
        right,
        margins(rules, answers, columns, model.classes, quantiles),
    )
    calibration = replace(fitted, in_training=min(familiar, fitted.rows))
    truth = np.unique([str(one.label) for one in answered], return_inverse=True)[1]
    is_gate = bool(gate.passing)
    return replace(
        model.classifier,
        support=support,
        quantiles=quantiles,
        calibration=calibration,
        is_guesswork=bool(truth.any()) and is_guesswork(right, truth, CLEAR_HELD_OUT, is_gate),
    )


def _completed(model: BaseModel, answered: list[Prediction], values: np.ndarray) -> ClassQuantiles:
    """Fill in the spread of the features that lost a template."""
    quantiles, count = model.classifier.quantiles, len(model.classes)
    index = {label: number for number, label in enumerate(model.classes)}
    labels = np.array([index.get(str(one.label), count) for one in answered])
    fresh = ClassQuantiles.measure(
        model.names, values, labels, count + 1
    )  # The last is unknown classes.
    lost = [name for name in model.names if np.isnan(quantiles.of(name)).all()]
    return quantiles.updated({name: fresh.of(name)[:count] for name in lost})
