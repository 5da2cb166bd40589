"""An image together with the shape found in it."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np


@dataclass(eq=False)
class Shape:
    """A shape, bright on dark, and the image it came from.

    Points are x, y with pixel centres at whole numbers.

    Attributes
    ----------
    image : uint8, (height, width) or (height, width, 3)
        The upright image as it was read.
    cover : uint8, (height, width)
        A crop that holds only the shape: 255 inside, 0 outside, in between along soft edges.
        Without isolation it is the whole image in grey.
    origin, step
        Point ``p`` of ``cover`` is point ``origin + step * p`` of ``image``.
    """

    image: np.ndarray
    cover: np.ndarray
    origin: tuple[float, float] = (0.0, 0.0)
    step: float = 1.0
    _canvases: dict[tuple[int, int], np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def whole(cls, image: np.ndarray) -> "Shape":
        """Take an image as it is, without looking for a shape in it."""
        return cls(image, image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Turn points of ``cover`` into points of ``image``."""
        return np.asarray(self.origin) + self.step * points

    @cached_property
    def circle(self) -> tuple[float, float, float]:
        """The smallest circle around the shape in ``cover``: x, y and radius."""
        contours, _ = cv2.findContours(
            (self.cover > 127).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        (x, y), radius = cv2.minEnclosingCircle(np.concatenate(contours))
        return x, y, radius + 0.5

    def canvas(self, side: int, margin: int) -> np.ndarray:
        """Centre and scale the shape so that it reaches to ``margin`` from a uint8 square's edge."""
        if (side, margin) not in self._canvases:
            x, y, radius = self.circle
            zoom = (side / 2 - margin) / radius
            source = cv2.GaussianBlur(self.cover, (0, 0), 0.4 / zoom) if zoom < 1 else self.cover
            middle = (side - 1) / 2
            matrix = np.array([[zoom, 0, middle - zoom * x], [0, zoom, middle - zoom * y]])
            self._canvases[side, margin] = cv2.warpAffine(source, matrix, (side, side))
        return self._canvases[side, margin]

    def from_canvas(self, points: np.ndarray, side: int, margin: int) -> np.ndarray:
        """Turn points of ``canvas(side, margin)`` into points of ``image``."""
        x, y, radius = self.circle
        return self.to_image((points - (side - 1) / 2) * radius / (side / 2 - margin) + (x, y))
