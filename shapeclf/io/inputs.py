"""Images as Python callers give them: arrays, paths, and collections of either."""

import os
from collections.abc import Iterable, Iterator

import numpy as np

from shapeclf.io.collection import find_images
from shapeclf.io.items import Item
from shapeclf.io.named import single_item
from shapeclf.io.read import Source

Images = Source | Iterable[Source]
"""Arrays and files in any mix, a stacked array, one image, or a folder or table of paths."""


def is_one_array(images: object) -> bool:
    """Whether this is a single image; a last axis of up to four is channels, not width.

    >>> is_one_array(np.zeros((64, 64, 3))), is_one_array(np.zeros((3, 64, 64)))
    (True, False)
    """
    if not isinstance(images, np.ndarray) or images.dtype.kind in "OU":
        return False
    return images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4)


def as_item(image: Source | Item, name: str = "The array") -> Item:
    """One file, an object in one as tables name it, or one array that goes by ``name``."""
    if isinstance(image, Item):
        return image
    return (
        single_item(os.fspath(image))
        if isinstance(image, str | os.PathLike)
        else Item(name, np.asarray(image))
    )


def as_items(images: Images) -> Iterator[Item]:
    """An item for each image, in order. Arrays are named by their place.

    >>> [item.path for item in as_items([np.eye(9), "nut.png"])]
    ['image 0', 'nut.png']
    """
    if isinstance(images, str | os.PathLike):
        return find_images(images)
    if getattr(images, "shape", ())[1:] == (1,):  # One column of a data frame or array.
        images = np.asarray(images)[:, 0]
    elif hasattr(images, "__array__") and is_one_array(array := np.asarray(images)):
        images = [array]
    return (as_item(image, f"image {place}") for place, image in enumerate(images))
