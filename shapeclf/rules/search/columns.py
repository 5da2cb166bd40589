"""Choose the columns a search may cut: features, differences of features, closest classes."""

from typing import NamedTuple

import numpy as np

from shapeclf.rules.problem import Problem
from shapeclf.rules.tree import Closest, Compare, CompareFeatures, Condition

MAX_FEATURES = 400
MAX_PAIRS = 48
MAX_CLOSEST = 32
_SCREENED_PAIRS = 2500
_SCREENING_ROWS = 2000
_LARGEST = 1e38  # Infinities are clipped to this, which leaves room for a threshold beyond.


class Column(NamedTuple):
    """Numbers to cut, and the condition that holds above the cut.

    A `Compare` may be cut anywhere; the other conditions only at `cut`.
    """

    above: Condition
    values: np.ndarray
    rank: int
    cut: float | None = None
    grain: float = 0.0


def choose_columns(problem: Problem) -> list[Column]:
    """The features that vary, then the most telling feature pairs and `Closest` conditions."""
    values = np.ascontiguousarray(problem.values.T, dtype=np.float32)
    values = values.clip(-_LARGEST, _LARGEST)
    rows = np.random.default_rng(0).permutation(len(problem.labels))[:_SCREENING_ROWS]
    sample = np.ascontiguousarray(values[:, rows])
    members = np.equal.outer(problem.labels[rows], np.unique(problem.labels)).astype(np.float32)

    varied = np.flatnonzero(np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1))
    if len(varied) > MAX_FEATURES:
        order = np.nan_to_num(sample[varied]).argsort(axis=1, kind="stable").argsort(axis=1)
        varied = varied[_most_telling(_correlations(order, members), MAX_FEATURES)]
    grains = np.zeros(len(values)) if problem.grains is None else problem.grains
    features = [
        Column(
            Compare(problem.names[i], ">", 0.0), values[i], int(problem.ranks[i]), None, grains[i]
        )
        for i in varied.tolist()
    ]
    pairs = _pairs(varied, np.asarray(problem.comparable), sample, members)
    differences = [_difference(problem, values, left, right) for left, right in pairs]
    return features + differences + _closest_columns(problem)


def is_whole(values: np.ndarray) -> bool:
    """Whether the values, missing ones aside, are all integers, as a count's are."""
    return not (np.floor(values) < values).any()


def _correlations(candidates: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(candidates, classes): how strongly each row of `candidates` follows each class."""
    centred = candidates.astype(np.float32)
    centred -= centred.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred)) + 1e-9
    # Rounded, so that the order in which a BLAS adds is unlikely to change the ranking.
    return (np.abs(centred @ members) / lengths[:, None]).round(3)


def _most_telling(scores: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` rows of `scores`: the best for each class, then the second best, and so on."""
    left = scores.T[np.argsort(-scores.max(axis=0, initial=0), kind="stable")]
    chosen = []
    for turn in range(min(count, len(scores))):
        chosen.append(left[turn % len(left)].argmax())
        left[:, chosen[-1]] = -1
    return np.sort(np.array(chosen, dtype=np.intp))


def _pairs(
    features: np.ndarray, groups: np.ndarray, sample: np.ndarray, members: np.ndarray
) -> list[tuple[int, int]]:
    """Pairs of comparable features whose order tells most about the classes."""
    own = groups[features]
    allowed = np.triu(np.equal.outer(own, own) & (own >= 0), k=1)
    lefts, rights = (features[side] for side in allowed.nonzero())
    if len(lefts) > _SCREENED_PAIRS:  # Keep features that run close together: their order varies.
        ranks = sample[features, :200].argsort(axis=0, kind="stable").argsort(axis=0).astype(float)
        products = ranks @ ranks.T
        distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
        nearest = np.argsort(distances[allowed], kind="stable")[:_SCREENED_PAIRS]
        lefts, rights = lefts[nearest], rights[nearest]
    scores = _correlations(sample[lefts] > sample[rights], members)
    chosen = _most_telling(scores, min(3 * members.shape[1] + 6, MAX_PAIRS))
    return list(zip(lefts[chosen], rights[chosen], strict=True))


def _difference(problem: Problem, values: np.ndarray, left: int, right: int) -> Column:
    difference = values[left] - values[right]
    return Column(
        CompareFeatures(problem.names[left], ">", problem.names[right]),
        difference,
        int(max(problem.ranks[left], problem.ranks[right])),
        cut=0.5 if is_whole(difference) else 0.0,
    )


def _closest_columns(problem: Problem) -> list[Column]:
    """A column for each of the classes whose templates attract the most mistakes."""
    if problem.closest is None:
        return []
    mistakes = np.bincount(problem.closest, problem.weights * (problem.closest != problem.labels))
    rank = int(min(problem.ranks, default=0))
    return [
        Column(Closest(problem.classes[i]), (problem.closest == i).astype(np.float32), rank, 0.5)
        for i in np.argsort(-mistakes, kind="stable")[:MAX_CLOSEST]
        if mistakes[i] > 0
    ]
