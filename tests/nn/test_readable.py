"""The one-layer trainer: accurate, and its elements look like the shapes."""

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

pytest.importorskip("torch")

from shapeclf.errors import ShapeclfError
from shapeclf.morphology.poses import Poses
from shapeclf.nn import readable
from shapeclf.nn.readable import ElementRecipe, learn_elements
from shapeclf.nn.recipe import ONE_LAYER

RADII = np.hypot(*(np.indices((28, 28)) - 13.5))
DISC, RING = RADII <= 10, (RADII <= 10) & (RADII > 5)
VALIDATION = np.arange(10)


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(readable, "EPOCH_STEPS", 10)
    monkeypatch.setattr(readable, "SAMPLE_BATCHES", 3)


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
    bank = learn_elements(*discs_and_rings(100, 0), VALIDATION)
    canvases, labels = discs_and_rings(100, 1)
    assert (bank.predict(canvases) == labels).all()
    assert bank.classes.tolist() == [0, 1]
    for picture, shape in zip(bank.pictures(), (DISC, RING), strict=True):
        assert np.corrcoef(picture.ravel(), shape.ravel())[0, 1] > 0.9
    assert not (np.isfinite(bank.hit) & np.isfinite(bank.miss)).any()
    assert (np.isinf(bank.hit) & np.isinf(bank.miss)).any()


@pytest.mark.parametrize("options", [{}, {"alpha": None}, {"size": 13}])
def test_turned_shapes_need_few_elements(options):
    elements = ElementRecipe(per_class=2, poses=Poses(mirror=False), **options)
    bank = learn_elements(*polygons(60, 0), VALIDATION, elements, replace(ONE_LAYER, epochs=4))
    canvases, labels = polygons(40, 1)
    assert (bank.predict(canvases) == labels).mean() >= 0.95
    assert bank.hit.shape[1:] == (options.get("size", 20),) * 2


def learn(seed=0, **options):
    elements = ElementRecipe(per_class=1, poses=Poses(2))
    recipe = replace(ONE_LAYER, epochs=3, enough=0, seed=seed)
    return learn_elements(*polygons(30, 0), VALIDATION, elements, recipe, **options).pictures()


def test_the_seed_decides_and_an_interrupted_run_resumes_to_the_same_elements(tmp_path):
    def interrupt(at):
        if at.done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn(checkpoint=tmp_path / "run", progress=interrupt)
    reports = []
    assert np.array_equal(learn(checkpoint=tmp_path / "run", progress=reports.append), learn())
    assert len(reports) == 20 and reports[-1].done == 1
    assert not np.array_equal(learn(), learn(1))


@pytest.mark.parametrize("options", [{}, {"alpha": None}, {"size": 17}, {"faint": 2}])
def test_the_bank_scores_as_the_layer_did(options):
    canvases, labels = polygons(6, 0)
    elements = ElementRecipe(per_class=1, poses=Poses(4), **options)
    layer = readable.ElementLayer(canvases, labels, np.arange(6), elements, 0)
    expected = layer.scores(np.arange(6)).numpy()
    np.testing.assert_allclose(layer.bank().scores(canvases), expected, atol=1e-3)


def test_mistakes_are_named():
    canvases, labels = polygons(20, 0)
    with pytest.raises(ShapeclfError, match="two or more classes"):
        learn_elements(canvases, labels * 0, VALIDATION)
    with pytest.raises(ShapeclfError, match="size 21 do not fit"):
        learn_elements(canvases, labels, VALIDATION, ElementRecipe(size=21))
    with pytest.raises(ShapeclfError, match="per_class is 0"):
        ElementRecipe(per_class=0)
