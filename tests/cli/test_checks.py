"""When a model declines to answer, and how far its confidence can be trusted."""

import csv
import json

import numpy as np
import pytest

from shapeclf.synth.draw import draw_shape
from tests.drawings import write_classes


@pytest.mark.parametrize("model", ["rules_model", "template_model"])
def test_each_check_gives_its_status(cli, request, model, tmp_path):
    pair = np.maximum(*(draw_shape("square", 210, 40, centre=(x, 105)) for x in (50, 160)))
    images = {
        "ok": [draw_shape("square", 300, 60, 12)],
        "unfamiliar": [draw_shape("star", rotation=turn) for turn in range(0, 72, 8)],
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
