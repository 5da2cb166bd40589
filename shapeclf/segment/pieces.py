"""The connected pieces of a mask."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np


@dataclass(eq=False)
class Piece:
    """One connected region: its outline and its holes, as OpenCV contours."""

    outline: np.ndarray
    holes: list[np.ndarray]

    @cached_property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, width and height."""
        x, y, width, height = cv2.boundingRect(self.outline)
        return x, y, width, height

    @property
    def span(self) -> int:
        return max(self.box[2:])

    @cached_property
    def perimeter(self) -> float:
        return sum(cv2.arcLength(contour, True) for contour in (self.outline, *self.holes))

    @cached_property
    def area(self) -> float:
        """About the number of pixels: a contour runs through the middle of the outermost ones."""
        inside = cv2.contourArea(self.outline) - sum(map(cv2.contourArea, self.holes))
        return inside + self.perimeter / 2 + 1

    @cached_property
    def hull(self) -> np.ndarray:
        return cv2.convexHull(self.outline)

    @property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self.box
        return x + (width - 1) / 2, y + (height - 1) / 2

    @property
    def thickness(self) -> float:
        return 2 * self.area / max(self.perimeter, 1)

    def touches_frame(self, size: tuple[int, ...]) -> bool:
        x, y, width, height = self.box
        return x == 0 or y == 0 or x + width == size[1] or y + height == size[0]

    def surrounds(self, other: "Piece") -> bool:
        return cv2.pointPolygonTest(self.hull, other.centre, False) >= 0

    def is_within(self, reach: float, other: "Piece") -> bool:
        """Whether the gap between two pieces is at most ``reach``."""
        apart = np.abs(np.subtract(self.centre, other.centre))
        if (apart - np.add(self.box[2:], other.box[2:]) / 2).max() > reach:
            return False
        points = other.outline[:: len(other.outline) // 48 + 1, 0].tolist()
        return any(cv2.pointPolygonTest(self.outline, p, True) >= -reach for p in points)


def find_pieces(mask: np.ndarray) -> list[Piece]:
    """List the 8-connected regions of a uint8 mask.

    >>> [len(piece.holes) for piece in find_pieces(np.uint8([[1, 1, 1], [1, 0, 1], [1, 1, 1]]))]
    [1]
    """
    contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    parents = tree[0, :, 3].tolist() if contours else []
    pieces = {i: Piece(contours[i], []) for i, parent in enumerate(parents) if parent < 0}
    for contour, parent in zip(contours, parents, strict=True):
        if parent >= 0:
            pieces[parent].holes.append(contour)
    return list(pieces.values())


def pieces_of(cover: np.ndarray) -> list[Piece]:
    """The regions of a uint8 map that are more than half covered, longest outline first."""
    mask = cv2.threshold(cover, 127, 1, cv2.THRESH_BINARY)[1]
    return sorted(find_pieces(mask), key=lambda piece: -len(piece.outline))


def box_of(pieces: list[Piece]) -> tuple[int, int, int, int]:
    """Left, top, width and height of some pieces together."""
    x, y, width, height = cv2.boundingRect(np.concatenate([piece.outline for piece in pieces]))
    return x, y, width, height


def solid_mask(pieces: list[Piece], size: tuple[int, ...]) -> np.ndarray:
    """A uint8 mask that is 1 on some pieces and their holes."""
    mask = np.zeros(size[:2], np.uint8)
    for piece in pieces:
        cv2.fillPoly(mask, [piece.outline], (1,))
    return mask
