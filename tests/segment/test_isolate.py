"""Isolation, on scenes whose true mask is known."""

import cv2
import numpy as np
import pytest

from shapeclf.io.items import Item
from shapeclf.segment.isolate import Isolation, isolate, read_shape
from shapeclf.segment.pieces import pieces_of
from shapeclf.synth.draw import draw_shape

SIZE = 240
Y, X = np.mgrid[:SIZE, :SIZE] / SIZE


def noise(sigma, blur=0.0, seed=0):
    field = np.random.default_rng(seed).standard_normal((SIZE, SIZE))
    field = cv2.GaussianBlur(field, (0, 0), blur) if blur else field
    return field * sigma / field.std()


def compose(mask, background, shape, extra=0.0):
    """Blend two fields or colours by a uint8 mask."""
    share = mask / 255
    if np.ndim(shape) == 1:
        share, extra = share[..., None], np.atleast_3d(extra)
    return (background * (1 - share) + shape * share + extra).clip(0, 255).astype(np.uint8)


def found_mask(shape):
    matrix = np.array([[shape.step, 0, shape.origin[0]], [0, shape.step, shape.origin[1]]])
    return cv2.warpAffine(shape.cover, matrix, shape.image.shape[1::-1]) > 127


def overlap(shape, mask):
    found, true = found_mask(shape), mask > 127
    return (found & true).sum() / (found | true).sum()


def disc(x, y, radius):
    return draw_shape("circle", SIZE, radius, centre=(x, y))


STAR, RING = draw_shape("star", SIZE, 70, 10, (110, 125)), draw_shape("ring", SIZE, 60)
LINES = draw_shape("triangle", SIZE, 90, 20, outline=3)
BIG = draw_shape("square", SIZE, 155, 45)
CUT = draw_shape("hexagon", SIZE, 100, 0, (60, 150))
GLARE = 110 * np.exp(-((X - 0.8) ** 2 + (Y - 0.25) ** 2) / 0.05)
SPECKS = np.max([disc(x, y, 2) for x, y in ((20, 30), (200, 210), (215, 40), (30, 200))], axis=0)
NEIGHBOURS = np.max([disc(0, 60, 45), disc(235, 200, 60), disc(190, 45, 36), disc(60, 235, 40)], 0)
CELL = disc(120, 120, 40)

SCENES = {
    "bright": (STAR, STAR),
    "dark": (255 - STAR, STAR),
    "faint": (compose(STAR, 120, 140, noise(2)), STAR),
    "faint beside a black speck": (np.minimum(compose(STAR, 255, 200), 255 - SPECKS), STAR),
    "heavy noise": (compose(STAR, 60, 190, noise(35)), STAR),
    "gradient": (compose(STAR, 60 + 170 * X, 10 + 130 * X, noise(3)), STAR),
    "vignette": (compose(RING, 230 - 300 * ((X - 0.5) ** 2 + (Y - 0.5) ** 2), 110, noise(3)), RING),
    "glare": (compose(STAR, 30, 130, GLARE + noise(3)), STAR),
    "pencil in shadow": (compose(LINES, 120 + 120 * Y, 50 + 90 * Y, noise(2)), LINES),
    "grain": (compose(STAR, 170, 60, noise(12, blur=2)), STAR),
    "colour of equal brightness": (
        compose(STAR, np.r_[60, 150, 60], np.r_[230, 60, 70], noise(4)),
        STAR,
    ),
    "colour on white": (compose(RING, np.r_[255, 255, 255], np.r_[250, 220, 40]), RING),
    "specks": (np.maximum(STAR, SPECKS), STAR),
    "nearly fills the frame": (compose(BIG, 200, 70, noise(4)), BIG),
    "cut by the frame": (CUT, CUT),
    "cut by the frame, noisy": (compose(CUT, 190, 80, noise(6)), CUT),
    "among neighbours": (compose(np.maximum(CELL, NEIGHBOURS), 210, 120, noise(4)), CELL),
}


@pytest.mark.parametrize("name", SCENES)
def test_finds_the_shape(name):
    image, mask = SCENES[name]
    assert overlap(isolate(image, Isolation()), mask) > (0.7 if mask is LINES else 0.92)


BLANKS = {
    "flat": np.full((SIZE, SIZE), 90.0),
    "noise": 128 + noise(30),
    "clipped noise": noise(8),
    "grain": 128 + noise(20, blur=2),
    "clouds": 128 + noise(25, blur=10),
    "gradient": 40 + 180 * X + noise(2),
    "glare": 30 + GLARE + noise(2),
    "stripes": 128 + 60 * np.sin(70 * (X + 0.3 * Y)) + noise(4),
    "checks": 255.0 * ((X * 12 // 1 + Y * 12 // 1) % 2),
    "dust": 255.0 - np.max([disc(30, 40, 1.5), disc(200, 90, 1.2)], axis=0),
}


@pytest.mark.parametrize("name", BLANKS)
def test_an_empty_background_is_blank(name):
    assert isolate(BLANKS[name].clip(0, 255).astype(np.uint8), Isolation()) is None


def test_a_drawing_stays_whole():
    face = draw_shape("circle", SIZE, 70, outline=4)
    face[110:130, 180:] = 0  # An open outline,
    face = np.max([face, disc(95, 100, 4), disc(145, 100, 4)], axis=0)  # inner marks
    cv2.line(face, (60, 20), (180, 20), 255, 4)  # and a stroke of its own.
    assert overlap(isolate(255 - face, Isolation()), face) > 0.95


def test_settings_override_the_choices():
    pair = np.maximum(RING, disc(30, 30, 26))
    assert isolate(pair, Isolation()).objects == 2
    assert overlap(isolate(pair, Isolation()), RING) > 0.95
    assert overlap(isolate(pair, Isolation(keep="all")), pair) > 0.95
    assert overlap(isolate(RING, Isolation(fill_holes=True)), disc(119.5, 119.5, 60)) > 0.95
    assert overlap(isolate(STAR, Isolation(polarity="dark")), 255 - STAR) > 0.95


def test_a_small_object_in_a_large_image_keeps_its_detail():
    image = np.zeros((3000, 4000), np.uint8)
    image[900 : 900 + SIZE, 2500 : 2500 + SIZE] = STAR
    shape = read_shape(Item("large", image), Isolation())
    assert shape.scale <= 2
    x, y, width, height = cv2.boundingRect((image > 127).view(np.uint8))
    assert shape.original_box == pytest.approx((x, y, width, height), abs=3)


@pytest.mark.parametrize("seed", range(3))
def test_any_pixels_give_finite_features_or_blank(seed):
    from shapeclf.features.kinds import fixed_kinds
    from shapeclf.features.templates.descriptor import Descriptor

    random, found = np.random.default_rng(seed), 0
    for _ in range(150):
        size = (*random.choice([1, 2, 3, 7, 20, 45, 130], 2), *[3] * (random.random() < 0.3))
        image = np.zeros(size, np.uint8)
        for _ in range(random.integers(1, 4)):
            ends = random.integers(-2, max(size) + 2, (2, 2)).tolist()
            cv2.line(image, *ends, random.integers(256, size=3).tolist(), random.integers(1, 9))
        image = cv2.add(
            image, random.integers(random.choice([1, 30, 256]), size=size, dtype=np.uint8)
        )
        if shape := isolate(image, Isolation(fill_holes=random.random() < 0.5)):
            found += 1
            assert np.isfinite(Descriptor(unstretch=True).describe([shape])).all()
            for kind in (fixed_kinds()[name] for name in ("corners", "measures", "size")):
                assert np.isfinite(kind.compute([shape], [f.name for f in kind.features()])).all()
    assert found > 20


def test_a_tightly_framed_shiny_object_keeps_its_dim_parts():
    ring = draw_shape("ring", SIZE, 108)
    shine = 75 + 170 * np.maximum(np.sin(3 * np.arctan2(Y - 0.5, X - 0.5)), 0) ** 4
    assert overlap(isolate(compose(ring, 35, shine, noise(2)), Isolation()), ring) > 0.95


@pytest.mark.parametrize("fill_holes", [False, True])
@pytest.mark.parametrize("width", [1, 2, 9])
def test_the_pieces_that_a_shape_is_given_are_those_of_its_cover(width, fill_holes):
    def contours(pieces):
        return [(p.outline.tolist(), sorted(hole.tolist() for hole in p.holes)) for p in pieces]

    for corners in np.random.default_rng(0).integers(20, 180, (10, 7, 2), np.int32):
        scribble = cv2.polylines(np.zeros((200, 200), np.uint8), [corners], True, 255, width)
        shape = isolate(scribble, Isolation(fill_holes=fill_holes))
        assert contours(shape.pieces) == contours(pieces_of(shape.cover))
        assert not (fill_holes and any(piece.holes for piece in shape.pieces))
