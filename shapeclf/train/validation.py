"""The splits on which one model's choices are made."""

from typing import NamedTuple

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples
from shapeclf.train.splits import Split, holdout, split

FEW = 1500  # Rows, under which more of them are checked.


class Validation(NamedTuple):
    """Rows to learn from, and the ``trials`` in which choices are judged.

    Trials use the validation part where there is one. ``folds`` cut ``rows`` for cross-fitting,
    and are empty for a trainer, which is fitted once.
    """

    rows: np.ndarray
    folds: list[Split]
    trials: list[Split]

    @classmethod
    def of(cls, samples: Samples, rows: np.ndarray, options: Options) -> "Validation":
        """Plan k-fold cross-validation, or for a trainer one holdout."""
        labels, seed, is_few = samples.labels, options.seed, len(rows) < FEW
        given = [(rows, samples.val)] if len(samples.val) else []
        if options.trainer:
            trials = given or [_holdout(samples, rows, 5 if is_few else 10, seed)]
            return cls(trials[0][0], [], trials)
        folds = (
            split(rows, labels, samples.groups, fold_count(rows), seed)
            or split(rows, labels, samples.twins, fold_count(rows), seed)
            or [(rows, rows)]
        )
        return cls(rows, folds, given or folds)

    def only(self, is_usable: np.ndarray) -> "Validation":
        """The same splits of fewer rows. One that is left with an empty side is dropped."""

        def thinned(splits: list[Split]) -> list[Split]:
            sides = ((fit[is_usable[fit]], check[is_usable[check]]) for fit, check in splits)
            return [(fit, check) for fit, check in sides if len(fit) and len(check)]

        rows = self.rows[is_usable[self.rows]]
        folds = thinned(self.folds) or [(rows, rows)]
        return Validation(rows, folds, thinned(self.trials) or folds)

    @property
    def checked(self) -> np.ndarray:
        """The rows that the trials check, in their order."""
        return np.concatenate([check for _, check in self.trials])


def fold_count(rows: np.ndarray) -> int:
    """How many folds some rows are cut into."""
    return 5 if len(rows) < FEW else 3


def _holdout(samples: Samples, rows: np.ndarray, count: int, seed: int) -> Split:
    classes = len(np.unique(samples.labels[rows]))
    for groups in (samples.groups, samples.twins):
        found = holdout(rows, samples.labels, groups, count, seed)
        if found and len(np.unique(samples.labels[found[0]])) == classes > 1:
            return found
    raise ShapeclfError(
        "There are too few images or groups to set some aside for validation. Give each class "
        "five or more, or use evolve-rules."
    )
