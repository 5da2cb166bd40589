"""What ``review`` keeps on the disk: the table of labels, and its cache."""

import numpy as np
import pytest
from PIL import Image

from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import find_images, find_labelled
from shapeclf.io.label_store import LabelStore
from shapeclf.segment.objects import Search
from shapeclf.segment.settings import Isolation
from shapeclf.synth.draw import draw_shape
from shapeclf.train.options import Options
from shapeclf.web.encoding import Encoding, Recipe
from shapeclf.web.pile import Pile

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


def test_objects_keep_their_labels_when_a_search_finds_other_boxes(tmp_path):
    (tmp_path / "trays").mkdir()
    tray = np.zeros((100, 300), np.uint8)
    tray[30:70, 20:60] = tray[30:70, 70:110] = tray[30:70, 220:260] = 255
    Image.fromarray(tray).save(tmp_path / "trays/tray.png")

    def search(gap):
        paths = tmp_path / "labels.csv", tmp_path / "model"
        return Pile(str(tmp_path / "trays"), *paths, Options(), search=Search(gap=gap)).open()

    give(apart := search(0), [0], "nut")
    assert len(apart.keys) == 3
    joined = search(20)
    assert dict(zip(joined.keys, joined.labels, strict=True)) == {
        "trays/tray.png#xywh=20,30,40,40": "nut",
        "trays/tray.png#xywh=220,30,40,40": None,
    }


def test_the_cache_serves_only_the_files_that_are_unchanged(tmp_path):
    (tmp_path / "pile").mkdir()
    for name in ("ring", "square", "star"):
        Image.fromarray(draw_shape(name)).save(tmp_path / f"pile/{name}.png")
    pile = Pile(str(tmp_path / "pile"), tmp_path / "labels.csv", tmp_path / "model", Options())
    items, first, cache = pile.open().items, Encoding(Recipe(Isolation()), 3), tmp_path / "cache"
    list(first.fill(range(3), items, pile.stamps(items), 1))
    first.save(cache)
    Image.fromarray(draw_shape("circle")).save(tmp_path / "pile/square.png")
    loaded = Encoding.load(cache, stamps := pile.stamps(items[::-1]))
    assert (loaded.stamps == stamps).tolist() == [True, False, True]
    np.testing.assert_array_equal(loaded.descriptors([2, 0]), first.descriptors([0, 2]))
    assert Encoding.load(cache, pile._replace(flags=["--keep=all"]).stamps(items)) is None
    cache.write_bytes(cache.read_bytes()[:999])
    assert Encoding.load(cache, stamps) is None


def test_no_table_is_written_among_the_data_or_over_anothers(cli, shape_folder, tmp_path):
    assert "only read" in cli("review", shape_folder, "-o", shape_folder / "a.csv", status=1).output
    (tmp_path / "mine.csv").write_text("path,label,remark\n")
    assert "lose" in cli("review", shape_folder, "-o", tmp_path / "mine.csv", status=1).output
    assert (tmp_path / "mine.csv").read_text() == "path,label,remark\n"
