"""``predict``, ``evaluate`` and ``isolate`` on files as people have them, and when things fail."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

import shapeclf
from shapeclf._util.output import restore_cell
from shapeclf.synth.draw import draw_shape
from shapeclf.synth.generate import SHAPES


def rows_of(text):
    rows = csv.DictReader(io.StringIO(text, newline=""))
    return [{column: restore_cell(cell) for column, cell in row.items()} for row in rows]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def save_in_every_format(pixels, folder):
    grey, exif = Image.fromarray(pixels), Image.Exif()
    exif[0x0112] = 6
    forms = {
        **dict.fromkeys(["grey.png", "a.bmp", "a.gif", "a.webp", "a.pgm", "a.JPG"], grey),
        "palette.png": grey.convert("RGB").quantize(8),
        "1-bit.png": pixels > 127,
        "a.pbm": pixels > 127,
        "mask.png": pixels // 128,
        "16-bit.png": pixels * np.uint16(257),
        "16-bit.tif": pixels * np.uint16(257),
        "12-bit.png": pixels * np.uint16(16),
        "rgba.png": grey.convert("RGBA"),
        "alpha.png": np.dstack([0 * pixels] * 3 + [pixels]),
        "cmyk.jpg": grey.convert("CMYK"),
        "float.tif": pixels / np.float32(255),
        "32px.png": grey.resize((32, 32), Image.Resampling.BOX),
    }
    folder.mkdir(parents=True)
    for name, form in forms.items():
        (Image.fromarray(form) if isinstance(form, np.ndarray) else form).save(folder / name)
    grey.save(folder / "progressive.jpg", progressive=True)
    grey.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.jpg", exif=exif)
    grey.save(folder / "lzw.tif", compression="tiff_lzw")
    pillow_heif.from_pillow(grey.convert("RGB")).save(folder / "a.heic")


@pytest.mark.parametrize("shape", SHAPES)
def test_same_guess_in_every_format_and_polarity(cli, rules_model, tmp_path, shape):
    pixels = draw_shape(shape, 128, 52, 17)
    save_in_every_format(pixels, tmp_path / "bright")
    save_in_every_format(255 - pixels, tmp_path / "dark")
    for options in ([], ["--objects"]):
        rows = rows_of(cli("predict", rules_model, tmp_path, *options).stdout)
        assert len(rows) == 44 and [row["path"] for row in rows if row["guess"] != shape] == []


@pytest.fixture
def flawed(shape_folder, tmp_path):
    """A class folder with a good, a truncated, a many-paged and a blank image."""
    folder = tmp_path / "data/ring"
    folder.mkdir(parents=True)
    good = Path(shutil.copy(shape_folder / "ring/0000.png", folder / "a.png"))
    (folder / "b.png").write_bytes(good.read_bytes()[:200])
    Image.open(good).save(folder / "c.tif", save_all=True, append_images=[Image.open(good)])
    Image.new("L", (40, 40)).save(folder / "d.png")
    return folder


def test_bad_images_are_named_and_the_rest_answered(cli, rules_model, flawed, tmp_path):
    results = [
        cli("predict", rules_model, flawed, "--strict", status=1),
        cli("predict", rules_model, flawed, "--crops", tmp_path / "sorted", status=1),
        cli("evaluate", rules_model, flawed.parent, "--json", status=1),
        cli("isolate", flawed, "-o", tmp_path / "found", status=1),
    ]
    for result in results:
        assert "b.png is truncated" in result.stderr and "c.tif has several" in result.stderr
    assert results[0].stdout == results[1].stdout
    for table in (results[0].stdout, (tmp_path / "found/shapes.csv").read_text()):
        assert [row["status"] for row in rows_of(table)] == ["ok", "error", "error", "blank"]
    scores = json.loads(results[2].stdout)
    assert (scores["images"], scores["accuracy"], scores["declined"]) == (4, 0.25, 0.75)


def test_strict_tells_when_any_answer_was_declined(cli, rules_model, flawed):
    good, blank = flawed / "a.png", flawed / "d.png"
    cli("predict", rules_model, good, "--strict")
    cli("predict", rules_model, good, blank)
    assert len(rows_of(cli("predict", rules_model, good, blank, "--strict", status=3).stdout)) == 2
    doubted = cli("predict", rules_model, good, "--strict", "--min-confidence", 1, status=3)
    assert [(r["prediction"], r["guess"]) for r in rows_of(doubted.stdout)] == [("", "ring")]


@pytest.mark.parametrize("objects", [[], ["--objects"]])
def test_each_line_is_answered_before_the_next_is_sent(spawn, rules_model, flawed, objects):
    odd = shutil.copy(flawed / "a.png", flawed / " é\udcff.png")
    heavy = "'sklearn', 'skimage', 'matplotlib', 'deap', 'torch'"
    process = spawn(
        *("predict", rules_model, "-", "--strict", *objects),
        setup=f"import sys; sys.modules.update(dict.fromkeys([{heavy}]))",
        stdin=subprocess.PIPE,
        text=False,
    )
    paths = [odd, flawed / "d.png", *([flawed / "missing", flawed, "a\0b"] if objects else [])]
    answers = []
    for path in paths:
        process.stdin.write(os.fsencode(path) + b"\r\n")
        process.stdin.flush()
        answers.append(json.loads(process.stdout.readline()))
    assert process.communicate()[0] == b"" and process.returncode == (1 if objects else 3)
    assert [answer["path"] for answer in answers] == list(map(str, paths))
    assert [answer["status"] for answer in answers[:2]] == ["ok", "blank"]
    if objects:
        assert answers[0]["counts"]["ring"] == 1 and answers[0]["objects"][0]["cut"] is False
        assert all(answer["path"] in answer["error"] for answer in answers[2:])
    else:
        assert answers[0]["prediction"] == "ring"


def test_lines_go_to_standard_output_alone(cli, rules_model, tmp_path):
    assert "Leave out" in cli("predict", rules_model, "-", "-o", tmp_path / "a", status=2).stderr


def test_inputs_are_never_overwritten(cli, rules_model, flawed, tmp_path):
    model = shutil.copy(rules_model, tmp_path / "a.model")
    (table := tmp_path / "list.csv").write_text("path\ndata/ring/a.png\n")
    before = contents(tmp_path)
    for arguments in [
        ("predict", model, flawed, "-o", model),
        ("predict", model, flawed, "-o", flawed / "a.png"),
        ("predict", model, table, "-o", table),
        ("predict", model, table, "-o", flawed / "a.png"),
        ("predict", model, table, "--objects", "--counts", table),
        ("predict", model, flawed.parent, "--crops", flawed),
        ("predict", model, table, "--crops", flawed),
        ("isolate", flawed, "-o", flawed.parent),
    ]:
        assert "overwrite input" in cli(*arguments, "--force", status=1).stderr
    assert contents(tmp_path) == before


def test_odd_names_survive_training_predicting_and_scoring(cli, shape_folder, tmp_path):
    names = ["1", "01", "NA", "if", "=A1 螺\udcff", '<b>[red]"\x1b[2J']
    for index, (name, shape) in enumerate(zip(names, [*SHAPES, "star", "ellipse"], strict=True)):
        (folder := tmp_path / "data" / name).mkdir(parents=True)
        for turn in range(6):
            pixels = draw_shape(shape, 80, 30 + turn, 17 * turn)
            Image.fromarray(pixels).save(folder / f"-{index} {turn},é\udcfe\n.PNG")
    model, data, table = tmp_path / "m", tmp_path / "data", tmp_path / "t.csv"
    shown = cli(
        "evolve-rules", data, "-o", model, "--features", "measures", "--effort", 0.1, "-j", 1
    )
    cli("predict", model, data, "-o", table, "--crops", tmp_path / "sorted")
    text = table.read_text(encoding="utf-8")
    assert ",=A1" not in text
    rows = rows_of(text)
    assert {row["path"]: row["guess"] for row in rows} == {
        str(path): path.parent.name for path in data.glob("*/*")
    }
    table.write_text(text.replace("guess", "label", 1).replace("confidence", "id", 1), "utf-8")
    for labelled in (data, tmp_path / "sorted", table):
        scores = json.loads(cli("evaluate", model, labelled, "--json").stdout)
        assert (scores["images"], scores["accuracy"]) == (36, 1)
    for output in (shown.output, cli("evaluate", model, data).output):
        assert "\x1b" not in output and "<b>[red]" in output


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_closed_pipe_is_quiet(spawn, rules_model, shape_folder, command):
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn(command, rules_model, shape_folder, stdout=writer)
    os.close(writer)
    assert all(line.startswith("Read") for line in process.communicate()[1].splitlines())
    assert process.returncode == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_keeps_the_old_outputs(cli, spawn, rules_model, flawed, tmp_path, stop):
    (table := tmp_path / "many.csv").write_text("path\n" + "data/ring/a.png\n" * 4000)
    (out := tmp_path / "out").mkdir()
    outputs = "-o", out / "t.csv", "--crops", out / "sorted", "--force", "--jobs", 1
    cli("predict", rules_model, flawed / "a.png", *outputs)
    before = contents(out)
    process = spawn("predict", rules_model, table, *outputs)
    while process.poll() is None and not any(out.glob(".*.partial/*/*.png")):
        time.sleep(0.02)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    left = contents(out)
    if stop == signal.SIGKILL:
        left = {path: data for path, data in left.items() if ".partial" not in str(path)}
    assert left == before


@pytest.mark.parametrize("command", ["predict", "isolate"])
def test_full_disk_keeps_the_old_outputs(cli, spawn, rules_model, shape_folder, tmp_path, command):
    start = (command, rules_model) if command == "predict" else (command,)
    cli(*start, shape_folder / "ring/0000.png", "-o", tmp_path / "out")
    before = contents(tmp_path)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    process = spawn(*start, shape_folder, "-o", tmp_path / "out", "--force", setup=limit)
    [line] = process.communicate()[1].splitlines()
    assert "was not written" in line and process.returncode == 1
    assert contents(tmp_path) == before


def test_read_only_install_without_a_home(spawn, rules_model, flawed, tmp_path):
    # Permissions do not stop root, but a file in the place of each cache folder does.
    package = tmp_path / "site/shapeclf"
    skip = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(shapeclf.__file__).parent, package, ignore=skip)
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    before = contents(tmp_path)
    process = spawn(
        *("predict", rules_model, flawed / "a.png"),
        setup="import os, shapeclf; assert shapeclf.__file__.startswith(os.getcwd())",
        cwd=package.parent,
        env=environment | {"HOME": str(home)},
    )
    output, errors = process.communicate()
    assert [row["prediction"] for row in rows_of(output)] == ["ring"], errors
    assert contents(tmp_path) == before
