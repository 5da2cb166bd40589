"""Bends: a multi-scale co-occurrence histogram of the outline's turning angles.

At each of several scales, every point of the outline is sorted by how sharply the outline turns
there and one step further on. The shares tell a toothed margin from a wavy or a smooth one.
"""

from collections.abc import Sequence

import numpy as np

from shapeclf._util.jit import kernel
from shapeclf.features.templates.angles import heading
from shapeclf.segment.outline import POINTS
from shapeclf.segment.shape import Shape

STEPS = (3, 6, 12, 24, 48, 96)  # In points, of which an outline has 512.
LEVELS = 7  # From a sharp notch through straight to a sharp corner.
GENTLE, SHARPEST = 0.25, 2.5  # Radians; levels are even below the first and logarithmic above.
BENDS = len(STEPS) * LEVELS * (LEVELS + 1) // 2

_TURNS = np.linspace(-np.pi, np.pi, 2049)
LEVEL_OF = (np.arcsinh(_TURNS / GENTLE) / np.arcsinh(SHARPEST / GENTLE)).clip(-1, 1 - 1e-6)
LEVEL_OF = (LEVEL_OF + 1) * (LEVELS - 1) / 2


@kernel(fastmath=True)
def _count(points: np.ndarray, level_of: np.ndarray, counts: np.ndarray) -> None:
    headings, levels = np.empty(POINTS), np.empty(POINTS)
    x, y = np.empty(2 * POINTS), np.empty(2 * POINTS)  # Twice round, so that no loop wraps.
    for i in range(2 * POINTS):
        x[i], y[i] = points[i % POINTS].real, points[i % POINTS].imag
    for scale in range(len(STEPS)):
        step = STEPS[scale]
        for i in range(POINTS):
            headings[i] = heading(x[i + step] - x[i], y[i + step] - y[i])
        for i in range(POINTS):
            turn = headings[i] - headings[(i + step) % POINTS] + 1.5
            levels[i] = level_of[int((turn - int(turn)) * (len(level_of) - 1) + 0.5)]
        stride = 1 if step < 12 else 2 if step < 24 else 4  # Broad bends change slowly.
        for i in range(0, POINTS, stride):
            here, there = levels[i], levels[(i + step) % POINTS]
            low, high = int(here), int(there)
            for a in range(2):
                for b in range(2):
                    share = abs(1 - a - here + low) * abs(1 - b - there + high)
                    counts[scale, low + a, high + b] += stride * share


def bends(shapes: Sequence[Shape]) -> np.ndarray:
    """Profile the longest outline of each shape, as float32 ``(shapes, BENDS)`` of unit length.

    An image that was not isolated has no outline, and gets zeros.
    """
    counts = np.zeros((len(shapes), len(STEPS), LEVELS, LEVELS), np.float32)
    for shape, own in zip(shapes, counts, strict=True):
        if shape.box:
            _count(shape.outlines[0][0], LEVEL_OF, own)
    # The order of a pair depends on the way round, which a mirror reverses.
    rows, columns = np.triu_indices(LEVELS)
    pairs = counts[..., rows, columns] + counts[..., columns, rows] * (rows != columns)
    return np.sqrt(pairs.reshape(len(shapes), BENDS) / (POINTS * len(STEPS)))
