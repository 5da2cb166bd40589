import csv
import io
import json
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner

from shapeclf import ShapeclfError, load
from shapeclf.cli import main
from shapeclf.io.collection import find_one
from tests.naive import exports as naive
from tests.naive.exports import save, write

QUICK = ("--features", "measures", "--effort", 0.05, "--jobs", 1)


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def streamed(model, paths):
    result = CliRunner().invoke(main, ["predict", str(model), "-"], "\n".join(map(str, paths)))
    return [json.loads(line)["guess"] for line in result.stdout.splitlines()]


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


def test_a_file_alone_is_read_with_its_mask(cli, model, tmp_path):
    star, hexagon = (naive.thing(kind, 60, 60, 40, 1, (120, 120)) for kind in ("star", "hexagon"))
    save(image := tmp_path / "1.png", np.uint8(hexagon.mask) * 150 + 50)
    assert load(model).predict(image).guess == "hexagon"
    save(tmp_path / "1_mask.png", star.mask)
    [row] = rows_of(cli("predict", model, tmp_path, "-j", 1))
    assert row["guess"] == "star" and rows_of(cli("predict", model, image, "-j", 1)) == [row]
    assert streamed(model, [image]) == ["star"]
    text = cli("explain", model, image).stdout
    assert "star, by rule" in text and f"that of the mask {tmp_path / '1_mask.png'}" in text


@pytest.mark.parametrize("form", ["polygons", "ids"])
def test_an_objects_name_leads_to_its_outline(cli, model, tmp_path, form):
    """The image is blank, so only the outlines can give the classes."""
    things = naive.scene(0)
    save(image := tmp_path / "images/a/s.png", np.zeros_like(things[0].mask, np.uint8))
    if form == "ids":
        ids = sum(number * one.mask for number, one in enumerate(things, 1))
        save(tmp_path / "masks/a/s.png", np.uint16(ids))
    else:
        naive.coco(tmp_path / "annotations/all.json", {"s": things}, "polygon")
    rows = rows_of(cli("predict", model, tmp_path, "-j", 1))
    names, wanted = [row["path"] for row in rows], [one.label for one in things]
    assert [row["guess"] for row in rows] == streamed(model, names) == wanted
    assert [load(model).explain(name).guess for name in names] == wanted
    assert find_one(names[1], tmp_path).is_outlined
    with pytest.raises(ShapeclfError, match=r"holds 6 marked objects.*#xywh="):
        find_one(str(image), tmp_path)
