"""The one splitter. It keeps groups and duplicates together, and classes even."""

from collections.abc import Hashable, Sequence

import numpy as np

Split = tuple[np.ndarray, np.ndarray]
"""The rows to fit on, and the rows to check on."""


def link(*keys: Sequence[Hashable | None]) -> np.ndarray:
    """Number rows so that those which share any key share a number; None is no key.

    >>> link(["ann", "ann", "bob", None], [1, 2, 2, 3])
    array([0, 0, 0, 1], dtype=int32)
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count, pairs = len(keys[0]), []
    for column in keys:
        first: dict[Hashable, int] = {}
        pairs += [
            (i, i if key is None else first.setdefault(key, i)) for i, key in enumerate(column)
        ]
    graph = coo_array((np.ones(len(pairs)), np.transpose(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def split(
    rows: np.ndarray, labels: np.ndarray, groups: np.ndarray, count: int, seed: int
) -> list[Split]:
    """Cut rows into up to ``count`` folds, dealing whole groups to where their classes are fewest.

    ``labels`` and ``groups`` are indexed by row. A single group gives no folds.
    """
    _, member = np.unique(groups[rows], return_inverse=True)
    sizes = np.bincount(member)
    count = min(count, len(sizes))
    if count < 2:
        return []
    own = np.split(labels[rows][np.argsort(member, kind="stable")], sizes.cumsum()[:-1])
    rarity = 1 / np.bincount(labels[rows]).clip(1)
    held, totals = np.zeros((count, len(rarity))), np.zeros(count)
    fold_of = np.empty(len(sizes), int)
    order = np.random.default_rng(seed).permutation(len(sizes))
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        crowding = held[:, own[group]].sum(axis=1).round(9)
        fold_of[group] = fold = np.lexsort((totals, crowding))[0]
        np.add.at(held[fold], own[group], rarity[own[group]])
        totals[fold] += sizes[group]
    return [(rows[fold_of[member] != fold], rows[fold_of[member] == fold]) for fold in range(count)]


def some_of_each(rows: np.ndarray, labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """At most ``most`` rows, in order, dealt from each class in turn so that the rare stay whole.

    >>> some_of_each(np.arange(5), np.array([0, 0, 0, 0, 1]), 2, seed=0)[-1].item()
    4
    """
    shuffled = np.random.default_rng(seed).permutation(rows)
    shuffled = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turn = np.arange(len(rows)) - np.searchsorted(labels[shuffled], labels[shuffled])
    return np.sort(shuffled[np.argsort(turn, kind="stable")[:most]])


def class_weights(labels: np.ndarray) -> np.ndarray:
    """Weigh each row by the root of its class's rarity, so that a rare class is worth a rule.

    >>> (6 * class_weights(np.array([0, 0, 0, 0, 1]))).round()
    array([ 5.,  5.,  5.,  5., 10.], dtype=float32)
    """
    weights = np.bincount(labels)[labels] ** -0.5
    return (weights / weights.mean()).astype(np.float32)


def advantage(right: np.ndarray, other: np.ndarray, weights: np.ndarray) -> float:
    """By how many standard errors one set of verdicts beats another on the same rows.

    >>> advantage(np.array([1, 1, 1, 1, 1]), np.array([0, 0, 0, 0, 1]), np.ones(5))
    2.0
    """
    gain = weights * (right.astype(float) - other)
    return float(gain.sum() / np.sqrt(gain @ gain)) if gain.any() else 0.0
