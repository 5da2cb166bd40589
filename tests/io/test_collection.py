import gzip
import os
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import find_images, find_labelled, stream_labelled, stream_table


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with open(root / name, "wb") as file:
            Image.new("L", (4, 4), 9).save(file, "PNG")


def listed(root, items):
    return [(os.path.relpath(item.path, root), item.label) for item in items]


def test_folders_as_people_have_them(tmp_path):
    kept = ["01/B.PNG", "1/deep/er/a b.jpg", "NA/scan", "if/drawing.svg", "é螺/\udcff.png"]
    make(tmp_path, *kept, "top.png", "1/._a.png", "1/.DS_Store", "1/Thumbs.db", "__MACOSX/1/a.png")
    (tmp_path / "1/notes.txt").write_text("hello")
    (tmp_path / "1/LICENSE").write_text("hello")
    (tmp_path / "1/deep/up").symlink_to("..")
    (tmp_path / "1/root").symlink_to(tmp_path)
    (tmp_path / "1/self").symlink_to("self")
    os.mkfifo(tmp_path / "1/pipe.png")
    expected = [("top.png", None), *((name, name.split("/")[0]) for name in kept)]
    assert listed(tmp_path, find_images([tmp_path])) == expected
    assert all(item.read().pixels[0, 0] == 9 for item in find_images(tmp_path))
    assert len(list(find_images(tmp_path / "1"))) == 1
    assert find_labelled(tmp_path).reading.endswith("5 classes. Left out 1 without a label.")


def test_links_are_followed_and_broken_ones_named(tmp_path):
    make(tmp_path, "store/a.png", "data/bolt/b.png")
    (tmp_path / "data/nut").symlink_to(tmp_path / "store")
    (tmp_path / "data/bolt/gone.png").symlink_to("nowhere")
    items = list(find_images(tmp_path / "data"))
    assert [item.label for item in items] == ["bolt", "bolt", "nut"]
    with pytest.raises(ShapeclfError, match=r"gone\.png cannot be read"):
        items[1].read()


def test_splits_are_never_classes(tmp_path):
    make(tmp_path, "Train/a/1.png", "Train/b/2.png", "valid/a/3.png", "test/b/4.png", "old/a/5.png")
    data = find_labelled(tmp_path)
    assert listed(tmp_path, data.train.items) == [("Train/a/1.png", "a"), ("Train/b/2.png", "b")]
    assert listed(tmp_path, data.val.items) == [("valid/a/3.png", "a")]
    assert listed(tmp_path, data.test.items) == [("test/b/4.png", "b")]
    assert "ignoring old/" in data.reading
    assert listed(tmp_path, stream_labelled(tmp_path).items) == [("test/b/4.png", "b")]
    assert {item.label for item in find_images(tmp_path)} == {"a", "b"}


def test_a_class_may_be_called_train(tmp_path):
    make(tmp_path, "bus/1.png", "train/2.png")
    assert [item.label for item in find_labelled(tmp_path).train.items] == ["bus", "train"]


def test_groups_come_from_paths(tmp_path):
    make(tmp_path, "a/x.u1.png", "a/y.u2.png")
    for pattern, groups in [(r"\.u(\d)", ["1", "2"]), (r"\.u\d", [".u1", ".u2"])]:
        assert [item.group for item in find_labelled(tmp_path, pattern).train.items] == groups
    for pattern, fault in [(r"\.u1", r"finds nothing in .*u2"), ("(", "not a regular expression")]:
        with pytest.raises(ShapeclfError, match=fault):
            find_labelled(tmp_path, pattern)


def test_nothing_to_read_is_refused_at_once(tmp_path):
    for function in (find_images, find_labelled, stream_labelled):
        with pytest.raises(ShapeclfError, match="holds no"):
            function(tmp_path)


def test_idx_files(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (3, 4, 5), np.uint8)
    data = struct.pack(">4I", 0x803, 3, 4, 5) + images.tobytes()
    for part in ("train", "t10k"):
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(data))
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I3B", 0x801, 3, 7, 0, 7)
        )
    found = find_labelled(tmp_path)
    assert [item.label for item in found.train.items] == ["7", "0", "7"]
    assert_array_equal([item.read().pixels for item in found.test.items], images)
    assert len(list(find_images(tmp_path))) == 6
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(data[:-1]))
    with pytest.raises(ShapeclfError, match="ends after 2 of 3"):
        find_labelled(tmp_path)


TABLE = "id,path,label,area,side\n7,a/1.png,écrou,1.5,2\n9,a/2.png,NA,-0.25,3e2\n"
SPREADSHEETS = {
    "plain": TABLE.encode(),
    "semicolons": TABLE.replace(",", ";").replace(".5", ",5").replace(".25", ",25").encode(),
    "byte-order mark": TABLE.encode("utf-8-sig"),
    "windows": TABLE.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": TABLE.replace(",", "\t").encode("utf-16"),
    "capitals": TABLE.replace("id,path,label", "ID, Path, LABEL").encode(),
    "empty rows": TABLE.replace("\n", "\n\n,,,,\n").encode(),
    "title": f"Label and path table, by the lab\n\n{TABLE}".encode(),
}


@pytest.mark.parametrize("name", SPREADSHEETS)
def test_feature_tables_as_spreadsheets_save_them(tmp_path, name):
    (tmp_path / "t.csv").write_bytes(SPREADSHEETS[name])
    part = find_labelled(tmp_path / "t.csv").train
    assert [item.label for item in part.items] == ["écrou", "NA"]
    assert part.names == ["area", "side"]
    assert part.values.dtype == np.float32 and part.values.tolist() == [[1.5, 2], [-0.25, 300]]


def test_label_table_finds_images_beside_it(tmp_path):
    make(tmp_path, "a/1.png", "a/2.png")
    (tmp_path / "t.csv").write_text("id;path;label;group\n1;a\\1.png;01;5\n2;a/2.png;1;6\n")
    part = find_labelled(tmp_path / "t.csv").train
    assert part.values is None
    found = [(item.label, item.group, item.read().pixels.shape) for item in part.items]
    assert found == [("01", "5", (4, 4)), ("1", "6", (4, 4))]


def test_identifiers_never_become_features(tmp_path):
    rows = "".join(f"{n},{n * 3},{n * 5},{n + 1},{n * 7},a,fine,{n % 4}\n" for n in range(12))
    (tmp_path / "t.csv").write_text(f",sample_id,ImageID,n,path,label,note,centroid\n{rows}")
    data = find_labelled(tmp_path / "t.csv")
    assert data.train.names == ["centroid"]
    assert "not features: sample_id, ImageID, n, note" in data.reading


@pytest.mark.parametrize(
    "table",
    [
        "path,label,x\nd/test/a/1.png,a,5\nd/train/a/2.png,a,6\nd/train/b/3.png,b,\n",
        "split,label,x\nTest,a,5\ntrain,a,6\ntrain,,7\n",
    ],
)
def test_tables_keep_their_test_rows_apart(tmp_path, table):
    (tmp_path / "t.csv").write_text(table)
    data = find_labelled(tmp_path / "t.csv")
    assert (data.train.values.tolist(), data.test.values.tolist()) == ([[6]], [[5]])
    assert "Left out 1" in data.reading
    assert [row.values[0] for row in stream_labelled(tmp_path / "t.csv", ["x"]).rows] == [5]


def test_unlabelled_table_gives_the_columns_asked_for(tmp_path):
    (tmp_path / "t.csv").write_text("Area;Side\n1,5;2\n")
    [row] = stream_table(tmp_path / "t.csv", ["side", "area"]).rows
    assert row.values.tolist() == [2, 1.5] and row.item.path.endswith("t.csv:2")
    with pytest.raises(ShapeclfError, match='no column "depth"'):
        list(stream_table(tmp_path / "t.csv", ["side", "depth"]).rows)


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ("a,b\n1,2\n", "no header"),
        ("path,kind\na,b\n", 'no column "label"'),
        ("label,x,x\na,1,2\n", 'two columns named "x"'),
        ("label,Label,x\na,b,2\n", 'two columns named "label"'),
        ("label,x\na,1\nb,2\nc,tall\n", 'line 4, has "tall" in column "x"'),
        ("label,x,y\na,1,2\nb,,3\n", "line 3, has no value"),
        ("label,x\na,1,5\n", "line 2, has 3 cells"),
        ('label,x\na,"1,234"\n', "thousands or decimals"),
        ("label;x\na;1,5\nb;1.234\n", "one mark throughout"),
        ('label,x\na,1\n"b,2\nc,3\n', "is damaged"),
    ],
)
def test_table_faults_are_named(tmp_path, table, fault):
    (tmp_path / "t.csv").write_text(table)
    with pytest.raises(ShapeclfError, match=fault):
        find_labelled(tmp_path / "t.csv")
