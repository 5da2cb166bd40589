"""Training through the command: what it learns, chooses and says."""

import csv
import json

import numpy as np
import pytest

from shapeclf import load
from shapeclf.synth.draw import draw_shape
from tests.drawings import HOOK, polygon, write_classes

QUICK = ("--effort", 0.3, "--jobs", 1)


@pytest.fixture
def train(cli, tmp_path):
    """Train on some data; gives the report, with its lines joined, and the model."""

    def run(data, *options):
        result = cli("evolve-rules", data, "-o", tmp_path / "model", "--force", *QUICK, *options)
        return " ".join(result.stdout.split()), load(tmp_path / "model")

    return run


@pytest.fixture
def score(cli, tmp_path):
    return lambda data: json.loads(cli("evaluate", tmp_path / "model", data, "--json").stdout)


def turned(name, count, seed=0, radius=36):
    random = np.random.default_rng(seed)
    return [
        draw_shape(name, 96, radius * random.uniform(0.9, 1.1), random.uniform(0, 360))
        for _ in range(count)
    ]


def with_test(folder, draw, count=15):
    """Classes under train and test, which spares the cross-validation."""
    for seed, part in enumerate(("train", "test")):
        write_classes(folder / part, draw(count, np.random.default_rng(seed)))
    return folder


def test_plain_shapes_get_three_conditions_that_hold_on_harder_images(cli, rules_model, tmp_path):
    harder = ("--scale", 0.5, "--shift", 40, "--noise", 15, "--invert", "--seed", 9)
    cli("generate", tmp_path / "new", "--count", 15, *harder)
    figures = json.loads(cli("evaluate", rules_model, tmp_path / "new", "--json").stdout)
    expected = {
        "images": 60,
        "accuracy": 1,
        "declined": 0,
        "conditions": 3,
        "templates": 0,
        "size": 3,
    }
    assert figures.items() >= expected.items()
    report = cli("report", rules_model).stdout
    for words in (
        "20 of 20 right",
        "<- the smallest",
        "80 of 80 right (95% interval",
        "true \\ guess",
    ):
        assert words in report


def test_a_seed_gives_the_same_file_in_any_process_with_any_jobs(
    spawn, shape_folder, rules_model, tmp_path
):
    process = spawn(
        "evolve-rules", shape_folder, "-o", tmp_path / "m", "--effort", 0.3, "--jobs", 2
    )
    assert process.communicate()[0] and process.returncode == 0
    assert (tmp_path / "m").read_bytes() == rules_model.read_bytes()


def test_the_nine_cells_give_the_corner_rule_and_its_shortcut_is_named(cli, train, score, tmp_path):
    for name, seed in (("old", 0), ("new", 1)):
        cli(
            "generate",
            tmp_path / name,
            "--shapes",
            "triangle,square",
            "--count",
            60,
            "--seed",
            seed,
        )
    cli("describe", tmp_path / "old", "-o", table := tmp_path / "cells.csv")
    report, model = train(table)
    assert model.size == (1, 0) and score(tmp_path / "new")["accuracy"] == 1
    assert "cell5 >" in report.split("Warnings")[1] and "reads size, not shape" in report
    assert score(table)["in_training"] == 120
    _, model = train(table, "--exclude", "cell5")
    assert "cell5" not in model.names and model.size.total <= 3
    assert score(tmp_path / "new")["accuracy"] == 1


def test_a_foreign_table_gives_a_model_of_tables(cli, train, tmp_path):
    random = np.random.default_rng(0)
    rows = [
        f"{i},{x:.3f},{y:.3f},{'high' if x > 0.5 else 'low'}"
        for i, (x, y) in enumerate(random.random((80, 2)))
    ]
    (table := tmp_path / "t.csv").write_text("\n".join(["id,depth,noise,label", *rows]))
    report, model = train(table)
    assert model.names == ["depth"] and "tables only" in report
    (new := tmp_path / "new.csv").write_text("depth\n0.9\n0.1\n40\n")
    answers = csv.DictReader(cli("predict", tmp_path / "model", new).stdout.splitlines())
    assert [(a["guess"], a["status"]) for a in answers] == [
        ("high", "ok"),
        ("low", "ok"),
        ("high", "unfamiliar"),
    ]
    assert "cannot read images" in cli("predict", tmp_path / "model", tmp_path, status=1).stderr


def test_labels_that_mean_nothing_score_no_better_than_chance(train, tmp_path):
    random = np.random.default_rng(0)
    classes = {label: [polygon(HOOK, random, wobble=0.15) for _ in range(30)] for label in "ab"}
    _, model = train(write_classes(tmp_path / "data", classes), "--features", "templates")
    assert model.record.held_out.interval[0] < 0.5
    assert sum(right for _, right in model.classifier.support) < 54


@pytest.mark.parametrize(
    ("other", "turn", "words"),
    [
        (-HOOK, 8, "Rotation matters"),
        (HOOK.conj(), 180, "Rotation is ignored, mirroring matters"),
        (HOOK.real * 0.5 + HOOK.imag * 1j, 8, "Rotation is ignored, mirroring is ignored"),
    ],
)
def test_invariances_are_given_up_only_where_they_matter(train, tmp_path, other, turn, words):
    def draw(count, random):
        pairs = (("one", HOOK), ("other", other))
        return {
            name: [polygon(corners, random, wobble=0.02, turn=turn) for _ in range(count)]
            for name, corners in pairs
        }

    report, model = train(
        with_test(tmp_path / "data", draw), "--features", "templates", "--max-conditions", 0
    )
    assert words in report and model.record.held_out.accuracy == 1
    report, _ = train(
        tmp_path / "data", "--features", "templates", "--max-conditions", 0, "--upright", "--mirror"
    )
    assert "matters beyond 15°, mirroring is ignored" in report


def test_chance_holes_are_filled_and_telling_ones_kept(train, rules_model, tmp_path):
    def draw(count, random):
        return {
            name: [
                image - draw_shape("circle", 96, 10) * (random.random() < 0.5)
                for image in turned(name, count, random)
            ]
            for name in ("circle", "ellipse")
        }

    assert "Holes are filled" in train(with_test(tmp_path / "cells", draw))[0]
    assert "Holes are kept" in train(tmp_path / "cells", "--keep-holes")[0]
    assert not load(rules_model).features.isolation.fill_holes


def test_size_is_advised_and_used_only_on_request(train, tmp_path):
    def draw(count, random):
        return {
            name: turned("ellipse", count, random, radius)
            for name, radius in (("small", 31), ("large", 40))
        }

    data = with_test(tmp_path / "data", draw, 40)
    report, model = train(data, "--features", "measures", "--exclude", "*")
    assert "--pixel-size" in report and model.size.total == 0
    report, model = train(data, "--features", "measures", "--pixel-size", "0.5mm")
    assert model.record.held_out.accuracy == 1 and " mm" in report


@pytest.mark.parametrize("counts", [(3, 3, 3), (150, 3, 30), (2, 1, 2)])
def test_tiny_and_lopsided_collections_keep_every_class(train, score, tmp_path, counts):
    names = ("square", "star", "triangle")
    data = write_classes(
        tmp_path / "data", {n: turned(n, c) for n, c in zip(names, counts, strict=True)}
    )
    report, _ = train(data)
    assert "rough" in report
    assert (
        score(write_classes(tmp_path / "new", {n: turned(n, 5, seed=1) for n in names}))["accuracy"]
        == 1
    )


def test_a_catch_all_class_is_learned(train, tmp_path):
    def draw(count, random):
        others = [
            image
            for name in ("star", "ring", "hexagon", "triangle")
            for image in turned(name, 6, random)
        ]
        return {
            "square": turned("square", count, random),
            "ellipse": turned("ellipse", count, random),
            "other": others,
        }

    assert train(with_test(tmp_path / "data", draw))[1].record.held_out.accuracy == 1


def test_duplicates_and_groups_cannot_flatter_the_accuracy(train, tmp_path):
    """Each source has its own shape and a label by chance, so only leakage could score."""
    random = np.random.default_rng(1)
    sources = [HOOK + 0.15 * random.standard_normal((6, 2)) @ (1, 1j) for _ in range(24)]

    def write(name, wobble):
        classes = {
            f"{'ab'[i % 2]}/source{i}": [polygon(corners, random, wobble=wobble) for _ in range(4)]
            for i, corners in enumerate(sources)
        }
        return write_classes(tmp_path / name, classes)

    options = (
        "--features",
        "templates",
        "--max-conditions",
        0,
        "--rotate",
        "--mirror",
        "--keep-stretch",
    )
    report, model = train(write("copies", 0), *options)
    assert "every split: 72." in report and model.record.held_out.accuracy < 0.8
    near = write("near", 0.004)
    assert train(near, *options)[1].record.held_out.accuracy < 0.8
    report, model = train(near, *options, "--group-by", r"source\d+", "--cv", 3)
    assert "3-fold cross-validation of the whole procedure, with groups kept apart" in report
    assert model.record.held_out.accuracy < 0.8 and "closest template 3 of 3" in report


def test_val_chooses_and_test_only_scores(cli, train, tmp_path):
    for seed, part in enumerate(("train", "val", "test")):
        write_classes(tmp_path / "data" / part, {n: turned(n, 6, seed) for n in ("star", "square")})
    report, model = train(tmp_path / "data")
    assert "by the validation part" in report and "12 of 12 right (95% interval" in report
    (tmp_path / "data/test/star").rename(tmp_path / "data/test/nothing")
    again = train(tmp_path / "data")[1]
    assert (
        again.classifier.rules == model.classifier.rules and again.record.held_out.accuracy == 0.5
    )


def test_unreadable_and_blank_images_are_named_and_counted(cli, tmp_path):
    data = write_classes(tmp_path / "data", {n: turned(n, 4) for n in ("star", "square")})
    write_classes(data, {"star/more": [np.zeros((30, 30), np.uint8)]})
    (data / "square" / "cut.png").write_bytes((data / "square" / "0.png").read_bytes()[:90])
    result = cli("evolve-rules", data, "-o", tmp_path / "m", *QUICK, status=1)
    assert "cut.png" in result.stderr and "0.png is blank" in result.stderr
    assert (
        "left out: 1." in result.stdout
        and "as wrong: 1." in result.stdout
        and load(tmp_path / "m").record.counts
        == (
            4,
            4,
        )
    )


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (("--features", "smell"), 2, "Choose from"),
        (("--features", "measures", "--no-isolate"), 2, "need an isolated shape"),
        (("--pixel-size", "big"), 2, "such as 0.05mm"),
        (("--cv", 1), 2, "give 2 to 100"),
        (("--exclude", "hoels"), 1, "Did you mean holes?"),
    ],
)
def test_mistakes_in_options_get_a_remedy(cli, shape_folder, tmp_path, options, status, words):
    assert (
        words
        in cli("evolve-rules", shape_folder, "-o", tmp_path / "m", *options, status=status).stderr
    )
    assert not (tmp_path / "m").exists()


def test_an_output_is_not_replaced(cli, shape_folder, rules_model):
    assert "--force" in cli("evolve-rules", shape_folder, "-o", rules_model, status=1).stderr


def test_images_can_be_taken_as_they_are(train, tmp_path):
    def draw(count, random):
        places = (("left", 28), ("right", 68))
        return {
            n: [draw_shape("square", 96, 20, random.uniform(0, 90), (x, 48)) for _ in range(count)]
            for n, x in places
        }

    report, model = train(with_test(tmp_path / "data", draw), "--no-isolate")
    assert "taken as they are" in report and model.record.held_out.accuracy == 1
