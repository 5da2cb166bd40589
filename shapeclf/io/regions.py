"""Where an annotation says that an object is: a box, polygons, run lengths or an id in a mask."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

Box = tuple[int, int, int, int]
Stretch = tuple[float, float]

MARGIN = 0.3  # Of an object's span, left around it so that its background can be seen.
FINE = 256  # Smaller polygons are drawn enlarged, so that their edges are soft.
FRAGMENT = re.compile(r"(.+)#xywh=(percent:)?((?:-?\d{1,9}(?:\.\d+)?(?:,|$)){4})", re.DOTALL)


@dataclass(frozen=True, slots=True, eq=False)
class Region:
    """An object's place, in stored pixels of the upright image, whose corner is 0, 0.

    Attributes
    ----------
    box
        Left, top, width and height.
    is_relative
        Whether coordinates are shares of the image's width and height instead.
    polygons, runs
        The outline: rows of x, y; or the ends of alternate runs of background and object, down
        the columns of the whole image.
    is_loose
        Whether the polygon only encloses the object, as an oriented box does.
    size
        The width and height that the annotation was made for, if it says.
    """

    box: tuple[float, float, float, float]
    is_relative: bool = False
    polygons: tuple[np.ndarray, ...] = ()
    runs: np.ndarray | None = None
    is_loose: bool = False
    size: tuple[int, int] | None = None

    @classmethod
    def of(
        cls,
        corners: Sequence[float] = (),
        polygons: Sequence[np.ndarray] = (),
        is_relative: bool = False,
        size: tuple[int, int] | None = None,
    ) -> "Region":
        """Take left, top, right and bottom, or else polygons. The box is rounded as its name is.

        >>> Region.of([0.6, 2, 10.2, 7]).fragment
        '#xywh=1,2,9,5'
        >>> Region.of(polygons=[np.array([[0, 0], [0.5, 0.1], [0, 0.25]])], is_relative=True).box
        (0.0, 0.0, 0.5, 0.25)
        """
        if polygons:
            points = np.concatenate(polygons)
            corners = [*points.min(axis=0), *points.max(axis=0)]
        digits = 5 if is_relative else 0
        left, top, right, bottom = (round(float(number), digits) + 0.0 for number in corners)
        box = left, top, round(right - left, digits), round(bottom - top, digits)
        return cls(box, is_relative, tuple(one.astype(np.float32) for one in polygons), size=size)

    @property
    def is_empty(self) -> bool:
        return not min(self.box[2:]) > 0

    @property
    def is_outlined(self) -> bool:
        """Whether the shape itself is given, and not only its place."""
        return self.runs is not None or (bool(self.polygons) and not self.is_loose)

    @property
    def fragment(self) -> str:
        """The box as a media fragment, which names the object when it follows its image's path."""
        unit, factor = ("percent:", 100) if self.is_relative else ("", 1)
        return f"#xywh={unit}" + ",".join(f"{round(n * factor, 3):.10g}" for n in self.box)

    def is_near(self, other: "Region") -> bool:
        """Whether another region of the same image may show in this one's crop."""
        (x, y, width, height), (left, top, wide, high) = self.box, other.box
        gap = max(left - x - width, x - left - wide, top - y - height, y - top - high)
        return gap < 2 * max(width, height)

    def fault(self, size: tuple[int, ...], stretch: Stretch) -> str | None:
        """Why this cannot be a region of pixels of some shape."""
        width, height = round(size[1] / stretch[0]), round(size[0] / stretch[1])
        if self.size not in (None, (width, height)) and self.size:
            return (
                f"was annotated at {self.size[0]}×{self.size[1]} pixels, but the upright image is "
                f"{width}×{height}. Export the images together with their annotations."
            )
        if min(self.place(size, stretch)[2:]) <= 0:
            return f"lies outside its image of {width}×{height} pixels. Check its coordinates."
        return None

    def _units(self, size: tuple[int, ...], stretch: Stretch) -> np.ndarray:
        return np.array((size[1], size[0]) if self.is_relative else stretch, float)

    def place(self, size: tuple[int, ...], stretch: Stretch, margin: bool = False) -> Box:
        """The part of the box that is within pixels of some shape, perhaps with its margin."""
        corners = np.reshape(self.box, (2, 2)).cumsum(axis=0) * self._units(size, stretch)
        if margin:
            corners += np.array([[-1], [1]]) * (round(MARGIN * np.ptp(corners, axis=0).max()) + 4)
        (left, top), (right, bottom) = corners.round().clip(0, size[1::-1]).astype(int).tolist()
        return left, top, right - left, bottom - top

    def draw(self, window: Box, size: tuple[int, ...], stretch: Stretch) -> np.ndarray:
        """The outline, or else the box, from 0 to 255 over a window of pixels of some shape."""
        x, y, width, height = window
        if self.runs is not None and self.size:
            across = (np.arange(x, x + width) / stretch[0]).astype(np.int64)
            down = (np.arange(y, y + height) / stretch[1]).astype(np.int64)
            passed = np.searchsorted(self.runs, across * self.size[1] + down[:, None], "right")
            return np.uint8(255) * ((passed % 2 == 1) & (passed < len(self.runs)))
        if not self.polygons:
            left, top, wide, high = self.place(size, stretch)
            rows, columns = np.ogrid[y - top : y - top + height, x - left : x - left + width]
            return np.uint8(255) * ((rows >= 0) & (rows < high) & (columns >= 0) & (columns < wide))
        zoom = min(-(-FINE // max(width, height)), 8)
        fine = np.zeros((zoom * height, zoom * width), np.uint8)
        for polygon in self.polygons:  # Drawn together, they would cancel where they overlap.
            points = (polygon * self._units(size, stretch) - (x, y)) * zoom - 0.5
            cv2.fillPoly(fine, [(16 * points).clip(-1e9, 1e9).astype(np.int32)], (255,), shift=4)
        return cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)


def split_fragment(path: str) -> tuple[str, Region | None]:
    """Part an object's name into its image's path and its box; an image's path has no box.

    >>> path, region = split_fragment("tray.png#xywh=percent:10,20,5,2.5")
    >>> path, region.box, region.is_relative
    ('tray.png', (0.1, 0.2, 0.05, 0.025), True)
    """
    if "#" not in path or not (match := FRAGMENT.fullmatch(path)):
        return path, None
    numbers = np.array(match[3].split(",")[:4], float) / (100 if match[2] else 1)
    corners = numbers.reshape(2, 2).cumsum(axis=0).ravel().tolist()
    return match[1], Region.of(corners, is_relative=bool(match[2]))
