"""An image together with the shape found in it."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import cv2
import numpy as np

from shapeclf.segment.pieces import Piece, pieces_of

T = TypeVar("T")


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
    scale
        Pixels of the original file for each pixel of ``image``, which may have been reduced.
    box
        Left, top, width and height of the shape in ``image``; None without isolation.
    objects
        How many separate objects of some size the image holds.
    method
        What told it from the background: ``flat``, ``contrast``, ``edges`` or ``appearance``.
    roi
        The box of ``image`` that was searched; None for all of it.
    """

    image: np.ndarray
    cover: np.ndarray
    origin: tuple[float, float] = (0.0, 0.0)
    step: float = 1.0
    scale: float = 1.0
    box: tuple[int, int, int, int] | None = None
    objects: int = 1
    method: str | None = None
    roi: tuple[int, int, int, int] | None = None
    _made: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    _pyramid: list[np.ndarray] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def whole(cls, image: np.ndarray) -> "Shape":
        """Take an image as it is, without looking for a shape in it."""
        return cls(image, image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))

    def once(self, make: Callable[..., T], *settings: Hashable) -> T:
        """Give ``make(shape, *settings)``, which is kept for other features that want it."""
        if (key := (make, settings)) not in self._made:
            self._made[key] = make(self, *settings)
        return self._made[key]

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Turn points of ``cover`` into points of ``image``."""
        return np.asarray(self.origin) + self.step * points

    @cached_property
    def pieces(self) -> list[Piece]:
        """The connected regions of ``cover``, longest outline first."""
        return pieces_of(self.cover)

    @cached_property
    def outlines(self) -> list[tuple[np.ndarray, float]]:
        """The outer edge of each piece, as complex points of ``cover``, with its length."""
        from shapeclf.segment.outline import trace  # Loads Numba, which not every command needs.

        return [trace(self.cover, piece.outline) for piece in self.pieces]

    @property
    def is_flat(self) -> bool:
        """Whether this is a whole image of a single grey level."""
        return self.box is None and bool(self.cover.min() == self.cover.max())

    @property
    def span(self) -> float:
        """The longer side of the shape's box, in pixels of the original file."""
        return self.scale * max(self.box[2:] if self.box else self.cover.shape)

    @property
    def original_box(self) -> tuple[int, ...]:
        """Left, top, width and height of the shape, in pixels of the upright original file."""
        box = self.box or (0, 0, *self.cover.shape[::-1])
        return tuple(round(self.scale * number) for number in box)

    @cached_property
    def hull(self) -> np.ndarray:
        """The convex hull of all the outlines, as float32 rows of x, y."""
        points = np.concatenate([points for points, _ in self.outlines], dtype=np.complex64)
        return cv2.convexHull(points.view(np.float32).reshape(-1, 2))[:, 0]

    @cached_property
    def circle(self) -> tuple[float, float, float]:
        """The smallest circle around the shape in ``cover``: x, y and radius."""
        (x, y), radius = cv2.minEnclosingCircle(self.hull)
        return x, y, radius + 1e-3

    def reduced(self, halvings: int) -> np.ndarray:
        """``cover`` at half size so many times over: point ``p`` becomes ``p / 2**halvings``."""
        while len(self._pyramid) < halvings:
            larger = self._pyramid[-1] if self._pyramid else self.cover
            if self.box:  # A shape's blur needs room, where a whole image ends at its frame.
                larger = cv2.copyMakeBorder(larger, 0, 2, 0, 2, cv2.BORDER_CONSTANT)
            self._pyramid.append(cv2.pyrDown(larger))
        return self._pyramid[halvings - 1] if halvings else self.cover

    def warp(self, matrix: np.ndarray, side: int, zoom: float) -> np.ndarray:
        """Map ``cover`` onto a square by a 2×3 matrix that shrinks it by ``zoom`` at most."""
        halvings = max(0, int(-math.log2(zoom)))
        source, zoom = self.reduced(halvings), zoom * 2**halvings
        if zoom < 0.85:
            source = cv2.GaussianBlur(source, (3, 3), 0.4 / zoom)
        border = cv2.BORDER_CONSTANT if self.box else cv2.BORDER_REPLICATE
        matrix = matrix * (2**halvings, 2**halvings, 1)
        return cv2.warpAffine(source, matrix, (side, side), borderMode=border)

    def canvas(self, side: int, margin: int) -> np.ndarray:
        """Centre and scale the shape to reach ``margin`` from the edge of a uint8 square."""
        x, y, radius = self.circle
        zoom = (side / 2 - margin) / radius
        middle = (side - 1) / 2
        matrix = np.array([[zoom, 0, middle - zoom * x], [0, zoom, middle - zoom * y]])
        return self.warp(matrix, side, zoom)

    def from_canvas(self, points: np.ndarray, side: int, margin: int) -> np.ndarray:
        """Turn points of ``canvas(side, margin)`` into points of ``image``."""
        x, y, radius = self.circle
        return self.to_image((points - (side - 1) / 2) * radius / (side / 2 - margin) + (x, y))
