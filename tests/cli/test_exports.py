import csv
import io
import json
from collections import Counter

import numpy as np
import pytest

from shapeclf import load
from tests.naive import exports as naive
from tests.naive.exports import save, write

QUICK = ("--features", "measures", "--effort", 0.05, "--jobs", 1)


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    root = tmp_path_factory.mktemp("export")
    for part, seeds in {"train": range(5), "test": range(5, 7)}.items():
        scenes = {f"s{seed}": naive.scene(seed) for seed in seeds}
        naive.coco(root / part / "_annotations.coco.json", scenes, "box")
        for stem, things in scenes.items():
            save(root / part / f"{stem}.png", naive.picture(things))
    return root


@pytest.fixture(scope="module")
def model(cli, export, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "boxes.model"
    result = cli("evolve-rules", export, "-o", path, *QUICK)
    assert "30 objects of 3 classes in 5 images to train on, 12 to score on" in result.stderr
    assert "predict MODEL IMAGES --objects" in " ".join(result.stdout.split())
    return path


def test_a_model_of_boxes_is_scored_and_reported(cli, export, model, tmp_path):
    assert json.loads(cli("evaluate", model, export, "--json", "-j", 1).stdout)["accuracy"] == 1
    cli("report", model, export, "--html", tmp_path / "page.html", "-j", 1)
    assert str(export) not in (tmp_path / "page.html").read_text()


def test_a_model_of_boxes_predicts_as_it_says(cli, export, model):
    given = rows_of(cli("predict", model, export / "test", "-j", 1))
    assert [row["guess"] for row in given] == [t.label for s in (5, 6) for t in naive.scene(s)]
    found = rows_of(cli("predict", model, export / "test", "--objects", "-j", 1))
    assert Counter(row["guess"] for row in found) == dict.fromkeys(naive.CLASSES, 4)
    assert load(model).explain(given[1]["path"]).result.guess == given[1]["guess"]


def test_described_objects_keep_their_images_and_parts(cli, export, tmp_path):
    cli("describe", export, "--features", "measures", "-o", tmp_path / "t.csv", "-j", 1)
    result = cli("evolve-rules", tmp_path / "t.csv", "-o", tmp_path / "m", "--cv", 2, *QUICK[2:])
    text = " ".join(result.stdout.split())
    assert "30 rows of 3 classes to train on, 12 to score on" in result.stderr
    assert "groups kept apart" in text and "cannot be read" not in text


def test_masks_teach_the_foreground(cli, tmp_path):
    """The object is red, and the boldest thing in each image is a dark bar."""
    random = np.random.default_rng(0)
    for number in range(18):
        label = naive.CLASSES[number % 3]
        mask = naive.thing(label, *random.uniform(28, 36, 2), 22, number, (64, 96)).mask
        pixels = np.where(mask[..., None], (190, 150, 150), (150, 170, 150))
        pixels[6:58, 66:90] = 10
        pixels = np.uint8(pixels + random.integers(0, 6, pixels.shape))
        save(tmp_path / ("set/images" if number < 15 else "new") / label / f"{number}.png", pixels)
        if number < 15:
            save(tmp_path / f"set/masks/{label}/{number}.png", mask)
    result = cli("evolve-rules", tmp_path / "set", "-o", tmp_path / "m", *QUICK)
    assert "15 images of 3 classes; 15 with a mask" in result.stderr
    rows = rows_of(cli("predict", tmp_path / "m", tmp_path / "new", "-j", 1))
    assert [row["guess"] for row in rows] == naive.CLASSES


def test_evaluate_says_what_a_table_lacks(cli, model, tmp_path):
    for text in ("label,weight\nstar,3\n", "weight,colour\n3,red\n"):
        write(tmp_path / "t.csv", text)
        assert '"path"' in cli("evaluate", model, tmp_path / "t.csv", status=1).stderr
