"""Banks: one template at evenly spaced rotations.

Angles are in degrees, anticlockwise as the image is seen. At angle 0 a corner opens to the right.
"""

from dataclasses import dataclass

import cv2
import numpy as np

SAMPLES = 4  # Along each side of a pixel, to find how much of it a corner covers.


@dataclass(frozen=True, eq=False)
class Bank:
    """One template at every rotation.

    Attributes
    ----------
    templates : uint8, (rotations, side, side)
        Template ``i`` is turned by ``360 * i / rotations`` degrees.
    opening
        The angle between the arms of a corner; None for a template that came as an image.
    """

    templates: np.ndarray
    opening: float | None = None

    @property
    def side(self) -> int:
        """The width and height of each template."""
        return self.templates.shape[1]

    def angle(self, template: float) -> float:
        """Give the rotation of one template."""
        return 360 * template / len(self.templates)

    def sketch(self, x: float, y: float, template: float) -> np.ndarray:
        """Trace a template whose top left pixel is at ``x, y``, as a line of x, y points.

        A corner is traced by its two arms, and an image by its turned frame.

        >>> corner_bank(90, side=5, rotations=8).sketch(10, 20, template=1).round(1).tolist()
        [[14.5, 22.0], [12.0, 22.0], [12.0, 19.5]]
        """
        if self.opening is None:
            points = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j])
        else:
            arm = np.exp(1j * np.radians(self.opening / 2))
            points = np.array([arm.conjugate(), 0, arm])
        points = points * np.exp(1j * np.radians(self.angle(template))) * self.side / 2
        return np.column_stack([x + points.real, y - points.imag]) + (self.side - 1) / 2


def corner_bank(opening: float, side: int, rotations: int, concave: bool = False) -> Bank:
    """Draw a white wedge on black, its apex in the centre; a concave one is black on white.

    Each rotation is drawn from geometry, and a pixel is as bright as the wedge covers it.

    >>> corner_bank(90, side=4, rotations=8).templates[1]
    array([[  0,   0, 255, 255],
           [  0,   0, 255, 255],
           [  0,   0,   0,   0],
           [  0,   0,   0,   0]], dtype=uint8)
    """
    steps = np.arange(side * SAMPLES, dtype=np.float32) - (side * SAMPLES - 1) / 2
    x, y = steps[None, :], -steps[:, None]
    templates = np.empty((rotations, side, side), np.uint8)
    for index, angle in enumerate(np.arange(rotations) * 360 / rotations):
        first, second = np.radians([angle - opening / 2, angle + opening / 2])
        depth = np.minimum(
            y * np.cos(first) - x * np.sin(first), x * np.sin(second) - y * np.cos(second)
        )
        cover = cv2.resize(np.clip(depth + 0.5, 0, 1), (side, side), interpolation=cv2.INTER_AREA)
        templates[index] = np.rint(255 * cover)
    return Bank(255 - templates if concave else templates, opening)


def image_bank(image: np.ndarray, rotations: int) -> Bank:
    """Turn a uint8 grey image about its centre, so that nothing of it is cut off.

    The templates are squares as wide as the image's diagonal, or as its longer side when every
    rotation is a quarter turn. Around the image they continue its edge pixels.

    >>> image_bank(np.array([[9, 0], [0, 0]], np.uint8), rotations=4).templates[1]
    array([[0, 0],
           [9, 0]], dtype=uint8)
    """
    height, width = image.shape
    side = turned_side(height, width, rotations)
    # Whole-pixel margins keep the unturned template sharp.
    shift = np.array([side - width, side - height]) // 2
    templates = np.empty((rotations, side, side), np.uint8)
    padded = np.pad(
        image, [(shift[1], side - height - shift[1]), (shift[0], side - width - shift[0])], "edge"
    )
    for index in range(rotations):
        matrix = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, 360 * index / rotations, 1)
        templates[index] = cv2.warpAffine(
            padded, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE
        )
    return Bank(templates)


def turned_side(height: int, width: int, rotations: int) -> int:
    """Give the side of the smallest square that holds an image at each of its rotations.

    >>> turned_side(6, 8, rotations=4), turned_side(6, 8, rotations=36)
    (8, 10)
    """
    if 4 % rotations == 0:
        return max(height, width)
    diagonal = int(np.ceil(np.hypot(height, width)))
    return diagonal + (diagonal - max(height, width)) % 2
