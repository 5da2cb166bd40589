"""Array morphology against the figures of Islam et al., and against naive loops."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shapeclf.errors import ShapeclfError
from shapeclf.morphology import binary, grey
from shapeclf.morphology.bank import ElementBank, respond
from shapeclf.morphology.poses import Poses
from tests.naive import morphology as naive

X = grey.DONT_CARE
CLEAN = [[0, 0, 0, 0], [0, 1, 1, 0], [0, 0, 1, 0], [0, 0, 0, 0]]
SMUDGED = [[0, 0, 0.3, 0.3], [0, 0.7, 0.7, 0.3], [0, 0, 0.7, 0], [0, 0, 0, 0]]
HIT = [[0, 0, 0], [1, 1, 0], [0, 1, 0]]
# The figures' "dilation" is by the reflected miss element.
FIGURE_1 = [  # Miss, whether it intersects HIT; erosion, dilation, hit-or-miss.
    ([[0, 1, 1], [0, 0, 1], [0, 0, 0]], False, [0, 1, 0, 0], [1, 0, 1, 1], [0, 1, 0, 0]),
    ([[0, 1, 1], [0, 1, 1], [0, 0, 0]], True, [0, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 0]),
]
FIGURE_2 = [  # Image, whether they intersect; hit; miss; erosion, dilation, hit-or-miss.
    (
        SMUDGED, False,
        [[0, 0, 0], [0.7, 0.7, 0], [0, 0.7, 0]],
        [[0, 0.7, 0.7], [0, 0, 0.7], [0, 0, 0]],
        [-0.7, 0.0, -0.7, -0.7], [1.4, 1.0, 1.4, 1.4], [-2.1, -1.0, -2.1, -2.1],
    ),
    (
        SMUDGED, False,
        [[X, X, X], [0.7, 0.7, X], [X, 0.7, X]],
        [[X, 0.7, 0.7], [X, X, 0.7], [X, X, X]],
        [-0.7, 0.0, -0.7, -0.7], [1.4, 1.0, 1.4, 1.4], [-2.1, -1.0, -2.1, -2.1],
    ),
    (
        CLEAN, False,
        [[0, 0, 0], [0.7, 0.7, 0], [0, 0.7, 0]],
        [[0, 0.7, 0.7], [0, 0, 0.7], [0, 0, 0]],
        [-0.7, 0.0, -0.7, -0.7], [1.7, 1.0, 1.7, 1.7], [-2.4, -1.0, -2.4, -2.4],
    ),
    (
        CLEAN, False,
        [[X, X, X], [0.7, 0.7, X], [X, 0.7, X]],
        [[X, 0.7, 0.7], [X, X, 0.7], [X, X, X]],
        [-0.7, 0.3, -0.7, -0.7], [1.7, 0.7, 1.7, 1.7], [-2.4, -0.4, -2.4, -2.4],
    ),
    (
        CLEAN, False,
        [[X, 0.1, 0.1], [0.7, 0.7, 0.1], [X, 0.7, X]],
        [[X, 0.7, 0.7], [0.1, 0.1, 0.7], [X, 0.1, X]],
        [-0.7, -0.1, -0.7, -0.7], [1.7, 1.1, 1.7, 1.7], [-2.4, -1.2, -2.4, -2.4],
    ),
    (
        CLEAN, True,
        [[X, 0.1, 0.1], [0.7, 0.7, 0.7], [X, 0.7, X]],
        [[X, 0.7, 0.7], [0.1, 0.1, 0.7], [X, 0.1, X]],
        [-0.7, -0.7, -0.7, -0.7], [1.7, 1.1, 1.7, 1.7], [-2.4, -1.8, -2.4, -2.4],
    ),
]  # fmt: skip
SHAPES = [(1, 1), (3, 3), (2, 4), (5, 2), (7, 9)]


def random_elements(random, shape, share=0.6):
    return np.where(random.random(shape) < share, random.normal(size=shape), X)


@pytest.mark.parametrize("column", FIGURE_1)
def test_figure_1(column):
    miss, intersecting, eroded, dilated, result = column
    assert_array_equal(binary.erode(CLEAN, HIT).ravel(), eroded)
    assert_array_equal(binary.dilate(CLEAN, np.flip(miss)).ravel(), dilated)
    assert_array_equal(binary.hit_or_miss(CLEAN, HIT, miss, check=not intersecting).ravel(), result)
    if intersecting:
        with pytest.raises(ShapeclfError, match="intersect at row 1, column 1"):
            binary.hit_or_miss(CLEAN, HIT, miss)


@pytest.mark.parametrize("column", FIGURE_2)
def test_figure_2(column):
    image, intersecting, hit, miss, eroded, dilated, result = column
    assert_allclose(grey.erode(image, hit).ravel(), eroded, atol=1e-9)
    assert_allclose(grey.dilate(image, np.flip(miss)).ravel(), dilated)
    assert_allclose(grey.hit_or_miss(image, hit, miss, check=not intersecting).ravel(), result)
    assert_allclose(
        respond(*(np.array([each]) for each in (image, hit, miss))).ravel(), result, 1e-6
    )
    if intersecting:
        with pytest.raises(ShapeclfError, match="intersect at row 1, column 2"):
            grey.hit_or_miss(image, hit, miss)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_operators_match_naive_loops(shape, share):
    random = np.random.default_rng(shape)
    image, element = random.random((7, 9)), random_elements(random, shape, share)
    assert_allclose(grey.erode(image, element), naive.grey_erode(image, element))
    assert_allclose(grey.dilate(image, element), naive.grey_dilate(image, element))
    cells = element > X
    for mask in (image < level for level in (0, 0.2, 0.8, 1)):
        assert_array_equal(binary.erode(mask, cells), naive.binary_erode(mask, cells))
        assert_array_equal(binary.dilate(mask, cells), naive.binary_dilate(mask, cells))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("alpha", [None, 0, 3.0, 40.0])
def test_response_maps_match_naive_loops(shape, alpha):
    random = np.random.default_rng(shape)
    images, (hit, miss) = random.random((3, 7, 9)), random_elements(random, (2, 3, *shape))
    hit[0] = miss[1] = X
    expected = [
        [naive.hit_or_miss(image, h, m, alpha) for h, m in zip(hit, miss, strict=True)]
        for image in images
    ]
    assert_allclose(respond(images, hit, miss, alpha), expected, atol=1e-5)


def test_idle_cells_change_nothing():
    random = np.random.default_rng(0)
    image, element = random.integers(0, 2, (40, 40)), random.normal(size=(4, 4))
    lean = grey.drop_idle_cells(element)
    assert 1 < np.isfinite(lean).sum() < 16
    assert_array_equal(grey.erode(image, lean), grey.erode(image, element))
    assert_array_equal(grey.dilate(image, lean), grey.dilate(image, element))


def test_poses_are_turns_then_mirrored_turns():
    canvas = np.random.default_rng(0).integers(0, 256, (6, 6), np.uint8)
    expected = [np.rot90(side, turns) for side in (canvas, canvas[:, ::-1]) for turns in range(4)]
    assert_array_equal(Poses(4, True, 0).apply(canvas[None])[0], expected)


def test_a_bank_finds_its_shapes_anywhere_and_any_way_round():
    hook, bar = np.array([[1, 1, 0], [0, 1, 0], [0, 1, 0]]), np.array([[0, 1, 0]] * 3)
    shapes = np.array([hook, bar], bool)
    hit, miss = np.where(shapes, 1, X), np.where(shapes, X, 1)
    bank = ElementBank(hit, miss, np.array([0.5, 0]), np.array([7, 3]), None, Poses(4, True, 0))
    canvases = np.zeros((40, 8, 8), np.uint8)
    canvases[::2, 1:4, 4:7], canvases[1::2, 4:7, 2:5] = 255 * hook.T, 255 * bar.T
    assert bank.predict(canvases).tolist() == [7, 3] * 20
    assert bank.scores(canvases[:2]).diagonal().tolist() == [-0.5, -1]
    assert bank.maps(canvases[:1]).shape == (1, 8, 2, 6, 6)
    assert bank.scores(canvases[:0]).shape == (0, 2)
    assert_array_equal(bank.pictures(), 2 * shapes - 1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: binary.erode([[1]], [[1, 1]]), "larger than the"),
        (lambda: binary.erode([1, 1], [[1]]), "give 2-D arrays"),
        (lambda: grey.hit_or_miss(CLEAN, [[0]], [[0, 0]]), "pad the smaller"),
        (lambda: grey.erode(CLEAN, [[np.nan]]), "NaN"),
        (lambda: respond(np.zeros((1, 2, 2)), *np.zeros((2, 1, 3, 3))), "at least as large"),
        (lambda: Poses().apply(np.zeros((1, 4, 4))), "give uint8"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ShapeclfError, match=message):
        mistake()


def test_a_bank_needs_neither_torch_nor_scikit_image():
    code = "import sys, shapeclf.morphology.bank; print({'torch', 'skimage'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
