"""What mistakes cost, and which class is the one that passes."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.rules.parse import suggest

DEFECTIVE = "defective"
LEAST, MOST = 1e-6, 1e6


class Cost(msgspec.Struct, frozen=True):
    """What it costs to answer ``guess`` for a part of the class ``truth``. Others cost 1."""

    truth: str
    guess: str
    amount: Annotated[float, msgspec.Meta(ge=LEAST, le=MOST)]

    def __repr__(self) -> str:
        return f"{self.truth}:{self.guess}={self.amount:g}"


def parse_costs(texts: Iterable[str] | str) -> tuple[Cost, ...]:
    """Read mistakes with their costs.

    >>> parse_costs(["bad:good=50"])[0].amount
    50.0
    """
    return tuple(map(_parse, [texts] if isinstance(texts, str) else texts))


def _parse(text: str) -> Cost:
    mistake, _, number = text.rpartition("=")
    truth, _, guess = (part.strip() for part in mistake.partition(":"))
    try:
        amount = float(number)
    except ValueError:
        amount = np.nan
    if not (truth and guess and LEAST <= amount <= MOST):
        raise ShapeclfError(
            f"The cost {text!r} is not TRUE:GUESS=N with N from {LEAST:f} to {MOST:,.0f}. "
            "Write bad:good=50 if a bad part called good costs 50 times the reverse."
        )
    return Cost(truth, guess, amount)


def cost_matrix(costs: Sequence[Cost], classes: Sequence[str]) -> np.ndarray:
    """The cost of each true class (row) and guess (column). Unknown classes are refused.

    ``defective`` stands for every class but the other one that is named. Where it is a class, a
    true class that the model lacks is taken for it.

    >>> cost_matrix(parse_costs("bad:good=50"), ["bad", "good"])
    array([[ 0., 50.],
           [ 1.,  0.]])
    """
    matrix = 1 - np.eye(len(classes))
    for cost in sorted(costs, key=lambda one: DEFECTIVE not in (one.truth, one.guess)):
        truth = DEFECTIVE if cost.truth not in classes and DEFECTIVE in classes else cost.truth
        for name in (truth, cost.guess):
            if name not in (*classes, DEFECTIVE):
                remedy = suggest(name, classes)
                raise ShapeclfError(f"There is no class {name!r} for the cost {cost}. {remedy}")
        if truth == cost.guess:
            raise ShapeclfError(f"The cost {cost} is not of a mistake. Name two different classes.")
        rows, columns = (
            [name != other and own in (name, DEFECTIVE) for name in classes]
            for own, other in ((truth, cost.guess), (cost.guess, truth))
        )
        matrix[np.ix_(rows, columns)] = cost.amount
    return matrix


def deviation_limit(
    held_out: np.ndarray, costs: Sequence[Cost], classes: Sequence[str], good: str
) -> float:
    """The deviation past which a part is stopped, given that of good parts which were held out.

    It is 1 when an escape costs as much as a false reject. Nobody knows how unseen faults are
    spread, so the share of false rejects is made to follow the root of the ratio of the two costs.

    >>> goods, classes = np.linspace(0.5, 1, 99), ["defective", "good"]
    >>> [deviation_limit(goods, parse_costs(f"defective:good={n}"), classes, "good")
    ...  for n in (0.1, 1, 100)]
    [1.07, 1.0, 0.95]
    """
    matrix, own = cost_matrix(costs, classes), classes.index(good)
    escape, reject = (max(set(some) - {0, 1}, default=1) for some in (matrix[:, own], matrix[own]))
    if (ratio := escape / reject) <= 1:  # An exponential tail, of which 1 leaves about e to the -4.
        return float(f"{1 - abs(1 - np.median(held_out)) / 4 * np.log(ratio) / 2:.3g}")
    rejected = max(np.mean(held_out > 1), 1 / (len(held_out) + 1)) * ratio**0.5
    lowest = min(np.quantile(held_out, 1 - min(rejected, 0.5)), 1)
    return float(f"{lowest + (1 - lowest) / ratio:.3g}")
