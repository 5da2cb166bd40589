import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from shapeclf.io.collection import find_labelled
from shapeclf.synth.draw import draw_shape
from shapeclf.synth.generate import Style, generate_shapes
from tests.naive import drawing


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.mark.parametrize(("shape", "sides"), [("triangle", 3), ("square", 4), ("polygon9", 9)])
def test_polygons_cover_the_right_pixels(shape, sides):
    expected = drawing.regular_polygon(24, sides, 9, 17, (12.3, 10.8))
    error = np.abs(draw_shape(shape, 24, 9, 17, (12.3, 10.8)) - expected)
    assert error.max() < 40 and error.mean() < 2


def test_areas():
    assert draw_shape("ring").sum() / 255 == pytest.approx(0.75 * np.pi * 88**2, rel=0.005)
    assert draw_shape("circle", outline=3).sum() / 255 == pytest.approx(6 * np.pi * 88, rel=0.1)


def test_manifest_redraws_every_image(cli, tmp_path):
    cli("generate", tmp_path, "--shapes", "star,ellipse-outline", "--count", 3, "--shift", 9)
    rows = list(csv.DictReader((tmp_path / "manifest.csv").read_text().splitlines()))
    assert len(rows) == len(find_labelled(tmp_path).train.items) == 6
    for row in rows:
        x, y, radius, turn, line = (
            float(row[k]) for k in ("x", "y", "radius", "rotation", "outline")
        )
        again = draw_shape(row["label"].split("-")[0], 210, radius, turn, (x, y), line)
        assert_array_equal(Image.open(tmp_path / row["path"]), again)
        assert 83 <= radius <= 93


def test_files_match_memory_and_depend_on_the_seed(shape_folder):
    saved = Image.open(shape_folder / "square/0000.png")
    assert_array_equal(saved, next(generate_shapes(["square"], seed=1))[0])
    assert not np.array_equal(saved, next(generate_shapes(["square"], seed=2))[0])


def test_jobs_change_nothing(cli, tmp_path):
    for jobs in (1, 2):
        cli("generate", tmp_path / str(jobs), "--count", 400, "--size", 8, "--jobs", jobs)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_noise_polarity_and_shift():
    style = Style(scale=(0.5, 0.8), shift=500)
    for image, _, _ in generate_shapes(["circle"], 20, style=style):
        assert image.sum() == image[1:-1, 1:-1].sum()
    image, _, _ = next(generate_shapes(["circle"], style=Style(noise=8, invert=True)))
    # Clipping leaves half of the noise.
    assert image[60:150, 60:150].mean() == pytest.approx(8 / np.sqrt(2 * np.pi), rel=0.1)


def test_new_images_never_mix_with_old_ones(cli, tmp_path):
    folder = tmp_path / "set"
    cli("generate", folder, "--count", 3)
    assert "add --force" in cli("generate", folder, status=1).stderr
    cli("generate", folder, "--count", 1, "--shapes", "star", "--force")
    written = ["set/.shapeclf-files", "set/manifest.csv", "set/star/0000.png"]
    assert sorted(map(str, contents(tmp_path))) == written
    (folder / "star/mine.png").write_text("precious")
    before = contents(tmp_path)
    assert "star/mine.png" in cli("generate", folder, "--force", status=1).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        (["--shapes", "../blob"], 'no shape "../blob"'),
        (["--shapes", "ring,ring"], "listed twice"),
        (["--size", 10**6], "give 8 to 8192"),
        (["--noise", "nan"], "give 0 to 255"),
        (["--scale", "1,2,3"], "two ends"),
    ],
)
def test_wrong_usage(cli, tmp_path, options, fault):
    assert fault in cli("generate", tmp_path / "set", *options, status=2).stderr
    assert not any(tmp_path.iterdir())
