"""Give one condition the best column and cut, with the rest of its list held still."""

from typing import Any

import numpy as np

from shapeclf._util.jit import helper
from shapeclf.rules.search.bitsets import (
    ABOVE,
    BLANK,
    COLUMN,
    CUT,
    Flow,
    look_up,
    pop_lowest,
)
from shapeclf.rules.search.table import BinnedTable

_NEAR_COST = 0.4  # The share of an error that a right row costs when it sits on a threshold.
_NEAR_CREDIT = 0.2  # The share forgiven when a wrong row does.
_REACH = 0.7  # The distance, in class spreads, at which both have fallen to an eighth.
_FAINT_COST = 0.25  # Of one error, for a threshold that all rows lie within a grain of.
_SCAN_ROWS = 200  # All columns are scanned on this many right rows, and as many wrong ones.
_SHORTLIST = 3  # This many are then tried on all rows.


@helper()
def condition_of(genes: np.ndarray, gene: int) -> tuple[Any, Any, Any]:
    """A gene's column, cut and direction, widened so that what takes them is compiled once."""
    return np.int64(genes[gene, COLUMN]), np.int64(genes[gene, CUT]), np.int64(genes[gene, ABOVE])


@helper()
def gather(
    table: BinnedTable, flow: Flow, gene: int, lean: float, slots: np.ndarray, gains: np.ndarray
) -> tuple[int, int]:
    """List the slots that hang on a condition, and what each gains by its being true.

    Gains in favour are multiplied by `lean`. Returns the number of slots that are wrong as
    things stand, which come first, and the number in all.
    """
    truth, wants_true, wants_false = flow.truth, flow.wants_true, flow.wants_false
    wrong = count = 0
    for right in range(2):
        wrong = count
        for word in range(truth.shape[1]):
            true = truth[gene, word] if right else ~truth[gene, word]
            bits = (wants_true[gene, word] & true) | (wants_false[gene, word] & ~true)
            while bits:
                bit, bits = pop_lowest(bits)
                wanted = (wants_true[gene, word] >> np.uint64(bit)) & np.uint64(1)
                slots[count] = 64 * word + bit
                gains[count] = table.weights[word] * (lean if wanted else -1.0)
                count += 1
    return wrong, count


@helper(fastmath={"reassoc", "arcp"})
def condition_cost(
    table: BinnedTable, column: int, cut: int, above: int, slots: np.ndarray, gains: np.ndarray
) -> tuple[float, float]:
    """The weight of the slots that a condition gets wrong, and the cost of its margin.

    The cost of a row falls with the cube of its distance from the threshold, measured in the
    spread of its class. That tail is long enough to rank conditions that make no mistakes.
    A condition that rests on differences too fine to see costs a little more, however steady.
    """
    values, sharpness, labels = table.values, table.sharpness, table.labels
    threshold = table.cuts[column, cut]
    error, margin = 0.0, table.prices[column]
    grain, faint = table.grains[column], 0
    for i in range(len(slots)):
        value, gain = values[column, slots[i]], gains[i]
        true = value > threshold if above else value <= threshold
        right = true == (gain > 0)
        distance = abs(value - threshold) * sharpness[column, labels[slots[i]]] / _REACH
        nearness = 1 / (1 + distance) ** 3 if distance >= 0 else 0.0  # NaN is never near.
        error += 0.0 if right else abs(gain)
        margin += abs(gain) * nearness * (_NEAR_COST if right else -_NEAR_CREDIT)
        faint += abs(value - threshold) < grain
    return error, margin + _FAINT_COST * (faint / max(len(slots), 1)) ** 4


@helper(allocates=True)
def _scan(table: BinnedTable, slots: np.ndarray, gains: np.ndarray, wrong: int) -> np.ndarray:
    """For every column, the most that any of its cuts gains, estimated on a sample."""
    bins, columns = table.bins, table.bins.shape[1]
    histogram = np.zeros((table.cuts.shape[1] + 2, columns), dtype=np.float32)
    for start, stop in ((0, wrong), (wrong, len(slots))):
        step = 1 + (stop - start) // (_SCAN_ROWS + 1)
        for i in range(start + int(np.random.random() * step), stop, step):
            slot, gain = slots[i], np.float32(gains[i] * step)
            for column in range(columns):
                histogram[bins[slot, column], column] += gain
    total = np.zeros(columns, dtype=np.float32)
    most = np.zeros(columns, dtype=np.float32)
    least = np.zeros(columns, dtype=np.float32)
    for level in range(1, len(histogram)):
        for column in range(columns):
            total[column] += histogram[level, column]
            most[column] = max(most[column], total[column])
            least[column] = min(least[column], total[column])
    for column in range(columns):
        gain = max(most[column], total[column] - least[column])
        most[column] = gain if gain > max(total[column], 0) + 1e-3 else 0
    return most


@helper(allocates=True)
def _best_cut(
    table: BinnedTable, column: int, slots: np.ndarray, gains: np.ndarray
) -> tuple[int, int]:
    """The cut and direction that gain most; of a run of equal cuts, the one nearest its middle."""
    bins, cuts = table.bins, table.cuts
    histogram = np.zeros(cuts.shape[1] + 2)
    for i in range(len(slots)):
        histogram[bins[slots[i], column]] += gains[i]
    total = 0.0
    for level in range(1, len(histogram)):
        total += histogram[level]
    below, best, first, above = 0.0, -np.inf, 0, 0
    for cut in range(cuts.shape[1]):
        below += histogram[cut + 1]
        if max(below, total - below) > best and cuts[column, cut] < np.inf:
            best, first, above = max(below, total - below), cut, int(total - below > below)
    last = first
    while last + 1 < cuts.shape[1] and histogram[last + 2] == 0 and cuts[column, last + 1] < np.inf:
        last += 1
    middle = cuts[column, first] / 2 + cuts[column, last] / 2
    while first < last and cuts[column, first + 1] - middle < middle - cuts[column, first]:
        first += 1
    return first, above


@helper(allocates=True)
def _shortlist(scores: np.ndarray, skip: float) -> list[int]:
    """The few best columns, and many that tie for the top: only margins tell those apart."""
    chosen, top = [0][:0], 0.0  # Numba needs to see the type of an empty list.
    while True:
        column = 0
        for other in range(len(scores)):
            column = other if scores[other] > scores[column] else column
        score, scores[column] = scores[column], 0
        if score <= 0 or len(chosen) >= (_SHORTLIST if score < top * 0.9999 else 10 * _SHORTLIST):
            return chosen
        if np.random.random() >= skip:
            chosen.append(column)
            top = max(top, score)


@helper(allocates=True)
def refit(
    table: BinnedTable, genes: np.ndarray, flow: Flow, gene: int, lean: float, skip: float
) -> bool:
    """Replace a condition of a routed genome if a cheaper one is found, and say whether it was.

    A `lean` above 1 favours being true, leaving false alarms for a further condition to stop.
    Each column is passed over with probability `skip`, so that offspring differ.
    """
    all_slots = np.empty(len(table.labels), dtype=np.uint32)
    all_gains = np.empty(len(table.labels), dtype=np.float32)
    wrong, count = gather(table, flow, gene, lean, all_slots, all_gains)
    slots, gains = all_slots[:count], all_gains[:count]
    column, cut, above = condition_of(genes, gene)
    cheapest, changed = np.inf, False
    if column != BLANK:
        error, margin = condition_cost(table, column, cut, above, slots, gains)
        cheapest = error + margin - 1e-9
    for column in _shortlist(_scan(table, slots, gains, wrong), skip):
        cut, above = _best_cut(table, column, slots, gains)
        error, margin = condition_cost(table, column, cut, above, slots, gains)
        flow.evaluations[1] += 1
        if error + margin < cheapest:
            cheapest, changed = error + margin, True
            genes[gene, COLUMN], genes[gene, CUT], genes[gene, ABOVE] = column, cut, above
    look_up(table, genes, flow, gene)
    return changed
