"""One image of a collection, or one annotated object in an image, not yet read."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from shapeclf.errors import ShapeclfError
from shapeclf.io.masks import object_boxes, read_ids
from shapeclf.io.read import Picture, Source, read_image
from shapeclf.io.recent import recall
from shapeclf.io.regions import Box, Region, Stretch, split_fragment

SPLITS = {
    **dict.fromkeys(("train", "training", "trainval", "learn", "learning"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "eval", "evaluation"), "val"),
    **dict.fromkeys(("test", "testing", "t10k", "holdout", "heldout"), "test"),
}
"""The part of a data set that each name, in lower case, stands for."""


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    """An image, an object in one, or a row of a feature table.

    Attributes
    ----------
    path
        The name to show and to write in tables. An object's ends in its `Region.fragment`.
    source
        What to read: an absolute path or pixels.
    group
        Items that share it are never split between training and validation.
    channel
        The one to read of a stack, from 1.
    region
        Where the object is in ``source``. Its image is then the crop around that.
    mask, number
        The true mask of ``source``, or of the region's box alone; and the object's id in it.
    """

    path: str
    source: Source
    label: str | None = None
    group: str | None = None
    channel: int | None = None
    region: Region | None = None
    mask: Source | None = None
    number: int | None = None

    @property
    def is_outlined(self) -> bool:
        """Whether its shape is given, and need not be looked for."""
        return self.mask is not None or bool(self.region and self.region.is_outlined)

    @property
    def scene(self) -> str | None:
        """What the objects of one image share, and those of Roboflow's altered copies of it."""
        if self.region is None or not isinstance(self.source, str):
            return None
        return re.sub(r"\.rf\.[0-9a-zA-Z]{16,}\.\w+$", "", self.source)

    @property
    def whole(self) -> "Item":
        """The image that an object is in."""
        path = split_fragment(self.path)[0]
        return (
            replace(self, path=path, label=None, region=None, number=None) if self.region else self
        )

    def within(self, region: Region, number: int | None = None) -> "Item":
        """An object in this image."""
        return replace(self, path=self.path + region.fragment, region=region, number=number)

    def crop_box(self) -> Box:
        """Where an object's crop lies in its image, which is read to tell."""
        assert self.region is not None
        pixels, stretch = recall(_decode_scene, self.source, self.channel)
        return self.region.place(pixels.shape, stretch, margin=True)

    def read(self, max_side: int | None = None) -> Picture:
        """Read the image, or an object's crop; an error names it by its ``path``."""
        try:
            if self.region is None:
                return read_image(self.source, max_side, self.channel)
            pixels, stretch = recall(_decode_scene, self.source, self.channel)
        except ShapeclfError as error:
            if isinstance(self.source, np.ndarray):
                raise ShapeclfError(f"{self.path}: {error}") from error
            raise ShapeclfError(str(error).replace(os.fspath(self.source), self.path, 1)) from error
        if fault := self.region.fault(pixels.shape, stretch):
            raise ShapeclfError(f"{self.path} {fault}")
        x, y, width, height = self.region.place(pixels.shape, stretch, margin=True)
        crop = pixels[y : y + height, x : x + width].copy()
        if (factor := -(-max(width, height) // max_side) if max_side else 1) > 1:
            crop = np.array(Image.fromarray(crop).reduce(factor))
        return Picture(crop, float(factor), crop)

    def read_cover(self, picture: Picture, neighbours: Sequence["Item"] = ()) -> np.ndarray:
        """The given outline, or else the box, from 0 to 255 over what `read` gave, unreduced.

        Some ``neighbours`` in the same scene may be drawn too.
        """
        if self.region is None:
            assert self.mask is not None
            ids = recall(_decode_mask, self.mask)[0]
            fitted = self._fitted(ids, picture.pixels.shape, picture.scale, picture.stretch)
            return np.uint8(255) * (fitted > 0)
        pixels, stretch = recall(_decode_scene, self.source, self.channel)
        window = self.crop_box()
        cover = self._cover(window, pixels.shape, stretch)
        for one in neighbours:
            if one.region and self.region.is_near(one.region):
                np.maximum(cover, one._cover(window, pixels.shape, stretch), out=cover)
        return cover

    def _cover(self, window: Box, size: tuple[int, ...], stretch: Stretch) -> np.ndarray:
        assert self.region is not None
        if self.mask is None:
            return self.region.draw(window, size, stretch)
        ids, (x, y, width, height) = (
            recall(_decode_mask, self.mask)[0],
            self.region.place(size, stretch),
        )
        if ids.shape != (height, width):
            ids = self._fitted(ids, size, 1, stretch)[y : y + height, x : x + width]
        number = self.number
        if number is None:  # The box's object is the one that fills most of it.
            numbers, counts = np.unique(ids[ids > 0], return_counts=True)
            number = numbers[counts.argmax()] if len(numbers) else -1
        shift = np.array([[1.0, 0, x - window[0]], [0, 1, y - window[1]]])
        return cv2.warpAffine(np.uint8(255) * (ids == number), shift, window[2:])

    def _fitted(
        self, ids: np.ndarray, size: tuple[int, ...], scale: float, stretch: Stretch
    ) -> np.ndarray:
        """A mask at the size of the original, of which pixels of some shape are a reduced copy."""
        wanted = np.array(size[:2]) * scale
        for factors in dict.fromkeys([(1.0, 1.0), stretch[::-1]]):
            height, width = round(len(ids) * factors[0]), round(ids.shape[1] * factors[1])
            if np.abs(wanted - (height, width)).max() < scale:
                if ids.shape == (height, width):  # A copy would cost a scene for each object.
                    return ids
                return cv2.resize(ids, (width, height), interpolation=cv2.INTER_NEAREST)
        name = "The mask" if isinstance(self.mask, np.ndarray) else f"The mask {self.mask}"
        raise ShapeclfError(
            f"{name} is {ids.shape[1]}×{len(ids)} pixels, but {self.whole.path} is "
            f"{wanted[1]:.0f}×{wanted[0]:.0f}. Draw it at the size of the upright image."
        )


class Row(NamedTuple):
    """An item, its part of the data set, and its features if it has any."""

    item: Item
    split: str
    values: np.ndarray | None = None


def _decode_scene(source: Source, channel: int | None) -> tuple[np.ndarray, Stretch]:
    picture = read_image(source, None, channel)
    return picture.pixels, picture.stretch


def _decode_mask(source: Source) -> tuple[np.ndarray, None]:
    return read_ids(source), None


def file_item(path: str) -> Item:
    """The item of a file, or of a box in one if the path ends in a `Region.fragment`."""
    name, region = split_fragment(path)
    return Item(path, os.path.abspath(name), region=region)


def each_object(item: Item) -> list[Item]:
    """An item for each id in an image's mask, if that holds several; or else the item itself."""
    if item.mask is None or item.region:
        return [item]
    try:
        ids = read_ids(item.mask)
    except ShapeclfError:  # Reading the item names the fault.
        return [item]
    if ids.max() <= 1:
        return [item]
    size = ids.shape[1], len(ids)
    return [item.within(Region.of(box, size=size), number) for number, *box in object_boxes(ids)]


def class_name(text: str) -> str | None:
    """A class's name in one Unicode form, since macOS spells accents apart from their letters.

    >>> class_name("carre\\u0301") == "carr\\u00e9", class_name("")
    (True, None)
    """
    return unicodedata.normalize("NFC", text) or None


def on_channel(items: Iterable[Item], channel: int | None) -> Iterator[Item]:
    """The same items, of which one channel is to be read. None changes nothing."""
    return iter(items) if channel is None else (replace(item, channel=channel) for item in items)
