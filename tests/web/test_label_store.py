"""The table of labels, against a dictionary that does the same."""

import numpy as np
import pytest

from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import find_images, find_labelled
from shapeclf.io.label_store import LabelStore

NAMES = ["nut", "=1+1", 'a,"b"', "écrou", "7", "train"]


@pytest.fixture
def reopen(tmp_path):
    (tmp_path / "pile").mkdir()
    for number in range(150):
        (tmp_path / "pile" / f"{'-é, '[number % 4]}{number}.png").touch()
    return lambda: LabelStore(tmp_path / "labels.csv", list(find_images(tmp_path / "pile")))


def give(store, rows, name):
    return store.label({row: (store.labels[row], name) for row in rows}, name)


def test_any_run_of_changes_is_on_the_disk_and_can_be_undone(reopen):
    random, store, labels, history = np.random.default_rng(0), reopen(), [None] * 150, []
    for _ in range(25):
        name, before = [*NAMES, None][random.integers(7)], (labels, store.classes)
        if store.classes and random.random() < 0.3:
            old = store.classes[random.integers(len(store.classes))]
            change, labels = store.rename(old, name), [name if x == old else x for x in labels]
        else:
            rows = random.integers(150, size=20).tolist()
            change = give(store, rows, name)
            labels = [name if row in rows else label for row, label in enumerate(labels)]
        history.append((change, before))
        assert reopen().labels == labels
    for change, before in reversed(history):
        store.undo(change)
        assert (store.labels, store.classes) == before


def test_a_tab_that_is_behind_overwrites_nothing(reopen):
    store = reopen()
    first = give(store, [0, 1], "nut")
    with pytest.raises(ShapeclfError, match="labelled elsewhere"):
        store.label({1: (None, "nut"), 2: (None, "nut")})
    give(store, [1], "bolt")
    store.undo(first)
    assert reopen().labels[:3] == [None, "bolt", None]


def test_the_sample_is_the_test_part_while_the_labels_are_a_chosen_lot(reopen):
    store = reopen()
    sample, others = (np.flatnonzero(store.is_held_out == side).tolist() for side in (True, False))
    give(store, others[:40] + sample[:19], "nut")
    assert len(sample) == 30 and find_labelled(store.path).test is None
    give(store, sample[:25], "nut")
    tested = {item.source for item in find_labelled(store.path).test.items}
    assert tested == {store.items[row].source for row in sample[:25]}
    give(store, range(150), "nut")
    assert find_labelled(store.path).test is None


def test_new_images_leave_the_sample_alone_and_lost_ones_keep_their_rows(reopen, tmp_path):
    store = reopen()
    give(store, [0], "nut")
    gone = (tmp_path / store.keys[0]).rename(tmp_path / "away.png")
    for number in range(100):
        (tmp_path / "pile" / f"new{number}.png").touch()
    later = reopen()
    is_held_out = dict(zip(later.keys, later.is_held_out, strict=True))
    assert [is_held_out[key] for key in store.keys[1:]] == store.is_held_out[1:].tolist()
    give(later, [5], "bolt")
    gone.rename(tmp_path / store.keys[0])
    assert reopen().labels[0] == "nut"


def test_a_spreadsheets_edits_are_kept_and_its_columns_never_lost(reopen):
    store = reopen()
    give(store, [0], "nut")
    store.path.write_text(store.path.read_text("utf-8").replace("nut", "wing nut"), "utf-8-sig")
    give(store, [1], "bolt")
    assert reopen().labels[:2] == ["wing nut", "bolt"]
    store.path.write_text(mine := "path,label,remark\npile/1.png,nut,bent\n")
    with pytest.raises(ShapeclfError, match="would lose them"):
        give(store, [2], "bolt")
    assert store.path.read_text() == mine
