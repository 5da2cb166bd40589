"""Accuracy from rows that played no part in learning, evolving or choosing."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from shapeclf.model.scores import Scores
from shapeclf.rules import tree
from shapeclf.train.options import Options
from shapeclf.train.procedure import Procedure
from shapeclf.train.samples import Samples
from shapeclf.train.splits import Split, split

FOLDS = 5
ENOUGH = 1000  # Held-out rows, after which further folds add little.
PLENTY = 20_000  # Rows, of which a tenth can be spared for good.


class Fold(NamedTuple):
    """The answers for one fold's rows, and the features that its model used."""

    rows: np.ndarray
    answers: np.ndarray
    features: list[str]


class Plan(NamedTuple):
    """The rows of the final model, the folds to run beside it, and the rows it may be scored on."""

    rows: np.ndarray
    folds: list[Split]
    spared: np.ndarray | None = None


def plan(samples: Samples, has_test: bool, options: Options) -> Plan:
    """Small sets cannot spare images, so the whole procedure is repeated without some of them."""
    rows = samples.train

    def cut(count: int) -> list[Split]:
        return split(rows, samples.labels, samples.groups, count, options.seed + 1)

    if options.cv:
        return Plan(rows, cut(options.cv))
    if has_test:
        return Plan(rows, [])
    if len(rows) >= PLENTY and (folds := cut(10)):
        fit, check = min(folds, key=lambda fold: abs(len(fold[1]) - len(rows) / 10))
        if len(check) < len(rows) / 5:
            return Plan(fit, [], check)
    folds = cut(FOLDS)
    sizes = np.cumsum([len(check) for _, check in folds])
    return Plan(rows, folds[: np.searchsorted(sizes, ENOUGH * 0.95) + 1])


def run_fold(procedure: Procedure, rows: np.ndarray) -> Fold:
    """Classify held-out rows with a procedure's pick."""
    rules = procedure.pick.rules
    closest = ["closest template"] if tree.uses_closest(rules) else []
    return Fold(rows, procedure.answers(rows), tree.feature_names(rules) + closest)


def score_folds(samples: Samples, folds: Collection[Fold], unit: str) -> Scores:
    """Pool the folds of a `Plan`."""
    rows = np.concatenate([fold.rows for fold in folds])
    method = f"{len(folds)}-fold cross-validation of the whole procedure"
    if len(rows) < len(samples.train):
        method = f"the whole procedure, run again without the {unit} it is scored on"
    if any(item.group is not None for item in samples.items):
        method += ", with groups kept apart"
    answers = np.concatenate([fold.answers for fold in folds])
    return Scores.count(samples.classes, samples.labels[rows], answers, method)


def recurrence(folds: Collection[Fold]) -> dict[str, int]:
    """How many folds used each feature, commonest first."""
    return dict(Counter(name for fold in folds for name in fold.features).most_common())
