"""The checks that an image passed, each with its value and its limit."""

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


class Passed(NamedTuple):
    """A check that found no fault: the status that it would have given, and what it saw."""

    check: Status
    words: str


def passed_checks(
    model: BaseModel, shape: Shape, result: Prediction, values: dict[str, float]
) -> Iterator[Passed]:
    """Each of a model's checks that this image passes, whatever the others say."""
    checks, familiarity = model.checks, model.classifier.familiarity
    if checks.single and shape.objects <= 1:
        yield Passed("multiple", "the image holds one object")
    sight = checks.look_at(shape)
    if checks.most_contact:
        most = checks.most_contact[model.classes.index(str(result.guess))]
        if not sight.contact:
            yield Passed("cut", "the shape is clear of the frame")
        elif sight.contact <= most:
            words = f"it meets the frame along {sight.contact:.0%} of its span"
            yield Passed("cut", f"{words}, and {most:.0%} is allowed")
    if 0 < checks.least_span <= shape.span:
        words = f"the shape spans {shape.span:.4g} pixels, and {checks.least_span:g} are needed"
        yield Passed("too-small", words)
    if (least := familiarity.least_match) is not None:
        best = max(values.get(match_name(label), -np.inf) for label in model.classes)
        if np.float32(best) >= least:
            words = f"the closest template matches {best:.4g}, and {least:g} is needed"
            yield Passed("unfamiliar", words)
    if checks.most_blur is not None and not checks.is_blurred(sight):
        words = f"its edges are blurred over {sight.blur:.2%} of its span"
        yield Passed("unfamiliar", f"{words}, and {checks.most_blur:.2%} is allowed")
    if (tolerance := familiarity.tolerance) and values[STRANGENESS] <= tolerance.limit < np.inf:
        words = f"its strangeness is {values[STRANGENESS]:.4g}, and {tolerance.limit:g} is allowed"
        yield Passed("unfamiliar", words)
    for limit in familiarity.ranges:
        value = np.float32(values[limit.feature])
        if limit.label in (None, result.guess) and limit.low <= value <= limit.high:
            name, span = format_name(limit.feature), f"{limit.low:g} to {limit.high:g}"
            yield Passed("unfamiliar", f"{name} is {value:.4g}, within the familiar {span}")
    is_measured = not model.classifier.is_guesswork
    if is_measured and result.confidence is not None and result.confidence >= checks.min_confidence:
        words = (
            f"the confidence is {result.confidence:.3f}, and {checks.min_confidence:g} is needed"
        )
        yield Passed("uncertain", words)
