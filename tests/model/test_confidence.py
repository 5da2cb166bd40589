"""The confidence curve, against a general optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from shapeclf.model.confidence import Calibration


@pytest.mark.parametrize("seed", range(12))
def test_the_curve_is_the_best_without_negative_weights(seed):
    random, count = np.random.default_rng(seed), [5, 60, 2000][seed % 3]
    evidence = random.normal(size=(count, 3)) @ random.normal(size=(3, 3))
    right = random.random(count) < expit(evidence @ random.normal(size=3) + seed // 2)
    wins = right.sum()
    target = np.where(right, (wins + 1) / (wins + 2), 1 / (count - wins + 2))

    def loss(weights):
        odds = evidence @ weights[:3] + weights[3]
        return np.sum(np.logaddexp(0, odds) - target * odds) + np.sum(weights[:3] ** 2) / 2

    best = minimize(loss, np.zeros(4), bounds=[(0, None)] * 3 + [(None, None)])
    fitted = Calibration.fit(evidence, right)
    assert min(fitted.weights) >= 0
    assert loss(np.array([*fitted.weights, fitted.bias])) <= best.fun + 1e-3
