"""Why one image got its answer, read from the very values that gave it."""

import os
from dataclasses import replace

import numpy as np

from shapeclf._util.parallel import single_threaded
from shapeclf.features.base import match_name
from shapeclf.io.collection import find_one
from shapeclf.io.inputs import as_item
from shapeclf.io.items import Item
from shapeclf.io.read import Source
from shapeclf.model.columns import Columns, closest_class
from shapeclf.model.counterfactual import nearest_counterfactual
from shapeclf.model.explanation import Explanation, Likeness, Reading, Step, unit_of
from shapeclf.model.findings import beside, findings
from shapeclf.model.lead import Lead, condition_lead, template_lead
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import classify
from shapeclf.model.prediction import Prediction
from shapeclf.rules import tree
from shapeclf.rules.apply import holds
from shapeclf.rules.text import format_lines, format_name
from shapeclf.rules.tree import Compare, CompareFeatures, Condition, RuleList
from shapeclf.segment.isolate import WORKING_SIDE
from shapeclf.segment.shape import Shape


def explain(model: BaseModel, source: Source | Item) -> Explanation:
    """Classify a file, or an array that is grey, RGB or RGBA, and say why it got its answer."""
    is_named = isinstance(source, str | os.PathLike)
    item = find_one(str(source)) if is_named else as_item(source)
    given = _given(model.readable(), item)
    with single_threaded():
        [outcome] = classify(model, [item])
        [result] = outcome.or_raise().results
        result = replace(result, path="") if isinstance(item.source, np.ndarray) else result
        if result.guess is None:
            pixels = outcome.item.read(WORKING_SIDE).pixels
            why = f"{given} is empty" if given else "no shape stands out"
            return Explanation(model, result, pixels, declined=why)
        corner = outcome.item.crop_box()[:2] if item.region else (0, 0)
        return replace(_explain(model, outcome.shapes[0], result), given=given, corner=corner)


def _given(model: BaseModel, item: Item) -> str | None:
    if model.features.isolation is None:
        return None
    if isinstance(item.mask, str):
        return f"the mask {item.mask}"
    return "its annotated outline" if item.is_outlined else None


def _explain(model: BaseModel, shape: Shape, result: Prediction) -> Explanation:
    assert result.values is not None and result.rule is not None
    classifier = model.classifier
    values = dict(zip(model.names, result.values.tolist(), strict=True))
    columns = {name: np.array([value], np.float32) for name, value in values.items()}
    flip = nearest_counterfactual(classifier.rules, model.classes, classifier.quantiles, values)
    closest = _closest(model, shape, values)
    if classifier.rules.otherwise is None and result.rule > len(classifier.rules.rules):
        assert result.guess is not None
        second = next(one.label for one in closest if one.label != result.guess)
        lead: Lead | None = template_lead(model, shape, values, result.guess, second)
    else:
        lead = flip and condition_lead(model, shape, values, flip)
    found = list(findings(model, shape, result, values))
    failed = (one for one in found if one.check == result.status and not one.is_passed)
    return Explanation(
        model,
        result,
        shape.image,
        shape,
        "; ".join(one.words for one in failed) or None,
        values,
        tuple(_step(model, columns, line + 1, result.rule) for line in range(result.rule)),
        closest,
        flip,
        _step(model, columns, flip.rule, result.rule) if flip else None,
        lead,
        tuple(one for one in found if one.is_passed and one.check != result.status),
    )


def _step(model: BaseModel, columns: Columns, number: int, decider: int) -> Step:
    rules, closest = model.classifier.rules, closest_class(columns, model.classes)

    def read(condition: Condition) -> Reading:
        match condition:
            case Compare(name, _, threshold):
                measured = f"it is {beside(columns[name][0], threshold)}{unit_of(model, name)}"
            case CompareFeatures(left, _, right):
                pair = columns[left][0], columns[right][0]
                measured = f"they are {beside(*pair)} and {beside(*pair[::-1])}"
            case _:
                assert closest is not None
                measured = f"it is {format_name(model.classes[closest[0]])}"
        [truth] = holds(condition, columns, model.classes, closest)
        return Reading(condition, bool(truth), measured)

    line = RuleList(rules.rules[number - 1 : number], rules.otherwise)
    answer, test = format_lines(line)[0]
    readings = tuple(map(read, tree.conditions(line)))
    return Step(number, f"{answer}  {test}", number == decider, readings)


def _closest(model: BaseModel, shape: Shape, values: dict[str, float]) -> tuple[Likeness, ...]:
    names = {label: match_name(label) for label in model.classes if match_name(label) in values}
    behind = model.features.templates_behind
    kinds = set(behind(names.values()).values())
    scores = {name: s[0] for kind in kinds for name, s in kind.template_scores([shape]).items()}
    found = [
        Likeness(label, max(behind([name]), key=scores.__getitem__, default=None), values[name])
        for label, name in names.items()
    ]
    return tuple(sorted(found, key=lambda one: -one.match))
