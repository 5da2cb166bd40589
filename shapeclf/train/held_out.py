"""Accuracy from rows that played no part in learning, evolving or choosing."""

from collections import Counter
from collections.abc import Sequence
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
from shapeclf.train.evaluate import evaluate
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples
from shapeclf.train.selection import Selection
from shapeclf.train.splits import Split, holdout, split
from shapeclf.train.taught import Taught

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
    """The rows of the final model, the folds to run beside it, and the rows it may be scored on."""

    rows: np.ndarray
    folds: list[Split]
    spared: np.ndarray | None = None

    @property
    def runs(self) -> range:
        """Run 0 makes the model. Others repeat the whole procedure without the rows they score."""
        return range(1 + len(self.folds))

    def exclude_seen(self, is_seen: np.ndarray) -> "Plan":
        """The same plan, scoring none of the rows that taught the given templates."""
        folds = [(fit, check[~is_seen[check]]) for fit, check in self.folds]
        spared = self.rows[:0] if self.spared is None else self.spared[~is_seen[self.spared]]
        return Plan(self.rows, [f for f in folds if len(f[1])], spared if len(spared) else None)


def plan(samples: Samples, has_test: bool, options: Options) -> Plan:
    """Nested cross-validation where images cannot be spared, and else a holdout."""
    rows, labels, groups, seed = samples.train, samples.labels, samples.groups, options.seed + 1
    if options.cv:
        return Plan(rows, split(rows, labels, groups, options.cv, seed))
    if has_test:
        return Plan(rows, [])
    runs_once = options.trainer is not None and not options.trainer.is_repeatable
    tenth = holdout(rows, labels, groups, 10, seed) if runs_once or len(rows) >= PLENTY else None
    if tenth and (runs_once or len(tenth[1]) < len(rows) / 5):
        return Plan(tenth[0], [], tenth[1])
    folds = split(rows, labels, groups, FOLDS, seed)
    sizes = np.cumsum([len(check) for _, check in folds])
    return Plan(rows, folds[: np.searchsorted(sizes, ENOUGH * 0.95) + 1])


def answers_of(
    selection: Selection, plan: Plan, runs: Sequence[Hyperparameters], run: int
) -> list[Fold]:
    """What one run adds to the held-out figure, given the hyperparameters of every fold."""
    rows = plan.folds[run - 1][1] if run else plan.spared
    return [] if rows is None else [answer(selection, rows)]


def answer(selection: Selection, rows: np.ndarray) -> Fold:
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
    method = f"{len(folds)}-fold cross-validation of the whole procedure"
    if not plan.folds:
        method = "a tenth of the data, set aside"
    elif len(rows) < len(samples.train):
        unit = "rows" if samples.is_table else "images"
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
