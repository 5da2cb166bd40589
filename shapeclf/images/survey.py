"""Find where things lie in a scene by their edges, which neither shade nor colour can hide."""

from dataclasses import dataclass

import cv2
import numpy as np

Box = tuple[int, int, int, int]
"""Left, top, width and height."""

SURVEY_SIDE = 1600  # Larger scenes are surveyed at a whole fraction of their size.
FAINTEST = 6  # Grey levels in the faintest step that counts as an edge.
NOISY = 16  # When noise hides a step of this many levels, smooth more.
TRAY_SHARE = 0.6  # A rim spans this much of the scene each way,
TRAY_ITEMS = 3  # and holds this many things.
BLOCK = 4  # Surveyed pixels in one of the background.
SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Survey:
    """The spots of a scene that hold one object, or several close together.

    Attributes
    ----------
    spots : int32, ``step`` times smaller than ``pixels``
        The number of each spot, from 1, and 0 on the background.
    boxes
        Of each spot, in ``pixels``.
    background : uint8, ``BLOCK`` times smaller than ``spots``
        What the scene would look like if it were empty.
    """

    pixels: np.ndarray
    step: int
    spots: np.ndarray
    boxes: list[Box]
    background: np.ndarray

    def spots_in(self, box: Box) -> np.ndarray:
        """``spots`` over a box of the scene, at full size; 0 beyond the frame."""
        return _enlarged(self.spots, self.step, box, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)

    def cleared(self, box: Box, unwanted: np.ndarray) -> np.ndarray:
        """A box of the scene, with background in place of some pixels and beyond the frame."""
        zoom = BLOCK * self.step
        empty = _enlarged(self.background, zoom, box, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
        scene, window = overlap(box, self.pixels.shape)
        cv2.copyTo(self.pixels[scene], (~unwanted[window]).view(np.uint8), empty[window])
        return empty


def grown(box: Box, margin: int) -> Box:
    """A box with a margin all round."""
    return box[0] - margin, box[1] - margin, box[2] + 2 * margin, box[3] + 2 * margin


def overlap(box: Box, size: tuple[int, ...]) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
    """Index the part of a box that is inside an image: in the image, and in the box."""
    x, y, width, height = box
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + width, size[1]), min(y + height, size[0])
    return np.s_[top:bottom, left:right], np.s_[top - y : bottom - y, left - x : right - x]


def window_of(image: np.ndarray, box: Box) -> np.ndarray:
    """Copy a box of an image; it is 0 beyond the frame."""
    window = np.zeros((box[3], box[2], *image.shape[2:]), image.dtype)
    inside, place = overlap(box, image.shape)
    window[place] = image[inside]
    return window


def _enlarged(small: np.ndarray, zoom: int, box: Box, method: int, border: int) -> np.ndarray:
    matrix = np.array([[1, 0, box[0] + (1 - zoom) / 2], [0, 1, box[1] + (1 - zoom) / 2]]) / zoom
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(small, matrix, box[2:], flags=flags, borderMode=border)


def survey(pixels: np.ndarray) -> Survey:
    """Survey uint8 grey or RGB pixels."""
    step = -(-round(np.sqrt(pixels.shape[0] * pixels.shape[1] * 4 / 3)) // SURVEY_SIDE)
    step = min(step, *pixels.shape[:2])
    small = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    edges, strength = _edges(small)
    while True:
        _, spots, stats, _ = cv2.connectedComponentsWithStats(_enclosed(edges))
        large = (stats[1:, 2:4] > TRAY_SHARE * np.array(edges.shape[::-1])).all(axis=1)
        if not any(_remove_rim(edges, strength, spots == i + 1) for i in np.flatnonzero(large)):
            break
    boxes = list(map(tuple, (step * stats[1:, :4]).tolist()))
    return Survey(pixels, step, spots.astype(np.float32), boxes, _background(small, spots == 0))


def _edges(small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the edges that rise above the grain; also give the height of each in grey levels."""
    for blur in (0.8, 2.0):
        smooth = cv2.GaussianBlur(small.astype(np.float32), (0, 0), blur)
        across, down = (cv2.Sobel(smooth, -1, d, 1 - d, scale=(blur + 0.35) / 3.2) for d in (1, 0))
        channels = cv2.split(cv2.magnitude(across, down))
        strength = np.maximum.reduce(channels)
        least = max(FAINTEST, 3.5 * float(np.quantile(strength[::5, ::5], 0.35)))
        if least < NOISY:
            break
    count, chains = cv2.connectedComponents((strength > least).view(np.uint8))
    sure = np.zeros(count, np.uint8)
    sure[chains[strength > 1.7 * least]] = 1
    return cv2.morphologyEx(sure[chains], cv2.MORPH_CLOSE, SQUARE), strength


def _enclosed(edges: np.ndarray) -> np.ndarray:
    """The edges and all that they cut off from the background, which holds much of the frame."""
    count, regions = cv2.connectedComponents(1 - edges, connectivity=4)
    frame = np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])
    held = np.bincount(frame, minlength=count)
    held[0] = 0
    inside = (held < min(max(held.max(), 1), len(frame) / 4)).view(np.uint8)
    return cv2.dilate(inside[regions], SQUARE)


def _remove_rim(edges: np.ndarray, strength: np.ndarray, spot: np.ndarray) -> bool:
    """Erase the outer edge of a spot that is a tray or a page: mostly bare, with things on it."""
    _, chains, stats, _ = cv2.connectedComponentsWithStats(edges & spot)
    spans = stats[1:, 2:4].max(axis=1)
    items = np.count_nonzero((spans > 0.01 * spans.max() + 8) & (spans < spans.max() / 2))
    if items < TRAY_ITEMS or stats[1:, 4].sum() > 0.4 * np.count_nonzero(spot):
        return False
    rim = chains == 1 + spans.argmax()
    edges[rim & (strength < 4 * np.median(strength[rim]))] = 0  # Things may lie across it.
    return True


def _background(small: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """Average the clear pixels, over as wide an area as it takes to find some."""
    weight = clear.astype(np.float32) if clear.any() else np.ones(clear.shape, np.float32)
    known = cv2.merge([*(channel * weight for channel in cv2.split(small)), weight])
    known = cv2.copyMakeBorder(known, 0, BLOCK, 0, BLOCK, cv2.BORDER_REPLICATE)
    known = cv2.resize(known, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA)
    spread = _spread(known)
    return cv2.convertScaleAbs(spread[..., :-1] / spread[..., -1:])


def _spread(known: np.ndarray) -> np.ndarray:
    if max(known.shape[:2]) <= 2:
        return known + known.mean(axis=(0, 1))
    return known + 0.05 * cv2.resize(_spread(cv2.pyrDown(known)), known.shape[1::-1])
