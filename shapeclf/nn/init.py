"""Starting weights: the paper's variance rule and the alternatives it compares."""

import math
from collections.abc import Callable

import numpy as np
from torch import Tensor

from shapeclf.errors import ShapeclfError

# alpha: (a, b), where the variance ratio is a / n**b.
VARIANCE_FITS = {
    0.0: (1.0, 1.0),
    0.5: (1.32, 0.95),
    1.0: (1.44, 0.74),
    2.0: (0.82, 0.32),
    math.inf: (0.60, 0.24),
}
ALTERNATIVES: dict[str, Callable[[Tensor], Tensor]] = {
    "uniform-0.01": lambda weight: weight.uniform_(-0.01, 0.01),
    "uniform-1": lambda weight: weight.uniform_(-1, 1),
    "normal-0.1": lambda weight: weight.normal_(0, 0.1),
    "normal-1": lambda weight: weight.normal_(0, 1),
    "half-normal": lambda weight: weight.normal_(0, 1).abs_(),
    "constant-0.01": lambda weight: weight.fill_(0.01),
}
INITIALISATIONS = ("paper", *ALTERNATIVES)


def variance_ratio(alpha: float | None, cells: int) -> float:
    """Return Var(soft maximum of ``cells`` normal values) / Var(one value); None is the hard one.

    Between the paper's fits, the logarithm is linear in alpha up to 2 and in 1/alpha beyond.

    >>> round(variance_ratio(0, 9), 3), round(variance_ratio(None, 9), 3)
    (0.111, 0.354)
    """
    alpha = math.inf if alpha is None else abs(alpha)
    logs = [math.log(a / cells**b) for a, b in VARIANCE_FITS.values()]
    if alpha <= 2:
        return math.exp(np.interp(alpha, list(VARIANCE_FITS)[:-1], logs[:-1]))
    return math.exp(np.interp(1 / alpha, [0, 0.5], [logs[-1], logs[-2]]))


def fill(weight: Tensor, init: str, variance: float, signed: bool = True) -> None:
    """Fill ``weight`` in place. ``"paper"`` is a normal, or half-normal, of that ``variance``."""
    if init not in INITIALISATIONS:
        raise ShapeclfError(f"init={init!r} is unknown; use one of {', '.join(INITIALISATIONS)}.")
    weight = weight.detach()
    if init != "paper":
        ALTERNATIVES[init](weight)
    elif signed:
        weight.normal_(0, math.sqrt(variance))
    else:
        weight.normal_(0, math.sqrt(variance / (1 - 2 / math.pi))).abs_()
