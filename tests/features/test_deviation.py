"""The parts of the deviation: its kernel, and the poses that it finds."""

import numpy as np
import pytest

from shapeclf.features.deviation.nearest import distances, interleaved
from shapeclf.features.deviation.placing import learn_alignment
from shapeclf.segment.isolate import Isolation, isolate
from shapeclf.synth.parts import PARTS, photograph
from tests.naive import patches


@pytest.mark.parametrize(("goods", "channels"), [(3, 7), (70, 5)])
def test_patch_distances_are_those_of_plain_loops(goods, channels):
    random = np.random.default_rng(goods)
    memory = random.integers(256, size=(goods, channels, 10, 14), dtype=np.uint8)
    part = random.integers(256, size=(channels, 20, 28), dtype=np.uint8)
    weights = random.uniform(1, 3, channels).astype(np.float32)
    found = distances(interleaved(memory), part, weights)[..., :goods]
    np.testing.assert_allclose(found, patches.distances(memory, part, weights), rtol=1e-4)


def shape_of(part, random, pose=None, is_flipped=False):
    pixels = photograph(PARTS[part], "good", random, (200, 200), pose)
    return isolate(pixels[::-1].copy() if is_flipped else pixels, Isolation())


def test_a_keyway_decides_among_thirty_angles():
    random = np.random.default_rng(0)
    alignment, _ = learn_alignment([shape_of("sprocket", random) for _ in range(8)], *[None] * 3)
    angles = random.uniform(0, 2 * np.pi, 12)
    found = [alignment.find(shape_of("sprocket", random, (0.1j, one))).angle for one in angles]
    errors = np.exp(1j * (found - angles))
    assert np.abs(np.angle(errors / errors[0])).max() < 0.01


@pytest.mark.parametrize("has_both_faces", [False, True])
def test_a_part_may_lie_on_its_other_face_only_if_good_ones_do(has_both_faces):
    random = np.random.default_rng(1)
    shapes = [shape_of("lever", random, None, has_both_faces and n % 2) for n in range(8)]
    alignment, _ = learn_alignment(shapes, *[None] * 3)
    flipped = shape_of("lever", random, is_flipped=True)
    assert (alignment.misfit(flipped, alignment.find(flipped)) < 0.01) == has_both_faces


@pytest.mark.parametrize(
    ("part", "shift", "turn", "is_loose"),
    [("sprocket", 0.02, 0.02, False), ("sprocket", 0, 3, True), ("ring", 0.2, 0, True)],
)
def test_a_little_play_is_a_fixture_and_more_is_not(part, shift, turn, is_loose):
    random = np.random.default_rng(2)
    poses = [(shift * complex(x, y), turn * a) for x, y, a in random.uniform(-1, 1, (10, 3))]
    alignment, _ = learn_alignment([shape_of(part, random, pose) for pose in poses], *[None] * 3)
    assert alignment.is_loose == is_loose
