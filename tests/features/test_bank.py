import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shapeclf.features.bank import corner_bank, image_bank


@pytest.mark.parametrize("opening", [20, 60, 90, 135, 180])
def test_a_pixel_is_as_bright_as_the_wedge_covers_it(opening):
    bank = corner_bank(opening, side=10, rotations=7)
    y, x = (np.mgrid[:400, :400] - 199.5) / 40
    for index, template in enumerate(bank.templates):
        off_axis = (np.degrees(np.arctan2(-y, x)) - bank.angle(index) + 180) % 360 - 180
        cover = (abs(off_axis) < opening / 2).reshape(10, 40, 10, 40).mean((1, 3))
        assert_allclose(template / 255, cover, atol=0.04)


def test_a_notch_is_a_corner_inverted():
    notch, corner = corner_bank(90, 9, 5, concave=True), corner_bank(90, 9, 5)
    assert_array_equal(notch.templates, 255 - corner.templates)


def test_quarter_turns_of_an_image_are_exact():
    image = np.random.default_rng(0).integers(0, 256, (7, 7), np.uint8)
    assert_array_equal(image_bank(image, 4).templates, [np.rot90(image, k) for k in range(4)])


def test_turning_an_image_cuts_nothing_off():
    image = np.pad(np.full((12, 22), 255, np.uint8), 1)
    sums = image_bank(image, 24).templates.sum((1, 2))
    assert_allclose(sums, image.sum(), rtol=0.01)
