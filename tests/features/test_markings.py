"""Markings and colour: their votes, their poses, and templates learned over them."""

import cv2
import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal

from shapeclf._util.arrays import decode_array, encode_array
from shapeclf.features.templates import poses as poses_module
from shapeclf.features.templates.canvas import canvas
from shapeclf.features.templates.descriptor import Descriptor
from shapeclf.features.templates.learn import learn
from shapeclf.features.templates.markings import Layer, Markings
from shapeclf.features.templates.metric import Metric
from shapeclf.features.templates.poses import PolarPoses, split
from shapeclf.segment.shape import Shape
from tests.drawings import HOOK, polygon
from tests.naive import markings as naive

NAMES = ("outline", "inside.markings", "inside.colour", "frame.markings", "frame.colour")
DISC = cv2.circle(np.zeros((120, 120), np.uint8), (60, 60), 40, 255, -1)


def painted(cover, paint, background=30):
    image = np.where(cover[..., None] > 127, paint, background).astype(np.uint8)
    return Shape(image, cover, box=cv2.boundingRect(cover))


def mottled(seed, background=30):
    cover = polygon(HOOK, size=120)
    cover = 255 - cover if cover[0, 0] else cover
    paint = np.random.default_rng(seed).uniform(60, 200, (14, 14, 3))
    return painted(cover, cv2.resize(paint, (120, 120)), background)


@pytest.fixture(scope="module")
def descriptor():
    return Descriptor.fit([mottled(seed) for seed in range(8)], NAMES, unstretch=False, seed=0)


@pytest.mark.parametrize("region", ["inside", "frame"])
@pytest.mark.parametrize(
    "layer", [Layer(24, 4, 2, 3, 8, 3), Layer(32, 3, 3, 2, colour=True, tone=0.3)], ids=str
)
def test_votes_and_their_sums_equal_the_loops(layer, region):
    seen = canvas(mottled(1), region, unstretch=False, colour=True)
    bank = Markings.fit(layer, [seen], 3, np.random.default_rng(0))
    votes, places = naive.votes(seen.pixels, seen.cover, layer, bank.filters)
    assert votes.max() > 1
    assert_allclose(bank.votes(seen), votes, atol=0.15)  # OpenCV may round to 1/32 of a pixel.
    assert_allclose(bank.pool(seen), naive.pooled(bank.votes(seen), places, layer), atol=1e-3)


def test_matching_is_the_best_product_over_turned_cells(monkeypatch):
    monkeypatch.setattr(poses_module, "TURNS", 8)  # One a sector, as the loops can do.
    seen = [canvas(mottled(seed), "frame", False, False) for seed in range(3)]
    bank = Markings.fit(Layer(24, 4, 2, 2, sectors=8, waves=4), seen, 3, np.random.default_rng(0))
    cells = np.random.default_rng(0).random((3, *bank.pool(seen[0]).shape), np.float32)
    sums = np.square(cells + np.roll(cells, 1, axis=1))  # Without the wave that is not kept.
    rows = bank.describe(sums)
    expected = [[naive.best_product(a, b) for b in sums] for a in sums]
    assert_allclose(PolarPoses(blocks=(bank.block,)).match(rows, rows)[0], expected, atol=1e-5)


@pytest.mark.parametrize("name", NAMES[1:])
@pytest.mark.parametrize(("pose", "most"), [(12, 0.001), (48, 0.001), (5, 0.15), (79, 0.15)])
def test_a_pose_does_to_a_view_what_it_does_to_the_image(descriptor, name, pose, most):
    view = Descriptor(False, views=tuple(one for one in descriptor.views if one.name == name))
    shape = mottled(20)
    poses = view.poses(rotate=True, mirror=True)
    matrix = np.column_stack([poses.matrices[pose], 59.5 - poses.matrices[pose] @ (59.5, 59.5)])
    image = cv2.warpAffine(shape.image, matrix, (120, 120), borderValue=(30, 30, 30))
    moved = Shape(image, cv2.warpAffine(shape.cover, matrix, (120, 120)), box=shape.box)
    plain, turned = view.describe([shape, moved])[:, None]
    assert np.square(poses.apply(plain, np.array([pose])) - turned).sum() < most
    assert poses.match(plain, turned)[1].item() == pose


def test_the_metric_commutes_with_poses_and_sums_are_of_posed_rows():
    random, poses = np.random.default_rng(0), PolarPoses(blocks=((2, 2, 3), (4,), (5, 2, 2)))
    rows, turns = random.random((30, 36), np.float32), random.integers(96, size=(30, 2))
    metric = Metric.fit(rows, rows - 0.5, poses.blocks, 1)
    assert metric.blocks == poses.blocks
    posed = [poses.apply(rows, each) for each in turns.T]
    assert_allclose(metric.apply(posed[0]), poses.apply(metric.apply(rows), turns[:, 0]), atol=1e-5)
    weights = random.normal(size=(30, 2)).clip(0)
    expected = [weights[:, 0] @ posed[0], weights[:, 1] @ posed[1]]
    assert_allclose(poses.sums(rows, weights, turns), expected, atol=1e-4)


def test_views_are_independent_of_each_other_and_of_the_batch(descriptor):
    shapes = [mottled(seed) for seed in range(8)]
    rows = descriptor.describe(shapes)
    assert_array_equal(rows[:, descriptor.spans["outline"]], Descriptor().describe(shapes))
    alone = Descriptor.fit(shapes, ["frame.markings"], unstretch=False, seed=0)
    assert_allclose(
        alone.describe(shapes[:1]), rows[:1, descriptor.spans["frame.markings"]], atol=1e-3
    )
    assert descriptor.describe([]).shape == (0, rows.shape[1])


def test_exposure_hardly_matters(descriptor):
    shape = mottled(20)
    dim = Shape(cv2.convertScaleAbs(shape.image, alpha=0.8), shape.cover, box=shape.box)
    plain, dimmed, other = descriptor.describe([shape, dim, mottled(21)])
    assert np.square(plain - dimmed).sum() < 0.02 * np.square(plain - other).sum()


def test_the_inside_ignores_what_lies_apart_from_the_shape(descriptor):
    shape, cluttered = mottled(20), mottled(20)
    apart = cv2.dilate(shape.cover, np.ones((21, 21), np.uint8)) == 0
    cluttered.image[apart] = np.random.default_rng(0).integers(256, size=(apart.sum(), 3))
    plain, changed = descriptor.describe([shape, cluttered])
    gaps = {name: np.abs(plain - changed)[span].max() for name, span in descriptor.spans.items()}
    assert gaps["inside.markings"] + gaps["inside.colour"] < 0.005 < gaps["frame.markings"]


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (40, 40, 3), (1500, 900, 3)])
@pytest.mark.parametrize("level", [0, 255])
def test_plain_images_of_any_size_give_finite_rows(descriptor, size, level):
    shapes = [Shape.whole(np.full(size, level, np.uint8))]
    for each in (descriptor, Descriptor.fit(shapes, NAMES[3:], unstretch=False, seed=0)):
        assert np.isfinite(each.describe(shapes)).all()


def test_templates_tell_discs_by_their_markings_and_their_colour():
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    y, x = np.mgrid[:120, :120]

    def disc(label):
        angle, phase = random.uniform(0, 2 * np.pi, 2)
        wave = np.sin((x * np.cos(angle) + y * np.sin(angle)) / 2 + phase)
        if label == 1:
            wave *= np.sin((y * np.cos(angle) - x * np.sin(angle)) / 2)
        tint = (1.3, 0.85, 0.85) if label == 2 else (1, 1, 1)
        return painted(DISC, (120 + 50 * wave[..., None]) * tint * random.uniform(0.7, 1.1))

    shapes = [disc(label) for label in labels]
    descriptor = Descriptor.fit(shapes[:45], NAMES[:3], unstretch=False, seed=0)
    rows, poses = descriptor.describe(shapes), descriptor.poses(rotate=True, mirror=True)
    learned = learn(rows[:45], labels[:45], np.ones(45), 3, poses, seed=0)
    closest = poses.match(learned.metric.apply(rows[45:]), learned.rows)[0].argmax(axis=1)
    assert_array_equal(learned.labels[closest], labels[45:])
    amounts = descriptor.amounts(rows)["inside.markings"]
    assert_allclose(amounts.sum(axis=1), 100, rtol=1e-4)
    assert (amounts[labels == 1].min(axis=0) > amounts[labels == 0].max(axis=0)).any()


def test_jitter_gives_seeded_near_copies(descriptor):
    shapes = [mottled(20), mottled(21)]
    rows = descriptor.describe(shapes)
    copies, again = (descriptor.describe(shapes, np.random.default_rng(0)) for _ in range(2))
    assert_array_equal(copies, again)
    assert 0.1 < np.linalg.norm(copies[0] - rows[0]) < np.linalg.norm(rows[0])


def test_a_marking_and_its_negative_have_opposite_pictures(descriptor):
    for bank in (bank for view in descriptor.views for bank in view.banks):
        first, negative = bank.picture(0), bank.picture(bank.count // 2)
        assert first.shape == (bank.layer.patch, bank.layer.patch, 3) and np.ptp(first) > 60
        assert_allclose(first.astype(int) + negative, 254.5, atol=1)


def test_a_stored_descriptor_computes_the_same(descriptor):
    text = msgspec.json.encode(descriptor, enc_hook=encode_array)
    loaded = msgspec.json.decode(text, type=Descriptor, dec_hook=decode_array)
    assert_array_equal(loaded.describe([mottled(20)]), descriptor.describe([mottled(20)]))


def test_what_does_not_fit_together_is_refused(descriptor):
    view = descriptor.views[0]
    bank = view.arrangement
    for words, build in {
        "out of range": lambda: replace(bank.layer, stride=0),
        "arrays of the shapes": lambda: replace(bank, filters=bank.filters[:, 1:]),
        "beyond": lambda: replace(bank, filters=bank.filters * np.nan),
        "texture has sectors": lambda: replace(view, texture=bank),
        "has the views": lambda: Descriptor(views=(view, view)),
        "no view is named inside": lambda: Descriptor.fit([], ["inside"], False, 0),
        "block of the shape": lambda: PolarPoses(blocks=((99, 2, 3),)),
        "5 wide": lambda: split(np.zeros((1, 5)), [(4,)]),
    }.items():
        with pytest.raises(ValueError, match=words):
            build()
