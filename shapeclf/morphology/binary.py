"""Binary erosion, dilation and hit-or-miss.

Nonzero is foreground. Nothing is padded: result ``[y, x]`` belongs to the window whose top left
is ``image[y, x]``, so an ``h×w`` element makes the result ``h - 1`` and ``w - 1`` smaller.
"""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from shapeclf.morphology.checks import check_apart, check_fits


def erode(image: ArrayLike, element: ArrayLike) -> np.ndarray:
    """Mark the windows in which every cell of ``element`` is foreground.

    >>> erode([[1, 1, 0, 1]], [[1, 1]]).astype(int)
    array([[1, 0, 0]])
    """
    mask, cells = np.asarray(image, bool), np.asarray(element, bool)
    check_fits(mask, cells)
    height, width = np.subtract(mask.shape, cells.shape) + 1
    if not cells.any():
        return np.ones((height, width), bool)
    eroded = cv2.erode(mask.astype(np.uint8), cells.astype(np.uint8), anchor=(0, 0))
    return eroded[:height, :width] > 0


def dilate(image: ArrayLike, element: ArrayLike) -> np.ndarray:
    """Mark the windows in which any cell of the reflected ``element`` is foreground.

    >>> dilate([[0, 0, 1, 0, 0]], [[1, 1, 0]]).astype(int)
    array([[1, 1, 0]])
    """
    return ~erode(np.logical_not(image), np.flip(element))


def hit_or_miss(
    image: ArrayLike, hit: ArrayLike, miss: ArrayLike, *, check: bool = True
) -> np.ndarray:
    """Mark the windows that are foreground under ``hit`` and background under ``miss``.

    Cells in neither are don't-care. Cells in both are refused, unless ``check`` is off.

    >>> hit_or_miss([[0, 1, 1, 0]], [[1, 0]], [[0, 1]]).astype(int)
    array([[0, 0, 1]])
    """
    mask, hits, misses = (np.asarray(array, bool) for array in (image, hit, miss))
    check_fits(mask, hits, misses)
    if check:
        check_apart(hits & misses)
    return erode(mask, hits) & erode(~mask, misses)
