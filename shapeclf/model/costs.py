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

    Where there is a class ``defective``, it stands for every fault: its cost holds for the named
    ones too, and a true class that the model lacks is taken for it.

    >>> cost_matrix(parse_costs("bad:good=50"), ["bad", "good"])
    array([[ 0., 50.],
           [ 1.,  0.]])
    """
    matrix = 1 - np.eye(len(classes))
    for cost in sorted(costs, key=lambda one: one.truth != DEFECTIVE):
        truth = DEFECTIVE if cost.truth not in classes and DEFECTIVE in classes else cost.truth
        for name in (truth, cost.guess):
            if name not in classes:
                remedy = suggest(name, classes)
                raise ShapeclfError(f"The cost {cost} names no class {name!r}. {remedy}")
        if truth == cost.guess:
            raise ShapeclfError(f"The cost {cost} is not of a mistake. Name two different classes.")
        is_meant = [
            name == truth or (truth == DEFECTIVE and name != cost.guess) for name in classes
        ]
        matrix[is_meant, classes.index(cost.guess)] = cost.amount
    return matrix
