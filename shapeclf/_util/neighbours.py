"""Approximate nearest neighbours in about linear time, by a spill tree over principal axes."""

from collections.abc import Iterator

import numpy as np

LEAF = 2000  # Points that are all compared with each other.
SPILL = 0.6  # The share of its points that a branch gives to each child.
AXES = 32


def nearest(points: np.ndarray, count: int) -> np.ndarray:
    """The rows of each point's ``count`` nearest others, nearest first. There must be as many.

    >>> nearest(np.float32([[0], [1], [5], [7]]), 2).tolist()
    [[1, 2], [0, 2], [3, 1], [2, 1]]
    """
    points = points - points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1][:, -AXES:]
    found, rows = np.empty((len(points), count), np.int32), np.arange(len(points))
    for asking, pool in _leaves(points, rows, np.ones(len(rows), bool)):
        others = points[pool]
        gaps = others[asking] @ (-2 * others.T)
        gaps += np.square(others).sum(axis=1)
        gaps[np.arange(len(gaps)), np.flatnonzero(asking)] = np.inf
        best = np.argpartition(gaps, count - 1, axis=1)[:, :count]
        order = np.take_along_axis(gaps, best, axis=1).argsort(axis=1)
        found[pool[asking]] = pool[np.take_along_axis(best, order, axis=1)]
    return found


def _leaves(
    points: np.ndarray, pool: np.ndarray, asking: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Overlapping pools of rows. Each row is asking in just one, away from where it was cut."""
    if not asking.any():
        return
    if len(pool) <= LEAF:
        yield asking, pool
        return
    centred = points[pool] - points[pool].mean(axis=0)
    order = np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1], kind="stable")
    size, half = int(SPILL * len(pool)), len(pool) // 2
    for side, own in ((order[:size], half), (order[::-1][:size], len(pool) - half)):
        yield from _leaves(points, pool[side], asking[side] & (np.arange(size) < own))
