"""Model selection: the smallest candidate that validation cannot tell from the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeclf.rules.tree import RuleList
from shapeclf.train.matrix import FeatureMatrix

SIGNIFICANT, NEGLIGIBLE = 1.3, 0.015  # Standard errors, and accuracy.


@dataclass(frozen=True, eq=False)
class Candidate:
    """A rule list over a matrix, and the list that the same search gave in each trial.

    ``right`` says whether those got each checked row right, and ``weights`` what each row weighs.
    """

    rules: RuleList
    matrix: FeatureMatrix
    size: int
    counterparts: list[RuleList]
    right: np.ndarray
    weights: np.ndarray

    @cached_property
    def accuracy(self) -> float:
        """The weighted share of checked rows that were right."""
        return round(float(np.average(self.right, weights=self.weights)), 6)


def mcnemar_z(right: np.ndarray, other: np.ndarray, weights: np.ndarray) -> float:
    """Weighted McNemar statistic: by how many standard errors one set of verdicts beats another.

    >>> mcnemar_z(np.array([1, 1, 1, 1, 1]), np.array([0, 0, 0, 0, 1]), np.ones(5))
    2.0
    """
    gain = weights * (right.astype(float) - other)
    return float(gain.sum() / np.sqrt(gain @ gain)) if gain.any() else 0.0


def smallest_of_best(candidates: Sequence[Candidate]) -> Candidate:
    """The one-standard-error rule, on paired differences and with a cap on the loss."""
    ordered = _by_size(candidates)
    best = max(ordered, key=lambda one: one.accuracy)
    return next(
        one
        for one in ordered
        if mcnemar_z(best.right, one.right, one.weights) <= SIGNIFICANT
        and best.accuracy - one.accuracy <= NEGLIGIBLE
    )


def pick(candidates: Sequence[Candidate], classes: int) -> Candidate:
    """`smallest_of_best`, among the candidates that can answer every class if there are any."""

    def is_whole(rules: RuleList) -> bool:
        answers = {rules.otherwise, *(rule.label for rule in rules.rules)}
        return None in answers or len(answers) >= classes

    return smallest_of_best([one for one in candidates if is_whole(one.rules)] or candidates)


def pareto_front(candidates: Sequence[Candidate], picked: Candidate) -> list[Candidate]:
    """The pick, and each candidate that validates better than all that are no larger."""
    front: list[Candidate] = []
    for one in _by_size(candidates):
        is_better = all(one.accuracy > other.accuracy for other in front)
        if one is picked or (is_better and one.size not in (0, picked.size)):
            front.append(one)
    return front


def _by_size(candidates: Sequence[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda one: (one.size, -one.accuracy))
