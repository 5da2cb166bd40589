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

    Neighbouring rows are often of one lot, person or film. So a class goes on filling one fold
    until that has its share, starting at a random row. ``labels`` and ``groups`` are indexed by
    row. A single group gives no folds.

    >>> [check for _, check in split(np.arange(9), np.zeros(9, int), np.arange(9), 3, seed=3)]
    [array([1, 2, 3]), array([4, 5, 6]), array([0, 7, 8])]
    """
    _, first, member = np.unique(groups[rows], return_index=True, return_inverse=True)
    sizes = np.bincount(member)
    count = min(count, len(sizes))
    if count < 2:
        return []
    own = np.split(labels[rows][np.argsort(member, kind="stable")], sizes.cumsum()[:-1])
    rarity = 1 / np.bincount(labels[rows]).clip(1)
    shares = np.bincount(member, rarity[labels[rows]])
    held, totals = np.zeros((count, len(rarity))), np.zeros(count)
    fold_of, filling = np.empty(len(sizes), int), dict[int, int]()
    starts = np.random.default_rng(seed).random(len(rarity))
    leads = labels[rows][first]
    places = _rank(first, leads) / np.bincount(leads)[leads]
    # Groups that could upset the balance are dealt first.
    bulk = np.where((sizes > 1) & (shares > 0.5 / count), shares, 0)
    for group in np.lexsort(((places - starts[leads]) % 1, leads, -bulk.round(9))):
        crowding = held[:, own[group]].mean(axis=1).round(9)
        fold = filling.get(leads[group])
        if fold is None or crowding[fold] + shares[group] / 2 > 1 / count:
            fold = np.lexsort((totals, crowding))[0]
        fold_of[group] = filling[leads[group]] = fold
        np.add.at(held[fold], own[group], rarity[own[group]])
        totals[fold] += sizes[group]
    used = np.unique(fold_of)
    return [(rows[fold_of[member] != fold], rows[fold_of[member] == fold]) for fold in used]


def _rank(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each value's place among those with its label."""
    order = np.lexsort((values, labels))
    places = np.empty(len(order), int)
    places[order] = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return places


def holdout(
    rows: np.ndarray, labels: np.ndarray, groups: np.ndarray, count: int, seed: int
) -> Split | None:
    """The one of ``count`` folds that leaves most classes to learn, and is nearest its share."""

    def fault(fold: Split) -> tuple[int, float]:
        return -len(np.unique(labels[fold[0]])), abs(len(fold[1]) - len(rows) / count)

    return min(split(rows, labels, groups, count, seed), key=fault, default=None)
