"""Whether a model can be told from always naming the commonest class."""

import numpy as np
from msgspec.structs import replace

from shapeclf._util.sampling import class_weights
from shapeclf.model.model import BaseModel
from shapeclf.train.compare import mcnemar_z

CLEAR = 2.0  # Standard errors; validation chose the model, which flatters it.
CLEAR_HELD_OUT = 1.0


def is_guesswork(
    right: np.ndarray, truth: np.ndarray, clear: float = CLEAR, has_costs: bool = False
) -> bool:
    """McNemar's test of some verdicts against the commonest class, in which rare classes count.

    A flawless record passes however short it is. Costs give up right answers of one class for
    another's on purpose, so with them all classes weigh the same.

    >>> truth = np.repeat([0, 1], [90, 10])
    >>> is_guesswork(np.arange(100) < 91, truth), is_guesswork(np.arange(100) < 98, truth)
    (True, False)
    """
    commonest = truth == np.bincount(truth).argmax()
    weights = class_weights(truth) ** (2 if has_costs else 1)
    return not right.all() and mcnemar_z(right, commonest, weights) < clear


def with_verdict(model: BaseModel) -> BaseModel:
    """Also test the held-out answers, which guided no choice and so need to lead by less."""
    if (scores := model.record.held_out) is None:
        return model
    guessed = scores.confusion[:, :-1]
    truth, guesses = np.divmod(np.repeat(np.arange(guessed.size), guessed.ravel()), len(guessed))
    right, has_costs = truth == guesses, bool(model.record.costs)
    if len(np.unique(truth)) < 2 or not is_guesswork(right, truth, CLEAR_HELD_OUT, has_costs):
        return model
    marked = replace(model.classifier, is_guesswork=True)
    sizes = tuple(marked if one is model.classifier else one for one in model.sizes)
    return replace(model, classifier=marked, sizes=sizes)
