import numpy as np
import pytest
from numpy.testing import assert_allclose

from shapeclf.errors import ShapeclfError
from shapeclf.features.grid import Grid
from shapeclf.report.bank_plot import bank_figure
from shapeclf.segment.shape import Shape
from shapeclf.synth.generate import Style, generate_image, generate_shapes
from tests.naive import matching as naive

HOOK = np.pad(np.array([[255, 255, 255], [255, 0, 0], [255, 0, 90]], np.uint8), 1)


def describe(grid, *images):
    return grid.compute([Shape.whole(image) for image in images], [f.name for f in grid.features()])


def test_the_default_is_nine_cells_of_exponential_scores():
    grid, image = Grid(), generate_image("triangle", 0, 0, Style(size=50))[0]
    assert [(f.name, f.rank) for f in grid.features()] == [(f"cell{i}", 1) for i in range(1, 10)]
    costs = naive.cells(naive.costs(image, grid.banks["corner60"].templates), 3)
    assert_allclose(describe(grid, image), [255 * np.exp(-12 * np.array(costs))], rtol=1e-6)


@pytest.mark.parametrize("noise", [0, 8])
def test_both_engines_give_one_descriptor(noise):
    shapes = generate_shapes(["square", "ring", "star-outline"], 1, style=Style(noise=noise))
    images = [image for image, _, _ in shapes]
    assert_allclose(describe(Grid(), *images), describe(Grid(engine="opencv"), *images), atol=0.01)


def test_the_centre_cell_tells_triangles_from_squares():
    shapes = [Shape.whole(image) for image, _, _ in generate_shapes(["triangle", "square"], 50)]
    centre = Grid().compute(shapes, ["cell5"])
    assert centre[:50].min() > centre[50:].max()


def test_a_template_of_the_users_is_found_when_turned():
    grid = Grid(angles=(270,), rotations=4, grid=2, template_names=("hook",), templates=(HOOK,))
    image = np.zeros((40, 40), np.uint8)
    image[30:35, 4:9] = np.rot90(HOOK)
    values = grid.compute([Shape.whole(image)], ["hook.cell3", "notch90.cell3", "hook.cell2"])[0]
    assert values[0] == pytest.approx(255, abs=0.01)
    assert values[1:].max() < 100


def test_evidence_lies_along_the_corner():
    image = np.zeros((90, 90), np.uint8)
    image[10:60, 20:80] = 255
    frame, corner = Grid(angles=(90,)).evidence(Shape.whole(image), "cell1")
    assert_allclose(corner.lines[0], [(19.5, 14.5), (19.5, 9.5), (24.5, 9.5)], atol=0.01)
    assert frame.role == "guide"
    assert_allclose(frame.lines[0][[0, 2]], [(4, 4), (31, 31)])


def test_a_small_image_is_refused():
    with pytest.raises(ShapeclfError, match=r"image is 40×11 pixels.*needs 12×12"):
        describe(Grid(), np.zeros((11, 40), np.uint8))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"angles": ()}, "number of angles and templates is 0"),
        ({"angles": (360,)}, "corner angle is 360"),
        ({"angles": (60, 60.0)}, 'Two banks are named "corner60"'),
        ({"size": 1}, "template size is 1"),
        ({"size": 250}, "banks would hold 22,500,000 pixels"),
        ({"rotations": 10**9}, "rotations is 1000000000"),
        ({"alpha": float("nan")}, "Alpha is nan"),
        ({"grid": 0}, "grid is 0"),
        ({"cost": "l7"}, "choose from ssd, sad, ncc"),
        ({"engine": "gpu"}, "choose from auto, opencv"),
        ({"templates": (HOOK,)}, "one name for each"),
        ({"templates": (HOOK,), "template_names": ("a b",)}, "cannot be part of a rule"),
        ({"templates": (HOOK * 0,), "template_names": ("a",)}, "one flat grey"),
        ({"templates": (HOOK / 255,), "template_names": ("a",)}, "not a grey uint8"),
        ({"templates": (HOOK[1:2],), "template_names": ("a",)}, "is 5×1 pixels"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(ShapeclfError, match=words):
        Grid(**settings)


def test_the_plot_shows_each_banks_descriptor(tmp_path):
    grid = Grid(angles=(60, 270), rotations=6)
    image = generate_image("star", 0, 0, Style(size=700))[0]
    figure = bank_figure(grid, Shape.whole(image), title=r"$\oops$.png")
    figure.savefig(tmp_path / "plot.png", dpi=30)
    panels = [axes for axes in figure.axes if axes.get_title() == "Descriptor"]
    shown = [float(text.get_text().split()[1]) for axes in panels for text in axes.texts]
    assert_allclose(shown, describe(grid, image)[0], atol=0.051)
