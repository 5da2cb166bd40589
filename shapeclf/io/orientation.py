"""The orientation tag that TIFF and Exif share."""

import numpy as np

ORIENTATION = 274


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an orientation from 1 to 8, as Exif numbers them.

    >>> upright(np.array([[1, 2]]), 6), upright(np.array([[1, 2]]), 2)
    (array([[1],
           [2]]), array([[2, 1]]))
    """
    values = values.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else values
    down, across = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return values[::down, ::across]
