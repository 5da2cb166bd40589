"""Elements as features, made by hand so that no torch is needed."""

import numpy as np
import pytest
from msgspec.structs import replace

from shapeclf.features.elements import DONT_CARE, HIT, MISS, Canvas, Elements
from shapeclf.morphology.poses import Poses
from shapeclf.segment.isolate import Isolation, isolate
from shapeclf.synth.draw import draw_shape


def elements(weights, labels, side, poses, floor=0):
    count = len(labels)
    return Elements(
        ("a", "b"),
        tuple(f"e{n}" for n in range(count)),
        labels,
        np.float32(weights),
        np.zeros(count, np.float32),
        np.full(count, floor, np.float32),
        None,
        poses,
        Canvas(side),
        np.zeros(0, np.int64),
    )


@pytest.fixture
def random_elements():
    weights = np.random.default_rng(0).uniform(-1, 1, (3, 3, 3))
    return elements(weights * (abs(weights) > 0.2), (0, 0, 1), 8, Poses(4, False, 0))


def naive_match(canvas, weights):
    best, size = -np.inf, len(weights)
    for turn in range(4):
        image = np.rot90(canvas, turn) / 255
        for y, x in np.ndindex(len(image) - size + 1, len(image) - size + 1):
            window = image[y : y + size, x : x + size]
            hit, miss = (window - weights)[weights > 0], (window - weights)[weights < 0]
            best = max(best, hit.min() - miss.max())
    return 100 * (best + 2)


def test_features_follow_the_formula(random_elements):
    canvas = np.random.default_rng(1).integers(0, 256, (8, 8), np.uint8)
    each = [naive_match(canvas, weights) for weights in random_elements.weights]
    names = ["element.e1.anywhere", "match.a", "match.b"]
    expected = [each[1], max(each[:2]), each[2]]
    assert random_elements.measure([canvas], names)[0] == pytest.approx(expected, abs=0.02)
    assert random_elements.templates_behind(["match.a", "holes"]) == ["e0", "e1"]
    assert random_elements.without(["e2"]).measure([canvas], ["match.b"]) == -100


def test_a_corner_element_counts_and_marks_corners():
    corner = np.zeros((7, 7))
    corner[4:, 4:], corner[:2], corner[:, :2] = 1, -1, -1
    kind = elements([corner], (0,), 32, Poses(24, False, 0), floor=70)
    square, circle = (isolate(draw_shape(name), Isolation()) for name in ("square", "circle"))
    assert kind.compute([square, circle], ["element.e0.count"]).ravel().tolist() == [4, 0]
    frames = [m.lines[0] for m in kind.evidence(square, "element.e0.count") if m.role == "guide"]
    middle = np.add(square.box[:2], np.divide(square.box[2:], 2))
    offsets = np.array([frame[:4].mean(0) - middle for frame in frames])
    assert len(frames) == 4 and np.abs(offsets.mean(0)).max() < 6
    assert np.hypot(*offsets.T).min() > 0.35 * square.span


def test_pictures_tell_hit_miss_and_dont_care():
    picture = elements([[[1, -1], [0, 0]]], (0,), 4, Poses()).picture("e0")
    assert [tuple(picture[at]) for at in ((0, 0), (0, -1), (-1, 0))] == [HIT, MISS, DONT_CARE]


@pytest.mark.parametrize(
    "change",
    [
        {"weights": np.full((3, 3, 3), np.nan, np.float32)},
        {"weights": np.zeros((3, 9, 9), np.float32)},
        {"bias": np.zeros(2, np.float32)},
        {"labels": (1, 0, 0)},
        {"names": ("a", "a", "b")},
        {"alpha": -1.0},
        {"seen": np.zeros(1)},
    ],
)
def test_damage_is_refused(random_elements, change):
    with pytest.raises(ValueError):
        replace(random_elements, **change)
