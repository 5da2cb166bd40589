"""What one run learns from some rows: kinds of feature, rules and the size."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapeclf._util.parallel import await_head_start
from shapeclf.features.learning import Hyperparameters
from shapeclf.rules import tree
from shapeclf.train.candidates import RuleSearch
from shapeclf.train.compare import Candidate, pareto_front, pick
from shapeclf.train.costs import costed
from shapeclf.train.crossfit import CrossFitter
from shapeclf.train.matrix import excluded
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples
from shapeclf.train.validation import Validation


class Selection(NamedTuple):
    """The candidates, the pick among them, and what found them."""

    candidates: list[Candidate]
    pick: Candidate
    fitter: CrossFitter
    search: RuleSearch

    @property
    def front(self) -> list[Candidate]:
        """The best candidate of each size."""
        return pareto_front(self.candidates, self.pick)


def select_model(
    samples: Samples, rows: np.ndarray, chosen: Hyperparameters, options: Options, run: int = 0
) -> Selection:
    """Fit kinds, evolve rules and pick a size. ``run`` is 0 for the model that will be stored."""
    is_usable = samples.is_usable(chosen)
    if options.trainer:
        samples = replace(samples, val=samples.val[is_usable[samples.val]])
        validation = Validation.of(samples, rows[is_usable[rows]], options)
    else:
        validation = Validation.of(samples, rows, options).only(is_usable)
    classes = len(np.unique(samples.labels[validation.rows]))
    fitter = CrossFitter(samples, validation, chosen, options.seed, run)
    locked = _locked(samples, chosen, options)
    spare = samples.spare.union(*locked.values(), chosen.avoided)
    max_size = options.size_limit(len(samples.classes))
    search = RuleSearch(validation, options, spare, classes, max_size, samples.jobs)
    await_head_start()
    candidates = search.candidates(fitter)
    for family, names in locked.items():
        if family in samples.varied:
            wanted = [name for name in names if not excluded(name, options.exclude)]
            # Once the inside is read at all, a sentence on its colour is plainer than templates.
            candidates += search.gains_from(wanted, candidates, or_shortens=bool(chosen.views))
    candidates = [_with_costs(one, search) for one in candidates]
    return Selection(candidates, pick(candidates, classes), fitter, search)


def _with_costs(candidate: Candidate, search: RuleSearch) -> Candidate:
    """`costed`, unless the conditions that it adds would pass a limit."""
    moved, most = (
        costed(candidate, search.validation, search.options.costs),
        search.options.max_conditions,
    )
    is_long = most is not None and len(tree.conditions(moved.rules)) > most
    if is_long or moved.size > search.max_size:
        return replace(candidate, weights=moved.weights)
    return moved


def _locked(samples: Samples, chosen: Hyperparameters, options: Options) -> dict[str, list[str]]:
    """The named features of each family that no view has earned, and that must earn its place."""
    earned = {"markings"} if chosen.views else set()
    earned |= {"colour" for view in chosen.views if view.is_colour}
    return {
        kind.tag: [one.name for one in kind.features() if one.name not in chosen.avoided]
        for kind in samples.kinds
        if kind.tag in options.inside and kind.tag not in earned and options.features is None
    }
