"""Costs, escapes, size checks, new classes and comparing models, on drawn parts."""

import csv
import io
import json
import re

import cv2
import numpy as np
import pytest
from scipy.stats import binomtest

import shapeclf
from shapeclf.features.kinds import of_families
from shapeclf.features.size import Size
from shapeclf.segment.isolate import Isolation, isolate

QUICK = ("--features", "measures", "--effort", 0.1, "--cv", 2, "--jobs", 1)


def part(random, radius=50, bore=20, corners=90, offset=0, oval=1, zoom=1):
    """A dark polygon with a bore, at any angle, in a frame of 160 pixels times `zoom`."""
    fine, turn = np.zeros((640, 640), np.uint8), np.exp(2j * np.pi * random.random())
    ring = np.exp(2j * np.pi * np.arange(90) / 90)
    outline = radius * np.exp(2j * np.pi * np.arange(corners) / corners)
    for points, level in (outline, 255), (offset + bore * (ring.real * oval + 1j * ring.imag), 0):
        points = 64 * (points * turn + 80 + 80j)
        cv2.fillPoly(fine, [np.int32(np.c_[points.real, points.imag])], level, shift=4)
    cover = cv2.resize(fine, (160 * zoom,) * 2, interpolation=cv2.INTER_AREA)
    return np.uint8(220 - 0.7 * cover + random.normal(0, 2, cover.shape))


def write(folder, count, seed, **classes):
    random = np.random.default_rng(seed)
    for name, settings in classes.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            own = {k: random.uniform(*v) if type(v) is tuple else v for k, v in settings.items()}
            cv2.imwrite(str(folder / name / f"{number}.png"), part(random, **own))
    return folder


def answers(cli, model, folder, *options):
    """The set of predictions, or else statuses, in each subfolder."""
    found, table = {}, cli("predict", model, folder, *options, "--jobs", 1).stdout
    for row in csv.DictReader(io.StringIO(table)):
        found.setdefault(row["path"].split("/")[-2], set()).add(row["prediction"] or row["status"])
    return found


def figures(cli, *arguments):
    return json.loads(cli("evaluate", *arguments, "--json", "--jobs", 1).stdout)


def edited(cli, model, folder, text, *options, status=0):
    (folder / "rules.txt").write_text(text)
    files = ("--replace", folder / "rules.txt", "-o", folder / "new.model", "--force")
    return cli("rules", model, *files, *options, "--jobs", 1, status=status)


def nut(radius, **settings):
    return {"radius": radius, "bore": 0.4 * radius, "corners": 6, **settings}


@pytest.fixture(scope="module")
def nuts(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("nuts")
    write(folder / "train", 12, 0, M6=nut(40), M8=nut(54))
    write(folder / "new", 3, 1, M5=nut(33), M6=nut(40), M7=nut(46), M8=nut(54), M10=nut(68))
    write(folder / "finer", 3, 2, M6=nut(40, zoom=2), M8=nut(54, zoom=2))
    cli("evolve-rules", folder / "train", "-o", folder / "m", "--pixel-size", "0.1mm", *QUICK)
    return folder


@pytest.fixture(scope="module")
def washers(tmp_path_factory, cli):
    """Two close classes, whose names mean nothing, and new faults as large as their difference."""
    folder = tmp_path_factory.mktemp("washers")
    write(folder / "train", 15, 0, narrow={}, wide={"bore": 23})
    faults = {"shifted": {"offset": 4}, "faceted": {"corners": 8}, "oval": {"oval": 0.85}}
    write(folder / "new", 4, 1, narrow={}, wide={"bore": 23}, **faults)
    cli("evolve-rules", folder / "train", "-o", folder / "m", *QUICK)
    return folder


@pytest.fixture(scope="module")
def line(tmp_path_factory, cli):
    """Good and bad parts that overlap, as a table; and models with and without a cost."""
    folder, random = tmp_path_factory.mktemp("line"), np.random.default_rng(0)
    for name in ("train", "new"):
        rows = [
            f"{random.normal(3.0 * (n % 3 == 0))},{'good' if n % 3 else 'bad'}" for n in range(600)
        ]
        (folder / f"{name}.csv").write_text("\n".join(["burr,label", *rows]))
    for name in ("bad:good=1", "bad:good=20", "good:bad=20"):
        options = ("--cost", name, "--max-size", 1, *QUICK[2:])
        cli("evolve-rules", folder / "train.csv", "-o", folder / name, *options)
    return folder


def test_holes_are_measured():
    shape = isolate(part(np.random.default_rng(0), 70, 20, offset=9, oval=1.5), Isolation())
    names = ["least_hole_diameter", "greatest_hole_diameter", "hole_distance"]
    assert Size(0.5, "mm").compute([shape], names)[0] == pytest.approx([20, 30, 4.5], abs=0.4)
    shares = of_families("measures").compute(
        [shape], ["least_hole", "greatest_hole", "hole_offset"]
    )
    assert 140 * shares[0] == pytest.approx([40, 60, 9], abs=0.8)


def test_other_sizes_are_declined(cli, nuts):
    strangers = {name: {"unfamiliar"} for name in ("M5", "M7", "M10")}
    assert answers(cli, nuts / "m", nuts / "new") == {"M6": {"M6"}, "M8": {"M8"}, **strangers}


def test_another_resolution_needs_its_pixel_size(cli, nuts):
    model, finer = nuts / "m", nuts / "finer"
    assert answers(cli, model, finer) == {"M6": {"unfamiliar"}, "M8": {"unfamiliar"}}
    for length in ("0.05mm", "50µm", "0.05"):
        assert answers(cli, model, finer, "--pixel-size", length) == {"M6": {"M6"}, "M8": {"M8"}}
    assert figures(cli, model, finer, "--pixel-size", "0.05mm")["declined"] == 0
    assert "in mm" in cli("predict", model, finer, "--pixel-size", "2furlongs", status=1).output


def test_a_larger_part_in_a_coarser_frame_is_not_taken_for_a_smaller(nuts):
    image = cv2.resize(cv2.imread(str(nuts / "new/M8/0.png")), None, fx=40 / 54, fy=40 / 54)
    answer = shapeclf.load(nuts / "m").predict(image)
    assert (answer.guess, answer.status) == ("M6", "unfamiliar")


def test_a_model_without_a_pixel_size_refuses_one(cli, washers):
    result = cli("evaluate", washers / "m", washers / "new", "--pixel-size", "1mm", status=1)
    assert "trained without a pixel size" in result.output


def test_a_shape_as_far_as_the_other_class_is_unfamiliar(cli, washers):
    known = {name: {name} for name in ("narrow", "wide")}
    faults = {name: {"unfamiliar"} for name in ("shifted", "faceted", "oval")}
    assert answers(cli, washers / "m", washers / "new") == known | faults


def test_distant_classes_keep_their_loose_ranges(rules_model):
    limits = shapeclf.load(rules_model).classifier.familiarity.ranges
    assert len({one.feature for one in limits if one.label in ("triangle", "square")}) == 5


def test_an_edit_adds_a_class_and_keeps_the_size_check(cli, nuts, tmp_path):
    text = "reject if length > 12\nM8 if length > 9.4\nM6 otherwise"
    result = edited(cli, nuts / "m", tmp_path, text, "--data", nuts / "new")
    assert "New classes: reject." in result.output
    assert re.search(r"after +0 of 9: 0% \(0% to 29.9%\) +0 of 6", result.output)
    found = answers(cli, tmp_path / "new.model", nuts / "new", "--min-confidence", 0)
    assert (found["M10"], found["M7"], found["M8"]) == ({"reject"}, {"unfamiliar"}, {"M8"})
    assert "reject" in cli("explain", tmp_path / "new.model", nuts / "new/M10/0.png").stdout


def test_a_new_class_goes_with_the_closest_template(cli, template_model, shape_folder, tmp_path):
    edited(cli, template_model, tmp_path, "defective if holes >= 1\nclosest template otherwise")
    found = answers(cli, tmp_path / "new.model", shape_folder)
    assert (found["ring"], found["square"]) == ({"defective"}, {"square"})


def test_a_class_that_looks_like_a_slip_must_be_declared(cli, washers, tmp_path):
    text = "wider if least_hole > 0.5\nnarrow otherwise"
    result = edited(cli, washers / "m", tmp_path, text, status=1)
    assert "Did you mean wide? To add one, write the line: class wider" in result.output
    edited(cli, washers / "m", tmp_path, "class wider\n" + text)
    assert shapeclf.load(tmp_path / "new.model").classes == ("narrow", "wide", "wider")


def test_fault_folders_count_as_defective(cli, washers, tmp_path):
    text = "defective if hole_offset > 0.02\nwide if least_hole > 0.43\nnarrow otherwise"
    edited(cli, washers / "m", tmp_path, text)
    found = figures(cli, tmp_path / "new.model", washers / "new")
    assert [(one["label"], one["images"]) for one in found["classes"]][2:] == [("defective", 12)]
    assert found["classes"][2]["recall"] == pytest.approx(1 / 3)
    assert (found["escapes"]["count"], found["escapes"]["of"]) == (0, 12)


def test_costs_trade_escapes_for_false_rejects(cli, line):
    names = ("good:bad=20", "bad:good=1", "bad:good=20")
    found = [figures(cli, line / name, line / "new.csv") for name in names]
    escapes, rejects = (
        [one[key]["count"] for one in found] for key in ("escapes", "false_rejects")
    )
    assert escapes[0] > escapes[1] > escapes[2]
    assert rejects[0] < rejects[1] < rejects[2] < 200
    assert 20 * escapes[2] + rejects[2] < 20 * escapes[1] + rejects[1]
    exact = binomtest(escapes[1], 200).proportion_ci(method="wilson")
    assert found[1]["escapes"]["interval"] == pytest.approx(tuple(exact), abs=1e-4)
    report = " ".join(cli("report", line / names[2]).stdout.split())
    assert re.search(r"false rejects held out \d+ of 200: .* for the costs bad:good=20", report)


@pytest.mark.parametrize(
    ("cost", "status", "words"),
    [("bad:god=5", 1, "mean good?"), ("bad=5", 2, "TRUE:GUESS=N"), ("bad:good=nan", 2, "N from")],
)
def test_a_wrong_cost_is_refused(cli, line, tmp_path, cost, status, words):
    options = ("-o", tmp_path / "m", "--cost", cost, "--jobs", 1)
    assert words in cli("evolve-rules", line / "train.csv", *options, status=status).output


def test_against_lists_what_is_mended_and_broken(cli, washers, tmp_path):
    edited(cli, washers / "m", tmp_path, "narrow otherwise")
    old, new, data = washers / "m", tmp_path / "new.model", washers / "train"
    found = figures(cli, new, data, "--against", old)
    assert {one["path"] for one in found["broken"]} == set(map(str, data.glob("wide/*")))
    assert (found["mended"], found["accuracy"], found["against"]["accuracy"]) == ([], 0.5, 1)
    text = cli("evaluate", old, data, "--against", new, "--jobs", 1).stdout
    assert "Answers mended: 15. Answers broken: 0." in text
    assert "wide/14.png" in text


@pytest.fixture(scope="module")
def inspected(tmp_path_factory, cli):
    """A model of good parts alone, and new ones from its camera and from a finer one."""
    folder = tmp_path_factory.mktemp("inspected")
    write(folder / "train", 12, 0, good=nut(50))
    for name, zoom in ("new", 1), ("finer", 2):
        write(folder / name, 3, 1, good=nut(50, zoom=zoom), shifted=nut(50, zoom=zoom, offset=8))
    options = ("--pixel-size", "0.1mm", "--jobs", 1)
    cli("evolve-rules", folder / "train", "-o", folder / "m", *options)
    return folder


def test_an_inspection_is_scored_at_each_limit(cli, inspected):
    found = figures(cli, inspected / "m", inspected / "new")
    assert [(one["label"], one["recall"]) for one in found["classes"]] == [
        ("good", 1),
        ("defective", 1),
    ]
    model = shapeclf.load(inspected / "m")
    good, faulty = (
        np.array([one.deviation for one in model.predict_many(inspected / "new" / name)])
        for name in ("good", "shifted")
    )
    assert len(found["limits"]) == 11
    for row in found["limits"]:
        assert row["escapes"]["count"] == np.sum(faulty <= row["limit"])
        assert row["false_rejects"]["count"] == np.sum(good > row["limit"])


def test_an_inspection_takes_another_camera(cli, inspected):
    found = answers(cli, inspected / "m", inspected / "finer", "--pixel-size", "0.05mm")
    assert found == {"good": {"good"}, "shifted": {"defective"}}


def test_an_edited_inspection_still_names_what_deviates(cli, inspected, tmp_path):
    text = "reject if least_hole_diameter < 3\ndefective if deviation.good > 1.1\ngood otherwise"
    edited(cli, inspected / "m", tmp_path, text, "--data", inspected / "new")
    found = answers(cli, tmp_path / "new.model", inspected / "new")
    assert found == {"good": {"good"}, "shifted": {"defective"}}
