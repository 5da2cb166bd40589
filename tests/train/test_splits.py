"""The splitter, on seeded random collections."""

import numpy as np
import pytest

from shapeclf.train.splits import link, split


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
