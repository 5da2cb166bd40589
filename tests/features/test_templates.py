"""The first layer, pose matching, and what is learned from them."""

import cv2
import numpy as np
import pytest

from shapeclf.features.parts import learn_parts, outlines
from shapeclf.features.templates import poses as poses_module
from shapeclf.features.templates.angles import heading
from shapeclf.features.templates.bends import BENDS, bends
from shapeclf.features.templates.descriptor import Descriptor
from shapeclf.features.templates.learn import learn
from shapeclf.features.templates.poses import PolarPoses, join
from shapeclf.features.templates.sketch import TRANSFORM, sketch
from shapeclf.segment.isolate import Isolation, isolate
from shapeclf.synth.draw import draw_shape
from tests.drawings import HOOK, polygon
from tests.naive import templates as naive


def shape_of(image):
    return isolate(np.ascontiguousarray(image), Isolation())


def cells_of(spectrum):
    """Undo the Fourier transform, giving ``(rings, sectors, channels)``."""
    rings = spectrum.reshape(len(spectrum), -1, TRANSFORM.shape[-1])
    return np.einsum("wrc,sdwc->rsd", rings, TRANSFORM.conj()).real


@pytest.mark.parametrize("mirror", [False, True])
def test_matching_is_the_best_product_over_turned_sketches(mirror, monkeypatch):
    monkeypatch.setattr(poses_module, "TURNS", 24)  # One a sector, as the loops can do.
    random = np.random.default_rng(0)
    shapes = [shape_of(polygon(HOOK, random, wobble=0.3, turn=180)) for _ in range(4)]
    spectra = sketch(shapes, unstretch=False)
    rows = join(spectra, np.zeros((4, BENDS), np.float32))
    cells = [cells_of(spectrum) for spectrum in spectra]
    expected = [[naive.best_product(a, b, {False, mirror}) for b in cells[2:]] for a in cells[:2]]
    assert PolarPoses(mirror=mirror).match(rows[:2], rows[2:])[0] == pytest.approx(
        np.array(expected), abs=1e-4
    )


@pytest.mark.parametrize("unstretch", [False, True])
@pytest.mark.parametrize("pose", [0, 5, 13, 48, 79])
def test_a_pose_does_to_a_descriptor_what_it_does_to_the_image(pose, unstretch):
    image, poses = polygon(HOOK, size=200), PolarPoses()
    linear = poses.matrices[pose]
    moved = cv2.warpAffine(
        image, np.column_stack([linear, 99.5 - linear @ (99.5, 99.5)]), (200, 200)
    )
    plain, turned = Descriptor(unstretch=unstretch).describe([shape_of(image), shape_of(moved)])[
        :, None
    ]
    assert np.square(poses.apply(plain, np.array([pose])) - turned).sum() < 0.04
    assert poses.match(plain, turned)[1].item() == pose


def test_unstretching_makes_an_ellipse_a_circle():
    pair = [shape_of(draw_shape(name, rotation=25)) for name in ("circle", "ellipse")]
    kept, undone = (np.linalg.norm(np.subtract(*sketch(pair, u))) for u in (False, True))
    assert undone < 0.15 < 0.4 < kept


def test_bends_tell_a_toothed_margin_at_any_size():
    angles = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    toothed = (1 + 0.03 * np.sin(40 * angles)) * np.exp(1j * angles)
    large, small, smooth = bends(
        [
            shape_of(image)
            for image in (
                polygon(toothed, size=600),
                polygon(toothed, size=300),
                draw_shape("circle"),
            )
        ]
    )
    assert np.linalg.norm(large) == pytest.approx(1)
    assert large @ small > 0.95 > 0.8 > large @ smooth


def test_a_mixed_class_gets_the_spare_templates():
    random, names = np.random.default_rng(0), ["circle", "square", "triangle", "star"] * 8
    shapes = [shape_of(draw_shape(name, 96, 36, random.uniform(0, 360))) for name in names]
    labels, rows = (
        np.array([name != "circle" for name in names], int),
        Descriptor().describe(shapes),
    )
    learned = learn(rows, labels, np.ones(len(rows)), 4, PolarPoses(), seed=0)
    assert learned.labels.tolist() == [0, 1, 1, 1]
    closest = PolarPoses().match(learned.metric.apply(rows), learned.rows)[0].argmax(axis=1)
    assert len(set(zip(names, closest, strict=True))) == len(set(closest)) == 4


def test_parts_match_anywhere_and_owe_only_their_names_to_the_labels():
    names = ["circle", "star"] * 6
    lines = outlines([shape_of(draw_shape(name, rotation=17 * i)) for i, name in enumerate(names)])
    labels = np.arange(12) % 2
    parts, swapped = (
        learn_parts(lines, y, ["circle", "star"], seed=0) for y in (labels, 1 - labels)
    )
    assert np.array_equal(parts.points, swapped.points) and parts.names != swapped.names
    new = [shape_of(draw_shape(name, 300, 60, 33, (90, 200))) for name in ("star", "circle")]
    star, circle = parts.compute(new, [name for name in parts.names if "star" in name])
    assert (star - circle).max() > 60


def test_the_quick_arctangent_is_accurate():
    for x, y in [(1, 0), (0, -2), (3, 3), *np.random.default_rng(0).standard_normal((200, 2))]:
        assert 360 * heading(float(x), float(y)) == pytest.approx(
            np.degrees(np.arctan2(y, x)), abs=1e-3
        )
