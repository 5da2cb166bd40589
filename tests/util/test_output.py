import csv
import os
import random
import sys
import time

import pytest

from shapeclf._util import progress
from shapeclf._util.output import atomic_file, atomic_folder, csv_writer
from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import stream_table
from shapeclf.io.guard import check_output


def test_names_stay_text_and_read_back(tmp_path):
    choose = random.Random(0).choices
    names = ["=1+1", "'=1", "01", "NA", "-1", "@a", " a ", "a\\b"]
    names += ["".join(choose("=+-@'\",; \t\r\n\\é螺\udcffa1", k=n % 5 + 1)) for n in range(2000)]
    with csv_writer(tmp_path / "t.csv", ["path", "label", "x"]) as write_rows:
        write_rows((name, name, -1.5) for name in names)
    rows = stream_table(tmp_path / "t.csv", ["x"]).rows
    assert [(r.item.path, r.item.label, r.values[0]) for r in rows] == [(n, n, -1.5) for n in names]
    with open(tmp_path / "t.csv", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            assert row["label"][0] not in "=+-@\t\r" or row["label"][1:].isdigit()


def test_failed_writes_leave_what_was_there(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "set/a") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "set") as draft:
        (draft / "b").touch()
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.rglob("*")] == ["set", "a"]
    assert (tmp_path / "set/a").read_text() == "old"


def test_inputs_are_known_under_any_name(tmp_path, monkeypatch):
    (tmp_path / "set/a").mkdir(parents=True)
    (model := tmp_path / "set/a/model").touch()
    (tmp_path / "soft").symlink_to(model)
    os.link(model, tmp_path / "hard")
    for output, source in [("soft", model), ("hard", model), ("set", model), ("set/a", tmp_path)]:
        with pytest.raises(ShapeclfError, match="overwrite input"):
            check_output(tmp_path / output, True, [source], folder=output.startswith("set"))
    with pytest.raises(ShapeclfError, match="is a folder"):
        check_output(tmp_path, True)
    with pytest.raises(ShapeclfError, match="cannot be written"):
        check_output(model / "t.csv", True)
    monkeypatch.chdir(tmp_path / "set/a")
    with pytest.raises(ShapeclfError, match="current folder"):
        check_output("..", True, folder=True)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_only_for_long_work(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress.showing_progress():
        assert list(progress.track(range(3), "Short")) == [0, 1, 2]
        assert capsys.readouterr().err == ""
        monkeypatch.setattr(progress, "DELAY", 0)
        monkeypatch.setattr(progress, "LOG_EVERY", 0.01)
        with progress.Progress("[Long]", total=5) as work:
            work.advance(2)
            shown, give_up = "", time.monotonic() + 30
            while "2 of 5" not in shown and time.monotonic() < give_up:
                time.sleep(0.02)
                shown += capsys.readouterr().err
    assert "[Long]: 2 of 5" in shown
