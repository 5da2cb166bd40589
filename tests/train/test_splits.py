"""The splitter, on seeded random collections."""

from types import SimpleNamespace

import numpy as np
import pytest

from shapeclf.train.held_out import plan
from shapeclf.train.options import Options
from shapeclf.train.splits import holdout, link, split


@pytest.mark.parametrize("seed", range(20))
def test_folds_partition_the_rows_and_keep_groups_and_duplicates_whole(seed):
    random = np.random.default_rng(seed)
    count = random.integers(10, 120)
    labels = random.integers(random.integers(2, 6), size=count)
    people = [None if random.random() < 0.5 else random.integers(30) for _ in range(count)]
    pixels = random.integers(3 * count, size=count).tolist()
    rows = np.arange(count)
    folds = split(rows, labels, link(people, pixels), 5, seed)
    assert sorted(np.concatenate([check for _, check in folds])) == rows.tolist()
    for fit, check in folds:
        assert len(check) and sorted([*fit, *check]) == rows.tolist()
        for keys in (people, pixels):
            assert {keys[i] for i in fit} & {keys[i] for i in check} <= {None}


def test_a_rare_class_is_dealt_evenly():
    labels = np.array([0] * 150 + [1] * 3)
    folds = split(np.arange(153), labels, np.arange(153), 3, seed=0)
    assert [np.bincount(labels[check]).tolist() for _, check in folds] == [[50, 1]] * 3


@pytest.mark.parametrize("seed", range(5))
def test_neighbouring_rows_of_a_class_stay_in_one_fold(seed):
    rows = np.arange(200)
    for _, check in split(rows, rows // 50, rows, 5, seed):
        assert np.bincount(check // 50).tolist() == [10] * 4
        assert np.count_nonzero(~np.isin(check // 50 * 50 + (check + 1) % 50, check)) == 4


def test_a_holdout_leaves_every_class_to_learn():
    labels, groups = np.repeat([0, 0, 0, 1], 10), np.repeat(range(4), 10)
    for seed in range(8):
        fit, check = holdout(np.arange(40), labels, groups, 4, seed)
        assert set(labels[fit]) == {0, 1} and len(check) == 10
    assert holdout(np.arange(40), labels, 0 * groups, 4, 0) is None


@pytest.mark.parametrize(
    ("count", "has_test", "cv", "folds", "spared"),
    [
        (100, False, None, 5, 0),
        (100, True, None, 0, 0),
        (100, True, 3, 3, 0),
        (2500, False, None, 2, 0),
        (20_000, False, None, 1, 0),
    ],
)
def test_held_out_rows_are_never_learned_from(count, has_test, cv, folds, spared):
    rows = np.arange(count)
    samples = SimpleNamespace(train=rows, labels=rows % 2, groups=rows, val=[])
    found = plan(samples, has_test, Options(cv=cv))
    assert len(found.folds) == folds and len(found.rows) == count - spared
    for fit, check in found.folds + [(found.rows, found.spared)] * bool(spared):
        assert not np.intersect1d(fit, check).size
    assert all((check >= 50).all() for _, check in found.exclude_seen(rows < 50).folds)
