"""The geometry that region measures are read from, each part computed when first needed."""

from functools import cached_property

import cv2
import numpy as np

from shapeclf._util.jit import kernel
from shapeclf.segment.outline import POINTS, as_pairs, trace
from shapeclf.segment.shape import Shape

CIRCLE = np.exp(2j * np.pi * np.arange(65) / 64)
TIP, ROOT = 0.25, 0.6  # Depths under the hull, as shares of the deepest.


class Region:
    """One isolated shape, in the pixels of its ``cover``. Outlines ignore holes."""

    def __init__(self, shape: Shape, least_dent: float = 0.0, least_tooth: float = 0.0) -> None:
        self.shape, self.least_dent, self.least_tooth = shape, least_dent, least_tooth
        self.edge, self.perimeter = shape.outlines[0]
        self.outlines = [as_pairs(points) for points, _ in shape.outlines]

    @cached_property
    def filled_area(self) -> float:
        """The area inside the outlines; a piece in another's hole adds nothing."""
        outer: list[np.ndarray] = []
        for line in sorted(self.outlines, key=cv2.contourArea, reverse=True):
            if all(cv2.pointPolygonTest(other, line[0].tolist(), False) < 0 for other in outer):
                outer.append(line)
        return sum(map(cv2.contourArea, outer)) + 1e-6

    @cached_property
    def holes(self) -> list[np.ndarray]:
        return [hole[:, 0] for piece in self.shape.pieces for hole in piece.holes]

    @cached_property
    def hole_area(self) -> float:
        # A hole's contour runs through the pixels around it, half a pixel too far out.
        holes = sum(cv2.contourArea(hole) - len(hole) / 2 + 1 for hole in self.holes)
        islands = sum(map(cv2.contourArea, self.outlines)) + 1e-6 - self.filled_area
        return max(holes - islands, 0.0)

    @cached_property
    def bores(self) -> np.ndarray:
        """Each hole's centre as x and y, its area, and its least and greatest radius about that."""
        rows = []
        for hole in self.holes:
            edge = trace(self.shape.cover, hole[:, None])[0]
            centre, area = _centroid(edge)
            radii = np.abs(edge - centre)
            rows.append((centre.real, centre.imag, area, radii.min(), radii.max()))
        return np.array(rows).reshape(-1, 5)

    @property
    def least_hole(self) -> float:
        """The diameter of the largest pin that stands in the middle of every hole; 0 for none."""
        return 2 * float(self.bores[:, 3].min()) if self.holes else 0.0

    @property
    def greatest_hole(self) -> float:
        return 2 * float(self.bores[:, 4].max(initial=0))

    @property
    def hole_centres(self) -> tuple[complex, complex]:
        """The centroid of the outline, and that of all the holes, which is the same without any."""
        centre, (x, y, areas, *_) = _centroid(self.edge)[0], self.bores.T
        return centre, complex(np.average(x + 1j * y, weights=areas)) if self.holes else centre

    @property
    def hole_offset(self) -> float:
        return abs(np.subtract(*self.hole_centres))

    def hole_line(self, is_least: bool) -> list[np.ndarray]:
        """The circle of `least_hole` or `greatest_hole`."""
        radii = self.bores[:, 3 if is_least else 4]
        chosen = np.argsort(radii if is_least else -radii)[:1]
        return [as_pairs(complex(*self.bores[i, :2]) + radii[i] * CIRCLE) for i in chosen]

    def offset_lines(self) -> list[np.ndarray]:
        """The holes, and a dot on each of the `hole_centres`."""
        return [*self.holes, *(as_pairs(c + self.length / 60 * CIRCLE) for c in self.hole_centres)]

    @property
    def hull(self) -> np.ndarray:
        return self.shape.hull

    @cached_property
    def hull_area(self) -> float:
        return cv2.contourArea(self.hull) + 1e-6

    @property
    def circle(self) -> tuple[complex, float]:
        x, y, radius = self.shape.circle
        return complex(x, y), radius

    @property
    def length(self) -> float:
        return 2 * self.circle[1]

    @cached_property
    def rectangle(self) -> cv2.typing.RotatedRect:
        return cv2.minAreaRect(self.hull)

    @cached_property
    def triangle(self) -> tuple[float, np.ndarray]:
        """The largest triangle inside the hull: its area and its corners."""
        # OpenCV's smallest enclosing triangle raises on some plain hulls.
        corners = cv2.approxPolyDP(self.hull, self.length / 250, True)[:, 0]
        x, y = (corners - corners[0]).T
        sides = np.outer(x, y) - np.outer(y, x)
        areas = sides[:, :, None] + sides + sides.T[:, None]
        best = np.unravel_index(areas.argmax(), areas.shape)
        return float(areas[best]) / 2, corners[list(best)]

    @cached_property
    def ellipse(self) -> tuple[complex, complex, float, float]:
        """The ellipse with the hull's moments: centre, direction, long and short radius."""
        moments = cv2.moments(self.hull)
        area = moments["m00"] + 1e-9
        mean = (moments["mu20"] + moments["mu02"]) / area / 2 + 1e-3
        skew = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]) / area / 2
        direction = (skew / abs(skew)) ** 0.5 if skew else 1 + 0j
        long, short = 2 * (mean + abs(skew)) ** 0.5, 2 * max(mean - abs(skew), 1e-3) ** 0.5
        return complex(moments["m10"], moments["m01"]) / area, direction, long, short

    @cached_property
    def unstretched(self) -> np.ndarray:
        """The edge, in coordinates that make ``ellipse`` the unit circle."""
        centre, direction, long, short = self.ellipse
        turned = (self.edge - centre) / direction
        return turned.real / long + 1j * (turned.imag / short)

    @cached_property
    def radii(self) -> np.ndarray:
        """Distances from the edge's centre along the edge, as shares of their mean."""
        radii = np.abs(self.edge - self.edge.sum() / POINTS) + 1e-9
        return radii * (POINTS / radii.sum())

    @cached_property
    def waves(self) -> np.ndarray:
        """The height of the wave in ``radii`` that repeats 0, 1, 2... times around the edge."""
        return np.abs(np.fft.rfft(self.radii)) * (2 / POINTS)

    @cached_property
    def dents(self) -> tuple[np.ndarray, np.ndarray]:
        """Each gap between edge and hull: its depth as a share of the length, and its floor."""
        corners = cv2.convexHull(np.ascontiguousarray(self.outlines[0][::4]), returnPoints=False)
        depths, floors = _deepest(self.edge, 4 * np.sort(corners.ravel()))
        return depths / self.length, floors

    @cached_property
    def under_hull(self) -> np.ndarray:
        """How far each point of the edge lies under the chord of the hull that spans it."""
        corners = np.sort(cv2.convexHull(self.outlines[0], returnPoints=False).astype(int).ravel())
        after = np.searchsorted(corners, np.arange(POINTS), "right")
        start = self.edge[corners[after - 1]]
        chord = self.edge[corners[after % len(corners)]] - start
        return np.abs(((self.edge - start) * chord.conjugate()).imag) / (np.abs(chord) + 1e-9)

    @cached_property
    def teeth(self) -> np.ndarray:
        """Where along the edge each tooth rises, by hysteresis on the depth under the hull."""
        depths = self.under_hull
        if (deepest := depths.max()) < self.least_tooth * self.length:
            return np.empty(0, np.intp)
        clear = np.flatnonzero((depths > ROOT * deepest) | (depths <= TIP * deepest))
        is_tip = depths[clear] <= TIP * deepest
        return clear[is_tip & ~np.roll(is_tip, 1)]

    def circle_line(self) -> list[np.ndarray]:
        return [as_pairs(self.circle[0] + self.circle[1] * CIRCLE)]

    def ellipse_line(self) -> list[np.ndarray]:
        centre, direction, long, short = self.ellipse
        return [as_pairs(centre + direction * (long * CIRCLE.real + 1j * short * CIRCLE.imag))]


def _centroid(edge: np.ndarray) -> tuple[complex, float]:
    """The centre and area of a closed curve."""
    moments = cv2.moments(as_pairs(edge))
    if (area := moments["m00"]) < 1e-3:
        return complex(edge.mean()), 1e-3
    return complex(moments["m10"], moments["m01"]) / area, area


@kernel(fastmath=True)
def _deepest(edge: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Between each corner and the next, the edge's furthest point from the chord, and how far."""
    depths, floors = np.zeros(len(corners)), np.empty(len(corners), np.complex128)
    for gap in range(len(corners)):
        start, stop = corners[gap], corners[(gap + 1) % len(corners)]
        chord, floors[gap] = edge[stop] - edge[start], edge[start]
        across = chord.conjugate() / (np.sqrt(chord.real**2 + chord.imag**2) + 1e-9)
        for i in range(start, start + (stop - start) % POINTS):
            depth = abs(((edge[i % POINTS] - edge[start]) * across).imag)
            if depth > depths[gap]:
                depths[gap], floors[gap] = depth, edge[i % POINTS]
    return depths, floors
