"""Whatever happens during a run, neither the user's files nor the result are lost."""

import errno
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from shapeclf import load
from shapeclf.errors import ShapeclfError
from shapeclf.io.guard import check_output
from shapeclf.model import storage
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.model.scores import Scores

posix_only = pytest.mark.skipif(os.name != "posix", reason="Needs signals and named pipes.")


def meanwhile(monkeypatch, action):
    """Act once a command has checked its outputs, and before it writes them."""

    def loading(*arguments, load=storage.load):
        action()
        return load(*arguments)

    monkeypatch.setattr(storage, "load", loading)


def refuse(number):
    def call(*_):
        raise OSError(number, os.strerror(number))

    return call


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_is_kept(
    cli, rules_model, shape_folder, tmp_path, monkeypatch, has_links
):
    table, crops = tmp_path / "a.csv", tmp_path / "crops"
    command = "predict", rules_model, shape_folder / "ring/0000.png", "-o", table, "--crops", crops
    meanwhile(monkeypatch, lambda: table.write_text("mine"))
    if not has_links:
        monkeypatch.setattr(os, "link", refuse(errno.EPERM))
    said = cli(*command, status=1).stderr
    assert "appeared during the run" in said and "a-2.csv" in said and "crops-2" in said
    assert table.read_text() == "mine" and ",ring," in (tmp_path / "a-2.csv").read_text()
    assert sorted(os.listdir(tmp_path)) == ["a-2.csv", "a.csv", "crops-2"]
    cli(*command, "--force")
    assert ",ring," in table.read_text()


def test_a_folder_that_fills_is_kept(cli, rules_model, shape_folder, tmp_path, monkeypatch):
    (crops := tmp_path / "crops").mkdir()
    meanwhile(monkeypatch, (crops / "mine.txt").touch)
    image = shape_folder / "ring/0000.png"
    cli("predict", rules_model, image, "--crops", crops, "--force", status=1)
    assert os.listdir(crops) == ["mine.txt"] and (tmp_path / "crops-2/ring/0000.png").exists()


def test_a_locked_file_loses_nothing(cli, rules_model, shape_folder, tmp_path, monkeypatch):
    (table := tmp_path / "a.csv").write_text("open")
    monkeypatch.setattr(Path, "replace", refuse(errno.EACCES))
    said = cli("predict", rules_model, shape_folder / "ring", "-o", table, "--force", status=1)
    assert "may have it open" in said.stderr and table.read_text() == "open"
    assert (tmp_path / "a-2.csv").read_text().count(",ok,") == 20


def test_generate_spares_an_image_saved_over_its_own(cli, tmp_path):
    cli("generate", tmp_path, "--count", 1)
    (tmp_path / "ring/0000.png").write_text("mine")
    assert "ring/0000.png" in cli("generate", tmp_path, "--force", status=1).stderr
    assert (tmp_path / "ring/0000.png").read_text() == "mine"


def test_a_missing_drive_is_named(monkeypatch):
    monkeypatch.setattr(os.path, "exists", lambda path: False)
    monkeypatch.setattr(Path, "is_dir", lambda path: False)
    with pytest.raises(ShapeclfError, match="cannot be written"):
        check_output("/q/a.csv", False)


def test_a_full_disk_leaves_no_checkpoint(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    from shapeclf.nn.checkpoint import Position, write_checkpoint

    monkeypatch.setattr(os, "fsync", refuse(errno.ENOSPC))
    with pytest.raises(ShapeclfError, match="Make room"):
        write_checkpoint(tmp_path / "run", Position("a"), {})
    assert not os.listdir(tmp_path)


@posix_only
def test_a_hang_up_leaves_nothing(spawn, tmp_path):
    hear = "signal.signal(signal.SIGHUP, signal.SIG_DFL)"
    process = spawn("generate", tmp_path / "set", "--count", 10**6, "-j", 1, setup=hear)
    while not any(tmp_path.rglob("*.png")) and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGHUP)
    assert process.wait() == 129 and not os.listdir(tmp_path)


@posix_only
def test_every_line_of_a_stream_gets_a_reply(spawn, rules_model, shape_folder, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.png")
    process = spawn("predict", rules_model, "-", stdin=-1)
    replies = process.communicate(f"\n{pipe}\n{shape_folder}/ring/0000.png\n", 300)[0]
    empty, piped, real = replies.splitlines()
    assert "empty path" in empty and "is a pipe" in piped and '"ring"' in real


def test_redirected_output_is_utf_8(spawn):
    process = spawn(
        "describe", "--help", env=os.environ | {"PYTHONIOENCODING": "cp1252"}, text=False
    )
    assert "−alpha" in process.communicate()[0].decode()


def test_a_model_past_a_limit_loses_only_other_sizes(rules_model, tmp_path, monkeypatch):
    model = load(rules_model)
    monkeypatch.setattr(storage, "MAX_VALUES", 20_000)
    replace(model, sizes=(model.classifier,) * 900).save(tmp_path / "a.model")
    saved = load(tmp_path / "a.model")
    assert saved.rules() == model.rules() and 0 < len(saved.sizes) < 900


def test_many_classes_take_room_in_step(rules_model, tmp_path):
    classes = [f"class{number}" for number in range(400)]
    labels, names = np.arange(400), [f"match.{label}" for label in classes]
    full = ClassQuantiles.measure(names, np.eye(400, dtype=np.float32), labels, 400)
    compact = full.compact(classes)
    assert compact.values.nbytes + compact.pooled.nbytes < 100 * len(classes)
    assert (compact.of("match.class7") == full.of("match.class7")).all()

    scores = Scores.count(classes, labels, labels // 2, "by hand")
    load(rules_model).with_record(held_out=scores).save(tmp_path / "a.model")
    assert (tmp_path / "a.model").stat().st_size < rules_model.stat().st_size + 100 * len(classes)
    assert (load(tmp_path / "a.model").record.held_out.confusion == scores.confusion).all()
