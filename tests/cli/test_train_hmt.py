"""``train-hmt``, and what the other commands do with its models."""

import csv
import io
import json
import os
import socket
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shapeclf

NO_TORCH = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())"""
DISCS = ("--shapes", "disc,ring", "--size", 28, "--radius", 10, "--jitter", 0, "--noise", 7.65)
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs torch")


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cli):
    """The paper's discs and rings, in a training and a test part."""
    folder = tmp_path_factory.mktemp("discs")
    for seed, part in enumerate(("train", "test")):
        cli("generate", folder / "data" / part, *DISCS, "--count", 20, "--seed", seed, "-j", 1)
    return folder


@pytest.fixture(scope="module")
def layer(folder, cli):
    pytest.importorskip("torch")
    cli("train-hmt", folder / "data", "-o", folder / "layer", "--plot", folder / "l.png", "-j", 1)
    return folder / "layer"


@pytest.fixture(scope="module")
def network(folder, cli):
    """A network for red against green, which are alike in grey, in images of many sizes."""
    pytest.importorskip("torch")
    random = np.random.default_rng(0)
    for name, colour in {"red": (196, 0, 0), "green": (0, 100, 0)}.items():
        (folder / "colours" / name).mkdir(parents=True)
        for number in range(30):
            pixels = random.integers(0, 40, (*random.integers(9, 30, 2), 3)) + colour
            Image.fromarray(np.uint8(pixels)).save(folder / "colours" / name / f"{number}.png")
    options = ("--network", "mini-vgg", "--image-size", 8, "--epochs", 3, "--batch-size", 8)
    cli("train-hmt", folder / "colours", "-o", folder / "net", *options, "-j", 1)
    return folder / "net"


def test_defaults_learn_the_disc_and_the_ring(layer, folder):
    model = shapeclf.load(layer)
    assert (model.record.held_out.accuracy, model.record.held_out.images) == (1, 40)
    kind = model.fixed.kinds[-1]
    assert kind.names == ("disc.1", "ring.1")
    radii = np.hypot(*(np.indices((32, 32)) - 15.5))
    for weights, inner in zip(kind.weights, (0, 0.5), strict=True):
        ideals = [(radii <= r) & (radii >= inner * r) for r in (9, 10, 11)]
        assert max(np.corrcoef(weights.ravel(), one.ravel())[0, 1] for one in ideals) > 0.9
    assert Image.open(folder / "l.png").width > 300
    assert not list(folder.glob("layer.checkpoint*"))


def test_every_command_takes_one_layer(cli, layer, folder, tmp_path):
    ring = folder / "data/test/ring/0000.png"
    figures = json.loads(cli("evaluate", layer, folder / "data", "--json", "-j", 1).stdout)
    assert (figures["accuracy"], figures["size"], figures["in_training"]) == (1, 2, 0)
    assert "template ring.1" in cli("explain", layer, ring, "-o", tmp_path / "why.png").stdout
    cli("report", layer, folder / "data", "--html", tmp_path / "page.html", "-j", 1)
    assert "Template disc.1" in (tmp_path / "page.html").read_text()
    text = "ring if holes >= 1 and element.ring.1 > 0\n" + cli("rules", layer).stdout
    assert shapeclf.load(layer).edit(text).predict(ring).rule == 1


def test_rules_over_elements_are_evolved_and_predict_without_torch(spawn, layer, folder, tmp_path):
    def run(*arguments):
        process = spawn(*arguments, "-j", 1, setup=NO_TORCH)
        out, errors = process.communicate()
        assert process.returncode == 0, errors
        return out

    model = tmp_path / "rules"
    report = run("evolve-rules", folder / "data", "--bank", layer, "-o", model, "--effort", 0.1)
    assert "hit-or-miss elements" in report and "100%: 40 of 40" in report
    answers = rows(run("predict", model, folder / "data/test"))
    assert [row["guess"] for row in answers] == ["disc"] * 20 + ["ring"] * 20


@pytest.mark.parametrize("as_table", [False, True])
def test_images_that_taught_the_elements_are_never_held_out(cli, layer, folder, tmp_path, as_table):
    def held_out(*parts):
        data = tmp_path / f"{len(parts)}.csv"
        if as_table:
            cli("describe", *parts, "--bank", layer, "-o", data, "-j", 1)
            assert "element.ring.1" in rows(data.read_text())[0]
        else:
            lines = [f"{p},{p.parent.name}\n" for part in parts for p in part.glob("*/*.png")]
            data.write_text("path,label\n" + "".join(lines))
        options = ("--effort", 0.05, "-j", 1, *["--bank", layer] * (not as_table))
        cli("evolve-rules", data, "-o", tmp_path / "rules", "--force", *options)
        model = shapeclf.load(tmp_path / "rules")
        assert model.classifier.calibration.in_training >= 40
        return model.record.held_out

    cli("generate", tmp_path / "new", *DISCS, "--count", 5, "--seed", 9, "-j", 1)
    assert held_out(folder / "data/train") is None
    assert held_out(folder / "data/train", tmp_path / "new").images == 10


@needs_torch
def test_small_elements_are_pooled_and_cross_validated(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("shapeclf.nn.readable.EPOCH_STEPS", 10)
    options = ("--image-size", 16, "--element-size", 9, "--upright", "--no-mirror", "--epochs", 2)
    cli("train-hmt", folder / "data/train", "-o", tmp_path / "m", *options, "-j", 1)
    scores = shapeclf.load(tmp_path / "m").record.held_out
    assert scores.images == 40 and "cross-validation" in scores.method
    [row] = rows(
        cli("describe", folder / "data/test/ring/0000.png", "--bank", tmp_path / "m").stdout
    )
    assert {"element.ring.1.anywhere", "element.ring.1.count"} < set(row)


def test_a_network_keeps_colour_and_has_no_rules(cli, network, folder, tmp_path):
    figures = json.loads(cli("evaluate", network, folder / "colours", "--json", "-j", 1).stdout)
    assert figures["accuracy"] == 1 and figures["in_training"] == 54
    assert [figures[name] for name in ("conditions", "templates", "size")] == [None] * 3
    red = folder / "colours/red/0.png"
    [row] = rows(cli("predict", network, red).stdout)
    assert (row["guess"], row["rule"]) == ("red", "")
    assert shapeclf.load(network).predict(np.eye(99)).guess in ("red", "green")
    assert "mini-VGG" in cli("report", network).stdout
    cli("report", network, folder / "colours", "--html", tmp_path / "page.html", "-j", 1)
    assert "mini-VGG" in (tmp_path / "page.html").read_text()
    for arguments in (("rules", network), ("explain", network, red)):
        [line] = cli(*arguments, status=1).stderr.splitlines()
        assert "is a network" in line


def test_a_network_with_missing_weights_is_refused(network, tmp_path):
    with zipfile.ZipFile(network) as whole, zipfile.ZipFile(tmp_path / "net", "w") as spoilt:
        document = json.loads(whole.read("model.json"))
        weights = document["model"]["fixed"]["kinds"][0]["weights"]
        del weights[next(iter(weights))]
        spoilt.writestr("model.json", json.dumps(document))
        spoilt.writestr("arrays.safetensors", whole.read("arrays.safetensors"))
    with pytest.raises(shapeclf.ShapeclfError, match="weights do not fit"):
        shapeclf.load(tmp_path / "net")


def test_training_without_torch_says_how_to_install_it(spawn, folder):
    process = spawn("train-hmt", folder / "data", "-o", folder / "none", setup=NO_TORCH)
    [line] = process.communicate()[1].splitlines()
    assert process.returncode == 1 and "pip install 'shapeclf[torch]'" in line


def test_so_does_a_network(spawn, network, folder):
    process = spawn("predict", network, folder / "colours", setup=NO_TORCH)
    [line] = process.communicate()[1].splitlines()
    assert process.returncode == 1 and "pip install 'shapeclf[torch]'" in line


@needs_torch
def test_two_processes_write_one_model(folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
    command = [Path(sys.executable).with_name("shapeclf"), "train-hmt", folder / "data", "-j1"]
    done = subprocess.run(
        [*torchrun, *address, *command, "-o", tmp_path / "m", "--upright", "--image-size=12"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]},  # Loopback.
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("100%: 40 of 40") == done.stderr.count("Epoch 1:") == 1
    assert os.listdir(tmp_path) == ["m"]


@needs_torch
def test_mistakes_are_named(cli, folder, rules_model, tmp_path):
    train = ("train-hmt", folder / "data", "-o", tmp_path / "m")
    for options, words in [
        (("--layer", "gc2"), "--layer does not go with --network one-layer"),
        (("--network", "mini-vgg", "--element-size", 5), "--element-size does not go"),
        (("--element-size", 40), "canvas is 32 pixels"),
        (("--checkpoint", tmp_path / "m"), "a file each"),
    ]:
        assert words in cli(*train, *options, status=2).stderr
    assert "device" in cli(*train, "--network", "mini-vgg", "--device", "abacus", status=1).stderr
    (notes := tmp_path / "m.checkpoint").write_text("keep me")
    assert "not a training checkpoint" in cli(*train, "-j", 1, status=1).stderr
    assert notes.read_text() == "keep me"
    refused = cli("describe", folder / "data", "--bank", rules_model, status=1)
    assert "has no hit-or-miss elements" in refused.stderr
