"""Find where things lie in a scene by their edges, which neither shade nor colour can hide."""

from dataclasses import dataclass

import cv2
import numpy as np

from shapeclf.segment.foreground import frame_of
from shapeclf.segment.windows import SQUARE, Box, overlap, widened

SURVEYED = 2_000_000  # Pixels; larger scenes are surveyed at a whole fraction of their size.
FAINTEST = 6  # Grey levels in the faintest step that counts as an edge.
SURE = 1.6  # Part of an edge must be this many times the faintest.
NOISY = 16  # When noise hides a step of this many levels, smooth more.
TRAY_SHARE = 0.6  # A rim spans this much of the scene each way,
TRAY_ITEMS = 3  # and holds this many things.
MOST_RIMS = 6
CROWDED = 0.5  # The share of a scene in spots, past which gaps must show its lighting.
BLOCK = 4  # Surveyed pixels in one of the background.


@dataclass(frozen=True, eq=False)
class Survey:
    """The spots of a scene that hold one object, or several close together.

    Attributes
    ----------
    spots : float32, ``step`` times smaller than ``pixels``
        The number of each spot, from 1; 0 on the background, and -1 on and beyond a tray's rim.
    boxes
        Of each spot, in ``pixels``.
    background : uint8, ``BLOCK`` times smaller than ``spots``
        What the scene would look like if it were empty.
    heights : float32, the size of ``spots``
        Grey levels in the highest step on or beside each pixel.
    faintest, grain
        Grey levels in the faintest edge that could be seen, and in the deviation of the noise.
    """

    pixels: np.ndarray
    step: int
    spots: np.ndarray
    boxes: list[Box]
    background: np.ndarray
    heights: np.ndarray
    faintest: float
    grain: float

    def edge_height(self, outline: np.ndarray) -> float:
        """The height of the step along most of a contour of the scene, leaving out the frame."""
        points = outline[:, 0] // self.step
        x, y = points[((points > 0) & (points + 1 < self.spots.shape[::-1])).all(axis=1)].T
        return float(np.sort(self.heights[y, x])[int(0.4 * x.size)]) if x.size else 0.0

    def is_sharp(self, outline: np.ndarray) -> bool:
        """Whether a contour runs along edges, unlike that of a smudge or of glare."""
        return self.edge_height(outline) > SURE * self.faintest

    def spots_in(self, box: Box) -> np.ndarray:
        """``spots`` over a box of the scene, at full size."""
        return _enlarged(self.spots, self.step, box, cv2.INTER_NEAREST)

    def empty(self, box: Box) -> np.ndarray:
        """``background`` over a box of the scene, at full size."""
        return _enlarged(self.background, BLOCK * self.step, box, cv2.INTER_LINEAR)

    def cleared(self, box: Box, unwanted: np.ndarray) -> np.ndarray:
        """A box of the scene, with background in place of some pixels and beyond the frame."""
        picture = self.empty(box)
        scene, window = overlap(box, self.pixels.shape)
        cv2.copyTo(self.pixels[scene], (~unwanted[window]).view(np.uint8), picture[window])
        return picture


def _enlarged(small: np.ndarray, zoom: int, box: Box, method: int) -> np.ndarray:
    matrix = np.array([[1, 0, box[0] + (1 - zoom) / 2], [0, 1, box[1] + (1 - zoom) / 2]]) / zoom
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(small, matrix, box[2:], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def survey(pixels: np.ndarray) -> Survey:
    """Survey uint8 grey or RGB pixels."""
    height, width = pixels.shape[:2]
    step = min(int(np.sqrt(height * width / SURVEYED)) + 1, height, width)
    small = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    rows = pixels[:: height // 32 + 1].astype(np.int16)
    grain = float(np.median(np.abs(rows - np.roll(rows, 2, axis=1))))
    strength, faintest = _edge_heights(small, grain)
    edges = _edges(strength > faintest, strength > SURE * faintest)
    spots, boxes = _spots(edges, strength)
    background = _background(small, spots == 0)
    if np.count_nonzero(spots > 0) > CROWDED * spots.size:
        background = _through_gaps(small, background, spots, edges, faintest)
    full_size = list(map(tuple, (step * boxes).tolist()))
    heights = cv2.dilate(strength, SQUARE)
    return Survey(pixels, step, spots, full_size, background, heights, faintest, grain)


def _edge_heights(small: np.ndarray, grain: float) -> tuple[np.ndarray, float]:
    """The height of the step at each pixel in grey levels, and the least that is not noise."""
    for blur in (0.8, 2.0):
        smooth = cv2.GaussianBlur(small.astype(np.float32), (0, 0), blur)
        across, down = (cv2.Sobel(smooth, -1, d, 1 - d, scale=(blur + 0.35) / 3.2) for d in (1, 0))
        strength = np.maximum.reduce(cv2.split(cv2.magnitude(across, down)))
        noise = 3.5 * float(np.quantile(strength[::5, ::5], 0.35))
        # In a dense crowd most pixels are on edges, which the grain tells from noise.
        faintest = max(FAINTEST, min(noise, 2 * FAINTEST + 5 * grain))
        if faintest < NOISY:
            break
    return strength, faintest


def _edges(likely: np.ndarray, sure: np.ndarray) -> np.ndarray:
    count, chains = cv2.connectedComponents(likely.view(np.uint8))
    kept = np.zeros(count, np.uint8)
    kept[chains[sure]] = 1
    return cv2.morphologyEx(kept.take(chains.astype(np.intp)), cv2.MORPH_CLOSE, SQUARE)


def _spots(edges: np.ndarray, strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the spots and give their boxes, looking inside trays and pages."""
    rims = np.zeros(edges.shape, bool)
    for _ in range(MOST_RIMS):
        _, spots, stats, _ = cv2.connectedComponentsWithStats(_enclosed(edges & ~rims))
        large = (stats[1:, 2:4] > TRAY_SHARE * np.array(edges.shape[::-1])).all(axis=1)
        found = [_rim(edges & ~rims, strength, spots == i + 1) for i in np.flatnonzero(large)]
        if not any(rim.any() for rim in found):
            break
        rims |= np.any(found, axis=0)
    if rims.any():
        count, floors = cv2.connectedComponents((~widened(rims, 1)).view(np.uint8), connectivity=4)
        held = np.bincount(floors[spots > 0], minlength=count)
        spots[(spots == 0) & ((floors == 0) | (held < 0.02 * held.sum())[floors])] = -1
    return spots.astype(np.float32), stats[1:, :4]


def _enclosed(edges: np.ndarray) -> np.ndarray:
    """The edges and all that they cut off from the background, which holds much of the frame."""
    count, regions = cv2.connectedComponents(1 - edges, connectivity=4)
    frame = frame_of(regions)
    held = np.bincount(frame, minlength=count)
    held[0] = 0
    inside = (held < min(max(held.max(), 1), len(frame) / 4)).view(np.uint8)
    return cv2.dilate(inside[regions], SQUARE)


def _rim(edges: np.ndarray, strength: np.ndarray, spot: np.ndarray) -> np.ndarray:
    """The outer edge of a spot that is a tray or a page, without the things that touch it."""
    _, chains, stats, _ = cv2.connectedComponentsWithStats(edges & spot)
    spans = np.append(0, stats[1:, 2:4].max(axis=1))
    items = (spans > 0.01 * spans.max() + 8) & (spans < spans.max() / 2)
    if np.count_nonzero(items) < TRAY_ITEMS:
        return np.zeros_like(spot)
    outer = chains == spans.argmax()
    faint = np.quantile(strength[items[chains]], 0.9) / 3
    if np.quantile(strength[outer], 0.75) < faint:  # Seams and folds, in any pattern.
        return outer & (strength < faint)
    # The edges of a crowd run together too, but around small cells.
    _, cells, stats, _ = cv2.connectedComponentsWithStats((~outer).view(np.uint8), connectivity=4)
    is_small = stats[:, 2:4].max(axis=1) < 0.4 * spans.max()
    rim = outer & ~widened(is_small[cells], 6)
    return rim & (2 * np.count_nonzero(rim) > np.count_nonzero(outer))


def _background(small: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """Average the clear pixels, over as wide an area as it takes to find some."""
    if not clear.any():
        return np.median(frame_of(small), axis=0, keepdims=True)[None].astype(np.uint8)
    weight = clear.astype(np.float32)
    known = cv2.merge([*(channel * weight for channel in cv2.split(small)), weight])
    known = cv2.copyMakeBorder(known, 0, BLOCK, 0, BLOCK, cv2.BORDER_REPLICATE)
    known = cv2.resize(known, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA)
    spread = _spread(known)
    return cv2.convertScaleAbs(spread[..., :-1] / spread[..., -1:])


def _spread(known: np.ndarray) -> np.ndarray:
    if max(known.shape[:2]) <= 2:
        return known + known.mean(axis=(0, 1))
    return known + 0.05 * cv2.resize(_spread(cv2.pyrDown(known)), known.shape[1::-1])


def _through_gaps(
    small: np.ndarray, background: np.ndarray, spots: np.ndarray, edges: np.ndarray, faintest: float
) -> np.ndarray:
    """Follow the background into a crowd, by the gaps that look like it."""
    for _ in range(4):
        guess = _enlarged(background, BLOCK, (0, 0, spots.shape[1], len(spots)), cv2.INTER_LINEAR)
        alike = np.maximum.reduce(cv2.split(cv2.absdiff(small, guess))) < SURE * faintest
        background = _background(small, (spots == 0) | (alike & (spots > 0) & (edges == 0)))
    return background
