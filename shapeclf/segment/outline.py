"""Smooth, evenly spaced outlines, placed to a fraction of a pixel."""

import numpy as np

from shapeclf._util.jit import kernel

POINTS = 512


@kernel(fastmath=True, inline="always")
def _level(cover: np.ndarray, point: complex) -> float:
    x = min(max(point.real, 0.0), cover.shape[1] - 1.001)
    y = min(max(point.imag, 0.0), cover.shape[0] - 1.001)
    left, top = int(x), int(y)
    x, y = x - left, y - top
    upper = cover[top, left] * (1 - x) + cover[top, left + 1] * x
    return upper * (1 - y) + (cover[top + 1, left] * (1 - x) + cover[top + 1, left + 1] * x) * y


@kernel(fastmath=True)
def trace(cover: np.ndarray, contour: np.ndarray) -> tuple[np.ndarray, float]:
    """Turn an outer OpenCV contour of ``cover > 127`` into a closed curve on the shape's edge.

    Returns
    -------
    points : complex, (POINTS,)
        x + iy, evenly spaced and anticlockwise on the screen.
    length : float
    """
    count = len(contour)
    points = np.empty(count, np.complex128)
    for i in range(count):
        ahead, behind = (i + 2) % count, (i - 2) % count
        dx = contour[ahead, 0, 0] - contour[behind, 0, 0]
        dy = contour[ahead, 0, 1] - contour[behind, 0, 1]
        point = complex(contour[i, 0, 0], contour[i, 0, 1])
        outward = complex(-dy, dx) / (np.sqrt(dx * dx + dy * dy) + 1e-9)
        inside = _level(cover, point)
        drop = max(inside - _level(cover, point + outward), 1.0)
        points[i] = point + outward * min((inside - 127.5) / drop, 1.0)

    for _ in range(2):
        first, previous = points[0], points[count - 1]
        for i in range(count):
            following = points[i + 1] if i + 1 < count else first
            previous, points[i] = points[i], (previous + 2 * points[i] + following) * 0.25

    steps = np.empty(count)
    length = 0.0
    for i in range(count):
        step = points[(i + 1) % count] - points[i]
        steps[i] = np.sqrt(step.real**2 + step.imag**2) + 1e-9
        length += steps[i]

    even = np.empty(POINTS, np.complex128)
    i, passed = 0, 0.0
    for j in range(POINTS):
        goal = length * j / POINTS
        while i < count - 1 and passed + steps[i] < goal:
            passed += steps[i]
            i += 1
        even[j] = points[i] + (points[(i + 1) % count] - points[i]) * ((goal - passed) / steps[i])
    return even, length


def as_pairs(points: np.ndarray) -> np.ndarray:
    """Complex points as float32 rows of x, y.

    >>> as_pairs(np.array([1 + 2j]))
    array([[1., 2.]], dtype=float32)
    """
    return points.astype(np.complex64).view(np.float32).reshape(*points.shape, 2)
