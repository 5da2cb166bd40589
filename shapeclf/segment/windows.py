"""Boxes in an image, which may reach beyond its frame, and copies of it at other sizes."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from shapeclf.segment.shape import Shape

Box = tuple[int, int, int, int]
"""Left, top, width and height."""

SQUARE = np.ones((3, 3), np.uint8)
MARGIN = 0.5  # With less around it, a shaded object's dim parts pass for background.


def surroundings(span: float) -> int:
    """Pixels to leave around a shape, so that it can be told from its background."""
    return round(MARGIN * span) + 4


def grown(box: Box, margin: int) -> Box:
    """A box with a margin all round."""
    return box[0] - margin, box[1] - margin, box[2] + 2 * margin, box[3] + 2 * margin


def crop_box(shape: Shape) -> Box:
    """A shape's box in the original file, with its surroundings."""
    x, y, width, height = shape.original_box
    return grown((x, y, width, height), surroundings(shape.span))


def overlap(box: Box, size: tuple[int, ...]) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
    """Index the part of a box that is inside an image: in the image, and in the box."""
    x, y, width, height = box
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + width, size[1]), min(y + height, size[0])
    return np.s_[top:bottom, left:right], np.s_[top - y : bottom - y, left - x : right - x]


def window_of(image: np.ndarray, box: Box) -> np.ndarray:
    """Copy a box of an image; it is 0 beyond the frame.

    >>> window_of(np.array([[1, 2], [3, 4]]), (1, -1, 2, 2))
    array([[0, 0],
           [2, 0]])
    """
    window = np.zeros((box[3], box[2], *image.shape[2:]), image.dtype)
    inside, place = overlap(box, image.shape)
    window[place] = image[inside]
    return window


def widened(mask: np.ndarray, reach: int) -> np.ndarray:
    """Whether each pixel is within ``reach`` of a bool or uint8 mask, along either axis."""
    return cv2.dilate(mask.view(np.uint8), SQUARE, iterations=reach) > 0


def mask_over(shape: Shape, box: Box) -> np.ndarray:
    """A shape's mask of 0 and 255, over a box of the original file."""
    zoom = shape.scale * shape.step
    x, y = (np.array(shape.origin) + 0.5) * shape.scale - 0.5 - box[:2]
    mask = cv2.warpAffine(shape.cover, np.array([[zoom, 0, x], [0, zoom, y]]), box[2:])
    return cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]


def enlarged(small: np.ndarray, zoom: int, box: Box, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    """A box of the image that ``small`` is a ``zoom`` times smaller copy of."""
    matrix = np.array([[1, 0, box[0] + (1 - zoom) / 2], [0, 1, box[1] + (1 - zoom) / 2]]) / zoom
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(small, matrix, box[2:], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def halved(image: np.ndarray) -> np.ndarray:
    """The means of blocks of 2×2 pixels, without an odd last row or column."""
    height, width = (side // 2 for side in image.shape[:2])
    even = image[: 2 * height, : 2 * width]
    return cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)


def resized(image: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """An image at a height and width: halved while it is twice too large, then interpolated."""
    while image.shape[0] >= 2 * size[0] and image.shape[1] >= 2 * size[1]:
        half = image.shape[1] // 2, image.shape[0] // 2
        image = cv2.resize(image, half)  # Linear interpolation at half size is the mean of 2×2.
    return image if image.shape[:2] == tuple(size[:2]) else cv2.resize(image, (size[1], size[0]))


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB pixels as RGB."""
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def as_grey(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB pixels as grey."""
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def strongest(channels: np.ndarray) -> np.ndarray:
    """The largest value among the channels of each pixel."""
    return reduce(cv2.max, cv2.split(channels))
