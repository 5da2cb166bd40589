import csv
import io
import json
from collections import Counter
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from shapeclf import load
from shapeclf.segment import objects
from shapeclf.synth.draw import draw_shape
from shapeclf.synth.generate import SHAPES
from tests.naive import scenes as naive

BOX = ("x", "y", "width", "height")
SIZE = (360, 480)
GRID = [(SHAPES[(i + i // 4) % 4], 90 + i % 4 * 100, 80 + i // 4 * 100, 36) for i in range(12)]
CROWD = [(SHAPES[i % 4], 30 + i % 8 * 60, 30 + i // 8 * 60, 28) for i in range(48)]


def cover(shape, x, y, radius):
    move = np.array([[1, 0, x - 64], [0, 1, y - 64]], float)
    return cv2.warpAffine(draw_shape(shape, 129, radius, x + 2 * y), move, SIZE[::-1]) / 255


def paint(layout, levels=(255,), background=0):
    scene = np.zeros((*SIZE, 3)) + background
    for index, placed in enumerate(layout):
        scene += cover(*placed)[..., None] * (np.array(levels[index % len(levels)]) - scene)
    return scene.round().astype(np.uint8)


def lit(scene):
    light = np.linspace(0.4, 1, scene.shape[1])[:, None]
    noise = np.random.default_rng(1).normal(0, 3, scene.shape)
    return (scene * light + noise).clip(0, 255).astype(np.uint8)


def ids_of(layout, numbers):
    ids = np.zeros(SIZE, np.int32)
    for number, placed in zip(numbers, layout, strict=True):
        ids[cover(*placed) > 0.5] = number
    return ids


def saved(pixels, path):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def box_of(row):
    return tuple(int(row[key]) for key in BOX)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def find(cli, rules_model, tmp_path):
    def run(pixels, *options):
        scene = saved(pixels, tmp_path / "scene.png")
        return rows_of(cli("predict", rules_model, scene, "--objects", *options).stdout)

    return run


def assert_found(rows, layout, slack=2):
    assert len(rows) == len(layout)
    for placed in layout:
        box = cv2.boundingRect((cover(*placed) > 0.5).astype(np.uint8))
        [row] = [row for row in rows if np.abs(np.subtract(box_of(row), box)).max() <= slack]
        assert row["guess"] == placed[0]


SCENES = {
    "plain": lambda: (paint(GRID), GRID),
    "dark on light": lambda: (paint(GRID, [20], 240), GRID),
    "mask of 0 and 1": lambda: (ids_of(GRID, [1] * 12).astype(np.uint8), GRID),
    "mixed brightness": lambda: (paint(GRID, [255, 25, 120]), GRID),
    "uneven light": lambda: (lit(paint(GRID, [255, 110, 170], 60)), GRID),
    "either polarity": lambda: (paint(GRID, [(200, 90, 120), 250, 10], 120), GRID),
    "crowd": lambda: (lit(paint(CROWD, [255, 110, 170], 50)), CROWD),
    "tray": lambda: (
        cv2.rectangle(paint(GRID, [30], 120), (15, 15), (465, 345), (220,) * 3, 9),
        GRID,
    ),
}


@pytest.mark.parametrize("name", SCENES)
def test_every_object_gets_its_box_and_class(find, name):
    pixels, layout = SCENES[name]()
    rows = find(pixels)
    assert_found(rows, layout)
    assert [row["object"] for row in rows] == [str(n + 1) for n in range(len(layout))]
    assert {row["cut"] for row in rows} == {"0"}


def test_boxes_are_in_pixels_of_the_upright_original(cli, rules_model, tmp_path):
    large = Image.fromarray(cv2.resize(paint(GRID)[..., 0], None, fx=5, fy=5))
    exif = Image.Exif()
    exif[0x0112] = 6
    large.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif)
    rows = rows_of(cli("predict", rules_model, tmp_path / "a.jpg", "--objects").stdout)
    assert_found([row | {key: round(int(row[key]) / 5) for key in BOX} for row in rows], GRID)


def test_a_scene_that_is_all_edges(find):
    rows = find(np.tile(draw_shape("circle", 16, 6), (12, 12)))
    assert len(rows) == 144 and {(row["width"], row["height"]) for row in rows} == {("12", "12")}


def test_minimum_size_and_the_frame(find):
    layout = [("circle", 5, 100, 40), ("square", 200, 100, 50), ("circle", 300, 200, 12)]
    scene = lit(paint([*layout, ("circle", 400, 300, 3)], [250], 40))
    assert {row["x"]: row["cut"] for row in find(scene) if row["cut"] == "1"} == {"0": "1"}
    assert [len(find(scene, *size)) for size in ([], ["--min-size", 40], ["--min-size", 3])] == [
        3,
        2,
        4,
    ]


def test_faint_scratches_are_dirt_unless_a_size_is_given(find):
    scene = cv2.line(paint(GRID[:4], [250], 40), (100, 300), (130, 310), (56,) * 3, 2)
    assert [len(find(scene, *size)) for size in ([], ["--min-size", 20])] == [4, 5]


def test_touching_objects_are_split_on_request(find):
    layout = [("circle", 80, 80, 40), ("circle", 155, 90, 40), ("ring", 232, 80, 40)]
    layout += [("circle", 100, 230, 40), ("circle", 175, 230, 40), ("circle", 137, 295, 40)]
    layout += [("square", 380, 250, 45), ("triangle", 380, 90, 45)]
    assert len(find(paint(layout))) == 4
    assert_found(find(paint(layout), "--split"), layout, slack=4)


def test_drawings_of_several_strokes_stay_whole(find):
    page = np.full(SIZE, 235, np.uint8)
    for index in range(6):
        turns = index + np.linspace(0, 2 * np.pi, 4 + index % 2)
        centre = np.array([90 + index % 3 * 150, 90 + index // 3 * 170])
        corners = centre + 55 * np.column_stack([np.cos(turns), np.sin(turns)])
        for start, end in pairwise(corners):
            ends = np.int32([0.93 * start + 0.07 * end, 0.07 * start + 0.93 * end])
            cv2.polylines(page, [ends], False, 40, 2, cv2.LINE_AA)
    assert [len(find(page, *gap)) for gap in ([], ["--gap", 0], ["--gap", 14])] == [6, 21, 6]


TOUCHING = [("circle", 80, 80, 40), ("square", 140, 80, 40), ("ring", 300, 200, 50)]


@pytest.mark.parametrize(
    ("numbers", "kind", "name"),
    [
        ([1, 2, 3], np.uint8, "a.png"),
        ([3, 70, 200], np.uint8, "a.png"),
        ([1, 2, 3], np.uint16, "a.png"),
        ([300, 301, 5000], np.uint16, "a.tif"),
        ([70_000, 2, 3], np.int32, "a.tif"),
        ([1, 2, 3], np.float32, "a.tif"),
    ],
)
def test_label_masks_give_an_object_for_each_id(cli, rules_model, tmp_path, numbers, kind, name):
    ids = ids_of(TOUCHING, numbers)
    mask = saved(ids.astype(kind), tmp_path / name)
    result = cli("predict", rules_model, mask, "--objects")
    rows = {int(row["object"]): row for row in rows_of(result.stdout)}
    assert {number: box_of(row) for number, row in rows.items()} == naive.boxes(ids)
    assert [rows[number]["guess"] for number in numbers[1:]] == ["square", "ring"]
    assert "label masks" in result.stderr
    refused = cli("predict", rules_model, mask, status=1)
    assert "looks like a label mask" in refused.stderr and ",error," in refused.stdout


@pytest.mark.parametrize("seed", range(5))
def test_any_ids_keep_their_boxes(rules_model, seed):
    random = np.random.default_rng(seed)
    ids = np.kron(random.integers(0, 1 + 9 * seed, (6, 7)), np.ones((seed + 1, 2), int))
    found = load(rules_model).objects(ids, labels=True)
    assert {one.object: (one.x, one.y, one.width, one.height) for one in found} == naive.boxes(ids)


def test_colour_masks_and_masks_of_classes(cli, rules_model, find, tmp_path):
    colours = np.uint8([[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 0]])
    assert len(find(colours[ids_of(TOUCHING, [1, 2, 3])])) == 3
    assert_found(find(colours[ids_of(GRID, [1, 2, 3] * 4)]), GRID)
    classes = saved(ids_of(GRID, [1, 2] * 6).astype(np.uint8), tmp_path / "classes.png")
    assert "several places" in cli("predict", rules_model, classes, "--objects", status=1).stderr
    assert len(find(np.array(Image.open(classes)), "--labels")) == 2
    assert len(find(ids_of(TOUCHING, [200, 201, 12]).astype(np.uint8), "--no-labels")) == 2


def test_pictures_are_not_taken_for_label_masks(cli, rules_model, tmp_path):
    soft = draw_shape("square", 210, 70)
    pictures = [soft, soft // 17, cv2.GaussianBlur(soft, (0, 0), 6), soft // 255]
    pictures += [np.where(soft > 127, 128 + 127 * (draw_shape("circle", 210, 20) > 127), 0)]
    for index, pixels in enumerate(pictures):
        saved(pixels.astype(np.uint8), tmp_path / f"{index}.png")
    saved(soft * np.uint16(16), tmp_path / "12-bit.png")
    saved((soft > 127) * np.uint16(4095), tmp_path / "12-bit-solid.png")
    for options in ([], ["--objects"]):
        result = cli("predict", rules_model, tmp_path, *options)
        assert len(rows_of(result.stdout)) == 7 and "label" not in result.stderr


def test_counts_overlays_and_scenes_without_objects(cli, rules_model, tmp_path):
    scenes = saved(paint(GRID[:6]), tmp_path / "in/a.png").parent
    saved(paint([]), scenes / "b.png")
    (scenes / "c.png").write_bytes(b"no image")
    outputs = "--counts", tmp_path / "n.csv", "--overlay", tmp_path / "seen"
    result = cli("predict", rules_model, scenes, "--objects", *outputs, status=1)
    assert [row["status"] for row in rows_of(result.stdout)] == ["ok"] * 6 + ["blank", "error"]
    assert "Counted 6 objects: 2 " in result.stderr and "c.png is damaged" in result.stderr
    counts = Counter()
    for row in rows_of((tmp_path / "n.csv").read_text()):
        counts[Path(row["path"]).name, row["class"]] += int(row["count"])
    assert +counts == Counter(("a.png", shape) for shape, *_ in GRID[:6])
    drawn = np.array(Image.open(tmp_path / "seen/a.jpg"))
    coloured = (np.ptp(drawn, axis=2) > 60).astype(np.uint8)
    coloured = cv2.resize(coloured, SIZE[::-1], interpolation=cv2.INTER_NEAREST)
    marked = [coloured[y - 25 : y + 25, x - 40 : x + 40].any() for _, x, y, _ in GRID]
    assert marked[:6] == [True] * 6 and not any(marked[8:])


@pytest.mark.parametrize("name", ["crowd", "tray", "label mask"])
def test_sorted_crops_classify_and_train_as_they_are(cli, rules_model, find, tmp_path, name):
    layout = [*GRID, ("circle", 445, 80, 22)]
    pixels = SCENES[name]()[0] if name in SCENES else ids_of(layout, range(1, 14)).astype(np.uint8)
    rows = find(pixels, "--crops", tmp_path / "sorted")
    for row in rows:
        assert (tmp_path / f"sorted/{row['guess']}/scene-{int(row['object']):03}.png").exists()
    scores = json.loads(cli("evaluate", rules_model, tmp_path / "sorted", "--json").stdout)
    assert (scores["images"], scores["accuracy"], scores["declined"]) == (len(rows), 1, 0)
    if name == "crowd":
        quickly = "--features", "measures", "--effort", 0.1, "--jobs", 1
        cli("evolve-rules", tmp_path / "sorted", "-o", tmp_path / "new.model", *quickly)
        scene = saved(paint(GRID), tmp_path / "other.png")
        assert_found(
            rows_of(cli("predict", tmp_path / "new.model", scene, "--objects").stdout), GRID
        )


def test_crops_of_single_shapes_keep_their_size_and_names_apart(cli, rules_model, tmp_path):
    saved(cv2.resize(paint(GRID[:1]), None, fx=4, fy=4), tmp_path / "a/x.png")
    saved(paint(GRID[:1]), tmp_path / "b/x.png")
    cli("predict", rules_model, tmp_path / "a", tmp_path / "b", "--crops", tmp_path / "sorted")
    large, small = (Image.open(tmp_path / f"sorted/triangle/{n}.png") for n in ("x", "x~2"))
    assert large.width > 3.5 * small.width
    scores = json.loads(cli("evaluate", rules_model, tmp_path / "sorted", "--json").stdout)
    assert (scores["images"], scores["accuracy"]) == (2, 1)


def test_isolate_turns_scenes_into_crops(cli, rules_model, tmp_path):
    scene = saved(lit(paint([*GRID, ("circle", 475, 180, 25)], [250], 40)), tmp_path / "tray.png")
    cli("isolate", scene, "--objects", "-o", found := tmp_path / "found")
    rows = rows_of((found / "shapes.csv").read_text())
    answers = rows_of(cli("predict", rules_model, *(found / row["crop"] for row in rows)).stdout)
    assert_found([a | b for a, b in zip(answers, rows, strict=True) if b["cut"] == "0"], GRID)
    assert [row["crop"][-8:] for row in rows if row["cut"] == "1"] == ["-cut.png"]
    for row in rows:
        mask = np.array(Image.open(found / row["crop"].replace("crops", "masks")))
        assert mask.shape[::-1] == Image.open(found / row["crop"]).size
        assert np.abs(np.subtract(cv2.boundingRect(mask)[2:], box_of(row)[2:])).max() <= 2
    assert Image.open(found / "contact-sheet.png").height > 3 * 128


def resort(crop):
    (crop.parent.with_name("other")).mkdir()
    crop.rename(crop.parent.with_name("other") / crop.name)


@pytest.mark.parametrize("command", ["isolate", "predict"])
@pytest.mark.parametrize(
    "change",
    [resort, lambda crop: crop.write_bytes(b"retouched"), lambda c: c.with_name("mine").touch()],
)
def test_folders_that_people_have_worked_in_are_kept(cli, rules_model, tmp_path, command, change):
    scene, out = saved(paint(GRID[:2]), tmp_path / "a.png"), tmp_path / "out"
    arguments = (scene, "-o", out) if command == "isolate" else (rules_model, scene, "--crops", out)
    cli(command, *arguments, "--objects")
    assert "already exists" in cli(command, *arguments, status=1).stderr
    cli(command, *arguments, "--force")
    assert not list(out.rglob("a-0*"))
    change(next(out.glob("*/a.png")))
    before = contents(tmp_path)
    assert "Name a new folder" in cli(command, *arguments, "--force", status=1).stderr
    assert contents(tmp_path) == before


def test_requests_that_cannot_be_met(cli, rules_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(paint(GRID), tmp_path / "a.png")
    for options, status, message in [
        ("--split", 2, "need --objects"),
        ("--overlay b.png", 2, "need --objects"),
        ("--objects --overlay a.png --force", 1, "overwrite input"),
        ("a.png --objects --overlay b.png", 1, "Name a folder"),
        ("--crops out -o out/t.csv", 1, "its own place"),
    ]:
        assert (
            message in cli("predict", rules_model, "a.png", *options.split(), status=status).stderr
        )
    monkeypatch.setattr(objects, "MOST_OBJECTS", 10)
    assert "past the limit" in cli("predict", rules_model, "a.png", "--objects", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]
