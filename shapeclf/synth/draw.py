"""Draw one soft-edged shape, white on black."""

import re

import cv2
import numpy as np

from shapeclf.errors import ShapeclfError

POLYGONS = {"triangle": 3, "square": 4, "pentagon": 5, "hexagon": 6, "heptagon": 7, "octagon": 8}
ROUND = ("circle", "disc", "ring", "ellipse")
MOST_POINTS = 64
STAR_WAIST = 0.45  # The radius of a star's inner corners, as a share of its radius.
RING_HOLE = 0.5
ELLIPSE_ASPECT = 0.55
FRACTION_BITS = 4  # Of the coordinates that OpenCV is given.


def outline_of(shape: str) -> np.ndarray:
    """Give a shape's corners as complex numbers, within the unit circle and the first at 1.

    >>> outline_of("square").round().tolist() == [1, 1j, -1, -1j]
    True
    """
    if shape in ROUND:
        circle = _turns(180)
        return circle.real + 1j * ELLIPSE_ASPECT * circle.imag if shape == "ellipse" else circle
    if shape in POLYGONS:
        return _turns(POLYGONS[shape])
    match = re.fullmatch(r"(polygon|star)([0-9]{1,2})", "star5" if shape == "star" else shape)
    if not match or not 3 <= (points := int(match[2])) <= MOST_POINTS:
        raise ShapeclfError(
            f'There is no shape "{shape}". Choose from {", ".join([*POLYGONS, *ROUND])}, star, '
            f"or polygonN and starN with N from 3 to {MOST_POINTS}."
        )
    if match[1] == "polygon":
        return _turns(points)
    return _turns(2 * points) * np.tile([1, STAR_WAIST], points)


def _turns(count: int) -> np.ndarray:
    return np.exp(2j * np.pi * np.arange(count) / count)


def draw_shape(
    shape: str,
    size: int = 210,
    radius: float = 88.0,
    rotation: float = 0.0,
    centre: tuple[float, float] | None = None,
    outline: float = 0.0,
) -> np.ndarray:
    """Draw a shape in a uint8 ``(size, size)`` image; a pixel is as bright as it is covered.

    Parameters
    ----------
    radius
        Of the circle through the corners, in pixels.
    rotation
        Degrees anticlockwise. At 0, a corner points up.
    centre
        x and y, with pixel centres at whole numbers. By default the middle of the image.
    outline
        The width in pixels of a line along the edge; 0 fills the shape.

    Examples
    --------
    >>> (draw_shape("square", size=4, radius=2**0.5, rotation=45) > 127).astype(int)
    array([[0, 0, 0, 0],
           [0, 1, 1, 0],
           [0, 1, 1, 0],
           [0, 0, 0, 0]])
    """
    fine = 8 if size <= 100 else 4 if size <= 1024 else 2
    x, y = centre or ((size - 1) / 2,) * 2
    # OpenCV fills about half a fine pixel beyond an edge.
    reach = radius * fine - (0 if outline else 0.5)
    corners = outline_of(shape) * np.exp(1j * np.radians(rotation + 90))
    rings = [corners * reach]
    if shape == "ring":
        rings.append(corners * (RING_HOLE * radius * fine + (0 if outline else 0.5)))
    middle = (np.array([x, y]) + 0.5) * fine - 0.5
    lines = [
        np.rint((np.column_stack([z.real, -z.imag]) + middle) * 2**FRACTION_BITS).astype(np.int32)
        for z in rings
    ]
    canvas: np.ndarray = np.zeros((size * fine, size * fine), np.uint8)
    if outline:
        width = max(1, round(outline * fine) - 2)  # OpenCV draws lines wider than it is told.
        cv2.polylines(canvas, lines, True, (255,), width, shift=FRACTION_BITS)
    else:
        cv2.fillPoly(canvas, lines, (255,), shift=FRACTION_BITS)
    while len(canvas) > size:  # Halving is several times faster than one large step.
        canvas = cv2.resize(canvas, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return canvas
