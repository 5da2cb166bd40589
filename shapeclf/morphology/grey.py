"""Grey erosion, dilation and hit-or-miss, in float64.

A weight of `DONT_CARE` leaves its cell out; a weight of zero still counts. Nothing is padded:
result ``[y, x]`` belongs to the window whose top left is ``image[y, x]``.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from shapeclf.errors import ShapeclfError
from shapeclf.morphology.checks import check_apart, check_fits

DONT_CARE = -np.inf


def erode(image: ArrayLike, element: ArrayLike) -> np.ndarray:
    """Return ``min(window - element)``, or 0 if every cell is don't-care.

    >>> erode([[5, 3, 8, 9]], [[1, DONT_CARE, 0]])
    array([[4., 2.]])
    """
    values, weights = np.asarray(image, float), np.asarray(element, float)
    check_fits(values, weights)
    if not np.isfinite(values).all() or not (weights < np.inf).all():
        raise ShapeclfError(
            "The image or element holds NaN or infinity; give finite numbers, "
            "and -inf for an element's don't-care cells."
        )
    height, width = np.subtract(values.shape, weights.shape) + 1
    active = weights != DONT_CARE
    if not active.any():
        return np.zeros((height, width))
    corner = [-(side // 2) for side in weights.shape]
    eroded = ndimage.grey_erosion(values, footprint=active, structure=weights, origin=corner)
    return eroded[:height, :width]


def dilate(image: ArrayLike, element: ArrayLike) -> np.ndarray:
    """Return ``max(window + reflected element)``, or 0 if every cell is don't-care.

    >>> dilate([[5, 3, 8, 9]], [[1, DONT_CARE, 0]])
    array([[ 9., 10.]])
    """
    return -erode(-np.asarray(image, float), np.flip(element))


def hit_or_miss(
    image: ArrayLike, hit: ArrayLike, miss: ArrayLike, *, check: bool = True
) -> np.ndarray:
    """Return ``min(window - hit) - max(window + miss)``; higher is a better fit.

    Neither element is reflected. Unless ``check`` is off, a pair with ``hit + miss > 1`` anywhere
    is refused: no image in the range 0 to 1 could fit both.

    >>> hit_or_miss([[0, 1, 0, 0]], [[1, DONT_CARE]], [[DONT_CARE, 1]])
    array([[-3., -1., -2.]])
    """
    values, hits, misses = (np.asarray(array, float) for array in (image, hit, miss))
    check_fits(values, hits, misses)
    if check:
        check_apart(hits + misses > 1 + 1e-6)  # Allows for weights rounded to float32.
    return erode(values, hits) + erode(-values, misses)


def drop_idle_cells(element: ArrayLike, image_range: float = 1.0) -> np.ndarray:
    """Mark as don't-care the cells that cannot change an erosion or dilation.

    They lie ``image_range`` (brightest minus darkest) or more below the largest weight.

    >>> drop_idle_cells([[0.7, 0.0, -0.5]])
    array([[ 0.7,  0. , -inf]])
    """
    weights = np.asarray(element, float)
    idle = (weights <= weights.max() - image_range) & (weights < weights.max())
    return np.where(idle, DONT_CARE, weights)
