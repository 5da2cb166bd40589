"""What a collection, a few true masks or a fixed camera teach, through the commands."""

import csv
import io
import json
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image

from shapeclf import ShapeClassifier, load
from shapeclf.io.items import Item
from shapeclf.report import contact_sheet
from shapeclf.segment.learn import learn_isolation
from shapeclf.segment.settings import Isolation
from tests.segment.pictures import KINDS, blur, iou, paint, photo, saved, share

QUICKLY = "--features", "measures", "--effort", 0.1, "--jobs", 1
SIDE = 128


def cell(kind, seed):
    """A pale cell with a dark nucleus among darker neighbours, and its mask."""
    random = np.random.default_rng(seed)
    pixels = np.full((SIDE, SIDE, 3), (240, 225, 205))
    for turn in random.uniform(0, 7) + np.arange(5) * 1.25:
        centre = 64 + random.uniform(48, 66) * np.array([np.cos(turn), np.sin(turn)])
        pixels = paint(pixels, (205, 140, 135), share("circle", SIDE, 17, centre=centre))
    centre = random.uniform(58, 70, 2)
    body = share(kind, SIDE, {"circle": 27, "square": 34}[kind], seed * 37, centre)
    pixels = paint(pixels, (185, 175, 225), body)
    pixels = paint(pixels, (70, 30, 130), share("circle", SIDE, 17, centre=centre))
    return photo(pixels * random.uniform(0.9, 1.05), seed=seed), body > 0.5


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    folder, truths = tmp_path_factory.mktemp("cells"), {}
    for number in range(24):
        pixels, truth = cell(KINDS[number % 2], number)
        truths[str(saved(pixels, folder / KINDS[number % 2] / f"{number}.png"))] = truth
    return folder, truths


@pytest.fixture(scope="module")
def cell_model(cli, cells, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "cells.model"
    assert "Objects are mostly" in cli("evolve-rules", cells[0], "-o", path, *QUICKLY).stdout
    return path


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def box_of(row):
    return np.array([int(row[key]) for key in ("x", "y", "width", "height")])


def masks_in(folder):
    """The mask that isolate wrote for each path, cut to its box, and that box."""
    for row in rows_of((folder / "shapes.csv").read_text()):
        mask = np.array(Image.open(folder / row["crop"].replace("crops", "masks")))
        x, y, width, height = cv2.boundingRect(mask)
        yield row["path"], mask[y : y + height, x : x + width] > 0, box_of(row)


def overlaps(folder, truths):
    scores = []
    for path, mask, (x, y, *_) in masks_in(folder):
        whole = np.zeros(np.add(truths[path].shape, 9), bool)
        whole[y : y + len(mask), x : x + mask.shape[1]] = mask
        scores.append(iou(whole[:-9, :-9], truths[path]))
    return np.array(scores)


def test_a_collection_finds_what_one_image_cannot(cli, cells, tmp_path):
    folder, truths = cells
    said = cli("isolate", folder, "-o", tmp_path / "all", "--jobs", 1).stderr
    assert "on a background that is mostly pale" in said and "learned from 24 images." in said
    assert overlaps(tmp_path / "all", truths).min() > 0.8
    said = cli("isolate", *list(truths)[:6], "-o", tmp_path / "few").stderr
    assert "by their contrast" in said and overlaps(tmp_path / "few", truths).min() < 0.7


def test_true_masks_say_what_the_object_is(cli, cells, tmp_path):
    folder, truths = cells
    nuclei = {path: np.array(Image.open(path))[..., 1] < 90 for path in truths}
    for number, name in ((0, "0.png"), (1, "square/1.tif"), (2, "2_mask.png")):
        mask = nuclei[str(folder / KINDS[number % 2] / f"{number}.png")]
        saved(mask.view(np.uint8), tmp_path / "drawn" / name)
    result = cli("isolate", folder, "-o", tmp_path / "out", "--masks", tmp_path / "drawn", "-j", 1)
    assert "3 with a true mask" in result.stderr
    assert overlaps(tmp_path / "out", nuclei).min() > 0.8


def test_the_model_keeps_what_it_learned(cli, cell_model, tmp_path):
    for number, kind in enumerate(KINDS[:2]):
        pixels = cell(kind, 100 + number)[0]
        unlike = paint((20, 60, 20), (250, 240, 90), share(kind))
        for name, one in enumerate([pixels, 0.8 * pixels, unlike, 255 * share(kind)]):
            saved(photo(one, 0), tmp_path / kind / f"{name}.png")
    assert json.loads(cli("evaluate", cell_model, tmp_path, "--json").stdout)["accuracy"] == 1


def test_the_estimator_learns_the_same_with_any_jobs(cells, cell_model):
    model = ShapeClassifier(features="measures", effort=0.1, n_jobs=2).fit(cells[0]).model_
    ours, theirs = (one.features.isolation.appearance for one in (model, load(cell_model)))
    assert np.array_equal(ours.hidden, theirs.hidden)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda isolation: isolation["limits"].update(stroke=7),
        lambda isolation: isolation.update(least_field=-1),
        lambda isolation: isolation.update(camera={"roi": [0, 0, 0, 5]}),
        lambda isolation: isolation["appearance"].update(side=10**6),
        lambda isolation: isolation["appearance"].update(hidden=isolation["appearance"]["frames"]),
    ],
)
def test_settings_are_checked_on_loading(cli, cells, cell_model, tmp_path, spoil):
    with zipfile.ZipFile(cell_model) as old, zipfile.ZipFile(tmp_path / "a.model", "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name.endswith(".json"):
                spoil((tree := json.loads(data))["model"]["fixed"]["isolation"])
                data = json.dumps(tree)
            new.writestr(name, data)
    assert "is damaged" in cli("predict", tmp_path / "a.model", cells[0], status=1).stderr


def test_faint_antennae_survive(cli, tmp_path):
    for number in range(8):
        pixels = cv2.line(np.full((90, 90), 255, np.uint8), (8, 30 + number), (82, 60), 215)
        saved(photo(paint(pixels, 20, share("circle", 90, 12)), 0), tmp_path / f"in/{number}.png")
    assert "faint parts" in cli("isolate", tmp_path / "in", "-o", tmp_path / "out").stderr
    assert all(box[2] > 70 for _, _, box in masks_in(tmp_path / "out"))


def test_objects_that_fill_their_images_keep_their_marks(cli, tmp_path):
    for number in range(8):
        plate = paint(5, 200, share(("circle", "hexagon")[number % 2], radius=98 - 2 * number))
        saved(photo(paint(plate, 110, share("star", radius=25))), tmp_path / f"in/{number}.png")
    cli("isolate", tmp_path / "in", "-o", tmp_path / "out")
    assert all(box[2] > 130 for _, _, box in masks_in(tmp_path / "out"))


EMPTY = 255 * (blur(np.random.default_rng(0).random((200, 200)), 3) > 0.5) * 0.5 + 90
ROI = "60,40,130,150"


def on_belt(kind, seed, centres=((125, 110),)):
    """A part on a patterned belt, and outside the region of interest a fitting that moves."""
    pixels = paint(EMPTY, 10, share("ring", radius=27, centre=(29, 60 + 4 * seed)))
    for centre in centres:
        pixels = paint(pixels, 20, share(kind, radius=26 + seed % 5, turn=31 * seed, centre=centre))
    return photo(pixels * (1 - seed % 3 / 20), seed=seed)


def test_a_fixed_camera(cli, tmp_path):
    for number in range(24):
        saved(on_belt(KINDS[number % 4], number), tmp_path / f"in/{KINDS[number % 4]}/{number}.png")
    camera = "--roi", ROI, "--background", saved(photo(EMPTY), tmp_path / "empty.png")
    report = cli("evolve-rules", tmp_path / "in", "-o", model := tmp_path / "m", *camera, *QUICKLY)
    assert "130×150 pixels from 60,40" in report.stdout and "empty scene" in report.stdout

    for number, kind in enumerate(KINDS):
        saved(on_belt(kind, 7 + number, [(140, 90)]), tmp_path / f"new/{kind}.png")
    saved(on_belt("star", 1, []), tmp_path / "new/z.png")
    rows = rows_of(cli("predict", model, tmp_path / "new").stdout)
    assert [row["prediction"] or row["status"] for row in rows] == [*KINDS, "blank"]
    cli("isolate", tmp_path / "new/circle.png", "-o", tmp_path / "out", *camera)
    [(_, _, box)] = masks_in(tmp_path / "out")
    assert np.abs(box - (112, 62, 56, 56)).max() <= 2

    scene = saved(on_belt("circle", 0, [(100, 75), (150, 150)]), tmp_path / "scene.png")
    rows = rows_of(cli("predict", model, scene, "--objects", "--crops", tmp_path / "c").stdout)
    assert [row["prediction"] for row in rows] == ["circle"] * 2
    assert np.abs(np.subtract([box_of(row)[:2] for row in rows], [(74, 49), (124, 124)])).max() <= 2

    other = saved(photo(EMPTY[:190]), tmp_path / "other.png")
    for options in ([], ["--objects"]):
        said = cli("predict", model, other, *options, status=1).stderr
        assert "other.png is 200×190 pixels, but the background is 200×200" in said


def test_a_region_is_in_pixels_of_the_original(cli, tmp_path):
    pixels = np.zeros((1500, 2500), np.uint8)
    pixels[300:700, 1800:2100] = pixels[500:1100, 900:1500] = 255
    image = saved(pixels, tmp_path / "a.png")
    cli("isolate", image, "-o", tmp_path / "out", "--roi", "1600,100,900,900")
    [(_, _, box)] = masks_in(tmp_path / "out")
    assert np.abs(box - (1800, 300, 300, 400)).max() <= 3


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--masks nowhere", 1, "nowhere is not a folder"),
        ("--masks unnamed", 1, "unnamed holds no mask for any of the images"),
        ("--masks small", 1, "is 20×20 pixels, but"),
        ("--masks black", 1, "is all one level"),
        ("--roi 1,2,3", 2, "is not a box"),
        ("--roi 100,0,50,50", 1, "100,0,50,50 does not fit"),
        ("--background small/0.png", 1, "but the background is 20×20"),
        ("--background nothing.png", 1, "nothing.png"),
    ],
)
@pytest.mark.parametrize("command", ["isolate", "evolve-rules"])
def test_faults_are_named(cli, cells, tmp_path, monkeypatch, command, options, status, message):
    monkeypatch.chdir(tmp_path)
    saved(np.eye(20, dtype=np.uint8), tmp_path / "small/0.png")
    saved(np.eye(SIDE, dtype=np.uint8), tmp_path / "unnamed/x.png")
    saved(np.zeros((SIDE, SIDE), np.uint8), tmp_path / "black/0.png")
    arguments = cells[0], "-o", "out", "-j", 1, *options.split()
    assert message in cli(command, *arguments, status=status).stderr
    assert not (tmp_path / "out").exists()


def test_the_sheet_starts_with_the_doubtful_however_late(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(contact_sheet, "MOST", 3)
    levels = {"a": 20, "b": 40, "c": 60, "d": 80, "y-cut": 100, "z-blank": 120}
    for name, level in levels.items():
        covered = share("square", centre=(10, 100) if "cut" in name else None) * (name[0] != "z")
        saved(photo(paint(level, 255, covered), 0), tmp_path / f"in/{name}.png")
    cli("isolate", tmp_path / "in", "-o", tmp_path / "out", "--jobs", 1)
    sheet = np.array(Image.open(tmp_path / "out/contact-sheet.png"))
    tiles = np.split(sheet[4 : 4 + contact_sheet.TILE], 3, axis=1)
    assert [tile[5, 100, 0] for tile in tiles] == [120, 100, 20]
    assert [bool((np.ptp(tile, axis=2) > 100).any()) for tile in tiles] == [False, True, True]


def test_one_easy_mask_does_not_speak_for_the_other_images(cells):
    body = share("circle", SIDE, 27)
    easy = photo(paint(np.full((SIDE, SIDE, 3), (240, 225, 205)), (185, 175, 225), body))
    items = [Item("easy", easy, mask=body > 0.5), *(Item(path, path) for path in cells[1])]
    assert learn_isolation(items[:1], Isolation()).appearance is None
    assert learn_isolation(items, Isolation()).appearance is not None
