"""The one splitter, a stratified group k-fold: it keeps groups whole and classes even."""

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


def join_groups(
    named: Sequence[Hashable | None], exact: Sequence[int], near: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Link the user's groups with duplicates, and with near-copies unless those chain them up.

    Where look-alikes would join named groups into most of a class, that class could not be
    validated, so the names are trusted there.

    >>> near = np.array([0, 1, 1, 2, 2, 3, 4, 5])
    >>> join_groups(list("aabbccdd"), range(8), near, np.zeros(8, int))
    array([0, 0, 1, 1, 2, 2, 3, 3], dtype=int32)
    """
    groups = link(named, near.tolist())
    if all(name is None for name in named):
        return groups
    (group, label), counts = np.unique(np.stack([groups, labels]), axis=1, return_counts=True)
    is_chained = np.isin(groups, group[2 * counts > np.bincount(labels)[label]])
    return link(named, exact, [None if c else n for c, n in zip(is_chained, near, strict=True)])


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


def holdout(
    rows: np.ndarray, labels: np.ndarray, groups: np.ndarray, count: int, seed: int
) -> Split | None:
    """The one of ``count`` folds that leaves most classes to learn, and is nearest its share."""

    def fault(fold: Split) -> tuple[int, float]:
        return -len(np.unique(labels[fold[0]])), abs(len(fold[1]) - len(rows) / count)

    return min(split(rows, labels, groups, count, seed), key=fault, default=None)
