"""The one-layer trainer: accurate, and its elements look like the shapes."""

import cv2
import numpy as np
import pytest

pytest.importorskip("torch")

from shapeclf.errors import ShapeclfError
from shapeclf.morphology.poses import Poses
from shapeclf.nn.readable import ElementRecipe, learn_elements

RADII = np.hypot(*(np.indices((28, 28)) - 13.5))
DISC, RING = RADII <= 10, (RADII <= 10) & (RADII > 5)


def discs_and_rings(count, seed):
    labels = np.arange(count) % 2
    noise = np.random.default_rng(seed).normal(0, 0.03, (count, 28, 28))
    return ((np.array([DISC, RING])[labels] + noise).clip(0, 1) * 255).astype(np.uint8), labels


def polygons(count, seed):
    """Triangles (label 3) and squares (label 4), turned any way."""
    random, labels = np.random.default_rng(seed), 3 + np.arange(count) % 2
    canvases = np.zeros((count, 20, 20), np.uint8)
    for canvas, corners in zip(canvases, labels, strict=True):
        angles = 2 * np.pi * (random.random() + np.arange(corners) / corners)
        points = 9.5 + 8 * np.stack([np.cos(angles), np.sin(angles)], 1)
        cv2.fillPoly(canvas, [(16 * points).astype(np.int32)], 255, cv2.LINE_AA, 4)
    return canvases, labels


def test_defaults_recover_the_disc_and_the_ring():
    bank = learn_elements(*discs_and_rings(100, 0))
    canvases, labels = discs_and_rings(100, 1)
    assert (bank.predict(canvases) == labels).all()
    assert bank.classes.tolist() == [0, 1]
    for picture, shape in zip(bank.pictures(), (DISC, RING), strict=True):
        assert np.corrcoef(picture.ravel(), shape.ravel())[0, 1] > 0.9
    assert not (np.isfinite(bank.hit) & np.isfinite(bank.miss)).any()
    assert (np.isinf(bank.hit) & np.isinf(bank.miss)).any()


@pytest.mark.parametrize("options", [{}, {"alpha": None}, {"size": 13}])
def test_turned_shapes_need_few_elements(options):
    recipe = ElementRecipe(per_class=2, steps=40, poses=Poses(mirror=False), **options)
    bank = learn_elements(*polygons(60, 0), recipe)
    canvases, labels = polygons(40, 1)
    assert (bank.predict(canvases) == labels).mean() >= 0.95
    assert bank.hit.shape[1:] == (options.get("size", 20),) * 2


def test_the_seed_decides_and_progress_reaches_one():
    def learn(seed, progress=None):
        recipe = ElementRecipe(per_class=1, steps=4, poses=Poses(2), seed=seed)
        return learn_elements(*polygons(20, 0), recipe, progress).pictures()

    reports = []
    assert np.array_equal(learn(0, reports.append), learn(0))
    assert not np.array_equal(learn(0), learn(1))
    assert reports == sorted(reports) and reports[-1] == 1


def test_mistakes_are_named():
    canvases, labels = polygons(4, 0)
    with pytest.raises(ShapeclfError, match="two or more classes"):
        learn_elements(canvases, labels * 0)
    with pytest.raises(ShapeclfError, match="size 21 do not fit"):
        learn_elements(canvases, labels, ElementRecipe(size=21))
    with pytest.raises(ShapeclfError, match="per_class is 0"):
        ElementRecipe(per_class=0)
