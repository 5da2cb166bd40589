"""Plain class folders stay so, whatever their files and subfolders are called."""

import numpy as np
import pytest

from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import find_images, find_labelled
from tests.io.test_layouts import MASK, PHOTO, labels, make
from tests.naive import exports as naive
from tests.naive.exports import save

STAR = np.uint8(naive.thing("star", 60, 60, 40, 1, (120, 120)).mask)
LOOKS = {"photos": PHOTO, "white": 255 * STAR, "black": 255 - 255 * STAR, "grey": 128 * STAR}


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize(
    "paths",
    [
        ["*/x.png", "*/x.jpg"],
        ["*/01.png", "*/label_01.png"],
        ["*/img_01.png", "*/label_01.png"],
        ["*/3.png", "*/mask3.png"],
        ["*/7.png", "*/7_label.png"],
        ["*/1.png", "masks/*.png"],
        ["lids/*.png", "labels/*.png"],
        ["face/*.png", "face_mask/*.png"],
        ["image/*.png", "table/*.png", "text/*.png"],
        ["*/ann/1.png", "*/bo/1.png", "*/cy/1.png"],
        ["good/*/1.png", "good/*/2.png", "good/*/3.png", "bad/*/1.png"],
        ["train/steam/*.png", "train/diesel/*.png", "bus/city/*.png", "bus/school/*.png"],
    ],
    ids=" ".join,
)
def test_every_file_is_of_its_first_folder(tmp_path, paths, look):
    make(tmp_path, *paths, pixels=LOOKS[look])
    files = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    wanted = [(str(path), path.relative_to(tmp_path).parts[0], None) for path in files]
    for items in (find_labelled(tmp_path).train.items, find_images(tmp_path)):
        assert sorted((item.path, item.label, item.mask) for item in items) == sorted(wanted)


def test_a_photo_is_no_mask_and_a_namesake_of_another_size_is_none(tmp_path):
    make(tmp_path, "*/ann.png", "*/ann_mask.png", "*/1.jpg")
    make(tmp_path, "*/1.png", pixels=255 * STAR)
    assert [item.mask for item in find_labelled(tmp_path).train.items] == [None] * 8


def test_a_dim_picture_keeps_its_mask(tmp_path):
    dim = np.random.default_rng(0).integers(0, 8, (120, 120), np.uint8)
    dim[:24, :24] += np.where(MASK, PHOTO, 0)
    make(tmp_path, "*/1.png", pixels=dim)
    make(tmp_path, "*/mask_1.png", pixels=np.pad(MASK, (0, 96)))
    assert [bool(item.mask) for item in find_labelled(tmp_path).train.items] == [True] * 2


def test_masks_alone_give_no_classes(tmp_path):
    make(tmp_path, "*.png")
    make(tmp_path, "*_masks.png", pixels=MASK)
    with pytest.raises(ShapeclfError, match="masks, which give shapes but no classes"):
        find_labelled(tmp_path, unlabelled="good")


@pytest.mark.parametrize("remedy", ["rename", "move"])
def test_a_doubt_keeps_its_labels_and_its_remedies_work(tmp_path, remedy):
    make(tmp_path, *(f"north/*/{number}.png" for number in range(4)), "south/*/0.png")
    with pytest.raises(ShapeclfError, match=r"rename the two train and test.*folder called train"):
        find_labelled(tmp_path)
    said, first = [], ["north"] * 8 + ["south"] * 2
    assert [item.label for item in find_images(tmp_path, warn=said.append)] == first
    assert "hold the same subfolders" in said[0]
    if remedy == "move":
        save(tmp_path / "train/.keep.png", MASK)
    for old, new in (("north", "train"), ("south", "test")):
        (tmp_path / old).rename(tmp_path / (new if remedy == "rename" else f"train/{old}"))
    data = find_labelled(tmp_path)
    assert labels(data.train) == (list("aaaabbbb") if remedy == "rename" else first)
    assert ("such as a/, are not classes" in data.reading) == (remedy == "move")
