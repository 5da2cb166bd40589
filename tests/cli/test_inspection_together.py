"""Inspection together with boxes, masks, tables and edited limits."""

import json

import numpy as np
import pytest

import shapeclf
from shapeclf.report.deviation import views
from shapeclf.synth.parts import PARTS, photograph
from tests.cli.test_exports import rows_of
from tests.naive.exports import save

SIDE = 96


def ring(fault, seed=0):
    return photograph(PARTS["ring"], fault, np.random.default_rng(seed), (SIDE, SIDE))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("together") / "rings.model"
    shapeclf.ShapeClassifier(good="good").fit([ring("good", n) for n in range(12)]).save(path)
    return path


def test_the_places_of_a_boxed_object_are_in_its_scene(path, tmp_path):
    model = shapeclf.load(path)
    save(tmp_path / "tray.png", np.pad(ring("gap"), ((100, 20), (300, 20)), "edge"))
    [found] = model.objects(tmp_path / "tray.png")
    name = f"{tmp_path}/tray.png#xywh={found.x},{found.y},{found.width},{found.height}"
    given, explained = model.predict(name), model.explain(name)
    wanted = pytest.approx((found.deviation_x, found.deviation_y), abs=8)
    assert (given.deviation_x, given.deviation_y) == wanted and explained.evidence[0][:2] == wanted
    assert "points" not in str(explained)


def test_the_heat_follows_the_limit_in_force(path):
    model = shapeclf.load(path)
    for limit, guess in ((1, "good"), (0.1, "defective")):
        edited = model.edit(f"defective if deviation.good > {limit}\ngood otherwise")
        found = edited.explain(ring("good", 20))
        heat = views(edited.deviation, found.shape, edited.stopping_deviation).heat.astype(int)
        assert found.guess == guess
        assert (heat[..., 0] - heat[..., 1] > 80).any() == (guess == "defective")


def test_a_table_gives_the_deviation_of_its_images(cli, path, tmp_path):
    save(image := tmp_path / "in/1.png", ring("gap"))
    cli("describe", image, "--model", path, "-o", tmp_path / "t.csv", "-j", 1)
    rows = [rows_of(cli("predict", path, one, "-j", 1))[0] for one in (image, tmp_path / "t.csv")]
    assert rows[0]["deviation"] == rows[1]["deviation"] != ""


def test_an_empty_mask_is_named(cli, path, tmp_path):
    save(tmp_path / "1.png", ring("good"))
    save(tmp_path / "1_mask.png", np.zeros((SIDE, SIDE), np.uint8))
    answer = json.loads(cli("explain", path, tmp_path / "1.png", "--json").stdout)
    assert answer["declined"].endswith("1_mask.png is empty")


def test_objects_are_found_in_a_mask_and_read_in_its_image(cli, path, tmp_path):
    tiles = [ring("good", 20), ring("gap", 21)]
    save(tmp_path / "1.png", np.hstack(tiles))
    save(tmp_path / "1_mask.png", np.hstack([one < 0.6 * np.median(one[0]) for one in tiles]))
    for named in (tmp_path, tmp_path / "1.png"):
        rows = rows_of(cli("predict", path, named, "--objects", "-j", 1))
        rows.sort(key=lambda row: int(row["x"]))
        assert [row["guess"] for row in rows] == ["good", "defective"]
