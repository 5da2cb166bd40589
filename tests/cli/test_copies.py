"""Near-copies stay on one side of every split, and a table's rows are known by their images."""

import json
import re
import shutil

import cv2
import numpy as np
import pytest

import shapeclf
from shapeclf.model.table import settings_path

TEMPLATES = ("--features", "templates", "--max-conditions", 0, "--keep-stretch", "-j", 1)
RULES = ("--effort", 0.05, "-j", 1)


def blob(random):
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    waves = sum(
        random.normal(0, 0.09) * np.cos(n * angles + random.uniform(0, 7)) for n in range(2, 8)
    )
    points = 64 + 34 * (1 + waves)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    return cv2.fillPoly(np.zeros((128, 128), np.uint8), [points.astype(np.int32)], 255)


def spoilt(image, random):
    """Flipped, turned by any angle, moved and shrunk."""
    matrix = cv2.getRotationMatrix2D((64, 64), random.uniform(0, 360), random.uniform(0.7, 0.9))
    matrix[:, 2] += random.uniform(-5, 5, 2)
    side = random.integers(90, 160)
    return cv2.resize(cv2.warpAffine(np.fliplr(image), matrix, (128, 128)), (side, side))


def write(folder, seed, count=40, originals=True, copies=0, shift=0):
    """Blobs whose labels mean nothing, so that only leakage can score; copies are JPEG."""
    shapes, random = np.random.default_rng(seed), np.random.default_rng([seed, copies])
    for number in range(count):
        image, home = blob(shapes), folder / "ab"[(number + shift) % 2]
        home.mkdir(parents=True, exist_ok=True)
        if originals:
            cv2.imwrite(str(home / f"{seed}-{number}.png"), image)
        for _ in range(copies):
            cv2.imwrite(str(home / f"{random.bytes(6).hex()}.jpg"), spoilt(image, random))
    return folder


@pytest.fixture
def train(cli, tmp_path):
    def run(data, *options):
        result = cli("evolve-rules", data, "-o", tmp_path / "m", "--force", *options)
        result.words = " ".join(result.stdout.split())
        return result, shapeclf.load(tmp_path / "m").record

    return run


@pytest.fixture
def recognised(cli):
    def run(model, data):
        figures = json.loads(cli("evaluate", model, data, "--json", "-j", 1).stdout)
        return figures["in_training"], figures["near_copies"]

    return run


@pytest.fixture(scope="module")
def blobs(cli, tmp_path_factory):
    """A model of templates, and folders of its images, of their near-copies and of new ones."""
    folder = tmp_path_factory.mktemp("blobs")
    cli("evolve-rules", write(folder / "old", 1), "-o", folder / "m", *TEMPLATES)
    write(folder / "near", 1, originals=False, copies=1)
    write(folder / "new", 2)
    return folder


def test_near_copies_do_not_flatter_meaningless_labels(train, tmp_path):
    result, record = train(write(tmp_path / "data", 1, copies=2), *TEMPLATES)
    assert "side of every split: 80." in result.words and "labels differ" not in result.words
    assert record.held_out.accuracy < 0.7


def test_frames_of_a_video_without_a_shape_stay_together(train, tmp_path):
    random = np.random.default_rng(0)
    for video in range(24):
        noise = cv2.GaussianBlur(random.random((64, 64, 3), np.float32), (0, 0), 5)
        scene = cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
        (home := tmp_path / "data" / "ab"[video % 2]).mkdir(parents=True, exist_ok=True)
        for step in range(4):
            frame = scene[step : step + 48, step : step + 48]
            cv2.imwrite(str(home / f"{random.bytes(6).hex()}.jpg"), frame)
    result, record = train(tmp_path / "data", "--no-isolate", *TEMPLATES)
    assert 72 <= int(re.search(r"every split: (\d+)", result.words)[1]) <= 80
    assert record.held_out.accuracy < 0.75


def test_parts_that_are_all_alike_are_not_copies(cli, recognised, rules_model, tmp_path):
    assert "ear-copies" not in cli("report", rules_model).stdout
    assert shapeclf.load(rules_model).record.held_out.accuracy > 0.95
    cli("generate", tmp_path / "new", "--count", 20, "--seed", 2, "-j", 1)
    assert recognised(rules_model, tmp_path / "new")[1] == 0


def test_copies_with_different_labels_are_named_but_not_stored(train, tmp_path):
    data = write(write(tmp_path / "data", 1), 1, count=2, originals=False, copies=1, shift=1)
    result, record = train(data, *TEMPLATES)
    assert "Sets of copies whose labels differ: 2." in result.words
    assert "looks like a copy of it" in result.stderr and ".jpg" in result.stderr
    assert ".jpg" not in " ".join(record.notes)


def test_evaluate_and_the_page_note_near_copies(cli, recognised, blobs, tmp_path):
    assert recognised(blobs / "m", blobs / "old") == (40, 0)
    assert recognised(blobs / "m", blobs / "new") == (0, 0)
    same, near = recognised(blobs / "m", blobs / "near")
    assert same == 0 and near >= 34
    note = f"{near} of these 40 are near-copies of training images"
    assert note in " ".join(cli("evaluate", blobs / "m", blobs / "near", "-j", 1).stdout.split())
    cli("report", blobs / "m", blobs / "near", "--html", tmp_path / "page.html", "-j", 1)
    assert note in (tmp_path / "page.html").read_text()


def test_training_notes_what_the_test_part_shares(train, tmp_path):
    data = tmp_path / "data"
    write(data / "train", 1)
    write(write(data / "test", 2, count=6), 1, count=4, originals=False, copies=1)
    result, record = train(data, *TEMPLATES)
    assert "of which 4 are near-copies of training images" in record.held_out.method
    assert "The test part is not all new" in result.words
    _, record = train(data, *TEMPLATES, "--group-by", r"(\w+)\.\w+$")
    assert "6 share a group with training" in record.held_out.method


def test_a_table_and_its_images_know_each_other(cli, train, recognised, blobs, tmp_path):
    data, table = write(tmp_path / "data", 1, copies=2), tmp_path / "t.csv"
    cli("describe", data, "--features", "measures", "-o", table, "-j", 1)
    assert "side of every split: 80." in train(table, *RULES)[0].words
    assert recognised(tmp_path / "m", data) == recognised(tmp_path / "m", table) == (120, 0)
    assert recognised(tmp_path / "m", blobs / "near")[1] >= 34

    cli("describe", data, "--model", blobs / "m", "-o", tmp_path / "u.csv", "-j", 1)
    same, near = recognised(blobs / "m", tmp_path / "u.csv")
    assert same == 40 and near >= 68

    shutil.rmtree(data)
    assert recognised(tmp_path / "m", table) == (120, 0)
    result, record = train(table, *RULES)
    assert "The images behind 120 of these 120 rows cannot be read" in result.words
    assert record.held_out.images == 120


def test_learned_columns_are_not_scored_on_what_taught_them(cli, train, blobs, tmp_path):
    def held_out(*folders):
        cli("describe", *folders, "--model", blobs / "m", "-o", table, "--force", "-j", 1)
        return train(table, *RULES)[1].held_out

    table, parts = tmp_path / "t.csv", tmp_path / "parts"
    assert held_out(blobs / "old") is None
    shutil.copytree(blobs / "new", parts / "train")
    write(write(parts / "test", 3, count=6), 1, count=10)
    assert held_out(parts).images == 6
    assert held_out(blobs / "old", blobs / "near", blobs / "new").images == 40

    settings = json.loads(settings_path(table).read_text())
    settings_path(table).write_text(json.dumps(settings | {"seen": None}))
    result, record = train(table, *RULES)
    assert record.held_out is None and "Run describe again" in result.words
