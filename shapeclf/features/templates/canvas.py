"""Put a photo, or only the shape in it, on a square canvas that ignores exposure."""

import math
from typing import Literal, NamedTuple

import cv2
import numpy as np

from shapeclf.features.templates import sketch
from shapeclf.segment.shape import Shape

Region = Literal["inside", "core", "frame"]
"""What is read: the isolated shape with its edge, the same without, or the whole image."""

SIDE = 96
RIM = 5  # Width of the disc by which a shape is grown, so that its own edge is read.
DIMMEST = 2.0  # Grey levels added to the mean, so that black stays black.
ZOOM, SHEAR, SHIFT, EXPOSURE = 0.06, 0.04, 0.025, 0.15  # Deviations; the shift in canvas sides.
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
"""From RGB to lightness, red against green, and yellow against blue."""
_DISC = (np.hypot(*np.indices((RIM, RIM)) - RIM // 2) < RIM / 2).astype(np.uint8)


class Nudge(NamedTuple):
    """A slight change to a copy: a 2×3 matrix as for `sketch.placement`, and a gain of light."""

    matrix: np.ndarray | None = None
    exposure: float = 1.0

    @classmethod
    def draw(cls, random: np.random.Generator) -> "Nudge":
        """Shift, scale, shear and expose at random."""
        linear = np.eye(2) * np.exp(random.normal(0, ZOOM)) + random.normal(0, SHEAR, (2, 2))
        centre = np.full(2, (sketch.SIDE - 1) / 2)
        shift = centre - linear @ centre + random.normal(0, SHIFT * sketch.SIDE, 2)
        return cls(np.column_stack([linear, shift]), math.exp(random.normal(0, EXPOSURE)))


STILL = Nudge()


class Canvas(NamedTuple):
    """A square of ``SIDE`` pixels.

    Attributes
    ----------
    pixels : float32, (SIDE, SIDE) or (SIDE, SIDE, 3)
        Lightness, or all three `OPPONENTS`, over the mean lightness of the region.
    cover : float32, (SIDE, SIDE)
        How much of each pixel is in the region, from 0 to 1; None for a frame.
    matrix : (2, 3)
        From points of ``shape.image`` to points of the canvas.
    """

    pixels: np.ndarray
    cover: np.ndarray | None
    matrix: np.ndarray

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Turn x, y points of the canvas into points of the image."""
        back = cv2.invertAffineTransform(self.matrix)
        return points @ back[:, :2].T + back[:, 2]


def canvas(
    shape: Shape, region: Region, unstretch: bool, colour: bool, nudge: Nudge = STILL
) -> Canvas:
    """Warp a region to the canvas, just as the outline's sketch is placed.

    The background of a shape is painted over in the shape's own mean colour. An image that was
    not isolated is read whole, whatever the region.
    """
    is_whole = region == "frame" or shape.box is None
    if is_whole:
        matrix, zoom = sketch.placement(Shape(shape.image, shape.image), False, nudge.matrix)
    else:
        matrix, zoom = sketch.placement(shape, unstretch, nudge.matrix)
    ratio = SIDE / sketch.SIDE
    matrix = matrix * ratio
    matrix[:, 2] += (ratio - 1) / 2
    cover = None
    if not is_whole:
        mask = shape.warp(matrix, SIDE, zoom * ratio)
        grown = (
            cv2.dilate(mask, _DISC) if region == "inside" else cv2.erode(mask, _DISC, iterations=2)
        )
        cover = cv2.GaussianBlur(grown, (7, 7), 1.5) * np.float32(1 / 255)
        matrix[:, :2] /= shape.step
        matrix[:, 2] -= matrix[:, :2] @ shape.origin

    exposed = cv2.convertScaleAbs(_warp(shape.image, matrix), alpha=nudge.exposure)
    pixels: np.ndarray = exposed.astype(np.float32)
    if pixels.ndim == 3:
        pixels = cv2.transform(pixels, OPPONENTS if colour else OPPONENTS[:1])
    elif colour:
        pixels = cv2.merge([pixels, np.zeros_like(pixels), np.zeros_like(pixels)])
    if cover is None:
        level = cv2.mean(pixels)[0]
    else:
        mean = cover.ravel() @ pixels.reshape(SIDE * SIDE, -1) / (cover.sum() + 1e-6)
        plain = np.tile(mean, SIDE * SIDE).reshape(pixels.shape)
        pixels, level = cv2.blendLinear(pixels, plain, cover, 1 - cover), mean[0]
    return Canvas(pixels * np.float32(1 / (level + DIMMEST)), cover, matrix)


def _warp(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Warp without aliasing, filling what lies beyond the image with its median border colour."""
    back = cv2.invertAffineTransform(matrix)
    (a, b, x), (c, d, y) = back.tolist()
    shrink = math.sqrt(abs(a * d - b * c))
    middle = np.array([x + (a + b) * SIDE / 2, y + (c + d) * SIDE / 2])
    reach = np.array([abs(a) + abs(b), abs(c) + abs(d)]) * (SIDE / 2 + 4) + 2
    left, top = np.clip(middle - reach, 0, np.subtract(image.shape[1::-1], 1)).astype(int)
    right, bottom = (middle + reach).astype(int)
    image = image[top : max(bottom, top) + 1, left : max(right, left) + 1]
    back[:, 2] -= left, top
    while shrink >= 2:
        image, back, shrink = cv2.pyrDown(image), back / 2, shrink / 2
    if shrink > 1.2:
        image = cv2.GaussianBlur(image, (3, 3), 0.4 * shrink)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    border = np.sort(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]), axis=0)
    median = np.atleast_1d(border[len(border) // 2]).tolist()
    return cv2.warpAffine(image, back, (SIDE, SIDE), flags=flags, borderValue=median)
