import json
import os

import numpy as np
import pytest

from shapeclf.errors import ShapeclfError
from shapeclf.io import items as items_module
from shapeclf.io.collection import find_images, find_labelled, stream_labelled
from shapeclf.segment.batches import process
from shapeclf.segment.settings import Isolation
from shapeclf.segment.windows import mask_over
from tests.naive import exports as naive
from tests.naive.exports import HEIGHT, WIDTH, save, write

SCENES = {f"s{seed}": naive.scene(seed) for seed in range(3)}
PARTS = {"train": {stem: SCENES[stem] for stem in ("s0", "s1")}, "val": {"s2": SCENES["s2"]}}
NAMES = "names: [hexagon, star, triangle]\n"


def images(folder, scenes=SCENES):
    for stem, things in scenes.items():
        save(folder / f"{stem}.png", naive.picture(things))


def roboflow_coco(root):
    for part, scenes in PARTS.items():
        images(folder := root / part.replace("val", "valid"), scenes)
        naive.coco(folder / "_annotations.coco.json", scenes, "box")


def coco_itself(root):
    for part, scenes in PARTS.items():
        images(root / f"{part}2017", scenes)
        naive.coco(root / f"annotations/instances_{part}2017.json", scenes, "polygon")
        naive.coco(root / f"annotations/person_keypoints_{part}2017.json", scenes, "box")


def cvat_coco(root):
    for part, scenes in PARTS.items():
        images(root / "images" / part, scenes)
        path = root / f"annotations/instances_{part.title()}.json"
        naive.coco(path, scenes, "runs", iscrowd=1, attributes={"occluded": False})


def label_studio_coco(root):
    images(root / "images")
    naive.coco(root / "result.json", SCENES, "compressed", "..\\..\\media\\upload\\4\\{}.png")
    return "result.json"


def roboflow_yolo(root):
    write(root / "data.yaml", f"train: ../train/images\nval: ../valid/images\nnc: 3\n{NAMES}")
    write(root / "README.roboflow.txt", "3 classes\n")
    for part, scenes in PARTS.items():
        images((folder := root / part.replace("val", "valid")) / "images", scenes)
        for stem, things in scenes.items():
            naive.yolo(folder / f"labels/{stem}.txt", things, "box")


def ultralytics_polygons(root):
    names = "names:\n  0: hexagon\n  1: star\n  2: triangle\n"
    write(root / "set.yaml", f"path: /content/set\ntrain: images/a\nval: images/b\n{names}")
    for folder, scenes in zip("ab", PARTS.values(), strict=True):
        images(root / "images" / folder, scenes)
        for stem, things in scenes.items():
            naive.yolo(root / f"labels/{folder}/{stem}.txt", things, "polygon")
    return "set.yaml"


def darknet_oriented(root):
    write(root / "obj.names", "\r\n".join(naive.CLASSES))
    images(root / "obj_data")
    for part, scenes in PARTS.items():
        write(root / f"{part}.txt", "".join(f"data/obj_data/{stem}.png\n" for stem in scenes))
        for stem, things in scenes.items():
            naive.yolo(root / f"obj_data/{stem}.txt", things, "oriented")


def label_studio_yolo(root):
    write(root / "classes.txt", "\n".join(naive.CLASSES) + "\n")
    write(root / "notes.json", json.dumps({"categories": [], "info": {}}))
    images(root / "images")
    for stem, things in SCENES.items():
        naive.yolo(root / f"labels/{stem}.txt", things, "box")


def pascal_voc(root):
    images(root / "JPEGImages")
    for part, scenes in PARTS.items():
        write(root / f"ImageSets/Main/{part}.txt", "\n".join(scenes))
        for stem, things in scenes.items():
            naive.voc(root / f"Annotations/{stem}.xml", things)


def labelme(root):
    images(root)
    for stem, things in SCENES.items():
        naive.labelme(root / f"{stem}.json", things)


def roboflow_tables(root):
    header = "filename,class,width,height,xmin,ymin,xmax,ymax"
    for part, scenes in PARTS.items():
        images(root / part, scenes)
        naive.table(
            root / part / "_annotations.csv", scenes, header, lambda *c: (WIDTH, HEIGHT, *c)
        )


def table_of(header, cells):
    def export(root):
        images(root / "images")
        naive.table(root / "boxes.csv", SCENES, header, cells)
        return "boxes.csv"

    export.__name__ = header
    return export


def sized(left, top, right, bottom):
    return left, top, right - left, bottom - top


def centred(left, top, right, bottom):
    x, y, width, height = np.divide(sized(left, top, right, bottom), (WIDTH, HEIGHT) * 2)
    return x + width / 2, y + height / 2, width, height


SPLIT = [roboflow_coco, coco_itself, cvat_coco, roboflow_yolo, ultralytics_polygons]
SPLIT += [darknet_oriented, pascal_voc, roboflow_tables]
WHOLE = [label_studio_coco, label_studio_yolo, labelme]
WHOLE += [
    table_of("path,label,x,y,width,height", sized),
    table_of("image_name,label_name,bbox_x,bbox_y,bbox_width,bbox_height", sized),
    table_of("image_id,Class,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2,score", lambda *c: (*c, 0.9)),
    table_of("file,class,x_center,y_center,w,h", centred),
    table_of("ImageID,LabelName,XMin,YMin,XMax,YMax", lambda *c: np.divide(c, (WIDTH, HEIGHT) * 2)),
]


def matched(items, scenes):
    """Each item's shape must be that of one thing of its label, and no thing be left over."""
    left = [(stem, one) for stem, things in scenes.items() for one in things]
    for outcome in process(items, Isolation(), list):
        item, (x, y, _, _) = outcome.item, outcome.item.crop_box()
        found = mask_over(outcome.or_raise().result, (-x, -y, WIDTH, HEIGHT)) > 0
        [place] = [
            place
            for place, (stem, one) in enumerate(left)
            if os.path.basename(item.source) == f"{stem}.png" and one.label == item.label
            if (found & one.mask).sum() > 0.92 * (found | one.mask).sum()
        ]
        del left[place]
    return not left


@pytest.mark.parametrize("export", SPLIT + WHOLE, ids=lambda export: export.__name__)
def test_every_export_gives_the_same_objects(tmp_path, export):
    for path in {tmp_path, tmp_path / (export(tmp_path) or "")}:
        data = find_labelled(path)
        assert matched(data.train.items, PARTS["train"] if export in SPLIT else SCENES)
        assert matched(data.val.items, PARTS["val"]) if export in SPLIT else data.val is None
        assert all(item.group == item.source for item in data.train.items)
        assert len(list(stream_labelled(path).items)) == (6 if export in SPLIT else 18)
        assert len(list(find_images(path))) == 18
        assert [item.region for item in find_images(path, scenes=True)] == [None] * 3


@pytest.mark.parametrize("export", [coco_itself, cvat_coco, ultralytics_polygons, labelme])
def test_an_outline_is_the_shape_whatever_the_image_shows(tmp_path, export):
    export(tmp_path)
    for path in tmp_path.rglob("*.png"):
        save(path, np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH), np.uint8))
    assert matched(find_images(tmp_path), SCENES)


def test_a_box_holds_its_own_object_among_close_neighbours(tmp_path):
    things = [
        naive.thing(naive.CLASSES[i % 3], 24 + i % 4 * 50, 22 + i // 4 * 47, 22 - 9 * (i == 5), i)
        for i in range(12)
    ]
    images(tmp_path, {"s": things})
    naive.coco(tmp_path / "a.json", {"s": things}, "box")
    assert matched(find_images(tmp_path), {"s": things})


def test_table_of_polygons_and_masks(tmp_path):
    first, second, third, *_ = things = SCENES["s0"]
    save(tmp_path / "s0.png", np.zeros((HEIGHT, WIDTH), np.uint8))
    save(tmp_path / "ids.png", np.uint8(sum(n * one.mask for n, one in enumerate(things, 1))))
    left, top, right, bottom = map(round, third.corners)
    save(tmp_path / "box.png", third.mask[top:bottom, left:right])
    rows = [
        f's0.png,{first.label},"{first.points.tolist()}",',
        f's0.png,{second.label},"{second.corners}",ids.png',
        f's0.png,{third.label},"{third.corners}",box.png',
    ]
    write(tmp_path / "t.csv", "\n".join(["path,label,polygon,mask", *rows]))
    assert matched(find_labelled(tmp_path / "t.csv").train.items, {"s0": things[:3]})


def test_a_scene_is_decoded_once_for_all_its_objects(tmp_path, monkeypatch):
    images(tmp_path)
    naive.table(tmp_path / "t.csv", SCENES, "path,label,xmin,ymin,xmax,ymax", lambda *c: c)
    reads, read = [], items_module.read_image
    monkeypatch.setattr("shapeclf.io.recent.MOST_BYTES", 0)
    monkeypatch.setattr(items_module, "read_image", lambda *a: reads.append(a[0]) or read(*a))
    items = find_labelled(tmp_path / "t.csv").train.items
    assert all(one.result for one in process(items, Isolation(), list)) and len(reads) == 3
    save(tmp_path / "s2.png", np.zeros((HEIGHT, WIDTH), np.uint8))
    assert not items[-1].read().pixels.any()


def test_crowds_and_empty_boxes_are_counted(tmp_path):
    images(tmp_path)
    naive.coco(path := tmp_path / "a.json", SCENES, "runs")
    data = json.loads(path.read_text())
    data["annotations"][0]["iscrowd"] = 1
    data["annotations"][1] |= {"segmentation": [], "bbox": [5, 5, 0, 9]}
    path.write_text(json.dumps(data))
    reading = find_labelled(path).reading
    assert "16 objects of 3 classes in 3 images" in reading
    assert "that are crowds: 1" in reading and "without width or height: 1" in reading


def test_objects_that_do_not_fit_their_image_are_named(tmp_path):
    images(tmp_path)
    header = "path,label,width,height,xmin,ymin,xmax,ymax\n"
    rows = "s0.png,a,140,200,9,9,50,50\ns1.png,b,200,140,300,9,350,50\ngone.png,b,,,1,1,9,9\n"
    write(tmp_path / "t.csv", header + rows)
    errors = [one.error for one in process(find_images(tmp_path / "t.csv"), Isolation(), list)]
    faults = "annotated at 140×200 pixels", "lies outside its image", "gone.png#xywh=1,1,8,8 cannot"
    assert all(fault in error for fault, error in zip(faults, errors, strict=True))


BOXES = "path,label,xmin,ymin,xmax,ymax"
REFUSED = [
    ("t.csv", f"{BOXES},split\ns0.png,a,1,1,9,9,train\ns0.png,b,9,9,20,20,test", "in both the"),
    ("t.csv", f"{BOXES}\ns0.png,a,20,20,9,9", "line 2, has a box that ends before"),
    ("t.csv", f"{BOXES}\ns0.png,a,1,1,9,", 'line 2, has no value in column "ymax"'),
    ("t.csv", f"{BOXES},weight\ns0.png,a,1,1,9,9,3.5", 'measurements such as "weight"'),
    ("t.csv", "path,label,xmin,ymin,xmax\ns0.png,a,1,1,9", "seems to give boxes"),
    ("t.csv", "path,label,x_start,x_end,y_start,y_end\ns0.png,a,1,9,1,9", "seems to give boxes"),
    ("labels.csv", 'path,label,bbox\ns0.png,a,"[1,2,30,40]"', "in no form of labels"),
    ("t.csv", "label,xmin,ymin,xmax,ymax\na,1,1,9,9", 'no column "path"'),
    ("t.csv", "path,label,x,y,w,h\ns0.png,a,.5,.5,.1,.1", "corner or its centre"),
    ("t.csv", 'path,label,width,bbox\ns0.png,a,200,"[1,2,30,40]"', "a corner or a size"),
    ("s0.txt", "0 .5 .5 .1 .1\n0 0.5 0.5 0.1 0.1\n0 50 50 9 9", "line 3, has coordinates outside"),
    ("s0.txt", "0 0.5 0.5 0.1 0.1\nstar 0.5 0.5 0.1 0.1", "line 2, is not a class's number"),
    ("gone.txt", "0 0.5 0.5 0.1 0.1", "whose image is missing"),
    ("a.json", '{"images": [], "categories": [], "annotations": [', "cannot be read as COCO"),
    ("a.json", '{"images": [], "annotations": [{"image_id": 1, "category_id": 1}]}', "the image 1"),
    ("a.xml", "<annotation><size></size><object>", "cannot be read as Pascal VOC"),
    ("a.xml", "<annotations><image/></annotations>", "CVAT's XML, which is not read"),
]


@pytest.mark.parametrize(("name", "text", "fault"), REFUSED)
def test_faults_are_named(tmp_path, name, text, fault):
    save(tmp_path / "s0.png", np.zeros((9, 9), np.uint8))
    write(tmp_path / name, text)
    with pytest.raises(ShapeclfError, match=fault):
        find_labelled(tmp_path / name if name == "t.csv" else tmp_path, unlabelled="good")


def test_two_sets_of_annotations_are_not_mixed(tmp_path):
    label_studio_yolo(tmp_path)
    naive.coco(tmp_path / "a.json", SCENES, "box")
    with pytest.raises(ShapeclfError, match="annotated twice"):
        find_labelled(tmp_path)
    naive.coco(tmp_path / "b.json", SCENES, "box")
    assert all(
        len(find_labelled(tmp_path / n).train.items) == 18 for n in ("a.json", "classes.txt")
    )
    write(tmp_path / "classes.txt", "hexagon\nstar")
    with pytest.raises(ShapeclfError, match="has class 2, but only 2 are named"):
        find_labelled(tmp_path / "classes.txt")
    for path in (tmp_path / "labels").iterdir():
        path.unlink()
    with pytest.raises(ShapeclfError, match="both annotate"):
        find_labelled(tmp_path)


def test_boxes_of_one_class_take_the_classes_of_their_folders(tmp_path):
    for stem in SCENES:
        images(tmp_path / f"kind-{stem}", {stem: SCENES[stem]})
    write(tmp_path / "kind-s0/s0.txt", "0 0.5 0.5 0.2 0.2")
    with pytest.raises(ShapeclfError, match="for only 1 of their 3 images"):
        find_labelled(tmp_path)
    write(tmp_path / "kind-s1/s1.txt", "0 0.5 0.5 0.2 0.2")
    found = [(item.label, bool(item.region)) for item in find_labelled(tmp_path).train.items]
    assert found == [("kind-s0", True), ("kind-s1", True)]


def test_a_yaml_file_chooses_its_images(tmp_path):
    ultralytics_polygons(tmp_path / "store")
    write(tmp_path / "runs/b.yaml", f"path: ../store\ntrain: images/b\nval: images/b\n{NAMES}")
    data = find_labelled(tmp_path / "runs/b.yaml")
    assert matched(data.train.items, PARTS["val"]) and data.val is None
    assert "in no part's list: 12" in data.reading
