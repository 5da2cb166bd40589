import csv
import io
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from shapeclf import load
from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import find_images, find_labelled
from shapeclf.model.table import read_settings, settings_path

SAMPLES = Path(__file__).parents[2] / "data/shapes"


def rows_of(result):
    return list(csv.reader(io.StringIO(result.stdout)))


def test_centre_cell_tells_triangles_from_squares(cli, shape_folder):
    header, *rows = rows_of(cli("describe", shape_folder))
    assert header == ["path", "label", *(f"cell{n}" for n in range(1, 10))]
    centre = {name: [float(r[6]) for r in rows if r[1] == name] for name in ("triangle", "square")}
    assert len(rows) == 80 and min(centre["triangle"]) > max(centre["square"])


def test_engines_agree(cli):
    options = ["describe", SAMPLES / "ring/0000.png", "--rotations", 24, "--angles", "60,270"]
    fast, slow = (rows_of(cli(*options, "--engine", engine)) for engine in ("auto", "opencv"))
    assert fast[0][-1] == "notch90.cell9"
    assert_allclose(np.array(fast[1][2:], float), np.array(slow[1][2:], float), atol=0.01)


def test_settings_beside_the_table_give_its_values_again(cli, tmp_path):
    template, table = tmp_path / "my tip.png", tmp_path / "t.csv"
    Image.fromarray(np.tri(6, dtype=bool)).save(template)
    cli("describe", SAMPLES, "-o", table, "--template", template, "--rotations", 4, "--grid", 2)
    settings, part = read_settings(table), find_labelled(table).train
    assert settings.features.kinds[0].template_names == ("my_tip",)
    assert list(settings.names) == part.names
    assert_array_equal([row.result for row in settings.describe(find_images(SAMPLES))], part.values)

    text = settings_path(table).read_text()
    for old, new in [
        ('"version":2', '"version":3'),
        ("uint8", "object"),
        ("255", "256"),
        ("}", ""),
    ]:
        settings_path(table).write_text(text.replace(old, new))
        with pytest.raises(ShapeclfError, match="cannot be used"):
            read_settings(table)
    assert read_settings(tmp_path / "other.csv") is None


def test_bad_images_are_named_and_the_rest_described(cli, tmp_path):
    folder = shutil.copytree(SAMPLES, tmp_path / "set")
    (folder / "ring/cut\x1b.png").write_bytes((folder / "ring/0000.png").read_bytes()[:200])
    Image.new("L", (5, 5)).save(folder / "ring/tiny.png")
    result = cli("describe", folder, "-o", tmp_path / "t.csv", status=1)
    assert r"cut\x1b.png is truncated" in result.stderr
    assert "tiny.png: The image is 5×5" in result.stderr
    assert "8 rows of 4 classes. Left out 2" in find_labelled(tmp_path / "t.csv").reading


def test_inputs_are_never_overwritten(cli, tmp_path):
    folder = shutil.copytree(SAMPLES, tmp_path / "set")
    image, table = folder / "ring/0000.png", folder / "manifest.csv"
    before = image.read_bytes(), table.read_bytes()
    for source, target in [(image, image), (folder, image), (table, image), (table, table)]:
        assert (
            "overwrite input" in cli("describe", source, "-o", target, "--force", status=1).stderr
        )
    cli("describe", folder, "--plot", image, "--force", status=1)
    assert (image.read_bytes(), table.read_bytes()) == before
    cli("describe", folder, "-o", folder / "t.csv")
    assert "add --force" in cli("describe", folder, "-o", folder / "t.csv", status=1).stderr
    cli("describe", folder, "-o", folder / "t.csv", "--force")


def test_plot(cli, tmp_path):
    result = cli("describe", SAMPLES, "--rotations", 8, "--plot", tmp_path / "how.png")
    assert len(rows_of(result)) == 9 and np.asarray(Image.open(tmp_path / "how.png")).std() > 50


@pytest.mark.parametrize("option", [("--grid", 0), ("--angles", "a"), ("--plot", "x.doc")])
def test_wrong_usage(cli, option):
    assert "Error" in cli("describe", SAMPLES, *option, status=2).stderr


def test_closed_pipe_is_quiet_and_heavy_libraries_stay_unloaded(cli, spawn):
    cli("describe", SAMPLES)  # Compiles the kernels, which would be announced.
    heavy = "'sklearn', 'skimage', 'matplotlib', 'deap', 'torch', 'rich'"
    reader, writer = os.pipe()
    os.close(reader)
    setup = f"import sys; sys.modules.update(dict.fromkeys([{heavy}]))"
    process = spawn("describe", SAMPLES, stdout=writer, setup=setup)
    os.close(writer)
    assert process.communicate()[1] == ""


def test_help_loads_no_numerical_library(spawn):
    process = spawn("--help", setup="import sys; sys.modules['numpy'] = None")
    assert "describe" in process.communicate()[0] and process.returncode == 0


def test_full_disk_keeps_the_old_table(cli, spawn, tmp_path):
    cli("describe", SAMPLES, "-o", tmp_path / "t.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    process = spawn(
        "describe", SAMPLES, "--grid", 4, "-o", tmp_path / "t.csv", "--force", setup=limit
    )
    [line] = process.communicate()[1].splitlines()
    assert "t.csv was not written" in line and process.returncode == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("stop", "status", "message"),
    [(signal.SIGINT, 130, "Interrupted.\n"), (signal.SIGTERM, 143, "")],
)
def test_stopping_leaves_nothing(spawn, tmp_path, stop, status, message):
    process = spawn("generate", tmp_path / "set", "--count", 10**6, "-j", 2, start_new_session=True)
    while process.poll() is None and not any(tmp_path.glob("*/*/*.png")):
        time.sleep(0.02)
    os.killpg(process.pid, stop)
    assert (process.communicate()[1], process.returncode) == (message, status)
    assert not any(tmp_path.iterdir())


def test_a_model_or_families_choose_the_columns(cli, shape_folder, rules_model):
    header = cli("describe", shape_folder / "ring", "--model", rules_model).stdout.split("\n")[0]
    assert header.split(",") == ["path", "label", *load(rules_model).names]
    table = cli("describe", shape_folder / "ring", "--features", "measures").stdout
    assert {row["holes"] for row in csv.DictReader(table.splitlines())} == {"1.0"}
    result = cli("describe", shape_folder, "--model", rules_model, "--grid", 2, status=2)
    assert "only one of" in result.stderr


def test_the_settings_of_a_table_from_format_1_are_read(cli, shape_folder, tmp_path):
    table = tmp_path / "old.csv"
    cli("describe", shape_folder, "--features", "corners,measures", "-o", table, "-j", 1)
    lines = [line.rsplit(",", 4) for line in table.read_text().splitlines()]
    assert lines[0][1] == "teeth"  # Format 1 ended before it.
    table.write_text("\n".join(line[0] for line in lines))
    settings_path(table).write_text(
        '{"features":{"kinds":[{"kind":"corners"},{"kind":"measures"}],"isolation":'
        '{"polarity":"auto","keep":"auto","fill_holes":false}},"names":["holes"],"version":1}'
    )
    cli("evolve-rules", table, "-o", tmp_path / "m", "--effort", 0.05, "-j", 1)
    assert ",ring,ring," in cli("predict", tmp_path / "m", shape_folder / "ring/0000.png").stdout
