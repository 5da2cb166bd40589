"""A channel that is picked once is read by every command."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from shapeclf import ShapeClassifier, describe, load


@pytest.fixture(scope="module")
def stacks(tmp_path_factory, shape_folder):
    """Stacks whose second channel shows their class, and whose first always shows a square."""
    folder, decoy = tmp_path_factory.mktemp("stacks"), Image.open(shape_folder / "square/0000.png")
    for path in shape_folder.glob("*/000[0-5].png"):
        (folder / path.parent.name).mkdir(exist_ok=True)
        planes = np.stack([decoy, Image.open(path)]) * np.uint16(4)
        tifffile.imwrite(folder / path.parent.name / f"{path.stem}.tif", planes, imagej=True)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory, cli, stacks):
    path = tmp_path_factory.mktemp("model") / "a.model"
    quick = "--features", "measures", "--effort", 0.05, "-j", 1
    cli("evolve-rules", stacks, "-o", path, "--channel", 2, *quick)
    return path


def test_a_model_remembers_its_channel(cli, model, stacks, shape_folder, tmp_path):
    ring = stacks / "ring/0001.tif"
    assert cli("predict", model, stacks / "ring", "-j", 1).stdout.count(",ring,ring,") == 6
    assert ",ring,ring," in cli("predict", model, ring, "--objects").stdout
    assert ",ring,ring," in cli("predict", model, shape_folder / "ring/0001.png").stdout
    assert ",square,square," in cli("predict", model, ring, "--channel", 1).stdout
    assert '"guess": "ring"' in cli("explain", model, ring, "--json").stdout
    assert load(model).predict(tifffile.imread(ring)).guess == "ring"
    assert describe(ring, model=load(model)).faults == (None,)
    cli("evaluate", model, stacks, "-j", 1)


def test_a_table_hands_its_channel_to_a_model(cli, stacks, tmp_path):
    table, model = tmp_path / "a.csv", tmp_path / "a.model"
    cli("describe", stacks, "--features", "measures", "--channel", 2, "-o", table, "-j", 1)
    cli("evolve-rules", table, "-o", model, "--effort", 0.05, "-j", 1)
    assert load(model).predict(stacks / "ring/0001.tif").guess == "ring"


def test_without_a_model_a_channel_must_be_named(cli, stacks, tmp_path):
    command = "isolate", stacks / "ring/0001.tif", "-j", 1, "-o"
    assert "--channel 1 to 2" in cli(*command, tmp_path / "a", status=1).stderr
    assert "1 of 1" in cli(*command, tmp_path / "b", "--channel", 2).stderr
    fitted = ShapeClassifier(channel=2, features="measures", effort=0.05).fit(stacks)
    assert fitted.predict([stacks / "ring/0001.tif"]).tolist() == ["ring"]
