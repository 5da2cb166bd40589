"""Accuracy from rows that played no part in learning, evolving or choosing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from shapeclf.features.learning import Hyperparameters
from shapeclf.io.collection import Subset
from shapeclf.io.tables import Row
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import predict_images
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.model.scores import Scores
from shapeclf.rules import tree
from shapeclf.train import leaks
from shapeclf.train.behind import predict_known_rows
from shapeclf.train.build import trial_inputs
from shapeclf.train.compare import pick
from shapeclf.train.crossfit import CrossFitter
from shapeclf.train.evaluate import evaluate
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples
from shapeclf.train.selection import Selection, select_model
from shapeclf.train.splits import Split, holdout, split
from shapeclf.train.taught import Taught
from shapeclf.train.validation import Validation, fold_count

FOLDS = 5
ENOUGH = 1000  # Held-out rows, after which further folds add little.
PLENTY = 20_000  # Rows, of which a tenth can be spared for good.


class Fold(NamedTuple):
    """A run's answers for the rows that it left out, and the features that its model used.

    ``inputs`` are those of the confidence curve.
    """

    rows: np.ndarray
    answers: np.ndarray
    right: np.ndarray
    inputs: np.ndarray
    features: list[str]


class Plan(NamedTuple):
    """The rows of the final model, the folds to score beside it, and the rows it may be scored on.

    If the folds ``are_shared`` with the model's own validation, they need no runs of their own.
    """

    rows: np.ndarray
    folds: list[Split]
    spared: np.ndarray | None = None
    are_shared: bool = False

    @property
    def runs(self) -> range:
        """Run 0 makes the model. Others repeat the whole procedure without the rows they score."""
        return range(1 if self.are_shared else 1 + len(self.folds))

    def exclude_seen(self, is_seen: np.ndarray) -> "Plan":
        """The same plan, scoring none of the rows that taught the given templates."""
        folds = [(fit, check[~is_seen[check]]) for fit, check in self.folds]
        spared = self.rows[:0] if self.spared is None else self.spared[~is_seen[self.spared]]
        folds = [fold for fold in folds if len(fold[1])]
        return self._replace(folds=folds, spared=spared if len(spared) else None)


def plan(samples: Samples, has_test: bool, options: Options) -> Plan:
    """Share the validation folds where they guide the choices; else nest others, or hold out."""
    rows, labels, groups, seed = samples.train, samples.labels, samples.groups, options.seed + 1
    if options.cv:
        return Plan(rows, split(rows, labels, groups, options.cv, seed))
    if has_test:
        return Plan(rows, [])
    if not (options.trainer or len(samples.val)):
        folds = split(rows, labels, groups, fold_count(rows), options.seed)
        return Plan(rows, _enough(folds), are_shared=True)
    runs_once = options.trainer is not None and not options.trainer.is_repeatable
    tenth = holdout(rows, labels, groups, 10, seed) if runs_once or len(rows) >= PLENTY else None
    if tenth and (runs_once or len(tenth[1]) < len(rows) / 5):
        return Plan(tenth[0], [], tenth[1])
    return Plan(rows, _enough(split(rows, labels, groups, FOLDS, seed)))


def _enough(folds: list[Split]) -> list[Split]:
    sizes = np.cumsum([len(check) for _, check in folds])
    return folds[: np.searchsorted(sizes, ENOUGH * 0.95) + 1]


def answers_of(
    selection: Selection, plan: Plan, runs: Sequence[Hyperparameters], run: int
) -> list[Fold]:
    """What one run adds to the held-out figure, given the hyperparameters of every fold."""
    if run:
        return [_answer(selection, plan.folds[run - 1][1])]
    if not plan.are_shared:
        return [] if plan.spared is None else [_answer(selection, plan.spared)]
    return [_cross_picked(selection, *pair) for pair in zip(plan.folds, runs[1:], strict=True)]


def _cross_picked(selection: Selection, fold: Split, chosen: Hyperparameters) -> Fold:
    """Answer a validation fold with the candidate that the other folds pick, as fitted without it.

    This is the bias correction of Tsamardinos et al. (2018), with folds in place of the bootstrap.
    """
    (fit, rows), (candidates, _, fitter, search) = fold, selection
    samples, validation = fitter.samples, fitter.validation
    trial = next((i for i, t in enumerate(validation.trials) if np.isin(t[1], rows).any()), None)
    if trial is not None and chosen.fill_holes == fitter.chosen.fill_holes:
        others = ~np.isin(validation.checked, validation.trials[trial][1])
        seen = [
            replace(one, right=one.right[others], weights=one.weights[others]) for one in candidates
        ]
        picked = pick(seen, search.classes) if others.any() else selection.pick
        rules, matrix = picked.counterparts[trial], picked.matrix
        if chosen != fitter.chosen:
            split = Validation(validation.rows, [fold], [fold]).only(samples.is_usable(chosen))
            other = CrossFitter(samples, split, chosen, fitter.seed, fitter.run)
            matrix = reduce(
                lambda m, source: other.extend(m, *source), matrix.sources, other.fixed()
            )
        if set(tree.feature_names(rules)) <= set(matrix.names):
            answers = np.where(samples.is_usable(chosen)[rows], matrix.apply(rules, rows)[0], -1)
            return Fold(rows, answers, answers == samples.labels[rows], np.zeros(0), [])
    # The rules do not carry over to what the other folds would have read.
    return _answer(select_model(samples, fit, chosen, search.options, run=1), rows)


def _answer(selection: Selection, rows: np.ndarray) -> Fold:
    """Classify held-out rows with a selection's pick."""
    rules, learned_from = selection.pick.rules, selection.fitter.validation.rows
    matrix = selection.fitter.unseen(selection.pick.matrix, rows)
    is_usable = selection.fitter.samples.is_usable(selection.fitter.chosen)[rows]
    answers = np.where(is_usable, matrix.apply(rules, rows)[0], -1)
    values, labels = matrix.values[learned_from], matrix.labels[learned_from]
    quantiles = ClassQuantiles.measure(matrix.names, values, labels, len(matrix.classes))
    return Fold(
        rows,
        answers,
        answers == matrix.labels[rows],
        trial_inputs(rules, matrix, (learned_from, rows), quantiles),
        tree.feature_names(rules) + ["closest template"] * tree.uses_closest(rules),
    )


def with_scores(
    model: BaseModel, samples: Samples, folds: Sequence[Fold], plan: Plan, options: Options
) -> BaseModel:
    """Pool the answers of a plan's runs into the model's record."""
    if not folds:
        return model
    rows = np.concatenate([fold.rows for fold in folds])
    unit = "rows" if samples.is_table else "images"
    method = f"{len(folds)}-fold cross-validation of the whole procedure"
    if not plan.folds:
        method = "a tenth of the data, set aside"
    elif plan.are_shared:
        method = f"cross-validation, with every choice made without the {unit} it is scored on"
    elif len(rows) < len(samples.train):
        method = f"the whole procedure, run again without the {unit} it is scored on"
    if any(item.group is not None for item in samples.items):
        method += ", with groups kept apart"
    answers = np.concatenate([fold.answers for fold in folds])
    scores = Scores.count(samples.classes, samples.labels[rows], answers, method)
    if not options.cv:
        return model.with_record(held_out=scores)
    return model.with_record(
        held_out=scores,
        cross_validated=scores,
        folds=tuple(float(fold.right.mean()) for fold in folds),
        recurrence=dict(Counter(name for fold in folds for name in fold.features).most_common()),
    )


def with_test_scores(
    model: BaseModel, samples: Samples, test: Subset, taught: Taught | None, jobs: int | None
) -> tuple[BaseModel, int]:
    """Give a model its accuracy on the test part. Also counts the images that are unreadable."""
    if test.names and test.values is not None:
        values = test.values[:, [test.names.index(name) for name in model.names]]
        rows = (Row(item, "test", row) for item, row in zip(test.items, values, strict=True))
        batches = predict_known_rows(model, rows, jobs)
    else:
        batches = predict_images(model, test.items, jobs=jobs, fingerprints=True)
    evaluation = evaluate(model, map(taught.unseen, batches) if taught else batches)
    method, notes = "the test part", model.record.notes
    if left_out := len(test.items) - evaluation.images:
        notes += (f"Test images left out, as they may have taught the templates: {left_out:,}.",)
    if shared := leaks.shared_with_test(samples, test.items, evaluation):
        method += f", of which {shared}; that flatters the figure"
        notes += (f"The test part is not all new: {shared}. Move those, and train again.",)
    scores = evaluation.scores(method) if evaluation.images else model.record.held_out
    return model.with_record(held_out=scores, notes=notes), evaluation.statuses["error"]
