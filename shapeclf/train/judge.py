"""Compare hyperparameters by the closest template's verdicts on the same rows."""

from collections.abc import Sequence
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


class Verdicts:
    """Whether each checked row is right under some hyperparameters, each of which is tried once."""

    def __init__(self, samples: Samples, trials: Sequence[Split], count: int, seed: int) -> None:
        self.samples, self.trials, self.count, self.seed = samples, trials, count, seed
        self.checked = np.concatenate([check for _, check in trials])
        self._known: dict[Hyperparameters, np.ndarray] = {}

    def __getitem__(self, chosen: Hyperparameters) -> np.ndarray:
        if chosen not in self._known:
            self._known[chosen] = self._try(chosen)
        return self._known[chosen]

    def _try(self, chosen: Hyperparameters) -> np.ndarray:
        samples, names = self.samples, [match_name(label) for label in self.samples.classes]
        samples.prepare(Templates.encoders(chosen), chosen.fill_holes)
        is_usable = samples.is_usable(chosen)

        def right(trial: Split) -> np.ndarray:
            fit, check = trial
            if not is_usable[fit].any():
                return np.zeros(len(check), bool)
            kind = Templates.fit(
                samples.examples(fit[is_usable[fit]], chosen, self.seed), self.count
            )
            answers = samples.measure(kind, check, chosen.fill_holes, names).argmax(axis=1)
            return (answers == samples.labels[check]) & is_usable[check]

        return np.concatenate(map_threads(right, self.trials, jobs=samples.jobs))


class Judge(NamedTuple):
    """Decides by the verdicts on all the checked rows but those that a run will be scored on.

    So the runs share their fits, and no row has a say in the choice that it is scored under
    (as in the bias correction of Tibshirani and Tibshirani, 2009).
    """

    verdicts: Verdicts
    counted: np.ndarray
    weights: np.ndarray

    @classmethod
    def without(cls, verdicts: Verdicts, rows: np.ndarray) -> "Judge":
        counted = ~np.isin(verdicts.checked, rows)
        labels = verdicts.samples.labels[verdicts.checked[counted]]
        return cls(verdicts, counted, class_weights(labels) if len(labels) else np.zeros(0))

    def right(self, chosen: Hyperparameters) -> np.ndarray:
        return self.verdicts[chosen][self.counted]

    def accuracy(self, chosen: Hyperparameters) -> float:
        """The weighted share of the rows that are right."""
        return float(self.weights @ self.right(chosen) / max(self.weights.sum(), 1))

    def can_lose(self, base: Hyperparameters, by: float) -> bool:
        """Whether a choice makes enough mistakes for any other to lead it by so much."""
        return mcnemar_z(np.ones(len(self.weights)), self.right(base), self.weights) >= by

    def better(
        self, change: Hyperparameters, base: Hyperparameters, by: float, share: float = 0
    ) -> Hyperparameters:
        """The change, if it leads by so many standard errors and ends a share of the mistakes."""
        if change == base or not self.can_lose(base, by):
            return base
        new, old = self.right(change), self.right(base)
        ends_enough = self.weights @ ~new <= (1 - share) * (self.weights @ ~old) + 1e-6
        leads = mcnemar_z(new, old, self.weights) >= by
        return change if leads and (ends_enough or not share) else base
