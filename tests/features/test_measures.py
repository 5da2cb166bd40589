"""Region measures against geometry and against scikit-image."""

import numpy as np
import pytest
from skimage.measure import regionprops

from shapeclf.features.measures import MEASURES, Measures
from shapeclf.features.size import Size
from shapeclf.segment.isolate import Isolation, isolate
from shapeclf.synth.draw import draw_shape


def measured(image, kind=None):
    kind = kind or Measures()
    names = [feature.name for feature in kind.features()]
    return dict(zip(names, kind.compute([isolate(image, Isolation())], names)[0], strict=True))


GEOMETRY = {
    "circle": {
        "roundness": 1,
        "circularity": 1,
        "thickness": 1,
        "rectangularity": np.pi / 4,
        "ellipse_misfit": 0,
        "holes": 0,
    },
    "square": {
        "roundness": 2 / np.pi,
        "circularity": np.pi / 4,
        "rectangularity": 1,
        "triangularity": 0.5,
        "threefold": 0,
    },
    "triangle": {"triangularity": 1, "rectangularity": 0.5, "lopsidedness": 0, "convexity": 1},
    "ring": {"holes": 1, "hole_share": 0.25, "solidity": 1, "pieces": 1, "radius_spread": 0},
    "ellipse": {"elongation": 1 / 0.55, "ellipse_misfit": 0, "dents": 0},
    "star": {"dents": 5, "dent_depth": (np.cos(np.pi / 5) - 0.45) / 2},
}


@pytest.mark.parametrize("shape", GEOMETRY)
@pytest.mark.parametrize("rotation", [0, 37])
def test_measures_follow_geometry(shape, rotation):
    values = measured(draw_shape(shape, rotation=rotation))
    assert {name: values[name] for name in GEOMETRY[shape]} == pytest.approx(
        GEOMETRY[shape], abs=0.04
    )


@pytest.mark.parametrize("shape", ["star", "star7", "pentagon", "ellipse"])
def test_measures_agree_with_scikit_image(shape):
    image = draw_shape(shape, 600, 250, 20)
    [region] = regionprops((image > 127).astype(int))
    assert measured(image)["solidity"] == pytest.approx(region.solidity, abs=0.01)
    sizes = measured(image, Size(0.5, "mm"))
    assert sizes["area"] == pytest.approx(region.area / 4, rel=0.005)
    assert sizes["length"] == pytest.approx(250, rel=0.01)


@pytest.mark.parametrize("shape", ["hexagon", "ring", "star"])
def test_measures_ignore_place_scale_and_polarity(shape):
    moved = 255 - draw_shape(shape, 210, 40, 50, centre=(60, 140))
    plain, other = measured(draw_shape(shape)), measured(moved)
    assert list(plain) == list(MEASURES)
    assert other == pytest.approx(plain, abs=0.05)


def test_a_piece_inside_a_hole_is_counted_once():
    target = np.maximum(draw_shape("ring"), draw_shape("circle", radius=22))
    expected = {"pieces": 2, "roundness": 1, "solidity": 1, "hole_share": 1 / 4 - 1 / 16}
    assert {name: measured(target)[name] for name in expected} == pytest.approx(expected, abs=0.02)
