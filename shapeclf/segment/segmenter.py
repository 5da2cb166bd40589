"""The segmenter: an image gives regions. It serves single shapes and each part of a scene."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from shapeclf.segment.background import frame_of
from shapeclf.segment.clutter import (
    LEAST_RULES,
    find_field,
    painted_out,
    without_rules,
    without_surround,
)
from shapeclf.segment.edges import soft_share, within_sharp_edges
from shapeclf.segment.foreground import Foreground, threshold_contrast
from shapeclf.segment.grouping import MARGINAL, is_stroke, join_dashes, off_centre, prominence
from shapeclf.segment.pieces import Piece, box_of, pieces_of, solid_mask
from shapeclf.segment.settings import Isolation, Limits, Polarity
from shapeclf.segment.windows import as_grey, widened

MOST_PIECES = 200  # Only the largest are considered.
MANY = 12  # Pieces, past which they may be the scraps of ruled lines.

Method = Literal["flat", "contrast", "edges", "appearance"]


@dataclass(eq=False)
class Regions:
    """What was found in an image.

    Attributes
    ----------
    cover : uint8, (height, width)
        0 on the background and 255 on objects, with 127.5 on their edges.
    pieces, main
        Its connected regions but for dust, longest outline first; and the most prominent.
    total
        How many there are with the dust.
    had_shade
        Whether edges have trimmed what contrast found.
    field, cleaned
        Inside a surround: the share of the image that the field fills, and the image without it.
    """

    cover: np.ndarray
    pieces: list[Piece]
    main: Piece
    total: int
    method: Method
    is_bright: bool = True
    had_shade: bool = False
    field: float = 0.0
    cleaned: np.ndarray | None = None

    @classmethod
    def of(
        cls, cover: np.ndarray | None, limits: Limits, method: Method, is_bright: bool = True
    ) -> "Regions | None":
        """The regions of a map, unless it holds only dust or a pattern."""
        everything = [] if cover is None else pieces_of(cover)
        if cover is None or not everything or _is_pattern(cover, everything[:MOST_PIECES]):
            return None
        least = limits.dust * len(everything[0].outline)
        pieces = [piece for piece in everything[:MOST_PIECES] if len(piece.outline) >= least]
        main = max(pieces, key=lambda p: prominence(p, cover.shape)) if pieces[1:] else pieces[0]
        is_dirt = main.span < limits.span
        return None if is_dirt else cls(cover, pieces, main, len(everything), method, is_bright)

    @property
    def frame_share(self) -> float:
        """The share of the image's frame that the main piece runs along."""
        height, width = self.cover.shape
        if not self.main.touches_frame((height, width)):
            return 0.0
        x, y = self.main.outline[:, 0].T
        on_frame = (x == 0) | (y == 0) | (x == width - 1) | (y == height - 1)
        return np.count_nonzero(on_frame) / (2 * (height + width))


def segment(pixels: np.ndarray, settings: Isolation) -> Regions | None:
    """Find the regions of uint8 grey or RGB pixels; None if the image is blank.

    The learned appearance decides where it applies, and the image's own contrast elsewhere.
    """
    found = _segment_field(pixels, settings)
    least = settings.least_field
    if found and found.method in ("flat", "appearance"):
        # Were there a field, it or its surround would have been found.
        is_simple = found.total == 1 and not found.main.holes
        extent = found.main.area if is_simple else math.prod(box_of(found.pieces)[2:])
        if extent < 0.9 * least * found.cover.size:
            return found
    if settings.declutter and (field := find_field(pixels, least)):
        inner = _segment_field(cleaned := without_surround(pixels, field), settings)
        if inner and field.holds(inner.main, pixels):
            inner.field, inner.cleaned = float(field.mask.mean()), cleaned
            return inner
    return found


def find_cover(pixels: np.ndarray, settings: Isolation) -> np.ndarray | None:
    """The cover of an area of a scene, whose layout has dealt with clutter already."""
    if found := _by_appearance(pixels, settings):
        return found.cover
    seen = _foreground(pixels, settings, settings.polarity)
    return seen.cover if seen else None


def _by_appearance(pixels: np.ndarray, settings: Isolation) -> Regions | None:
    cover = settings.appearance.cover(pixels) if settings.appearance else None
    return Regions.of(cover, settings.limits, "appearance")


def _segment_field(pixels: np.ndarray, settings: Isolation) -> Regions | None:
    if found := _by_appearance(pixels, settings):
        return found
    found = _by_contrast(pixels, settings, settings.polarity)
    usual = settings.usual_polarity
    if settings.polarity == "auto" != usual and found and found.is_bright != (usual == "bright"):
        other = _by_contrast(pixels, settings, usual) if found.frame_share > 0.25 else None
        if other and other.frame_share < 2 * found.frame_share:
            found = other if softness(pixels, other, settings) < 0.5 else found
    if not settings.declutter:
        return found
    if plain := _past_rules(pixels, found, settings):
        found = plain
    else:
        found = _past_marks(pixels, found, settings) or found
        found = _past_shade(pixels, found, settings) or found
    if found and settings.drawing and settings.keep != "main":
        joined = join_dashes(found.cover, found.pieces)
        found = Regions.of(joined, settings.limits, found.method, found.is_bright) or found
    return found


def _by_contrast(pixels: np.ndarray, settings: Isolation, polarity: Polarity) -> Regions | None:
    if (seen := _foreground(pixels, settings, polarity)) is None:
        return None
    method: Method = "flat" if seen.is_flat else "contrast"
    return Regions.of(seen.cover, settings.limits, method, seen.is_bright)


def _foreground(pixels: np.ndarray, settings: Isolation, polarity: Polarity) -> Foreground | None:
    seen = threshold_contrast(pixels, polarity, settings.limits)
    is_usual = seen and seen.is_bright == (settings.usual_polarity == "bright")
    if seen and is_usual and seen.is_flat and settings.faint:
        faint = cv2.convertScaleAbs(
            flat_contrast(pixels, seen.is_bright), alpha=127.5 / settings.faint
        )
        return seen._replace(cover=cv2.max(seen.cover, faint))
    return seen


def flat_contrast(pixels: np.ndarray, is_bright: bool) -> np.ndarray:
    """Grey levels from a background that is the darkest or the lightest level."""
    grey = as_grey(pixels)
    low, high = cv2.minMaxLoc(grey)[:2]
    return cv2.convertScaleAbs(grey, beta=-(low if is_bright else high))


def _past_rules(pixels: np.ndarray, found: Regions | None, settings: Isolation) -> Regions | None:
    """Ruled or squared paper shows as strokes out to the frame, as many scraps, or as a pattern."""
    if found:
        if found.total < MANY and max(p.span for p in found.pieces) < min(found.cover.shape):
            return None
        frame = frame_of(found.cover) > 127
        if np.count_nonzero(frame[1:] > frame[:-1]) < LEAST_RULES:
            return None
    plain = without_rules(pixels)
    return None if plain is None else _by_contrast(plain, settings, settings.polarity)


def _past_marks(pixels: np.ndarray, found: Regions | None, settings: Isolation) -> Regions | None:
    """A bold scale bar or caption in the margin may hide a dim object from the threshold."""
    size = pixels.shape
    if not found or off_centre(found.main, size) < MARGINAL:
        return None
    marks = widened(solid_mask([p for p in found.pieces if off_centre(p, size) > 0.1], size), 4)
    low, high = cv2.minMaxLoc(
        cv2.blur(as_grey(pixels), (5, 5)), (~widened(marks, 2)).view(np.uint8)
    )[:2]
    if high - low < 2 * settings.limits.contrast:
        return None
    other = _by_contrast(painted_out(pixels, marks, ~marks), settings, settings.polarity)
    if not other or other.frame_share or soft_share(pixels, other.main, settings.limits) > 0.5:
        return None
    return other if prominence(other.main, size) > 3 * prominence(found.main, size) else None


def _past_shade(pixels: np.ndarray, found: Regions | None, settings: Isolation) -> Regions | None:
    """Where an outline is soft, or none was found, take what sharp edges enclose."""
    limits = settings.limits
    if (
        settings.least_soft >= 1
        or (soft := softness(pixels, found, settings)) <= settings.least_soft
    ):
        return None
    box = box_of(found.pieces) if found else (0, 0, pixels.shape[1], len(pixels))
    best, least = None, soft / 2
    for cover in within_sharp_edges(pixels, box, limits):
        sharp = Regions.of(cover, limits, "edges", bool(found and found.is_bright))
        left = softness(pixels, sharp, settings)
        if sharp and left <= least and _may_replace(sharp, found, pixels, limits):
            best, least = sharp, left
            best.had_shade = found is not None and found.frame_share < 0.5
        if least < soft / 5:
            break
    return best


def _may_replace(sharp: Regions, found: Regions | None, pixels: np.ndarray, limits: Limits) -> bool:
    """Whether edges have closed around an object, and all that they leave out is shade."""
    if sharp.frame_share > 0.25:
        return False
    if found is None or found.frame_share >= 0.5:
        return sharp.total <= 3 or not is_stroke(sharp.main, limits)
    own = sharp.cover > 127
    shared = np.count_nonzero(own & (found.cover > 127))
    is_within = shared > max(0.6 * np.count_nonzero(own), 0.3 * found.main.area)
    if not is_within or sharp.main.area > 0.97 * cv2.contourArea(found.main.outline):
        return False
    kept = widened(own, 2 + found.main.span // 100)
    return soft_share(pixels, found.main, limits, outside=kept) > 0.6


def softness(pixels: np.ndarray, found: Regions | None, settings: Isolation) -> float:
    """The share of the main outline that is soft; 1 if there is none, or it is the frame."""
    if found and found.method == "flat":
        half_covered = 5 * cv2.countNonZero(cv2.inRange(found.cover[::5], 24, 232))
        if settings.faint or half_covered < 3 * sum(len(p.outline) for p in found.pieces):
            return 0.0
    if found is None or found.frame_share >= 0.5:
        return 1.0
    return soft_share(pixels, found.main, settings.limits)


def _is_pattern(cover: np.ndarray, pieces: list[Piece]) -> bool:
    """Stripes, grain or mesh: many like pieces, or many holes, that run out over the frame."""
    is_mesh = len(pieces[0].holes) >= 20 and pieces[0].box[2:] == cover.shape[::-1]
    if (len(pieces) < 6 and not is_mesh) or np.mean(frame_of(cover) > 127) < 0.25:
        return False
    if is_mesh:
        return pieces[0].area < 0.75 * cover.size
    areas = [piece.area for piece in pieces]
    cut = sum(piece.area for piece in pieces if piece.touches_frame(cover.shape))
    return max(areas) < 0.25 * sum(areas) and (cut > 0.9 * sum(areas) or len(pieces) > 50)
