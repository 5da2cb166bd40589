"""How a part's patterns are cut into patches."""

import numpy as np

CELL = 4  # Pixels along a side, of which every other one is compared.
CELLS = 4  # Along the side of a patch. One patch starts at every cell.
PATCH = CELL * CELLS
SHIFTS = np.array([(y, x) for y in range(3) for x in range(3)])  # Into a picture padded by one.


def padded(patterns: np.ndarray) -> np.ndarray:
    """A part's ``(channels, rows, columns)`` with room for `SHIFTS`, by repeating its edge."""
    return np.pad(patterns, ((0, 0), (1, 1), (1, 1)), "edge").astype(np.float32)
