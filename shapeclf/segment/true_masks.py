"""Pair images with the true masks that a user has drawn for some of them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath

import numpy as np

from shapeclf._util.output import PathLike
from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.io.read import looks_like_image, read_image
from shapeclf.segment.background import frame_of
from shapeclf.segment.windows import resized, strongest


def match_masks(items: Sequence[Item], folder: PathLike) -> dict[int, Path]:
    """Give the mask of each item that has one, by its place in ``items``.

    A mask has its image's name, perhaps with ``_mask`` added, and any extension. Where images
    share a name, the folders above it decide.
    """
    if not Path(folder).is_dir():
        raise ShapeclfError(f"{folder} is not a folder. Give --masks a folder of mask images.")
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


def read_mask(path: Path, name: str, size: tuple[int, ...], scale: float) -> np.ndarray:
    """Read the mask of an image that was reduced by ``scale`` to ``size``, as 0 to 255.

    Its darkest level is the background, unless the lightest holds nearly all the frame.
    """
    levels = strongest(read_image(path).pixels)
    height, width = round(size[0] * scale), round(size[1] * scale)
    if max(abs(len(levels) - height), abs(levels.shape[1] - width)) > (scale > 1) * scale:
        raise ShapeclfError(
            f"The mask {path} is {levels.shape[1]}×{len(levels)} pixels, but {name} is "
            f"{width}×{height}. Draw it at the size of the upright image."
        )
    low, high = int(levels.min()), int(levels.max())
    if low == high:
        raise ShapeclfError(f"The mask {path} is all one level. Paint the object white on black.")
    mask = levels > low + (high - low) / 4  # Above the ringing of a JPEG, below a second label.
    return resized(np.uint8(255) * (~mask if frame_of(mask).mean() > 0.9 else mask), size)
