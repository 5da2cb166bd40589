import numpy as np
import pytest
from numpy.testing import assert_array_equal

from shapeclf.features import corners
from shapeclf.features.corners import Corners
from shapeclf.segment.isolate import Isolation, isolate
from shapeclf.segment.shape import Shape
from shapeclf.synth.generate import Style, generate_shapes

STYLES = [Style(), Style(scale=(0.5, 0.5), shift=40), Style(noise=20, invert=True)]


def shapes_of(label, style, count=15):
    images = generate_shapes([label], count, seed=1, style=style)
    return [isolate(image, Isolation()) for image, _, _ in images]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("label", "counts"),
    [
        ("triangle", {"corner60": 3, "broad_corner60": 3, "corner120": 0, "notch120": 0}),
        ("square", {"corner90": 4, "broad_corner90": 4, "notch90": 0, "notch120": 0}),
        ("hexagon", {"corner120": 6, "broad_corner120": 6, "notch120": 0}),
        ("circle", {"corner60": 0, "corner90": 0, "corner120": 0, "notch120": 0}),
        ("ring", {"corner60": 0, "corner90": 0}),
        ("star", {"corner60": 5, "notch120": 5}),
    ],
)
def test_corners_are_counted_at_any_rotation(label, counts, style):
    values = Corners().compute(shapes_of(label, style), [f"{name}.count" for name in counts])
    assert np.unique(values, axis=0).tolist() == [list(counts.values())]


@pytest.mark.parametrize("style", STYLES)
def test_a_rings_hole_is_concave(style):
    ring, circle = (
        Corners().compute(shapes_of(label, style), ["notch120.anywhere"])
        for label in ("ring", "circle")
    )
    assert ring.min() > circle.max() + 30


def test_a_feature_needs_only_its_own_bank():
    shapes, names = shapes_of("star", Style(), 2), [f.name for f in Corners().features()]
    everything = Corners().compute(shapes, names)
    for index, name in enumerate(names):
        corners._engine.cache_clear()
        assert_array_equal(Corners().compute(shapes, [name])[:, 0], everything[:, index])
        assert corners._engine.cache_info().currsize == 1


def test_evidence_marks_each_counted_corner():
    image = np.zeros((200, 300), np.uint8)
    image[50:150, 170:270] = 255
    shape = Shape.whole(image)
    (mark,) = Corners().evidence(shape, "corner90.count")
    apexes = np.array([line[1] for line in mark.lines])
    for vertex in [(170, 50), (270, 50), (170, 150), (270, 150)]:
        assert np.linalg.norm(apexes - vertex, axis=1).min() < 4
    assert len(Corners().evidence(shape, "corner90.anywhere")[0].lines) == 1
    assert mark.role == "fit"
    assert [one.role for one in Corners().evidence(shape, "notch90.count")] == ["misfit"]
