"""The distance from a class's subspaces, against least squares."""

import numpy as np
import pytest
from msgspec.structs import replace

from shapeclf.features.templates.metric import Metric
from shapeclf.features.templates.subspaces import Subspaces, ambiguity


def naive_error(subspaces, row, label):
    cluster = subspaces.labels.index(label)
    offset, axes = row - subspaces.means[cluster], subspaces.directions[cluster].T.astype(float)
    residual = offset - axes @ np.linalg.lstsq(axes, offset)[0]
    return residual @ residual / subspaces.scales[cluster]


@pytest.fixture
def case():
    random, labels = np.random.default_rng(0), np.arange(60) % 2
    rows = np.float32(0.1 * random.normal(size=(60, 40)) + labels[:, None] * 0.2)
    metric = Metric((np.diag(np.float32(random.uniform(0.2, 3, 40))),), rows.mean(axis=0))
    matches = random.uniform(60, 80, (20, 2))
    return (
        Subspaces.fit_both(rows[:40], labels[:40], metric),
        rows[40:],
        labels[40:],
        metric,
        matches,
    )


def test_strangeness_joins_the_plain_and_the_whitened_error(case):
    fitted, rows, labels, metric, matches = case
    plain, whitened = (
        np.array([naive_error(own, *pair) for pair in zip(some, labels, strict=True)])
        for own, some in ((fitted, rows), (fitted.whitened, metric.apply(rows)))
    )
    expected = plain**0.4 * whitened**0.6 * ambiguity(matches) ** 0.5
    assert fitted.strangeness(*case[1:]) == pytest.approx(expected, rel=0.02)
    stored_before = Subspaces(fitted.labels, fitted.means, fitted.directions, fitted.scales)
    assert stored_before.strangeness(*case[1:]) == pytest.approx(plain * ambiguity(matches), 0.02)


def test_a_slight_difference_stays_slight_however_it_whitens(case):
    fitted, _, _, metric, _ = case
    fitted = replace(fitted, whitened=replace(fitted.whitened, scales=np.float32([1e-5, 1e-5])))
    clear = np.array([[90.0, 10], [10, 90]])
    assert (
        fitted.strangeness(fitted.means + 0.01, np.arange(2), metric, clear).max() < fitted.slight
    )
