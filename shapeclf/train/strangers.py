"""Teach templates to tell strangers, and see how strange held-out images of their classes are."""

from typing import NamedTuple

import numpy as np

from shapeclf._util.sampling import stratified_sample
from shapeclf.features.learning import LearnedKind, Learner
from shapeclf.features.templates.kind import Templates
from shapeclf.features.templates.subspaces import STRANGENESS
from shapeclf.train.crossfit import CrossFitter

TEACHERS = 4000  # Images from which the subspaces are learned.
ENOUGH = 1000  # Scores from a fold. Every fold counts, as each may be of other people or lots.


class StrangerCheck(NamedTuple):
    """Templates with subspaces, the cross-fitted strangeness of some rows, and what is slight."""

    templates: Templates
    rows: np.ndarray
    scores: np.ndarray
    slight: float


def with_strangeness(fitter: CrossFitter, learner: Learner, count: int) -> StrangerCheck | None:
    """Teach a learner's stored kind; gives None for a kind that cannot tell strangers."""
    samples, fill_holes = fitter.samples, fitter.chosen.fill_holes
    if not isinstance(stored := fitter.illustrated(learner, count), Templates):
        return None

    def taught(kind: LearnedKind, rows: np.ndarray) -> Templates:
        assert isinstance(kind, Templates)
        rows = stratified_sample(rows, samples.labels, TEACHERS, fitter.seed)
        rows = np.random.default_rng(fitter.seed).permutation(rows)
        encoded = samples.encode(kind.encoder, fill_holes, rows)
        return kind.with_subspaces(encoded, samples.labels[rows])

    checked, scores = [], []
    for kind, (fit, check) in zip(
        fitter.by_fold[learner, count], fitter.validation.folds, strict=True
    ):
        is_known = np.isin(samples.labels[check], samples.labels[fit])
        check = check[is_known] if is_known.any() else check  # The others are strangers here.
        check = np.sort(np.random.default_rng(fitter.seed).permutation(check)[:ENOUGH])
        checked.append(check)
        scores.append(samples.measure(taught(kind, fit), check, fill_holes, [STRANGENESS])[:, 0])
    templates = taught(stored, fitter.validation.rows)
    assert templates.subspaces
    return StrangerCheck(
        templates, np.concatenate(checked), np.concatenate(scores), templates.subspaces.slight
    )
