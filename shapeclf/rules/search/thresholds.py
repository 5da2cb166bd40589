"""Put thresholds in the middle of their gaps, with as few digits as will do."""

import math
from functools import lru_cache

import numpy as np

from shapeclf._util.jit import kernel
from shapeclf.rules.search.bitsets import Flow, pop_lowest
from shapeclf.rules.search.table import BinnedTable
from shapeclf.rules.tree import MAX_THRESHOLD, Op

_SLACK = 0.15  # How far rounding may move a threshold from the middle, as a share of the gap.


@kernel()
def find_gap(
    table: BinnedTable, flow: Flow, gene: int, column: int, above: int
) -> tuple[float, float]:
    """The nearest values below and above a threshold, of the rows that hang on its condition.

    A side with no such row, as where the condition only picks out missing values, is infinite.
    """
    low, high = -np.inf, np.inf
    for word in range(len(table.weights)):
        bits = flow.wants_true[gene, word] | flow.wants_false[gene, word]
        upper = flow.truth[gene, word] if above else ~flow.truth[gene, word]
        while bits:
            bit, bits = pop_lowest(bits)
            value = table.values[column, 64 * word + bit]
            is_upper = (upper >> np.uint64(bit)) & np.uint64(1)
            low = value if not is_upper and value > low else low
            high = value if is_upper and value < high else high
    return low, high


@lru_cache(maxsize=4096)
def round_in_gap(low: float, high: float) -> float:
    """The shortest decimal near the middle that is above `low` and below `high` as a float32.

    If the two are neighbouring floats there is none, and the answer is `low`.

    >>> round_in_gap(0.62, 0.97), round_in_gap(228.4, 239.1), round_in_gap(-3.0, 4.0)
    (0.8, 234.0, 0.0)
    """
    middle = (low + high) / 2
    coarsest = -math.floor(math.log10(max(abs(low), abs(high)))) - 1
    for digits in range(coarsest, coarsest + 11):
        value = round(middle, digits) + 0.0  # Adding zero turns -0.0 into 0.0.
        if abs(value - middle) <= _SLACK * (high - low) and low < float(np.float32(value)) < high:
            return value
    return float(str(np.float32(low)))


def place(low: float, high: float, *, above: bool, whole: bool) -> tuple[Op, float]:
    """The operator and threshold that part `low` from `high`, true on the side `above` says.

    Counts are compared with whole numbers.

    >>> place(0.0, 1.0, above=True, whole=True), place(3.0, 4.0, above=False, whole=True)
    (('>=', 1.0), ('<=', 3.0))
    >>> place(0.0, 1.0, above=True, whole=False)
    ('>', 0.5)
    """
    if math.isinf(low):
        high = 0.0 if math.isinf(high) else high
        low = max(high - 2 * abs(high) - 1, -MAX_THRESHOLD)
    elif math.isinf(high):
        high = min(low + 2 * abs(low) + 1, MAX_THRESHOLD)
    if whole and high - low <= 5 and abs(low) < 2**23:
        last = (low + high - 1) // 2
        return (">=", last + 1) if above else ("<=", last)
    value = round_in_gap(low, high)
    return (">" if above else "<" if float(np.float32(value)) > low else "<="), value
