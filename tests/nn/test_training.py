"""The training loop: seeds, stopping, resuming and several processes."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

torch = pytest.importorskip("torch")

from safetensors.torch import load_file, save_file

from shapeclf.errors import ShapeclfError
from shapeclf.nn import HitOrMiss2d, MiniVGG, training
from shapeclf.nn.recipe import Recipe
from shapeclf.nn.training import input_shape, predict_logits, train_network

# ruff: noqa: E402

RECIPE = Recipe(epochs=3, batch_size=16, rate=0.02)
VALIDATION = np.arange(32)


def bars(*channels):
    """Noisy images with a bright row or a bright column."""
    images = np.random.default_rng(0).integers(0, 90, (128, 8, 8, *channels), np.uint8)
    labels = np.arange(128) % 2
    images[labels == 0, 3] = images[labels == 1, :, 3] = 255
    return images, labels


def small_network():
    layers = HitOrMiss2d(1, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.Dropout(0.2)
    return torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(144, 2))


def train(recipe=RECIPE, **options):
    return train_network(small_network, *bars(), VALIDATION, recipe, device="cpu", **options)


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def test_mini_vgg_learns_colour_images_and_reports_progress():
    (images, labels), reports = bars(3), []
    trained = train_network(
        lambda: MiniVGG(input_shape(images), 2), images, labels, VALIDATION, RECIPE,
        progress=reports.append,
    )  # fmt: skip
    assert trained.best.validation_accuracy == 1
    assert (predict_logits(trained.network, images).argmax(1) == labels).all()
    assert [report.done for report in reports] == pytest.approx(np.arange(1, 19) / 18)
    assert tuple(report.epoch for report in reports if report.epoch) == trained.history


def test_the_seed_alone_decides_and_torch_is_left_as_it_was():
    before = torch.get_rng_state()
    first = train().network.state_dict()
    assert torch.equal(torch.get_rng_state(), before)
    torch.manual_seed(5)
    assert same(train().network.state_dict(), first)
    assert not same(train(replace(RECIPE, seed=1)).network.state_dict(), first)


def test_early_stopping_returns_the_best_epoch():
    images, labels = bars()
    labels[VALIDATION] ^= 1  # The more it learns, the worse validation gets.
    recipe = replace(RECIPE, epochs=50, patience=2)
    trained = train_network(small_network, images, labels, VALIDATION, recipe)
    assert trained.history[-3] == trained.best and len(trained.history) < 50
    logits = torch.from_numpy(predict_logits(trained.network, images[VALIDATION]))
    loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels[VALIDATION]))
    assert loss.item() == pytest.approx(trained.best.validation_loss, rel=1e-4)


def test_a_spent_budget_ends_the_epoch_early():
    assert [epoch.epochs for epoch in train(replace(RECIPE, budget=1e-9)).history] == [1 / 6]


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    checkpoint, reports = tmp_path / "run.safetensors", []
    killed = subprocess.run([sys.executable, __file__, "die", checkpoint], timeout=300)
    assert killed.returncode == -signal.SIGKILL
    resumed = train(checkpoint=checkpoint, progress=reports.append)
    assert len(reports) == 9
    assert same(resumed.network.state_dict(), train().network.state_dict())
    assert same(train(checkpoint=checkpoint).network.state_dict(), resumed.network.state_dict())
    with pytest.raises(ShapeclfError, match="other images or settings"):
        train(replace(RECIPE, seed=1), checkpoint=checkpoint)


def test_two_processes_end_with_one_network(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_nameindex()[0][1])  # Loopback.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
    command = [*torchrun, *address, __file__, "share", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("step") == 18
    first, second = (load_file(tmp_path / f"{rank}.safetensors") for rank in (0, 1))
    assert same(first, second) and not same(first, train().network.state_dict())
    network, (images, labels) = small_network(), bars()
    network.load_state_dict(first)
    assert (predict_logits(network, images).argmax(1) == labels).all()


def test_mistakes_are_named(tmp_path):
    images, labels = bars()
    for arguments, message in [
        ((images / 255, labels, VALIDATION), "give uint8"),
        ((images, labels[1:], VALIDATION), "one label"),
        ((images, labels + 1, VALIDATION), "has 2 outputs"),
        ((images, labels, []), "validation indices"),
        ((images, labels, np.arange(128)), "0 training images"),
    ]:
        with pytest.raises(ShapeclfError, match=message):
            train_network(small_network, *arguments)
    (notes := tmp_path / "notes.txt").write_text("keep me")
    with pytest.raises(ShapeclfError, match="not a training checkpoint"):
        train(checkpoint=notes)
    assert notes.read_text() == "keep me"
    with pytest.raises(ShapeclfError, match="run was not written"):
        train(checkpoint=notes / "run")
    with pytest.raises(ShapeclfError, match="epochs is 0"):
        Recipe(epochs=0)


if __name__ == "__main__":  # The processes that the tests above start.
    torch.set_num_threads(1)
    path = Path(sys.argv[2])
    if sys.argv[1] == "die":
        training.CHECKPOINT_SECONDS = 0
        train(
            checkpoint=path,
            progress=lambda at: at.done < 0.5 or signal.raise_signal(signal.SIGKILL),
        )
    else:
        with training.process_group(torch.device("cpu")) as replica:
            trained = train(checkpoint=path / "run", progress=lambda at: print("step"))
        save_file(trained.network.state_dict(), path / f"{replica.rank}.safetensors")
