"""Turn what the procedure found into classifiers that can be stored."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from shapeclf.features.templates import portrait
from shapeclf.features.templates.kind import Templates
from shapeclf.model.checks import LEEWAY, Familiarity
from shapeclf.model.classifier import Classifier
from shapeclf.model.confidence import Calibration, Support, signs, support_of
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.model.sheet import FeatureMatrix, closest_class
from shapeclf.rules.apply import apply
from shapeclf.rules.tree import RuleList
from shapeclf.segment.batches import process
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.train.procedure import Candidate, Procedure
from shapeclf.train.splits import some_of_each

SITTERS = 12  # The most shapes averaged into one portrait.
AUDITIONS = 6000  # The most rows among which they are sought.


def classifiers(procedure: Procedure, isolation: Isolation | None) -> tuple[list[Classifier], int]:
    """A classifier for each size on the front, and the place of the pick among them."""
    samples, rows = procedure.samples, procedure.rows
    labels = samples.labels[rows]

    @cache
    def read(row: int) -> Shape | None:
        [outcome] = process([samples.items[row]], isolation, list)
        # Only the shape is wanted, and not the photo around it.
        return outcome.result and replace(outcome.result, image=outcome.result.cover)

    @cache
    def shared(sheet: FeatureMatrix) -> tuple[Templates | None, ClassQuantiles]:
        spread = ClassQuantiles.measure(sheet.names, sheet.values[rows], labels, len(sheet.classes))
        return _templates(procedure, sheet.templates, read) if sheet.templates else None, spread

    def finish(candidate: Candidate) -> Classifier:
        sheet, rules = candidate.sheet, candidate.rules
        templates, spread = shared(sheet)
        measured = isolation is not None and set(LEEWAY) <= set(sheet.names)
        return Classifier(
            rules,
            templates,
            spread,
            Familiarity.learn(rules, sheet.columns(rows), labels, sheet.classes, spread, measured),
            _judge(rules, sheet, rows)[0],
            _calibrate(candidate, procedure, spread),
            round(float(candidate.right.mean()), 4),
        )

    front = procedure.front
    return [finish(candidate) for candidate in front], front.index(procedure.pick)


def _judge(rules: RuleList, sheet: FeatureMatrix, rows: np.ndarray) -> tuple[Support, np.ndarray]:
    columns = sheet.columns(rows)
    closest = closest_class(columns, sheet.classes)
    answers, deciders = apply(rules, columns, sheet.classes, closest, len(rows))
    return support_of(rules, deciders, answers == sheet.labels[rows]), deciders


def _calibrate(candidate: Candidate, procedure: Procedure, spread: ClassQuantiles) -> Calibration:
    sheet, evidence = candidate.sheet, []
    for rules, (fit, check) in zip(candidate.counterparts, procedure.trials, strict=True):
        support, deciders = _judge(rules, sheet, fit)[0], _judge(rules, sheet, check)[1]
        evidence.append(
            signs(rules, support, deciders, sheet.columns(check), sheet.classes, spread)
        )
    return Calibration.fit(np.concatenate(evidence), candidate.right)


def _templates(procedure: Procedure, count: int, read: Callable[[int], Shape | None]) -> Templates:
    """Name the templates, and paint each from the shapes of its class that it suits best."""
    samples, setup, learned = procedure.samples, procedure.setup, procedure.learned(count)
    rows = some_of_each(procedure.rows, samples.labels, AUDITIONS, procedure.options.seed)
    scores, poses = setup.match(samples, rows, learned)
    scores[samples.labels[rows, None] != learned.labels] = -np.inf
    names, paintings = [], []
    for index, label in enumerate(learned.labels):
        number = np.count_nonzero(learned.labels[: index + 1] == label)
        names.append(f"{samples.classes[label]}.{number}")
        order = np.argsort(-scores[:, index], kind="stable")
        won = order[scores[order].argmax(axis=1) == index]
        sitters = {
            i: shape for i in (won[:SITTERS] if won.size else order[:1]) if (shape := read(rows[i]))
        }
        turns = setup.poses.matrices[poses[list(sitters), index]]
        paintings.append(portrait.paint(list(sitters.values()), turns, setup.unstretch))
    return Templates(
        samples.classes,
        tuple(names),
        tuple(learned.labels.tolist()),
        learned.rows,
        learned.metric,
        setup.poses,
        setup.unstretch,
        *map(np.array, zip(*paintings, strict=True)),
    )
