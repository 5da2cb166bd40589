"""When a model declines to answer, and how far its confidence can be trusted."""

import csv
import json

import cv2
import numpy as np
import pytest

import shapeclf
from shapeclf.synth.draw import draw_shape
from tests.drawings import write_classes


@pytest.mark.parametrize("model", ["rules_model", "template_model"])
def test_each_check_gives_its_status(cli, request, model, tmp_path):
    pair = np.maximum(*(draw_shape("square", 210, 40, centre=(x, 105)) for x in (50, 160)))
    images = {
        "ok": [draw_shape("square", 300, 60, 12)],
        "unfamiliar": [draw_shape("star", rotation=turn) for turn in range(0, 72, 8)],
        "cut": [draw_shape("square", 128, 40, 20, centre=(26, 64))],
        "too-small": [draw_shape("square", 40, 4, 30)],
        "multiple": [pair],
        "blank": [np.full((50, 50), 200, np.uint8)],
    }
    model, folder = request.getfixturevalue(model), write_classes(tmp_path, images)
    for status in images:
        for row in csv.DictReader(cli("predict", model, folder / status).stdout.splitlines()):
            assert row["status"] == status
            assert row["prediction"] == ("square" if status == "ok" else "")
            assert bool(row["guess"]) == bool(row["confidence"]) == (status != "blank")
    assert ",uncertain," in cli("predict", model, folder / "ok", "--min-confidence", 1).stdout


def statuses(cli, model, path, *options):
    output = cli("predict", model, path, "-j", 1, *options).stdout
    return [row["status"] for row in csv.DictReader(output.splitlines())]


def blob(random, lobes, ripple=0.0, ragged=0.0, side=96):
    """A shape with some lobes, perhaps with a finely toothed or an irregular edge."""
    turns = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    waves = [(lobes, 0.25), (40, ripple), *((n, random.normal(0, ragged)) for n in range(2, 8))]
    radii = 1 + sum(height * np.cos(n * turns + random.uniform(0, 7)) for n, height in waves)
    points = side * (0.5 + 0.28 * radii[:, None] * np.column_stack([np.cos(turns), np.sin(turns)]))
    image = np.zeros((side, side), np.uint8)
    return cv2.fillPoly(image, [(16 * points).astype(np.int32)], 255, cv2.LINE_AA, 4)


def train_templates(cli, folder, images, *options):
    data, model = write_classes(folder / "data", images), folder / "m.model"
    settled = "--rotate", "--mirror", "--keep-stretch", "--max-conditions", 0, "--max-size", 2
    return model, cli(
        "evolve-rules", data, "-o", model, "--features", "templates", *settled, "-j", 1, *options
    ).stdout


@pytest.mark.parametrize("model", ["rules_model", "template_model"])
def test_tight_classes_decline_octagons_and_no_familiar_shape(cli, request, model, tmp_path):
    random, octagons = np.random.default_rng(0), []
    for turn in random.uniform(0, 45, 10):
        angles = np.radians(turn + 45 * np.arange(8))
        corners = 64 + 45 * np.column_stack([np.cos(angles), np.sin(angles)])
        image = np.zeros((128, 128), np.uint8)
        octagons.append(cv2.fillPoly(image, [(16 * corners).astype(int)], 255, cv2.LINE_AA, 4))
    names = ["triangle", "square", "circle"] * 15
    familiar = [draw_shape(n, 128, random.uniform(24, 55), random.uniform(0, 360)) for n in names]
    write_classes(tmp_path, {"octagon": octagons, "familiar": familiar})
    model = request.getfixturevalue(model)
    assert set(statuses(cli, model, tmp_path / "octagon")) == {"unfamiliar"}
    assert set(statuses(cli, model, tmp_path / "familiar")) == {"ok"}


def test_the_decline_rate_is_printed_met_and_can_be_changed(cli, tmp_path, rules_model):
    random = np.random.default_rng(0)
    images = {f"lobes{n}": [blob(random, n, ragged=0.07) for _ in range(60)] for n in (3, 4)}
    model, report = train_templates(cli, tmp_path, images, "--decline-rate", 0.2)
    assert "aims at 20% of familiar images, from 120 held out" in report
    new = {"known": [blob(random, 3 + n % 2, ragged=0.07) for n in range(150)]}
    write_classes(tmp_path, new | {"other": [blob(random, 6, ragged=0.07) for _ in range(20)]})

    def declined(folder, *options):
        return np.mean(np.not_equal(statuses(cli, model, tmp_path / folder, *options), "ok"))

    assert 0.08 < declined("known") < 0.3 and declined("known", "--decline-rate", 0.01) < 0.05
    assert declined("other") == 1
    assert "its strangeness is" in cli("explain", model, tmp_path / "other/0.png").stdout
    for path, words in ((model, "give 0 to 0.5"), (rules_model, "are fixed")):
        rate = 0.7 if path is model else 0.1
        assert words in cli("predict", path, tmp_path, "--decline-rate", rate, status=1).stderr


def test_blur_is_declined_where_it_hides_the_class(cli, tmp_path, template_model):
    random = np.random.default_rng(0)
    teeth = {"smooth": 0, "toothed": 0.04}
    images = {name: [blob(random, 3, h, 0.02, 160) for _ in range(10)] for name, h in teeth.items()}
    model, report = train_templates(cli, tmp_path, images, "--decline-rate", 0)
    assert "edges are blurred" in report
    assert "edges are blurred" not in cli("report", template_model).stdout
    trials = {one.name: one.accuracy for one in shapeclf.load(model).record.robustness.trials}
    assert trials["blur"] < 0.7 and trials["exposure"] == 1
    sharp = blob(random, 3, 0.04, 0.02, 160)
    write_classes(tmp_path, {"new": [sharp, cv2.GaussianBlur(sharp, (0, 0), 2.5)]})
    assert statuses(cli, model, tmp_path / "new") == ["ok", "unfamiliar"]
    assert "edges are blurred over" in cli("explain", model, tmp_path / "new/1.png").stdout


def test_whole_shapes_may_touch_the_frame_where_training_had_such(cli, tmp_path):
    random = np.random.default_rng(0)

    def tight(lobes):
        x, y, width, height = cv2.boundingRect(image := blob(random, lobes, side=200) // 128 * 255)
        return image[y : y + height, x : x + width]

    model, _ = train_templates(
        cli, tmp_path, {f"l{n}": [tight(n) for _ in range(10)] for n in (5, 6)}
    )
    write_classes(tmp_path, {"new": [tight(5), tight(6), tight(5)[:, 45:]]})
    assert statuses(cli, model, tmp_path / "new") == ["ok", "ok", "cut"]
    assert "the frame cuts the shape" in cli("explain", model, tmp_path / "new/2.png").stdout


@pytest.mark.parametrize("roi", [(), ("--roi", "4,4,202,202")])
def test_an_object_of_a_scene_is_cut_by_the_frame_or_the_region(cli, shape_folder, tmp_path, roi):
    quickly = "--features", "measures", "--effort", 0.05, "-j", 1
    cli("evolve-rules", shape_folder, "-o", tmp_path / "m", *quickly, *roi)
    centres = [(80, 80), (20 if roi else 14, 30)]
    scene = np.maximum(*(draw_shape("circle", 210, 18, centre=centre) for centre in centres))
    found = shapeclf.load(tmp_path / "m").objects(scene)
    assert [(one.cut, one.status) for one in found] == [(True, "cut"), (False, "ok")]


def table(path, labels, **columns):
    rows = zip(range(len(labels)), labels, *columns.values(), strict=True)
    lines = [["path", "label", *columns], *rows]
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))
    return path


def test_a_flawless_model_is_less_sure_near_its_threshold(cli, tmp_path):
    x = np.r_[np.linspace(0, 0.4, 50), np.linspace(0.6, 1, 50), np.linspace(0, 1, 50)]
    data = table(tmp_path / "t.csv", np.repeat(list("abc"), 50), x=x, holes=[0] * 100 + [1] * 50)
    cli("evolve-rules", data, "-o", tmp_path / "m", "--effort", 0.1, "-j", 1)
    new = table(tmp_path / "n.csv", "bbbc", x=[0.502, 0.55, 0.9, 0.502], holes=[0, 0, 0, 1])
    rows = csv.DictReader(cli("predict", tmp_path / "m", new).stdout.splitlines())
    near, between, far, counted = (float(row["confidence"]) for row in rows)
    assert 0.5 <= near < 0.55 < between < 0.9 and far > 0.98 and counted > 0.98


def test_a_model_no_better_than_the_commonest_class_says_so_first(cli, tmp_path, rules_model):
    random, model = np.random.default_rng(0), tmp_path / "m"
    data = table(tmp_path / "t.csv", ["a"] * 140 + ["b"] * 60, x=random.random(200).round(4))
    report = cli("evolve-rules", data, "-o", model, "--effort", 0.1, "-j", 1).stdout
    assert report.startswith("No better than guessing")
    assert "Always naming a gives 70.0%. The lowest recall is" in " ".join(report.split())
    assert set(statuses(cli, model, data)) == {"uncertain"}
    figures = json.loads(cli("evaluate", model, data, "--json").stdout)
    assert figures["baseline"] == 0.7 and figures["weakest"]["label"] == "b"
    cli("report", model, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.index("No better than guessing") < page.index("held-out accuracy")
    assert "guessing" not in cli("report", rules_model).stdout


def test_confidence_is_calibrated_where_classes_overlap(cli, tmp_path):
    random = np.random.default_rng(0)
    for name in ("old", "new"):
        labels = random.integers(2, size=2500)
        rows = [f"{name}{i},{'ab'[y]},{random.normal(1.5 * y):.4f}" for i, y in enumerate(labels)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["path,label,x", *rows]))
    cli("evolve-rules", tmp_path / "old.csv", "-o", tmp_path / "m", "--effort", 0.2, "--jobs", 1)
    figures = json.loads(cli("evaluate", tmp_path / "m", tmp_path / "new.csv", "--json").stdout)

    answers = list(
        csv.DictReader(cli("predict", tmp_path / "m", tmp_path / "new.csv").stdout.splitlines())
    )
    right = np.array(
        [answer["guess"] == "ab"[y] for answer, y in zip(answers, labels, strict=True)]
    )
    confidence = np.array([float(answer["confidence"]) for answer in answers])
    bins = (confidence * 10 + 1e-9).astype(int)
    error = sum(abs((right - confidence)[bins == b].sum()) for b in range(10)) / len(right)
    assert figures["calibration_error"] == pytest.approx(error) and error < 0.05
    assert figures["accuracy"] == right.mean() and confidence.std() > 0.08
    errors = [row["error"] for row in figures["trade_off"]]
    assert errors[0] == pytest.approx(1 - right.mean()) and errors[-1] < errors[0] - 0.03


def test_evaluate_says_what_would_mislead(cli, rules_model, shape_folder, tmp_path):
    assert (
        "80 of these 80 were in the training set"
        in cli("evaluate", rules_model, shape_folder).stdout
    )
    data = write_classes(
        tmp_path,
        {"square": [draw_shape("square"), draw_shape("ring")], "star": [draw_shape("star")]},
    )
    report = cli("evaluate", rules_model, data).stdout
    assert "1 of 3 right" in report and "count as wrong: star" in report
    assert "training set" not in report and "1.png" in report.split("Worst misses")[1]
