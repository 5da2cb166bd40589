"""Pair images with the true masks that a user has drawn for some of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath

import numpy as np

from shapeclf._util.output import PathLike
from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.io.read import Picture, looks_like_image
from shapeclf.segment.windows import resized


def match_masks(items: Sequence[Item], folder: PathLike) -> dict[int, Path]:
    """Give the mask of each item that has one, by its place in ``items``.

    A mask has its image's name, perhaps with ``_mask`` added, and any extension. Where images
    share a name, the folders above it decide.
    """
    if not Path(folder).is_dir():
        raise ShapeclfError(f"{folder} is not a folder. Give --masks a folder of mask images.")
    if any(item.region for item in items):
        raise ShapeclfError(
            "--masks is for images of one shape, and these are annotated objects. "
            'Give their masks in the column "mask" of a table.'
        )
    named = defaultdict(list)
    for index, item in enumerate(items):
        named[PurePath(item.path).stem].append(index)
    matched = {}
    for path in sorted(Path(folder).rglob("*")):
        images = named.get(path.stem) or named.get(path.stem.removesuffix("_mask"), [])
        if not images or not path.is_file() or not looks_like_image(str(path)):
            continue
        for depth, name in enumerate(reversed(path.relative_to(folder).parent.parts), 2):
            within = [i for i in images if PurePath(items[i].path).parts[-depth:][:1] == (name,)]
            images = within or images
        if len(images) > 1:
            raise ShapeclfError(
                f"The mask {path} fits both {items[images[0]].path} and {items[images[1]].path}. "
                "Put it in a folder named like that of its image."
            )
        matched[images[0]] = path
    if not matched:
        example = f", such as {PurePath(items[0].path).stem}.png" if items else ""
        raise ShapeclfError(
            f"{folder} holds no mask for any of the images. Name each like its image{example}."
        )
    return matched


def read_mask(path: Path, item: Item, picture: Picture) -> np.ndarray:
    """Read the mask of the image that gave a picture, as 0 to 255 at the picture's size."""
    cover = replace(item, mask=str(path)).read_cover(picture)
    if not cover.any():
        raise ShapeclfError(f"The mask {path} is all one level. Paint the object white on black.")
    return resized(cover, picture.pixels.shape)
