"""Mend an outline from a few strokes of "object" and "background"."""

from collections.abc import Sequence
from typing import Annotated

import cv2
import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.io.regions import Region
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import as_rgb, grown, mask_over, overlap, resized, widened

SIDE = 256  # Pixels across the window that is cut.
BINS = 32
LIKELIER = 1.5  # How much commoner a colour is under the strokes, for them to spread over it.
HEEDED = 0.1  # The least share of that spread which GrabCut must keep.

Number = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class Stroke(msgspec.Struct):
    """A line in pixels of the original, whose first pixel reaches from 0 to 1."""

    is_object: bool
    width: Annotated[float, msgspec.Meta(gt=0, le=1e4)]
    points: Annotated[list[tuple[Number, Number]], msgspec.Meta(min_length=1)]


def mended(item: Item, shape: Shape | None, strokes: Sequence[Stroke]) -> np.ndarray:
    """The mask of an item's whole picture, as 0 and 255. Only what the strokes reach changes."""
    pixels = item.read().pixels
    whole = 0, 0, pixels.shape[1], len(pixels)
    mask = mask_over(shape, whole) if shape else np.zeros(pixels.shape[:2], np.uint8)
    drawn = _drawn(strokes, mask.shape, (0, 0), 1)
    x, y, wide, high = cv2.boundingRect(mask | drawn)
    if wide:
        window = overlap(grown((x, y, wide, high), max(wide, high) // 2 + 4), mask.shape)[0]
        old, corner = mask[window], (window[1].start, window[0].start)
        zoom = min(SIDE / max(old.shape), 1)
        size = [max(round(zoom * side), 1) for side in old.shape]
        small = resized(old, size) > 127
        new = _cut(
            as_rgb(resized(pixels[window], size)), small, _drawn(strokes, size, corner, zoom)
        )
        changed = resized(np.uint8(255) * widened(new != small, 1), old.shape) > 127
        old[changed] = np.uint8(255) * (resized(np.uint8(255) * new, old.shape) > 127)[changed]
    if not mask.any() or mask.all():
        missing = "background" if mask.any() else "object"
        raise ShapeclfError(f"That leaves no {missing}. Add a stroke on the {missing}.")
    return mask


def as_file(item: Item, mask: np.ndarray) -> tuple[bytes, Region | None]:
    """A mask as PNG. An object's is cut to its new box, which comes too."""
    region = None
    if item.region:
        scene = item.whole.read()
        left, top = item.region.place(scene.pixels.shape, scene.stretch, margin=True)[:2]
        x, y, width, height = cv2.boundingRect(mask)
        corners = np.array([[x, y], [x + width, y + height]]) + np.array([left, top])
        region = Region.of((corners / scene.stretch).ravel().tolist())
        size = region.place(scene.pixels.shape, scene.stretch)[2:]
        mask = cv2.resize(mask[y : y + height, x : x + width], size, None, 0, 0, cv2.INTER_NEAREST)
    return cv2.imencode(".png", mask)[1].tobytes(), region


def _drawn(
    strokes: Sequence[Stroke], size: Sequence[int], corner: tuple[int, int], zoom: float
) -> np.ndarray:
    """1 where the last stroke says background, and 2 where it says object."""
    canvas = np.zeros(size, np.uint8)
    for one in strokes:
        points = (np.array([one.points[0], *one.points]) - corner) * zoom
        width = max(round(one.width * zoom), 1)
        cv2.polylines(
            canvas, [np.floor(points).astype(np.int32)], False, (1 + one.is_object,), width
        )
    return canvas


def _cut(pixels: np.ndarray, old: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Spread each stroke over like colours, and let GrabCut move the result onto edges."""
    colours = cv2.cvtColor(cv2.GaussianBlur(pixels, (3, 3), 0), cv2.COLOR_RGB2LAB) // (256 // BINS)
    is_object, is_background = drawn == 2, drawn == 1
    start = (old | _spread(colours, ~old, is_object)) & ~_spread(colours, old, is_background)
    states = np.where(start, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    states[is_object], states[is_background] = cv2.GC_FGD, cv2.GC_BGD
    if 10 <= np.count_nonzero(states & 1) <= states.size - 10:  # Enough for its colour models.
        cv2.setRNGSeed(0)
        models = np.zeros((1, 65)), np.zeros((1, 65))
        cv2.grabCut(pixels, states, (0, 0, 0, 0), *models, 1, cv2.GC_INIT_WITH_MASK)
    cut = (states & 1) > 0
    if np.count_nonzero((cut != old) & (start != old)) < HEEDED * np.count_nonzero(start != old):
        cut = (start | is_object) & ~is_background  # It shortens outlines past any faint edge.
    new = (old | _touched(cut & ~old, is_object)) & ~_touched(old & ~cut, is_background)
    # Pieces that a stroke has cut off go with it.
    pieces = cv2.connectedComponents(new.view(np.uint8))[1]
    largest = new & (pieces == np.bincount(pieces[new], minlength=1).argmax())
    kept = _touched(new, is_object if (is_object & new).any() else largest)
    return new & (kept | ~_touched(new, widened(old & ~new, 1)))


def _spread(colours: np.ndarray, side: np.ndarray, stroke: np.ndarray) -> np.ndarray:
    """What a stroke reaches of the side that it disputes, through colours that mark it out."""
    from scipy.ndimage import gaussian_filter

    if not (stroke := stroke & side).any():
        return stroke
    cells = np.ravel_multi_index(tuple(colours.transpose(2, 0, 1)), (BINS,) * 3)
    under, usual = (
        gaussian_filter(np.bincount(own, minlength=BINS**3).reshape((BINS,) * 3) / len(own), 0.8)
        for own in (cells[stroke], cells[side])
    )
    reached = _touched(side & (under > LIKELIER * usual).ravel()[cells] | stroke, stroke)
    # Along the old outline the two colours blend, which would leave a seam.
    return side & ~widened(~widened(reached | ~side, 2), 2) & widened(reached, 2)


def _touched(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected parts of a mask that hold a seed."""
    parts = cv2.connectedComponents(mask.view(np.uint8))[1]
    return mask & np.isin(parts, parts[seeds & mask])
