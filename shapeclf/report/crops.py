"""Cut shapes out of their images as files that can be sorted, trained on and classified."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from imagecodecs import PNG, png_encode

from shapeclf.io.items import Item
from shapeclf.segment.objects import SceneObject
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import crop_box, mask_over, overlap


def crop_and_mask(item: Item, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The image around its one shape, and the shape's mask over the same pixels.

    Both are at the original's resolution, since rules and checks may read a shape's size.
    """
    pixels = shape.image if shape.scale == 1 else item.read().pixels
    box = crop_box(shape)
    inside, window = overlap(box, pixels.shape)
    return pixels[inside], mask_over(shape, box)[window]


def save_png(pixels: np.ndarray, path: Path) -> None:
    """Write pixels, making the folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.ascontiguousarray(pixels)
    path.write_bytes(png_encode(pixels, level=1, strategy=PNG.STRATEGY.RLE, filter=PNG.FILTER.SUB))


def folder_name(label: str) -> str:
    """A class's name, made safe to use as one folder.

    >>> folder_name("../a/b"), folder_name("nut")
    ('_._a_b', 'nut')
    """
    unsafe = r'^\.|[/\\:*?"<>|\0-\x1f]' if os.name == "nt" else r"^\.|[/\0]"
    name = re.sub(unsafe, "_", label)
    while len(os.fsencode(name)) > 220:  # Leaves room for a number and an extension.
        name = name[:-1]
    return name


def with_stems(items: Iterable[Item], by_class: bool = False) -> Iterator[tuple[Item, str]]:
    """Give each image a file stem that no other has; with ``by_class``, under its class.

    >>> [stem for _, stem in with_stems(Item(p, p) for p in ["a/x.png", "b/X.jpg", "x~2.png"])]
    ['x', 'X~2', 'x~2~2']
    """
    uses: dict[str, int] = {}
    for item in items:
        parts = (by_class and item.label, Path(item.path).stem or "image")
        stem = "/".join(folder_name(part) for part in parts if part)
        while (key := stem.casefold()) in uses:
            uses[key] += 1
            stem = f"{stem}~{uses[key]}"
        uses[key] = 1
        yield item, stem


def object_stem(stem: str, one: SceneObject) -> str:
    """Name an object after its scene, and say when it is cut by the frame."""
    return f"{stem}-{one.number:03}{'-cut' if one.cut else ''}"
