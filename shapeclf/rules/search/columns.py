"""Choose the columns a search may cut: features, differences of features, closest classes."""

from typing import NamedTuple

import numpy as np

from shapeclf.rules.problem import Problem
from shapeclf.rules.tree import Closest, Compare, CompareFeatures, Condition

MAX_FEATURES = 400
MAX_CLOSEST = 32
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
    features = [
        Column(Compare(problem.names[i], ">", 0.0), values[i], int(problem.ranks[i]))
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
    turns = np.argsort(-scores, axis=0, kind="stable")[:count].ravel()
    return np.sort(np.array(list(dict.fromkeys(turns.tolist()))[:count], dtype=np.intp))


def _pairs(
    features: np.ndarray, groups: np.ndarray, sample: np.ndarray, members: np.ndarray
) -> list[tuple[int, int]]:
    pairs, scores = [], []
    for left in features[groups[features] >= 0]:
        rights = features[(features > left) & (groups[features] == groups[left])]
        pairs += [(left, right) for right in rights]
        scores.append(_correlations(sample[left] > sample[rights], members))
    if not pairs:
        return []
    count = int(np.clip(3 * members.shape[1], 12, 100))
    return [pairs[i] for i in _most_telling(np.concatenate(scores), count)]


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
