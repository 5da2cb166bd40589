"""One image of a collection, not yet read."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.read import Picture, Source, read_image

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
}
"""The part of a data set that each name, in lower case, stands for."""


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    """An image, or a row of a feature table.

    ``path`` is the name to show and to write in tables. ``source`` is what to read: an absolute
    path or pixels. Items of one ``group`` are never split between training and validation.
    ``channel`` is the one to read of a stack, from 1.
    """

    path: str
    source: Source
    label: str | None = None
    group: str | None = None
    channel: int | None = None

    def read(self, max_side: int | None = None) -> Picture:
        """Read the image; an error names it by its ``path``."""
        try:
            return read_image(self.source, max_side)
        except ShapeclfError as error:
            if isinstance(self.source, np.ndarray):
                raise ShapeclfError(f"{self.path}: {error}") from error
            raise ShapeclfError(str(error).replace(os.fspath(self.source), self.path, 1)) from error


def on_channel(items: Iterable[Item], channel: int | None) -> Iterator[Item]:
    """The same items, of which one channel is to be read. None changes nothing."""
    return iter(items) if channel is None else (replace(item, channel=channel) for item in items)
