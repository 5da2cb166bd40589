"""Read a mask that came with an image, however its maker marked the objects."""

import os
import re

import cv2
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.read import Source, read_image, read_labels

MOST_PARTS = 3  # So few ids that touch are the parts of one object, such as a cell and its nucleus.


def read_ids(source: Source) -> np.ndarray:
    """Read a mask as whole numbers: 0 for the background, and another for each object.

    A mask of one level, or with soft edges, holds one object. Whatever fills nearly all the frame
    is the background.

    >>> read_ids(np.kron([[9, 9, 9], [9, 0, 9], [9, 9, 9]], np.ones((2, 2), int)))[2]
    array([0, 0, 1, 1, 0, 0], dtype=uint8)
    """
    try:
        ids: np.ndarray | None = read_labels(source)
    except ShapeclfError:  # Probabilities. A file that cannot be read at all fails again below.
        ids = None
    if ids is None or not _is_flat(ids):
        levels = np.atleast_3d(read_image(source).pixels).max(axis=2)
        low, high = int(levels.min()), int(levels.max())
        # Above the ringing of a JPEG, and below a second label.
        is_white = _frame(levels).min() > low + 0.75 * (high - low)
        ids = (
            (~levels > 255 - high + (high - low) / 4)
            if is_white
            else levels > low + (high - low) / 4
        )
        ids = ids.view(np.uint8)
    frame = _frame(ids)
    if (usual := int(np.median(frame))) and np.mean(frame == usual) > 0.9:
        ids = np.where(ids == usual, 0, np.where(ids == 0, usual, ids))
    numbers = np.unique(ids[:, 1:][ids[:, 1:] != ids[:, :-1]])
    # Cellpose gives each cell an id, however few there are and whatever they touch.
    is_counted = isinstance(source, str) and re.search(r"_masks\.\w+$", os.fspath(source))
    count = np.count_nonzero(numbers)
    if count < 2 or (count <= MOST_PARTS and not is_counted and _ids_touch(ids)):
        return (ids > 0).view(np.uint8)
    return ids


def looks_like_mask(path: str) -> bool:
    """Whether an image is flat patches on black, or else all but black and white."""
    try:
        picture = read_image(path)
    except ShapeclfError:
        return False
    values, pixels = np.atleast_3d(picture.values)[..., :3], picture.pixels
    if values.min() <= 1 and _is_flat(values.sum(axis=2)):
        return True
    return bool(pixels.min() < 16 and np.mean((pixels < 16) | (pixels > 239)) > 0.95)


def is_silhouette(path: str) -> bool:
    """Whether an image looks like a mask, and not like a dim picture that is mostly black."""
    if not looks_like_mask(path):
        return False
    pixels = read_image(path).pixels
    between = np.count_nonzero((pixels >= 16) & (pixels <= 239))
    is_white = bool(np.count_nonzero(pixels > 239) > between)
    return is_white or _is_flat(np.atleast_3d(pixels).sum(axis=2))


def looks_like_photo(path: str) -> bool:
    """Whether an image has too many levels, or too much colour, for even a mask with soft edges."""
    try:
        pixels = np.atleast_3d(read_image(path).pixels)
    except ShapeclfError:
        return False
    levels = pixels.max(axis=2)
    low, high = int(levels.min()), int(levels.max())
    between = np.mean(np.abs(levels - (low + high) / 2) < 0.3 * (high - low))
    is_rich = between > 0.3 or np.mean(np.ptp(pixels, axis=2) > 24) > 0.5
    return bool(is_rich) and not _is_flat(pixels.sum(axis=2)) and not looks_like_mask(path)


def is_copy_or_stranger(mask: str, image: str) -> bool:
    """Whether a would-be mask has another size than its image, or else nearly its pixels."""
    try:
        one, other = (np.atleast_3d(read_image(p).pixels).mean(axis=2) for p in (mask, image))
    except ShapeclfError:
        return True
    return one.shape != other.shape or bool(np.mean(np.abs(one - other) > 12) < 0.002)


def could_be_mask_of(mask: str, image: str) -> bool:
    """Whether one file looks like a mask, and another of its size like a picture."""
    try:
        pixels, size = read_image(image).pixels, read_image(mask).pixels.shape[:2]
    except ShapeclfError:
        return False
    is_picture = np.mean((pixels < 16) | (pixels > 239)) < 0.3 and pixels.shape[:2] == size
    return bool(is_picture) and looks_like_mask(mask) and not looks_like_mask(image)


def object_boxes(ids: np.ndarray) -> list[tuple[int, int, int, int, int]]:
    """Each id above 0, with its left, top, right and bottom.

    >>> object_boxes(np.array([[7, 7, 0], [0, 7, 2]]))
    [(2, 2, 1, 3, 2), (7, 0, 0, 2, 2)]
    """
    from scipy.ndimage import find_objects

    numbers = np.union1d(ids, [0])
    found = zip(numbers[1:].tolist(), find_objects(np.searchsorted(numbers, ids)), strict=True)
    return [(n, across.start, down.start, across.stop, down.stop) for n, (down, across) in found]


def _frame(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _is_flat(values: np.ndarray) -> bool:
    """Noise and soft edges pass through a level that lasts one pixel; flat patches do not."""
    before, at, after = values[:, :-2], values[:, 1:-1], values[:, 2:]
    passing = np.count_nonzero((before != at) & (at != after) & (before != after))
    return bool(8 * passing <= np.count_nonzero(before != at))


def _ids_touch(ids: np.ndarray) -> bool:
    highest = cv2.dilate(ids.astype(np.float32), np.ones((3, 3), np.uint8))
    return bool(((ids > 0) & (highest > ids)).any())
