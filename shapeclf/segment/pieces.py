"""The connected pieces of a mask, and which of them make up one object."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

SPECK = 0.12  # A piece that spans less than this share of the main one is dirt.
RIVAL = 0.2  # A separate piece with this share of the main one's area is another object.
STROKE = 0.16  # A piece that is thinner than this share of its span is a pen stroke.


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

    @property
    def is_stroke(self) -> bool:
        return self.thickness < STROKE * self.span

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


def main_piece(pieces: list[Piece], size: tuple[int, ...]) -> Piece:
    """The piece that the picture is of: large, near the middle and clear of the frame."""

    def prominence(piece: Piece) -> float:
        x, y = piece.centre
        off_centre = (2 * x / size[1] - 1) ** 2 + (2 * y / size[0] - 1) ** 2
        clear = 0.5 if piece.touches_frame(size) else 1.0
        return np.sqrt(piece.area) * piece.span * clear / (1 + 8 * off_centre) ** 1.5

    return max(pieces, key=prominence) if len(pieces) > 1 else pieces[0]


def belongs_with(main: Piece, piece: Piece, size: tuple[int, ...]) -> bool:
    """Whether a piece is an inner mark, a next stroke or a chip of the main one."""
    if piece.span >= 0.3 * SPECK * main.span and main.surrounds(piece):
        return piece.span >= SPECK * main.span or piece.area >= main.thickness**2 / 2
    if piece.span < SPECK * main.span:
        return False
    if main.is_stroke:
        return piece.is_within(0.2 * main.span, main)
    is_neighbour = piece.area > RIVAL * main.area or piece.touches_frame(size)
    return (piece.is_stroke or not is_neighbour) and piece.is_within(0.04 * main.span + 1, main)
