"""Pictures of an inspection: the heat map, the worst patch and its closest good one, the band."""

from typing import NamedTuple

import cv2
import numpy as np

from shapeclf.features.deviation.cells import CELL, PATCH
from shapeclf.features.deviation.kind import Deviation, Inspection
from shapeclf.features.deviation.window import BRIGHT, DARK, in_colour
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import as_grey

SIDE, CLOSE_UP = 512, 192  # Pixels along the longer side of a map, and of a patch.
AROUND = 4  # Pixels of the patterns that are shown beyond a patch.
HEATS = (0.7, 1.0, 1.3)  # Shares of the limit at which the heat is unseen, amber and red.
AMBER, RED, INK = (255, 176, 0), (232, 30, 13), (24, 50, 92)
HIT, MISS, FREE = INK, (255, 255, 255), AMBER
ELEMENT_KEY = "Blue must be material and white empty; amber may be either"


class Views(NamedTuple):
    """A part's heat map, its worst patch, and the closest good patch, each as uint8 RGB."""

    heat: np.ndarray
    worst: np.ndarray
    closest: np.ndarray


def views(kind: Deviation, shape: Shape, limit: float) -> Views:
    """Draw what the deviation of one part comes from. The patches are upright on the part."""
    found = kind.inspect(shape)
    ours = in_colour(found.part.small, found.part.patterns[5:])
    theirs = in_colour(
        kind.patches.pictures[found.closest], kind.patches.patterns[found.closest, 5:]
    )
    return Views(_heat(kind, shape, found, limit), _close_up(ours, found), _close_up(theirs, found))


def _close_up(picture: np.ndarray, found: Inspection) -> np.ndarray:
    side = PATCH + 2 * AROUND
    patch = cv2.getRectSubPix(picture, (side, side), tuple(found.place - 0.5))
    return cv2.resize(patch, (CLOSE_UP, CLOSE_UP), interpolation=cv2.INTER_CUBIC)


def _heat(kind: Deviation, shape: Shape, found: Inspection, limit: float) -> np.ndarray:
    """The window's part of the image in grey, under the deviation of each place."""
    window, (rows, columns) = kind.window, kind.window.zone.shape
    corners = np.array([(0, 0), (columns, 0), (0, rows), (columns, rows)])
    placed = window.to_image(shape, found.part.pose, corners)
    low = np.minimum(placed.min(axis=0), found.point).clip(0).astype(int)
    high = np.maximum(placed.max(axis=0), found.point).astype(int) + 2
    grey = as_grey(shape.image)[low[1] : high[1], low[0] : high[0]]
    zoom = SIDE / max(grey.shape)
    size = max(round(zoom * grey.shape[1]), 1), max(round(zoom * len(grey)), 1)
    grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    drawn = (placed - low + 0.5) * zoom - 0.5

    def laid(values: np.ndarray, first: float, step: float) -> np.ndarray:
        """Values that start at ``first`` and are ``step`` apart, in pixels of the patterns."""
        own = ((corners[:3] - first) / step).astype(np.float32)
        matrix = cv2.getAffineTransform(own, drawn[:3].astype(np.float32))
        return cv2.warpAffine(values.astype(np.float32), matrix, size)

    # A pixel or two outside the band would be lost in reducing.
    of_band = cv2.dilate(found.of_band, np.ones((window.finer + 1,) * 2, np.uint8))
    heat = np.maximum(
        laid(np.pad(found.of_patches, 1, "edge"), PATCH / 2 - CELL, CELL),
        laid(of_band / kind.band.limit, 0.5 / window.finer, 1 / window.finer),
    )
    heat /= limit
    colours = np.dstack([np.interp(heat, HEATS[1:], ends) for ends in zip(AMBER, RED, strict=True)])
    cover = np.interp(heat, HEATS, (0, 0.45, 0.6))[..., None]
    base = cv2.normalize(grey, grey, 70, 255, cv2.NORM_MINMAX)[..., None]
    picture = np.ascontiguousarray((1 - cover) * base + cover * colours, np.uint8)
    x, y = ((found.point - low + 0.5) * zoom).astype(int).tolist()
    for colour, width in (((255, 255, 255), 4), (INK, 2)):
        cv2.circle(picture, (x, y), SIDE // 32, colour, width, cv2.LINE_AA)
    return picture


def element(kind: Deviation, limit: float) -> np.ndarray:
    """An outline's band as a hit-or-miss element: where the other tone would pass the limit."""
    band, room = kind.band, limit * kind.band.limit
    is_dark, is_bright = band.high + room < BRIGHT, band.low - room > DARK
    border = kind.patches.pictures[0][[0, -1]]
    hits, misses = (is_dark, is_bright)[:: 1 if np.median(border) > (DARK + BRIGHT) / 2 else -1]
    picture = np.full((*hits.shape, 3), FREE, np.uint8)
    picture[hits & ~misses], picture[misses & ~hits] = HIT, MISS
    picture[(band.low == 0) & (band.high == 255)] = 225  # Not inspected.
    return picture


def mean_part(kind: Deviation) -> np.ndarray:
    """The mean of the good parts, as uint8 RGB."""
    pictures, hues = kind.patches.pictures, kind.patches.patterns[:, 5:]
    mean = in_colour(pictures.mean(axis=0).astype(np.uint8), hues.mean(axis=0, dtype=np.float32))
    return cv2.resize(mean, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
