"""Find regions by the sharp edges around them, which shadows, halos and glare lack."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from shapeclf.segment.background import background_of, fill_behind, frame_of, quantile
from shapeclf.segment.pieces import Piece
from shapeclf.segment.settings import Limits
from shapeclf.segment.windows import SQUARE, Box, grown, overlap, resized, strongest, widened

FAINTEST = 6  # Grey levels in the faintest step that counts as an edge.
SURE = 1.6  # Part of an edge must be this many times the faintest.
NOISY = 16  # When noise hides a step of this many levels, smooth more.
DIAGONAL = 400  # Pixels; the edges of one larger object are found on a reduced copy.
IN_FOCUS = 2.2  # The width of a sharp edge, in steps along a profile.
PROBES = 48  # Places along an outline at which its sharpness is measured.


class Edges(NamedTuple):
    """In grey levels: the step at each pixel, the least that is not noise, and the noise."""

    heights: np.ndarray
    faintest: float
    grain: float

    def mask(self, least: float) -> np.ndarray:
        """Hysteresis thresholding, as uint8: steps over ``least`` that lead to a higher one."""
        count, chains = cv2.connectedComponents((self.heights > least).view(np.uint8))
        kept = np.zeros(count, np.uint8)
        kept[chains[self.heights > SURE * least].astype(np.intp)] = 1
        return cv2.morphologyEx(kept.take(chains.astype(np.intp)), cv2.MORPH_CLOSE, SQUARE)


def grain_of(pixels: np.ndarray) -> float:
    """The median difference between pixels that are two apart, which noise sets."""
    rows = pixels[:: len(pixels) // 32 + 1].astype(np.int16)
    return float(np.median(np.abs(rows - np.roll(rows, 2, axis=1))))


def find_edges(pixels: np.ndarray, grain: float) -> Edges:
    """Measure steps by the gradient of a Gaussian, in the channel where it is strongest."""
    for blur in (0.8, 2.0):
        smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), blur)
        across, down = (cv2.Sobel(smooth, -1, d, 1 - d, scale=(blur + 0.35) / 3.2) for d in (1, 0))
        heights = strongest(cv2.magnitude(across, down))
        noise = 3.5 * float(np.quantile(heights[::5, ::5], 0.35))
        # In a dense crowd most pixels are on edges, which the grain tells from noise.
        faintest = max(FAINTEST, min(noise, 2 * FAINTEST + 5 * grain))
        if faintest < NOISY:
            break
    return Edges(heights, faintest, grain)


def enclosed(edges: np.ndarray) -> np.ndarray:
    """The edges and all that they cut off from the background, which holds much of the frame."""
    count, regions = cv2.connectedComponents(1 - edges, connectivity=4)
    frame = frame_of(regions)
    held = np.bincount(frame, minlength=count)
    held[0] = 0
    return (held < min(max(held.max(), 1), len(frame) / 4)).view(np.uint8)[regions]


def soft_share(
    pixels: np.ndarray, piece: Piece, limits: Limits, outside: np.ndarray | None = None
) -> float:
    """The share of an outline where the edge is much wider, in rise over slope, than one in focus.

    With ``outside``, a mask, only the outline that lies off it counts.
    """
    points = piece.outline[:, 0].astype(np.float32)
    x, y = piece.outline[:, 0].T
    at = np.arange(len(points)) if outside is None else np.flatnonzero(~outside[y, x])
    if not len(at := at[:: len(at) // PROBES + 1]):
        return 0.0
    along = points[(at + 3) % len(points)] - points[(at - 3) % len(points)]
    along /= np.hypot(*along.T)[:, None] + 1e-6
    stride = max(piece.span / 150, 1)
    reach = stride * np.arange(-6, 7, dtype=np.float32)
    x, y = points[at, :1] - along[:, 1:] * reach, points[at, 1:] + along[:, :1] * reach
    profiles = cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    profiles = profiles.reshape(len(at), len(reach), -1).sum(axis=2, dtype=np.float32)
    slope = np.abs(profiles[:, 6:9] - profiles[:, 4:7]).max(axis=1) / 2
    return float(np.mean(np.ptp(profiles, axis=1) > limits.softness * IN_FOCUS * (slope + 1)))


def within_sharp_edges(pixels: np.ndarray, box: Box, limits: Limits) -> Iterator[np.ndarray]:
    """Map from 0 to 255 what the edges in a box enclose: most of them, then only the steepest."""
    window, _ = overlap(grown(box, max(box[2:]) // 16 + 4), pixels.shape)
    size = pixels[window].shape[:2]
    zoom = min(DIAGONAL / math.hypot(*size), 1)
    small = resized(pixels[window], [math.ceil(zoom * side) for side in size])
    edges = find_edges(small, grain_of(small))
    top = quantile(edges.heights[edges.heights > edges.faintest], 0.97)
    for share in (0.25, 0.5) if top > 2 * SURE * edges.faintest else ():
        lines = edges.mask(max(share * top, edges.faintest))
        inside = enclosed(lines) > 0
        if inside.any() and not inside.all():
            cover = np.zeros(pixels.shape[:2], np.uint8)
            inside &= ~_holes(small, lines, inside, limits.contrast + 2 * edges.grain)
            cover[window] = resized(_soft_outline(small, inside), size)
            yield cover


def _holes(pixels: np.ndarray, lines: np.ndarray, inside: np.ndarray, least: float) -> np.ndarray:
    """The larger cells between lines in which the background shows."""
    contrast = strongest(cv2.absdiff(pixels, background_of(pixels, ~inside, 1 / 8)))
    alike = contrast < max(least, quantile(contrast[inside], 0.5) / 4)
    _, cells, stats, _ = cv2.connectedComponentsWithStats(1 - lines, connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA]
    is_hole = np.bincount(cells[alike & inside], minlength=len(areas)) > areas / 4
    is_hole[0] = False
    return (is_hole & (areas > np.count_nonzero(inside) / 50))[cells]


def _soft_outline(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Place the outline half way between the shade just outside and the object just inside."""
    near = fill_behind(pixels, ~inside, 7 / max(inside.shape), scales=1)
    contrast = strongest(cv2.absdiff(pixels.astype(np.float32), near)) * inside
    cover = cv2.divide(contrast, cv2.dilate(contrast, SQUARE, iterations=2) + 1, scale=255)
    cover[~widened(~inside, 3)] = 255
    return cv2.convertScaleAbs(cover)
