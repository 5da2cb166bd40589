"""What each check found in one image: the value and its limit, in words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shapeclf.features.base import match_name
from shapeclf.features.templates.subspaces import STRANGENESS
from shapeclf.model.checks import Status
from shapeclf.model.model import BaseModel
from shapeclf.model.prediction import Prediction
from shapeclf.rules.text import format_name
from shapeclf.segment.shape import Shape


class Finding(NamedTuple):
    """What one check saw, the status that it gives when it fails, and whether it passed."""

    check: Status
    words: str
    is_passed: bool


def findings(
    model: BaseModel, shape: Shape, result: Prediction, values: dict[str, float]
) -> Iterator[Finding]:
    """Each of a model's checks on this image, whatever the others say."""
    checks, sight = model.checks, model.checks.look_at(shape)
    if checks.single:
        held = f"{shape.objects} objects; crop it, or use predict --objects"
        is_one = shape.objects <= 1
        yield Finding("multiple", f"the image holds {'one object' if is_one else held}", is_one)
    if checks.most_contact:
        most = checks.most_contact[model.classes.index(str(result.guess))]
        words = f"the frame cuts the shape along {sight.contact:.0%} of its span"
        words += f", and {f'{most:.0%}' if most else 'none'} is allowed"
        words = words if sight.contact else "the shape is clear of the frame"
        yield Finding("cut", words, sight.contact <= most)
    if checks.least_span:
        words = f"the shape spans {shape.span:.4g} pixels, and {checks.least_span:g} are needed"
        yield Finding("too-small", words, shape.span >= checks.least_span)
    if (own := checks.frame) and (frame := sight.frame):
        words = f"the frame is {frame[0]}×{frame[1]} pixels"
        words += f", and the pixel size is for {own[0]}×{own[1]}"
        yield Finding("unfamiliar", words, not checks.is_other_frame(frame))
    if checks.most_blur is not None:
        words = f"its edges are blurred over {sight.blur:.2%} of its span"
        words += f", and {checks.most_blur:.2%} is allowed"
        yield Finding("unfamiliar", words, not checks.is_blurred(sight))
    yield from _familiarity(model, result.guess, values)
    kind, limit = model.deviation, model.deviation_limit
    if kind and limit is not None and result.guess == kind.label:
        value = np.float32(values[kind.name])
        words = f"it deviates by {beside(float(value), limit)} from parts that are "
        words += f"{format_name(kind.label)}, and {limit:g} is allowed"
        yield Finding("unfamiliar", words, bool(value <= limit))
    if model.classifier.is_guesswork:
        words = "this model cannot be told from always naming the commonest class"
        yield Finding("uncertain", words, False)
    elif (confidence := result.confidence) is not None:
        words = f"the confidence is {confidence:.3f}, and {checks.min_confidence:g} is needed"
        yield Finding("uncertain", words, confidence >= checks.min_confidence)


def _familiarity(
    model: BaseModel, guess: str | None, values: dict[str, float]
) -> Iterator[Finding]:
    familiarity = model.classifier.familiarity
    if (least := familiarity.least_match) is not None:
        best = max(values.get(match_name(label), -np.inf) for label in model.classes)
        words = f"the closest template matches {beside(best, least)}, and {least:g} is needed"
        yield Finding("unfamiliar", words, bool(np.float32(best) >= least))
    if familiarity.tolerance and (most := familiarity.tolerance.limit) < np.inf:
        words = f"its strangeness is {beside(values[STRANGENESS], most)}, and {most:g} is allowed"
        yield Finding("unfamiliar", words, values[STRANGENESS] <= most)
    for limit in (one for one in familiarity.ranges if one.label in (None, guess)):
        value = np.float32(values[limit.feature])
        is_within = bool(limit.low <= value <= limit.high)
        shown = beside(float(value), limit.low if value < limit.low else limit.high)
        whose = f" for {format_name(limit.label)}" if limit.label else ""
        words = f"{format_name(limit.feature)} is {shown}, {'within' if is_within else 'outside'}"
        words += f" the familiar {limit.low:g} to {limit.high:g}{whose}"
        yield Finding("unfamiliar", words, is_within)


def beside(value: float, other: float) -> str:
    """A value in four digits, or in as many more as tell it from another.

    >>> beside(0.123456, 0.2), beside(0.199999, 0.2), beside(12345.6, 3)
    ('0.1235', '0.199999', '12346')
    """
    value, other = float(np.float32(value)), float(np.float32(other))
    for digits in range(max(4, len(f"{abs(value):.0f}")), 9):
        if value == other or f"{value:.{digits}g}" != f"{other:.{digits}g}":
            return f"{value:.{digits}g}"
    return f"{value:.9g}"
