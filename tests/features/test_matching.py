import tracemalloc

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shapeclf.errors import ShapeclfError
from shapeclf.features.bank import corner_bank, image_bank
from shapeclf.features.matching import base, make_matcher
from shapeclf.features.matching.pruned import PrunedMatcher
from tests.naive import matching as naive


def random_image(rng, height, width):
    noise = rng.integers(0, 256, (height, width), np.uint8)
    smooth = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 4), None, 0, 255, cv2.NORM_MINMAX)
    blobs = cv2.GaussianBlur(np.where(smooth > 128, 255, 0).astype(np.uint8), (0, 0), 0.7)
    kinds = [
        noise,
        smooth,
        blobs,
        blobs // 2 + 40,
        np.clip(blobs + rng.normal(0, 8, blobs.shape), 0, 255),
        np.where(noise > 252, 255, 0),
        np.where(noise > 127, 255, 0),
        np.full_like(noise, rng.choice([0, 1, 77, 254, 255])),
    ]
    return kinds[rng.integers(len(kinds))].astype(np.uint8)


def random_bank(rng):
    count, (height, width) = rng.choice([1, 7, 32, 49, 90, 200]), rng.integers(2, 25, 2)
    match rng.integers(4):
        case 0:
            return np.array([random_image(rng, height, width) for _ in range(count)])
        case 1:
            return image_bank(random_image(rng, *rng.integers(2, 16, 2)), count).templates
        case _:
            return corner_bank(rng.uniform(10, 180), width, count, rng.random() < 0.5).templates


def assert_exact(matcher, image, grid, quantile, spacing):
    table = naive.costs(image, matcher.templates)
    best = matcher.best(image, grid)
    assert_array_equal(best.cost, naive.cells(table, grid))
    assert_array_equal(table[best.y, best.x, best.template], best.cost)

    # A ceiling that some window just meets puts every bound to the test.
    ceiling = np.quantile(table.min(2), quantile, method="lower")
    anywhere, peaks = matcher.survey(image, ceiling, spacing)
    found = list(zip(peaks.x, peaks.y, peaks.template, strict=True))
    assert found == naive.peaks(table, ceiling, spacing)
    assert anywhere.cost == table.min()


@pytest.mark.parametrize("seed", range(80))
def test_pruning_is_exact_for_any_bank_and_image(seed):
    rng = np.random.default_rng(seed)
    templates = random_bank(rng)
    image = random_image(rng, *(templates.shape[1:] + rng.integers(2, 24, 2)))
    assert_exact(PrunedMatcher(templates), image, rng.integers(1, 4), rng.random(), seed % 3 + 1)


@pytest.mark.parametrize("seed", range(6))
def test_pruning_is_exact_across_blocks_and_tiles(seed, monkeypatch):
    monkeypatch.setattr(base, "TILE", 100)
    rng = np.random.default_rng(seed)
    image = random_image(rng, 230, 20)
    matcher = make_matcher(corner_bank(60, 10, 360).templates)
    assert_exact(matcher, image.T if seed % 2 else image, seed % 3 + 1, 0.05, 4)


@pytest.mark.parametrize("engine", ["auto", "opencv"])
@pytest.mark.parametrize("cost", ["ssd", "sad", "ncc"])
def test_every_cost_follows_its_definition(cost, engine, monkeypatch):
    monkeypatch.setattr(base, "TILE", 16)
    image = np.random.default_rng(0).integers(0, 256, (30, 41), np.uint8)
    image[:12, :12] = 90
    templates = corner_bank(75, 7, 20).templates
    table = naive.costs(image, templates, cost)
    matcher = make_matcher(templates, cost, engine)
    assert_allclose(matcher.map(image), table.min(2), atol=1e-5)
    best = matcher.best(image, 3)
    assert_allclose(best.cost, naive.cells(table, 3), atol=1e-5)
    assert_allclose(table[best.y, best.x, best.template], best.cost, atol=1e-5)
    image, table = image[12:], table[12:]  # OpenCV's rounding breaks the flat patch's ties.
    ceiling = np.sort(table.min(2), axis=None)[19:21].mean()
    peaks = matcher.peaks(image, ceiling, 3)
    places = [(x, y) for x, y, _ in naive.peaks(table, ceiling, 3)]
    assert list(zip(peaks.x, peaks.y, strict=True)) == places
    assert_allclose(table[peaks.y, peaks.x, peaks.template], peaks.cost, atol=1e-5)


@pytest.mark.parametrize(
    ("side", "rotations", "pruned"),
    [(10, 360, True), (10, 32, True), (25, 360, False), (9, 2, False)],
)
def test_auto_leaves_large_templates_and_tiny_banks_to_opencv(side, rotations, pruned):
    matcher = make_matcher(corner_bank(60, side, rotations).templates)
    assert isinstance(matcher, PrunedMatcher) == pruned


def test_a_large_image_needs_little_memory():
    templates = corner_bank(60, 10, 360).templates
    matcher = make_matcher(templates)
    image = np.zeros((4000, 4000), np.uint8)
    image[3067:3077, 507:517] = templates[123]
    matcher.best(image[:20, :20])
    tracemalloc.start()
    best = matcher.best(image, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert best.table[6].tolist() == [0, 507, 3067, 123]
    assert peak < image.nbytes / 8


def test_only_grey_bytes_are_matched():
    with pytest.raises(ShapeclfError, match="grey uint8 images, not float64"):
        make_matcher(corner_bank(60, 10, 36).templates).best(np.zeros((30, 30)))
