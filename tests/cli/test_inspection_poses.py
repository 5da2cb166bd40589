"""Position and angle are each found to be free or fixed."""

import numpy as np
import pytest
from PIL import Image

import shapeclf
from shapeclf.synth.parts import PARTS, photograph

PIVOT = -0.1 - 0.3j  # The lever's bore, which is not its centre.


def lever(random, shift, angle):
    offset = shift - PIVOT * np.exp(1j * angle) + complex(*random.normal(0, 0.003, 2))
    return photograph(
        lambda z, fault: PARTS["lever"](1.2 * z, fault),
        "good",
        random,
        (160, 160),
        (offset / 1.2, angle),
    )


def trained(cli, root, images):
    (root / "good").mkdir()
    for number, pixels in enumerate(images):
        Image.fromarray(pixels).save(root / f"good/{number}.png")
    cli("evolve-rules", root / "good", "-o", root / "m", "--jobs", 1)
    return root / "m"


def words(model, images):
    return [one.prediction for one in shapeclf.load(model).predict_many(images)]


@pytest.fixture(scope="module")
def on_spindle(cli, tmp_path_factory):
    random = np.random.default_rng(0)
    images = [lever(random, 0, angle) for angle in random.uniform(0, 2 * np.pi, 8)]
    return trained(cli, tmp_path_factory.mktemp("spindle"), images)


def test_a_part_on_a_spindle_may_turn_but_not_move(on_spindle):
    random = np.random.default_rng(1)
    images = [lever(random, shift, angle) for shift in (0, 0.08j) for angle in (1, 3, 5)]
    assert words(on_spindle, images) == ["good"] * 3 + ["defective"] * 3


def test_the_objects_of_a_scene_are_on_no_spindle(cli, on_spindle, tmp_path):
    random = np.random.default_rng(2)
    tray = np.hstack([lever(random, 0.08, angle) for angle in (2, 4)])
    Image.fromarray(tray).save(tmp_path / "tray.png")
    assert (
        cli("predict", on_spindle, tmp_path / "tray.png", "--objects").stdout.count("good,good")
        == 2
    )


def test_a_part_on_a_rail_may_move_but_not_turn(cli, tmp_path):
    random = np.random.default_rng(3)
    images = [lever(random, x, random.normal(1, 0.01)) for x in np.linspace(-0.3, 0.3, 8)]
    new = [lever(random, 0.2, 1), lever(random, 0.2, 1.2), lever(random, 0, 4)]
    assert words(trained(cli, tmp_path, images), new) == ["good", "defective", "defective"]
