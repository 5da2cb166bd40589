"""Lay a problem out for the kernels: binned columns, and each cut's rows as a cached bitset."""

from typing import NamedTuple

import numpy as np

from shapeclf._util.jit import kernel
from shapeclf.rules.problem import Problem
from shapeclf.rules.search.columns import Column
from shapeclf.rules.tree import Closest

_MAX_WEIGHTS = 100
_RANK_COST = 2e-5  # Of the total weight, for a condition on a feature of the worst rank.
_SPREAD_FLOOR = 0.05  # Of a column's overall deviation: no class is trusted to be tighter.
_SPREAD_PRIOR = 4  # Rows' worth of the typical class's spread mixed into each class's own.


class BinnedTable(NamedTuple):
    """Arrays over *slots*: the rows, padded so that each 64-bit word has a single weight.

    Label ``len(classes)`` stands for "the class of the closest template".
    """

    values: np.ndarray  # (columns, slots) float32, NaN where missing
    bins: np.ndarray  # (slots, columns) uint8: 0 where missing, else 1 + cuts below the value
    cuts: np.ndarray  # (columns, most cuts) float32, rising, padded with infinity
    above: np.ndarray  # (columns, most cuts + 1, words) uint64: the slots above each bin
    sharpness: np.ndarray  # (columns, classes) float32: 1 / spread within the class
    prices: np.ndarray  # (columns,) float64: the small cost of using a column
    grains: np.ndarray  # (columns,) float32: the least margin that a person would see
    labels: np.ndarray  # (slots,) int32
    members: np.ndarray  # (classes + 2, words) uint64: slots each label gets right; all slots
    weights: np.ndarray  # (words,) float64, averaging 1 a row


def pack(flags: np.ndarray) -> np.ndarray:
    """Booleans over slots, on the last axis, as 64-bit words."""
    return np.ascontiguousarray(np.packbits(flags, axis=-1, bitorder="little")).view(np.uint64)


def build_table(problem: Problem, columns: list[Column]) -> tuple[BinnedTable, np.ndarray]:
    """The table, and the row in each of its slots (-1 for padding)."""
    rows, weights = _slots(problem)
    real = rows >= 0
    classes = len(problem.classes)
    labels = np.asarray(problem.labels, dtype=np.int32)[rows]
    values = np.full((len(columns), len(rows)), np.nan, dtype=np.float32)
    for slots, column in zip(values, columns, strict=True):
        slots[real] = column.values[rows[real]]

    low, high, sharpness = _class_statistics(values, labels, classes)
    named = classes if problem.closest is None else 0
    most = int(np.clip(max(3 * named, len(problem.labels) // 40), 62, 254))
    cuts = np.full((len(columns), most), np.inf, dtype=np.float32)
    for i, column in enumerate(columns):
        found = _cuts(values[i], low[i], high[i], most) if column.cut is None else [column.cut]
        cuts[i, : len(found)] = found
        if isinstance(column.above, Closest):
            sharpness[i] = 1e3
    bins, above = _bin(values, cuts)

    closest = np.zeros_like(real) if problem.closest is None else problem.closest[rows] == labels
    members = pack(np.vstack([np.equal.outer(np.arange(classes), labels), closest, real]) & real)
    ranks = np.unique([column.rank for column in columns], return_inverse=True)[1]
    prices = ranks / max(ranks.max(initial=0), 1) * min(_RANK_COST * real.sum(), 0.1)
    grains = np.array([column.grain for column in columns], dtype=np.float32)
    arrays = values, bins, cuts, above, sharpness, prices, grains, labels, members, weights
    return BinnedTable(*arrays), rows


def _slots(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The row in each slot, and the weight of each word."""
    weights = np.asarray(problem.weights, dtype=np.float64) / np.mean(problem.weights)
    if len(np.unique(weights)) > _MAX_WEIGHTS:
        weights = np.exp2(np.round(4 * np.log2(weights.clip(1e-4))) / 4)
    by_class = np.argsort(problem.labels, kind="stable")
    distinct = np.unique(weights)
    groups = [by_class[weights[by_class] == weight] for weight in distinct]
    padded = [np.pad(group, (0, -len(group) % 64), constant_values=-1) for group in groups]
    return np.concatenate(padded), np.repeat(distinct, [len(group) // 64 for group in padded])


def _class_statistics(
    values: np.ndarray, labels: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The least value, the greatest value and 1 / spread, for each column and class.

    Spread is the mean absolute deviation: a few outliers would swamp a standard deviation. A
    class that falls into tight clusters gets the spread of a cluster.
    """
    present = np.unique(labels)
    low, high, count, mean, deviation = np.zeros((5, len(values), classes))
    for label in present:
        own = values[:, labels == label].astype(np.float64)
        low[:, label], high[:, label] = np.fmin.reduce(own, axis=1), np.fmax.reduce(own, axis=1)
        count[:, label] = (~np.isnan(own)).sum(axis=1).clip(1)
        mean[:, label] = np.nansum(own, axis=1) / count[:, label]
        deviation[:, label] = np.nansum(abs(own - mean[:, [label]]), axis=1) / count[:, label]
        deviation[:, label] = np.fmin(deviation[:, label], 3 * _densest_quarter(own))
    typical = np.median(deviation[:, present], axis=1, keepdims=True)
    overall = mean[:, present].std(axis=1, keepdims=True) + typical
    mixed = (count * deviation + _SPREAD_PRIOR * typical) / (count + _SPREAD_PRIOR)
    spread = np.hypot(mixed, _SPREAD_FLOOR * overall).clip(1e-37)
    return low[:, present], high[:, present], (1 / spread).astype(np.float32)


def _densest_quarter(values: np.ndarray) -> np.ndarray:
    """The shortest stretch, ties aside, that holds a quarter of each row's values, and ten."""
    ordered, count = np.sort(values, axis=1), max(values.shape[1] // 4, 10)
    widths = ordered[:, count:] - ordered[:, :-count]
    return np.min(widths, axis=1, where=widths > 0, initial=np.inf)


def _cuts(values: np.ndarray, low: np.ndarray, high: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` cuts, each in the middle of a gap between values.

    The gaps at the ends of the classes come first, since any perfect cut is one of those; then
    the widest gap in each of many equal runs of rows.
    """
    ordered = np.sort(values[~np.isnan(values)]).astype(np.float64)
    widths = np.diff(ordered)
    gaps = np.flatnonzero(widths)
    if len(gaps) > most:
        chosen = np.zeros(len(ordered) + 1, dtype=bool)  # Entry i + 1 stands for gap i.
        chosen[ordered.searchsorted(low)] = chosen[ordered.searchsorted(high, "right")] = True
        ends = np.flatnonzero(chosen[1:-1])
        ends = ends[np.argsort(-widths[ends], kind="stable")[: most // 2]]
        runs = most - len(ends)
        length = -(-len(widths) // runs)
        padded = np.zeros(runs * length)
        padded[: len(widths)] = widths
        widest = padded.reshape(runs, length).argmax(axis=1) + length * np.arange(runs)
        chosen[:] = False
        chosen[ends + 1] = chosen[widest[padded[widest] > 0] + 1] = True
        gaps = np.flatnonzero(chosen[1:-1])
    middles = (ordered[gaps] + widths[gaps] / 2).astype(np.float32)
    # Between neighbouring floats the middle may round up, and would then cut nothing.
    return np.where(middles < ordered[gaps + 1], middles, ordered[gaps])


def _bin(values: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bins = np.zeros(values.shape, dtype=np.uint8)
    above = np.zeros((len(values), cuts.shape[1] + 1, values.shape[1] // 64), dtype=np.uint64)
    _fill_bins(values, cuts, bins, above)
    return np.ascontiguousarray(bins.T), above


@kernel()
def _fill_bins(values: np.ndarray, cuts: np.ndarray, bins: np.ndarray, above: np.ndarray) -> None:
    for column in range(values.shape[0]):
        for slot in range(values.shape[1]):
            value = values[column, slot]
            if not np.isnan(value):
                below = 0
                for cut in range(cuts.shape[1]):  # Vectorised counting beats bisection.
                    below += cuts[column, cut] < value
                bins[column, slot] = below + 1
                above[column, below, slot >> 6] |= np.uint64(1) << np.uint64(slot & 63)
        for level in range(cuts.shape[1], 0, -1):
            for word in range(above.shape[2]):
                above[column, level - 1, word] |= above[column, level, word]
