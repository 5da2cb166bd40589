"""Everything that is learned from some rows: hyperparameters, kinds, rules and the size."""

from typing import NamedTuple

import numpy as np

from shapeclf.features.templates.kind import Templates
from shapeclf.train.candidates import EXCEPTIONS, RuleSearch
from shapeclf.train.compare import Candidate, pareto_front, pick
from shapeclf.train.crossfit import CrossFitter
from shapeclf.train.hyperparameters import choose_hyperparameters
from shapeclf.train.options import MAX_SIZE, Options
from shapeclf.train.samples import Samples
from shapeclf.train.validation import Validation

IMAGES_A_JUDGING_TEMPLATE = 25


class Selection(NamedTuple):
    """The best candidate of each size, the pick among them, and what found them."""

    front: list[Candidate]
    pick: Candidate
    fitter: CrossFitter
    search: RuleSearch


def select_model(samples: Samples, rows: np.ndarray, options: Options, run: int = 0) -> Selection:
    """Run the whole procedure on some rows. ``run`` is 0 for the model that will be stored."""
    validation = Validation.of(samples, rows, options)
    classes = len(np.unique(samples.labels[rows]))
    max_size = options.max_size or _default_size(len(samples.classes), options)

    count = classes
    if Templates in options.learners:
        count = max(Templates.template_counts(classes, len(rows), max_size)[:3], default=classes)
        count = count if len(rows) >= IMAGES_A_JUDGING_TEMPLATE * count else classes
    chosen = choose_hyperparameters(samples, validation.trials, count, options)

    fitter = CrossFitter(samples, validation, chosen, options.seed, run)
    search = RuleSearch(validation, options, samples.spare, classes, max_size)
    candidates = search.candidates(fitter)
    picked = pick(candidates, classes)
    return Selection(pareto_front(candidates, picked), picked, fitter, search)


def _default_size(classes: int, options: Options) -> int:
    if options.trainer:
        return MAX_SIZE
    return max(6 * classes, 24, len(options.bank.names) + EXCEPTIONS if options.bank else 0)
