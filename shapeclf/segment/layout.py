"""Divide a scene along its edges into areas, and segment each as if it were pictured alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from shapeclf.segment.background import fill_behind, frame_of, quantile
from shapeclf.segment.edges import SURE, Edges, enclosed, find_edges, grain_of
from shapeclf.segment.pieces import Piece, pieces_of, solid_mask
from shapeclf.segment.segmenter import find_cover
from shapeclf.segment.settings import Isolation
from shapeclf.segment.windows import (
    SQUARE,
    Box,
    enlarged,
    grown,
    overlap,
    strongest,
    surroundings,
    widened,
    window_of,
)

MOST_PIXELS = 2_000_000  # Larger scenes are laid out at a whole fraction of their size.
TRAY_SHARE = 0.6  # A rim spans this much of the scene each way,
TRAY_ITEMS = 3  # and holds this many things.
MOST_RIMS = 6
BLOCK = 4  # Pixels of the labels in one of the background.
PASSES = 3  # Over one area, for fainter objects that touch those found.
WIDEST_MARGIN = 150  # Pixels of the labels around an area.


@dataclass(frozen=True, eq=False)
class Layout:
    """The areas of a scene that hold one object, or several close together.

    Attributes
    ----------
    labels : float32, ``step`` times smaller than ``pixels``
        The number of each area, from 1; 0 on the background, and -1 on and beyond a tray's rim.
    boxes
        Of each area, in ``pixels``.
    background : uint8, ``BLOCK`` times smaller than ``labels``
        What the scene would look like if it were empty.
    edges
        The size of ``labels``, with the highest step on or beside each pixel.
    """

    pixels: np.ndarray
    step: int
    labels: np.ndarray
    boxes: list[Box]
    background: np.ndarray
    edges: Edges

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Layout":
        """Lay out uint8 grey or RGB pixels."""
        height, width = pixels.shape[:2]
        step = min(int(np.sqrt(height * width / MOST_PIXELS)) + 1, height, width)
        small = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        edges = find_edges(small, grain_of(pixels))
        lines = edges.mask(edges.faintest)
        labels, boxes = _label_areas(lines, edges.heights)
        background = _background(small, labels == 0)
        for _ in range(4 if np.mean(labels > 0) > 0.5 else 0):
            # Follow the background into a crowd, by the gaps that look like it.
            guess = enlarged(background, BLOCK, (0, 0, labels.shape[1], len(labels)))
            alike = strongest(cv2.absdiff(small, guess)) < SURE * edges.faintest
            background = _background(small, (labels == 0) | (alike & (labels > 0) & (lines == 0)))
        edges = edges._replace(heights=cv2.dilate(edges.heights, SQUARE))
        return cls(
            pixels, step, labels, list(map(tuple, (step * boxes).tolist())), background, edges
        )

    def edge_height(self, outline: np.ndarray) -> float:
        """The step along most of a contour, frame aside, over the faintest that could be seen."""
        points = outline[:, 0] // self.step
        x, y = points[((points > 0) & (points + 1 < self.labels.shape[::-1])).all(axis=1)].T
        return quantile(self.edges.heights[y, x], 0.4) / self.edges.faintest

    def labels_in(self, box: Box) -> np.ndarray:
        """``labels`` over a box of the scene, at full size."""
        return enlarged(self.labels, self.step, box, cv2.INTER_NEAREST)

    def empty(self, box: Box) -> np.ndarray:
        """``background`` over a box of the scene, at full size."""
        return enlarged(self.background, BLOCK * self.step, box)

    def cleared(self, box: Box, unwanted: np.ndarray) -> np.ndarray:
        """A box of the scene, with background in place of some pixels and beyond the frame."""
        picture = self.empty(box)
        scene, window = overlap(box, self.pixels.shape)
        cv2.copyTo(self.pixels[scene], (~unwanted[window]).view(np.uint8), picture[window])
        return picture

    def cover(self, areas: list[int], settings: Isolation) -> np.ndarray:
        """Map how far each pixel is covered by the objects in some areas, from 0 to 255."""
        cover = np.zeros(self.pixels.shape[:2], np.uint8)
        for number in areas:
            for tight, part in self._parts(number):
                margin = min(surroundings(min(tight[2:])), WIDEST_MARGIN * self.step)
                own = window_of(part, grown((0, 0, *tight[2:]), margin))
                self._segment(grown(tight, margin), own, settings, cover)
        return cover

    def _parts(self, number: int) -> Iterator[tuple[Box, np.ndarray]]:
        """An area's box and mask, or those of its solid parts if background shows between."""
        box = grown(self.boxes[number - 1], 2)
        labels = self.labels_in(box)
        own = labels == number
        apart = strongest(cv2.absdiff(self.cleared(box, labels == 0), self.empty(box)))
        raised = (apart > self.edges.faintest + 3 * self.edges.grain) & own
        _, parts, stats, _ = cv2.connectedComponentsWithStats(raised.view(np.uint8))
        cores = np.bincount(parts[~widened(~raised, 1)], minlength=len(stats))
        solid = np.flatnonzero(cores > 0.5 * stats[:, 4])
        if len(solid) < 2 or stats[solid, 4].sum() < 0.95 * stats[1:, 4].sum():
            yield box, own
            return
        for part in solid:
            x, y, width, height = inner = grown(tuple(stats[part, :4].tolist()), 2)
            near = window_of(parts, inner)
            mask = widened(near == part, 2) & ((near == 0) | (near == part))
            yield (box[0] + x, box[1] + y, width, height), mask

    def _segment(self, box: Box, own: np.ndarray, settings: Isolation, cover: np.ndarray) -> None:
        unwanted, found = (self.labels_in(box) != 0) & ~own, np.zeros(own.shape, bool)
        scene, window = overlap(box, cover.shape)
        for _ in range(PASSES):
            seen = find_cover(self.cleared(box, unwanted | found), settings)
            new = [] if seen is None else [p for p in pieces_of(seen) if _is_new(p, own, found)]
            new = [piece for piece in new if self.edge_height(piece.outline + box[:2]) > SURE]
            if not new:
                return
            solid = solid_mask(new, own.shape)
            np.maximum(cover[scene], (seen * widened(solid, 2))[window], out=cover[scene])
            found |= widened(solid, 2 + self.step // 2)
            rest = own & ~widened(found, 5 * self.step)
            if np.count_nonzero(rest) < max(0.02 * np.count_nonzero(own), 4 * self.step**2):
                return


def _is_new(piece: Piece, own: np.ndarray, found: np.ndarray) -> bool:
    """Whether a piece is an object. Glare and shadow leave the area, or cling to what was found."""
    x, y = piece.outline[:, 0].T
    if piece.touches_frame(own.shape) or own[y, x].mean() < 0.6:
        return False
    x, y = np.concatenate([piece.outline, *piece.holes])[:, 0].T
    beside = found[y - 1, x] | found[y + 1, x] | found[y, x - 1] | found[y, x + 1]
    return bool(beside.mean() < 0.2)


def _background(small: np.ndarray, clear: np.ndarray) -> np.ndarray:
    if not clear.any():
        return np.median(frame_of(small), axis=0, keepdims=True)[None].astype(np.uint8)
    return cv2.convertScaleAbs(fill_behind(small, clear, 9 * BLOCK / max(clear.shape), BLOCK))


def _label_areas(edges: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the areas and give their boxes, looking inside trays and pages."""
    rims = np.zeros(edges.shape, bool)
    for _ in range(MOST_RIMS):
        _, labels, stats, _ = cv2.connectedComponentsWithStats(
            cv2.dilate(enclosed(edges & ~rims), SQUARE)
        )
        large = (stats[1:, 2:4] > TRAY_SHARE * np.array(edges.shape[::-1])).all(axis=1)
        found = [_rim(edges & ~rims, heights, labels == i + 1) for i in np.flatnonzero(large)]
        if not any(rim.any() for rim in found):
            break
        rims |= np.any(found, axis=0)
    if rims.any():
        count, floors = cv2.connectedComponents((~widened(rims, 1)).view(np.uint8), connectivity=4)
        held = np.bincount(floors[labels > 0], minlength=count)
        labels[(labels == 0) & ((floors == 0) | (held < 0.02 * held.sum())[floors])] = -1
    return labels.astype(np.float32), stats[1:, :4]


def _rim(edges: np.ndarray, heights: np.ndarray, area: np.ndarray) -> np.ndarray:
    """The outer edge of an area that is a tray or a page, without the things that touch it."""
    _, chains, stats, _ = cv2.connectedComponentsWithStats(edges & area)
    spans = np.append(0, stats[1:, 2:4].max(axis=1))
    items = (spans > 0.01 * spans.max() + 8) & (spans < spans.max() / 2)
    if np.count_nonzero(items) < TRAY_ITEMS:
        return np.zeros_like(area)
    outer = chains == spans.argmax()
    faint = np.quantile(heights[items[chains]], 0.9) / 3
    if np.quantile(heights[outer], 0.75) < faint:  # Seams and folds, in any pattern.
        return outer & (heights < faint)
    # The edges of a crowd run together too, but around small cells.
    _, cells, stats, _ = cv2.connectedComponentsWithStats((~outer).view(np.uint8), connectivity=4)
    is_small = stats[:, 2:4].max(axis=1) < 0.4 * spans.max()
    rim = outer & ~widened(is_small[cells], 6)
    return rim & (2 * np.count_nonzero(rim) > np.count_nonzero(outer))
