"""The search for near-copies against slow twins, and the checks on what a model keeps of it."""

import numpy as np
import pytest

from shapeclf._util import neighbours
from shapeclf.model.seen import Seen
from shapeclf.model.signature import ANGLES, RINGS, signature, spectra
from shapeclf.train.copies import best_pose_distances, find_copies


def test_the_spill_tree_finds_close_pairs_across_its_leaves(monkeypatch):
    monkeypatch.setattr(neighbours, "LEAF", 100)
    random = np.random.default_rng(0)
    points = np.repeat(random.normal(size=(500, 40)), 2, axis=0) + random.normal(
        0, 0.01, (1000, 40)
    )
    assert (neighbours.nearest(points, 5)[:, 0] == np.arange(1000) ^ 1).all()


def test_the_best_pose_is_that_of_trying_every_turn_and_flip():
    random = np.random.default_rng(0)
    sizes, phases = random.random((6, RINGS, 4, 1)), random.uniform(0, 7, (6, RINGS, 4, 1))

    def rings(number, turn=0.0, way=1):
        angles = way * np.arange(ANGLES) * 2 * np.pi / ANGLES + turn
        return (sizes[number] * np.cos(np.arange(4)[:, None] * angles + phases[number])).sum(axis=1)

    series = spectra(np.array([rings(number) for number in range(6)]))
    poses = [(turn, way) for turn in np.linspace(0, 2 * np.pi, 360) for way in (1, -1)]
    slow = [min(np.linalg.norm(series[0] - spectra(rings(n, *p))) for p in poses) for n in range(6)]
    assert best_pose_distances(series[:1], series[None])[0] == pytest.approx(slow, abs=0.005)


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("size", [(1, 1), (1, 900), (900, 2, 3), (300, 300)])
def test_few_odd_or_flat_images_are_no_fault(count, size):
    random = np.random.default_rng(0)
    images = [random.integers(0, 1 + 60 * n, size, np.uint8) for n in range(count)]
    copies = find_copies(range(count), list(map(signature, images)), np.arange(count) % 2)
    assert len(copies.groups) == count


@pytest.mark.parametrize(
    "fields",
    [
        {"fingerprints": np.int64([2, 1])},
        {"hashes": np.zeros((1, 2, 32), np.uint8)},
        {"hashes": np.zeros((0, 2, 31), np.uint8)},
        {"hashes": np.zeros((0, 2, 32), np.int8)},
        {"hashes": np.zeros((1, 2, 32), np.uint8), "tolerances": np.int8([[0, 99]])},
    ],
)
def test_damaged_hashes_are_refused(fields):
    with pytest.raises(ValueError, match=r"fingerprints|hashes|tolerances"):
        Seen(**fields)
