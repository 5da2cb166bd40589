"""Compare hyperparameters by the closest template's verdicts on the same rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shapeclf._util.parallel import map_threads
from shapeclf._util.sampling import class_weights
from shapeclf.features.base import match_name
from shapeclf.features.learning import Hyperparameters
from shapeclf.features.templates.kind import Templates
from shapeclf.train.compare import mcnemar_z
from shapeclf.train.samples import Samples
from shapeclf.train.splits import Split

HOPE = 1.3  # Standard errors that a change may still make up in the trials that are left.
SETTLED = 3  # And by how many it must pass its bar for those not to matter.


class Verdicts:
    """Whether each checked row is right under some hyperparameters. No trial is run twice."""

    def __init__(self, samples: Samples, trials: Sequence[Split], count: int, seed: int) -> None:
        self.samples, self.trials, self.count, self.seed = samples, trials, count, seed
        self.checked = np.concatenate([check for _, check in trials])
        self.rows = np.unique(np.concatenate([side for trial in trials for side in trial]))
        self._known: dict[tuple[Hyperparameters, int], np.ndarray] = {}

    def stream(self, chosen: Hyperparameters, trials: Sequence[int]) -> Iterator[np.ndarray]:
        """The verdicts of some trials, which are run only as they are wanted, one on each core."""
        samples = self.samples
        for trial in trials:
            if (chosen, trial) not in self._known:
                samples.prepare(Templates.encoders(chosen), chosen.fill_holes, rows=self.rows)
                new = [one for one in trials if (chosen, one) not in self._known]
                new = new[: samples.threads]
                found = map_threads(partial(self._try, chosen), new, jobs=samples.threads)
                self._known |= {(chosen, one): right for one, right in zip(new, found, strict=True)}
            yield self._known[chosen, trial]

    def _try(self, chosen: Hyperparameters, trial: int) -> np.ndarray:
        samples, names = self.samples, [match_name(label) for label in self.samples.classes]
        (fit, check), is_usable = self.trials[trial], samples.is_usable(chosen)
        if not is_usable[fit].any():
            return np.zeros(len(check), bool)
        examples = samples.examples(fit[is_usable[fit]], chosen._replace(is_trial=True), self.seed)
        kind = Templates.fit(examples, self.count)
        answers = samples.measure(kind, check, chosen.fill_holes, names).argmax(axis=1)
        return (answers == samples.labels[check]) & is_usable[check]


class Judge(NamedTuple):
    """Decides by the verdicts on all the checked rows but those that a run will be scored on.

    So the runs share their fits, and no row has a say in the choice that it is scored under
    (as in the bias correction of Tibshirani and Tibshirani, 2009). ``counted`` marks the rows of
    each trial that has any.
    """

    verdicts: Verdicts
    counted: dict[int, np.ndarray]
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def without(cls, verdicts: Verdicts, rows: np.ndarray) -> "Judge":
        marks = (~np.isin(check, rows) for _, check in verdicts.trials)
        counted = {trial: own for trial, own in enumerate(marks) if own.any()}
        labels = verdicts.samples.labels[verdicts.checked[~np.isin(verdicts.checked, rows)]]
        return cls(verdicts, counted, labels, class_weights(labels) if counted else np.zeros(0))

    def _so_far(self, chosen: Hyperparameters) -> Iterator[np.ndarray]:
        """The verdicts up to each trial."""
        right, found = np.zeros(0, bool), self.verdicts.stream(chosen, list(self.counted))
        for counted, more in zip(self.counted.values(), found, strict=True):
            yield (right := np.r_[right, more[counted]])

    def right(self, chosen: Hyperparameters) -> np.ndarray:
        return [np.zeros(0, bool), *self._so_far(chosen)][-1]

    def accuracy(self, chosen: Hyperparameters) -> float:
        """The weighted share of the rows that are right."""
        return float(self.weights @ self.right(chosen) / max(self.weights.sum(), 1))

    def is_flawless(self, chosen: Hyperparameters) -> bool:
        """Whether a choice makes no mistake in any trial."""
        return all(right.all() for right in self._so_far(chosen))

    def can_lose(self, base: Hyperparameters, by: float) -> bool:
        """Whether a choice makes enough mistakes for any other to lead it by so much."""
        return any(
            mcnemar_z(np.ones(len(right)), right, self.weights[: len(right)]) >= by
            for right in self._so_far(base)
        )

    def better(
        self, change: Hyperparameters, base: Hyperparameters, by: float, share: float = 0
    ) -> Hyperparameters:
        """The change, if it leads by so many standard errors and ends a share of the mistakes.

        This is a race, which stops at the first trial that leaves little doubt.
        """
        if change == base or not self.counted or (by and not self.can_lose(base, by)):
            return base
        for new, old in zip(self._so_far(change), self._so_far(base), strict=True):
            weights, done = self.weights[: len(new)], len(new) / len(self.weights)
            lead = mcnemar_z(new, old, weights)
            if lead < by * done**0.5 - HOPE * (1 - done) ** 0.5:
                return base
            ends_enough = not share or weights @ ~new <= (1 - share) * (weights @ ~old) + 1e-6
            if ends_enough and lead >= by + SETTLED:
                break
        return change if ends_enough else base
