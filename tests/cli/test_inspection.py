"""Inspection, from a folder of good parts to the place of a fault."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

import shapeclf
from shapeclf.synth.parts import FAULTS, PARTS, photograph, write_parts

SIDE = 200
RADIUS, MIDDLE = 0.36 * SIDE, (SIDE - 1) / 2 * (1 + 1j)
PINHOLE = 0.75  # Where it lies on the ring.
QUICK = ("--jobs", 1, "--effort", 0.1, "--features", "measures")


def ring(fault="good", pose=None, seed=0):
    return photograph(PARTS["ring"], fault, np.random.default_rng(seed), (SIDE, SIDE), pose)


def saved(pixels, path):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.fixture(scope="module")
def rings(tmp_path_factory):
    root = tmp_path_factory.mktemp("rings")
    write_parts(root / "labelled/good", "ring", "good", 16, 1, SIDE)
    write_parts(root / "labelled/gap", "ring", "gap", 6, 1, SIDE)
    for fault in ("good", *FAULTS["ring"]):
        write_parts(root / "new" / fault, "ring", fault, 2, 2, SIDE)
    return root


@pytest.fixture(scope="module")
def model(cli, rings):
    result = cli("evolve-rules", rings / "labelled/good", "-o", rings / "m", "--jobs", 1)
    assert "defective  if deviation.good > 1" in result.stdout
    assert "holds pictures of your good parts" in result.stderr
    return rings / "m"


def test_good_parts_pass_and_every_fault_is_defective(cli, rings, model):
    for row in rows_of(cli("predict", model, rings / "new", "--jobs", 1)):
        is_good = "good-" in row["path"]
        assert row["prediction"] == ("good" if is_good else "defective")
        assert (float(row["deviation"]) <= 1) == is_good


@pytest.mark.parametrize("gain", [0.5, 1.15])
def test_exposure_does_not_matter(model, gain):
    images = [(ring(fault) * gain).clip(0, 255).astype(np.uint8) for fault in ("good", "pinhole")]
    answers = shapeclf.load(model).predict_many(images)
    assert [one.prediction for one in answers] == ["good", "defective"]


def test_the_place_is_in_the_upright_original(cli, model, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(ring("pinhole", (0.1, 2)))).save(tmp_path / "a.png", exif=exif)
    [row] = rows_of(cli("predict", model, tmp_path / "a.png"))
    place = complex(int(row["deviation_x"]), int(row["deviation_y"]))
    assert abs(place - MIDDLE - RADIUS * (0.1 + PINHOLE * np.exp(2j))) < 2


def test_each_object_of_a_scene_has_its_own_place(cli, model, tmp_path):
    tray = np.hstack([ring(fault, (0, np.pi / 2)) for fault in ("good", "pinhole", "good")])
    rows = rows_of(cli("predict", model, saved(tray, tmp_path / "tray.png"), "--objects"))
    rows.sort(key=lambda row: int(row["x"]))
    assert [row["prediction"] for row in rows] == ["good", "defective", "good"]
    place = complex(int(rows[1]["deviation_x"]), int(rows[1]["deviation_y"]))
    assert abs(place - SIDE - MIDDLE - 1j * RADIUS * PINHOLE) < 2


def test_explain_and_the_page_show_where(cli, rings, model, tmp_path):
    image = rings / "new/nick/nick-000.png"
    told = json.loads(cli("explain", model, image, "--json", "-o", tmp_path / "a.svg").stdout)
    [place] = told["evidence"]
    assert abs(place["x"] - told["deviation_x"]) + abs(place["y"] - told["deviation_y"]) <= 1.1
    drawn = (tmp_path / "a.svg").read_text()
    assert all(one in drawn for one in ("Where it deviates", "closest good patch", "tolerance"))
    cli("report", model, rings / "new", "--html", tmp_path / "a.html", "--jobs", 1)
    page = (tmp_path / "a.html").read_text()
    assert "hit-or-miss element" in page
    assert "Closest good patch for nick/nick-000.png" in page


def test_the_limit_is_an_editable_rule(model):
    before = shapeclf.load(model)
    after = before.edit(before.rules().replace("deviation.good > 1", "deviation.good > 50"))
    assert [one.predict(ring("nick")).prediction for one in (before, after)] == [
        "defective",
        "good",
    ]


def test_in_a_fixture_a_moved_part_is_a_fault(cli, tmp_path):
    random = np.random.default_rng(0)

    def lever(offset=0, angle=0):
        pose = offset + complex(*random.normal(0, 0.005, 2)), angle + random.normal(0, 0.015)
        grey = photograph(PARTS["lever"], "good", random, (160, SIDE), pose)
        return np.dstack([grey, grey, grey // 2])

    for number in range(12):
        saved(lever(), tmp_path / f"fine/{number}.png")
    report = cli("evolve-rules", tmp_path, "-o", tmp_path / "m", "--jobs", 1).stdout
    assert "sit in a fixture" in report
    images = [lever(), lever(0.1), lever(0, 0.2), lever()[..., [0, 2, 1]]]
    answers = shapeclf.load(tmp_path / "m").predict_many(images)
    assert [one.prediction for one in answers] == ["fine", *["defective"] * 3]
    refused = cli("predict", tmp_path / "m", tmp_path / "fine/0.png", "--objects", status=1)
    assert "fixture" in refused.stderr


def test_a_faulty_part_among_the_good_is_named_and_not_learned(cli, rings, tmp_path):
    shutil.copytree(rings / "labelled/good", tmp_path / "good")
    stray = saved(ring("pinhole"), tmp_path / "good/stray.png")
    assert "stray.png deviates" in cli("evolve-rules", tmp_path, "-o", tmp_path / "m").stderr
    assert shapeclf.load(tmp_path / "m").predict(stray).prediction == "defective"


@pytest.mark.parametrize(
    ("options", "novel"), [((), ("good", "unfamiliar")), (("--good", "good"), ("defective", "ok"))]
)
def test_rules_name_known_faults_and_a_new_one_does_not_pass(cli, rings, tmp_path, options, novel):
    cli("evolve-rules", rings / "labelled", "-o", tmp_path / "m", *QUICK, *options)
    trained = shapeclf.load(tmp_path / "m")
    answers = trained.predict_many([ring(fault) for fault in ("good", "gap", "pinhole")])
    assert [(one.guess, one.status) for one in answers] == [("good", "ok"), ("gap", "ok"), novel]
    assert answers[2].deviation > 2
    assert options or "it deviates by" in trained.explain(ring("pinhole")).declined


def test_a_model_of_unlike_shapes_holds_no_parts(rules_model):
    assert shapeclf.load(rules_model).deviation is None


def test_mistakes_are_refused_with_a_remedy(cli, rings, tmp_path):
    def refusal(data, *options):
        return cli("evolve-rules", data, "-o", tmp_path / "m", *options, status=1).stderr

    assert "no class 'god'" in refusal(rings / "labelled", "--good", "god")
    assert "inspection needs 5" in refusal(rings / "new/good")
    assert not (tmp_path / "m").exists()


def test_good_parts_that_do_not_fit_their_window_are_refused(model):
    kind = shapeclf.load(model).deviation
    with pytest.raises(ValueError, match="do not fit"):
        replace(kind, patches=replace(kind.patches, patterns=kind.patches.patterns[:, :, 1:]))
