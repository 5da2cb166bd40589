import os

import numpy as np
import pytest

from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import find_images, find_labelled, stream_labelled, stream_table
from shapeclf.segment.batches import process
from shapeclf.segment.settings import Isolation
from shapeclf.segment.windows import mask_over
from tests.naive import exports as naive
from tests.naive.exports import save, write

PHOTO = np.random.default_rng(0).integers(40, 200, (24, 24), np.uint8)
MASK = np.pad(np.full((12, 12), 255, np.uint8), 6)


def make(root, *patterns, pixels=PHOTO):
    """A file for each pattern and each of the classes a and b."""
    for pattern in patterns:
        for label in "ab":
            save(root / pattern.replace("*", label), pixels)


def labels(part):
    return part and [item.label for item in part.items]


@pytest.mark.parametrize(
    ("train", "other", "part"),
    [
        ("seg_train/*", "seg_test/*", "test"),
        ("seg_train/seg_train/*", "seg_test/seg_test/*", "test"),
        ("train2017/*", "val2017/*", "val"),
        ("TrainingSet/*", "Testing Data/*", "test"),
        ("trainset/*", "holdout/*", "test"),
        ("lab_train/*", "field_test/*", "test"),
        ("parts-v2/train/*", "parts-v2/dev/*", "val"),
        ("images/train/*", "images/valid/*", "val"),
        ("train/images/*", "test/images/*", "test"),
        ("*/train", "*/test", "test"),
    ],
)
def test_parts_under_other_names(tmp_path, train, other, part):
    make(tmp_path, f"{train}/1.png", f"{train}/2.png", f"{other}/3.png")
    data = find_labelled(tmp_path)
    assert labels(data.train) == list("aabb") and labels(getattr(data, part)) == list("ab")
    assert [item.path[-5] for item in stream_labelled(tmp_path).items] == ["3", "3"]
    rows = [f"{item.path},{item.label},5" for item in find_images(tmp_path)]
    write(tmp_path / ".t.csv", "\n".join(["path,label,area", *rows]))
    assert labels(getattr(find_labelled(tmp_path / ".t.csv"), part)) == list("ab")


@pytest.mark.parametrize(
    "folders",
    [
        ["test_tube", "toy_train"],
        ["mask", "no_mask"],
        ["with_mask", "without_mask"],
        ["label", "lid"],
        ["a/batch1", "a/batch2", "b/batch1", "b/batch2"],
        ["a/front", "a/side", "b/front", "b/side"],
        ["a/2024-01-02", "a/2024-01-03", "b/2024-01-02", "b/2024-01-03"],
    ],
)
@pytest.mark.parametrize("pixels", [PHOTO, MASK], ids=["photos", "silhouettes"])
def test_classes_that_sound_like_something_else(tmp_path, folders, pixels):
    make(tmp_path, *(f"{folder}/1.png" for folder in folders), pixels=pixels)
    data = find_labelled(tmp_path)
    assert labels(data.train) == [folder.split("/")[0] for folder in folders]
    assert not any(item.mask for item in data.train.items)


@pytest.mark.parametrize(
    ("patterns", "fault"),
    [
        (["lernen/*/1.png", "prüfen/*/1.png"], "hold the same subfolders"),
        (["fold1/*/1.png", "fold2/*/1.png"], "hold the same subfolders"),
        (["train/*/1.png", "new/1.png"], "holds train/ beside new/"),
        (["images/*.png", "overlays/*.png"], "holds images/ beside overlays/"),
        (["download/*/1.png"], "holds only download/"),
        (["images/*.png", "masks/*.png"], "masks, which give shapes but no classes"),
        (["images/*/1.png", "masks/*/other.png"], "holds no mask for any"),
        (["images/*/1.png", "masks/1.png"], "fits both"),
        (["train2017/*.png", "val2017/*.png"], "no annotations were found"),
        (["images/good/*.png", "images/bad/*.png", "masks/bad/*.png"], "may mark defects"),
    ],
)
def test_ambiguous_layouts_are_refused(tmp_path, patterns, fault):
    make(tmp_path, *patterns)
    with pytest.raises(ShapeclfError, match=fault):
        find_labelled(tmp_path, unlabelled="good")
    with pytest.raises(ShapeclfError, match=fault):
        list(stream_labelled(tmp_path).items)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("*/1.png", "*/1_masks.png"),
        ("*/1.tif", "*/1_cp_masks.png"),
        ("*/1_img.png", "*/1_masks.tif"),
        ("*/1.png", "*/mask_1.png"),
        ("*/1.jpg", "*/1.png"),
        ("*/1.png", "*/masks/1.png"),
        ("*/1.png", "*_masks/1.png"),
        ("*/1.png", "masks/*/1.png"),
        ("*/images/1.png", "*/masks/1.png"),
        ("images/*/1.jpg", "masks/*/1.png"),
        ("images/*/*1.png", "Ground Truth/*1_mask.png"),
        ("train/images/*/1.png", "train/labels/*/1.png"),
        ("images/train/*/1.png", "masks/train/*/1.png"),
        ("train_images/*/1.png", "train_masks/*/1.png"),
    ],
)
def test_masks_are_their_images(tmp_path, image, mask):
    make(tmp_path, image)
    make(tmp_path, mask, pixels=MASK)
    pairs = [[str(tmp_path / one.replace("*", c)) for one in (image, mask)] for c in "ab"]
    data = find_labelled(tmp_path)
    assert labels(data.train) == ["a", "b"]
    assert [[item.source, item.mask] for item in data.train.items] == pairs
    assert [item.source for item in find_images(tmp_path)] == [pair[0] for pair in pairs]
    write(tmp_path / "t.csv", f"path,label\n{pairs[0][0]},a\n{pairs[1][0]},b")
    assert [item.mask for item in find_images(tmp_path / "t.csv")] == [pair[1] for pair in pairs]


def test_masks_that_only_their_content_or_place_gives_away(tmp_path):
    make(tmp_path / "one", "scans/*.png")
    make(tmp_path / "one", "drawn/*.png", pixels=MASK)
    with pytest.raises(ShapeclfError, match="seems to hold the masks of scans/"):
        find_labelled(tmp_path / "one")
    make(tmp_path / "two", "*/1.png", "masks/*/1.png", pixels=MASK)
    assert find_labelled(tmp_path / "two").reading.endswith("2 images of 2 classes; 2 with a mask.")


def test_masks_of_defects_are_not_shapes(tmp_path):
    make(tmp_path, "train/good/*.png", "test/good/*.png", "test/bent/*.png")
    make(tmp_path, "ground_truth/bent/*_mask.png", pixels=MASK)
    data = find_labelled(tmp_path)
    assert not any(item.mask for item in data.test.items)
    assert "ignoring ground_truth/" in data.reading


STAR = naive.thing("star", 60, 60, 40, 1, (120, 120)).mask
CORE = naive.thing("hexagon", 60, 60, 12, 0, (120, 120)).mask


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("1_mask.png", STAR),
        ("1_mask.png", ~STAR),
        ("1_mask.png", np.uint8(STAR) + 1),
        ("1_mask.png", np.uint16(STAR) * 300),
        ("1_mask.png", np.uint8(STAR) * 128 + np.uint8(CORE) * 127),
        ("1_mask.png", STAR[..., None] * np.uint8([0, 0, 128])),
        ("1_mask.jpg", np.uint8(STAR) * 255),
        ("1_mask.jpg", np.uint8(~STAR) * 255),
        ("1_mask.tif", np.float32(STAR) * 0.9 + 0.02),
    ],
)
def test_the_shape_is_the_masks(tmp_path, name, mask):
    save(tmp_path / "1.png", np.uint8(CORE) * 255)
    save(tmp_path / name, mask)
    [outcome] = process(find_images(tmp_path), Isolation(), list)
    assert np.count_nonzero((mask_over(outcome.result, (0, 0, 120, 120)) > 0) != STAR) < 10


def test_the_mask_of_a_large_image_keeps_its_place(tmp_path):
    mask = np.pad(STAR, ((100, 0), (1000, 1100)))
    save(tmp_path / "1.png", np.uint8(mask) * 90)
    save(tmp_path / "1_mask.png", mask)
    [outcome] = process(find_images(tmp_path), Isolation(), list)
    assert np.array_equal(mask_over(outcome.result, (0, 0, *mask.shape[::-1])) > 0, mask)
    save(tmp_path / "1_mask.png", STAR)
    [outcome] = process(find_images(tmp_path), Isolation(), list)
    assert "is 120×120 pixels, but" in outcome.error


def test_each_id_of_a_label_mask_is_an_object(tmp_path):
    things = naive.scene(0)
    make(tmp_path, "*/1.png", "*/1_flows.tif", pixels=naive.picture(things))
    ids = np.uint16(sum(n * one.mask for n, one in enumerate(things, 1)))
    make(tmp_path, "*/1_cp_masks.png", pixels=ids)
    write(tmp_path / "a/1_seg.npy", "")
    items = find_labelled(tmp_path).train.items
    assert [(i.label, i.group) for i in items] == [
        (label, str(tmp_path / label / "1.png")) for label in "ab" for _ in things
    ]
    for outcome, one in zip(process(items, Isolation(), list), things * 2, strict=True):
        x, y, _, _ = outcome.item.crop_box()
        found = mask_over(outcome.result, (-x, -y, *ids.shape[::-1])) > 0
        assert np.array_equal(found, one.mask)


@pytest.mark.parametrize(
    "table",
    [
        "filename,label\na1,a\nb1,b",
        "id,label\na1,a\nb1,b",
        "id;image_id;Category\n7;a1.png;a\n9;b1.png;b",
        "path,class\nC:\\Users\\Ann\\a1.png,a\n/home/ann/images/b1.jpg,b",
        "path,label\nimages/a1,a\nimages/B1.PNG,b",
        "filename, a, b\na1.png, 1, 0\nb1.png, 0, 1",
        "image_id,a,b,c\na1,1.0,0.0,0.0\nb1,0.0,1.0,0.0",
        "image,a,b\na1,TRUE,\nb1,FALSE,TRUE",
    ],
)
def test_tables_that_name_images_loosely(tmp_path, table):
    make(tmp_path, "images/*1.png")
    write(tmp_path / "t.csv", table)
    for path in (tmp_path / "t.csv", tmp_path):
        found = [(item.source, item.label) for item in find_labelled(path).train.items]
        assert found == [(str(tmp_path / f"images/{label}1.png"), label) for label in "ab"]


def test_the_tables_of_a_competition(tmp_path):
    make(tmp_path, "train/*.png", "test/*.png")
    write(tmp_path / "train.csv", "id,label\nb,nut\na,bolt")
    write(tmp_path / "sample_submission.csv", "id,label\na,0\nb,0")
    found = [(item.path, item.label) for item in find_labelled(tmp_path).train.items]
    assert found == [
        (str(tmp_path / "train/b.png"), "nut"),
        (str(tmp_path / "train/a.png"), "bolt"),
    ]
    assert [item.label for item in find_images(tmp_path)] == [None, None, "bolt", "nut"]
    write(tmp_path / "train.csv", "id,nut,bolt\nb,1,1")
    assert len(list(find_images(tmp_path))) == 4


def test_a_missing_image_is_not_replaced_by_its_namesake(tmp_path):
    make(tmp_path, "*/1.png", "a/2.png")
    write(tmp_path / "t.csv", "path,label\nb/2.png,b\nc/2.png,c")
    assert not any(os.path.exists(item.source) for item in find_images(tmp_path / "t.csv"))
    make(tmp_path, "0.png", "masks/3.png")
    for rows in ("3.png,a", "0.png,a\n2.png,a"):
        write(tmp_path / "t.csv", f"path,label\n{rows}")
        assert not os.path.exists(list(find_images(tmp_path / "t.csv"))[-1].source)


@pytest.mark.parametrize(
    ("name", "table", "fault"),
    [
        ("t.csv", "id,label\n1,a", "could be .*a.1.png or .*b.1.png"),
        ("t.csv", "path,a,b\na/1.png,1,1", 'line 2, marks both "a" and "b"'),
        (
            "t.csv",
            "path,a,b,c\nx,1,0,0\ny,0,1,0\nz,0,0,n/a",
            'line 4, has neither 0 nor 1 for .*"c"',
        ),
        ("t.zip", "PK", "is an archive. Unpack it"),
        ("t.tar.gz", "", "is an archive. Unpack it"),
        ("", "path,label\na/1.png,nut\nb/1.png,bolt", "other classes than their folders"),
    ],
)
def test_tables_that_are_refused(tmp_path, name, table, fault):
    make(tmp_path, "*/1.png")
    write(tmp_path / (name or "t.csv"), table)
    with pytest.raises(ShapeclfError, match=fault):
        find_labelled(tmp_path / name)


@pytest.mark.parametrize("date", ["0{}.03.2024", "{}.3.24", "2024.03.0{}", "{}. 3. 2024 10:30"])
def test_dates_are_no_features(tmp_path, date):
    write(tmp_path / "t.csv", f"label,x,seen\na,1,{date.format(1)}\nb,2.5,{date.format(2)}")
    assert find_labelled(tmp_path / "t.csv").train.names == ["x"]


def test_a_class_has_one_spelling(tmp_path):
    write(tmp_path / "t.csv", "label,x\ncarr\u00e9,1\ncarre\u0301,2.5")
    make(tmp_path / "set", "train/carr\u00e9/*.png", "test/carre\u0301/*.png")
    data = find_labelled(tmp_path / "set")
    for part in (find_labelled(tmp_path / "t.csv").train, data.train, data.test):
        assert labels(part) == ["carr\u00e9"] * 2


def test_a_header_may_be_very_long(tmp_path):
    names = [f"{'a_long_name_' * 8}{number}" for number in range(3000)]
    write(tmp_path / "t.csv", f"path,label,{','.join(names)}\nx.png,a{',2' * 2999},7\n")
    assert find_labelled(tmp_path / "t.csv").train.names == names
    assert next(stream_table(tmp_path / "t.csv", names[-1:]).rows).values.tolist() == [7]
