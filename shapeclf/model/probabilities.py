"""A probability for every class, from a model's confidence in one."""

import numpy as np

from shapeclf.model.columns import match_table
from shapeclf.model.model import BaseModel
from shapeclf.model.prediction import Prediction

SOFTNESS = 3.0  # Points of template match that make one rival e times as likely as another.
MARGIN = 1e-6  # Keeps the guess strictly ahead.


def predict_proba(model: BaseModel, prediction: Prediction) -> np.ndarray:
    """The chance of each of the model's classes; the guess has the highest.

    The guess gets its confidence, raised to an even share if it is under that. The others share
    the rest: by their template matches where the rules read those, and else by their training
    counts. Without a guess, the chances are the classes' shares of the training set.
    """
    weights = np.array(model.record.counts, float)
    if prediction.guess is None or prediction.confidence is None or prediction.values is None:
        return weights / weights.sum()
    columns = dict(zip(model.names, prediction.values[:, None], strict=True))
    if (matches := match_table(columns, model.classes)) is not None:
        weights = np.exp(matches[0].astype(float) / SOFTNESS)
    guess = model.classes.index(prediction.guess)
    own = max(prediction.confidence, 1 / len(weights) + 2 * MARGIN)
    rivals = _share(1 - own, np.delete(weights, guess), own - MARGIN)
    return np.insert(rivals, guess, own)


def _share(total: float, weights: np.ndarray, most: float) -> np.ndarray:
    """Divide by weights, and then even out just enough that no share passes ``most``.

    >>> _share(0.6, np.array([5.0, 1.0]), most=0.4).round(2)
    array([0.4, 0.2])
    """
    even = total / len(weights)
    shares = total * weights / weights.sum() if weights.any() else np.full(len(weights), even)
    if shares.max() <= most:
        return shares
    return even + (shares - even) * (most - even) / (shares.max() - even)
