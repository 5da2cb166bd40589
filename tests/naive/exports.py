"""Draw scenes whose objects are known, and write them as annotation tools do."""

import json
from typing import NamedTuple

import numpy as np
from PIL import Image
from skimage.draw import polygon2mask

CLASSES = ["hexagon", "star", "triangle"]
WIDTH, HEIGHT = 200, 140


class Thing(NamedTuple):
    label: str
    points: np.ndarray
    mask: np.ndarray

    @property
    def corners(self):
        return [*self.points.min(axis=0).tolist(), *self.points.max(axis=0).tolist()]


def thing(label, x, y, radius, turn, size=(HEIGHT, WIDTH)):
    count = {"hexagon": 6, "star": 10, "triangle": 3}[label]
    angles = turn + np.arange(count) * 2 * np.pi / count
    radii = radius * np.where((np.arange(count) % 2 == 1) & (label == "star"), 0.45, 1)
    points = np.c_[x + radii * np.cos(angles), y + radii * np.sin(angles)].round(2)
    return Thing(label, points, polygon2mask(size, points[:, ::-1] - 0.5))


def scene(seed):
    random = np.random.default_rng(seed)
    return [
        thing(
            CLASSES[(i + seed) % 3], 40 + i % 3 * 60, 40 + i // 3 * 60, *random.uniform(20, 26, 2)
        )
        for i in range(6)
    ]


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=95)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def picture(things):
    return np.uint8(220 - 150 * np.any([one.mask for one in things], axis=0))


def run_lengths(mask):
    counts, last = [0], False
    for value in mask.T.ravel().tolist():
        if value != last:
            counts.append(0)
        counts[-1], last = counts[-1] + 1, value
    return counts


def compressed(counts):
    text = ""
    for place, count in enumerate(counts):
        number, more = count - (counts[place - 2] if place > 2 else 0), True
        while more:
            number, low = divmod(number, 32)
            more = number != (-1 if low >= 16 else 0)
            text += chr(48 + low + 32 * more)
    return text


def coco(path, scenes, form, name="{}.png", **extra):
    """``scenes`` are lists of things by their image's stem."""
    images, entries = [], []
    for number, (stem, things) in enumerate(scenes.items()):
        images.append(
            {"id": number, "file_name": name.format(stem), "width": WIDTH, "height": HEIGHT}
        )
        for one in things:
            left, top, right, bottom = one.corners
            outline = [one.points.ravel().tolist()] if form == "polygon" else []
            if form in ("runs", "compressed"):
                counts = run_lengths(one.mask)
                counts = compressed(counts) if form == "compressed" else counts
                outline = {"size": [HEIGHT, WIDTH], "counts": counts}
            entry = {"image_id": number, "category_id": 5 + CLASSES.index(one.label)}
            entry |= {"bbox": [left, top, right - left, bottom - top], "segmentation": outline}
            entries.append(entry | extra)
    categories = [{"id": 5 + i, "name": name} for i, name in enumerate(CLASSES)]
    categories.append({"id": 0, "name": "shapes"})
    write(path, json.dumps({"images": images, "annotations": entries, "categories": categories}))


def yolo(path, things, form):
    lines = []
    for one in things:
        left, top, right, bottom = one.corners
        points = {
            "box": [[(left + right) / 2, (top + bottom) / 2], [right - left, bottom - top]],
            "oriented": [[left, top], [right, top], [right, bottom], [left, bottom]],
            "polygon": one.points,
        }[form]
        numbers = (np.array(points) / (WIDTH, HEIGHT)).ravel()
        lines.append(" ".join([str(CLASSES.index(one.label)), *(f"{n:.6f}" for n in numbers)]))
    write(path, "\n".join(lines))


def voc(path, things):
    text = (
        f"<filename>old.jpg</filename><size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    )
    for one in things:
        tags = zip(("xmin", "ymin", "xmax", "ymax"), one.corners, strict=True)
        box = "".join(f"<{tag}>{round(number)}</{tag}>" for tag, number in tags)
        text += f"<object><name>{one.label}</name><bndbox>{box}</bndbox></object>"
    write(path, f'<?xml version="1.0" encoding="utf-8"?>\n<annotation>{text}</annotation>')


def labelme(path, things):
    shapes = [
        {"label": t.label, "points": t.points.tolist(), "shape_type": "polygon"} for t in things
    ]
    write(path, json.dumps({"shapes": shapes, "imagePath": f"{path.stem}.png", "imageData": None}))


def table(path, scenes, header, cells):
    """``cells`` gives the text of a row's box from its left, top, right and bottom."""
    rows = [
        f"{stem}.png,{one.label},{','.join(f'{n:g}' for n in cells(*one.corners))}"
        for stem, things in scenes.items()
        for one in things
    ]
    write(path, "\n".join([header, *rows[::2], *rows[1::2]]) + "\n")
