"""Paint out what belongs to the picture and not to its subject: surrounds and ruled lines."""

from typing import NamedTuple

import cv2
import numpy as np

from shapeclf.segment.background import background_of, frame_of, quantile
from shapeclf.segment.pieces import Piece, find_pieces
from shapeclf.segment.windows import SQUARE, as_grey, strongest, widened

SAME = 14  # Grey levels within which a surround is one colour, for all its noise.
DISC = 0.8  # No disc fills more of its image, and hardly any other object does.
LEAST_RULES = 3  # Fewer lines right across an image may be its subject.


class Field(NamedTuple):
    """The view inside a border, a margin, bars, blank corners or an eyepiece's stop.

    ``mask`` is uint8, and ``level`` is the grey of the surround.
    """

    mask: np.ndarray
    level: int
    piece: Piece

    def holds(self, subject: Piece, pixels: np.ndarray) -> bool:
        """Whether a piece inside is an object in this field, and not a hole in a large object."""
        x, y, width, height = subject.box
        own = np.zeros((height, width), np.uint8)
        cv2.fillPoly(own, [subject.outline, *subject.holes], (1,), offset=(-x, -y))
        level = quantile(as_grey(pixels[y : y + height, x : x + width])[own > 0], 0.5)
        rim = cv2.pointPolygonTest(self.piece.hull, subject.centre, True)
        if subject.area > self.piece.area / 2 or rim < min(width, height) / 2:
            return False
        holes = [a for a in map(cv2.contourArea, self.piece.holes) if a > subject.area / 20]
        if sum(holes) < subject.area / 4:
            return True
        if abs(level - self.level) > 2 * SAME:  # Then the field's holes are not the subject.
            return False
        # It has the surround's colour, as a hole would. Rings and frames are concentric.
        if cv2.contourArea(subject.outline) < 0.7 * sum(holes):  # One of several.
            return False
        apart = np.abs(np.subtract(subject.centre, self.piece.centre)).max()
        is_bore = apart < 0.05 * self.piece.span and subject.span > 0.3 * self.piece.span
        size, share = self.mask.shape, self.mask.mean()
        if share > DISC or _is_oblong(self.piece):
            is_view = share > 0.6 or self.piece.touches_frame(size)
            return is_view and not (is_bore and _is_oblong(subject))
        is_photo = self.level > 0 or pixels.max() < 255
        is_stop = is_photo and self.level < 3 * SAME and _is_round(self.piece, size)
        return bool(is_stop and not (is_bore and _is_round(subject, size)))


def _is_round(piece: Piece, size: tuple[int, ...]) -> bool:
    """Whether an outline is a circle, but for where the frame cuts it."""
    (x, y), radius = cv2.minEnclosingCircle(piece.hull)
    circle = cv2.circle(np.zeros(size, np.uint8), (round(x), round(y)), round(radius), (1,), -1)
    return cv2.contourArea(piece.outline) > 0.9 * cv2.countNonZero(circle)


def _is_oblong(piece: Piece) -> bool:
    """Whether an outline is a rectangle along the image's axes."""
    return cv2.contourArea(piece.outline) > 0.97 * (piece.box[2] - 1) * (piece.box[3] - 1)


def find_field(pixels: np.ndarray, least: float) -> Field | None:
    """Find a convex field that fills ``least`` of an image, in a surround of one colour."""
    height, width = pixels.shape[:2]
    if min(height, width) < 32:
        return None
    low, level, _, high = sorted(as_grey(pixels[:: height - 1, :: width - 1]).ravel().tolist())
    if high - low > 2 * SAME:
        return None
    # Most images fail on a small copy, where the field is smaller, uniform or far from convex.
    small = as_grey(cv2.resize(pixels, (64, 64), interpolation=cv2.INTER_NEAREST))
    step = quantile(cv2.convertScaleAbs(small, beta=-level).ravel(), 0.75)
    if step < SAME / 2:
        return None
    same = min(step / 2, SAME)  # Less for white corners on pale paper.
    rough = _convex_field(small, level, same, least - 0.05, solidity=0.9)
    if rough is None or np.ptp(small[cv2.erode(rough.mask, SQUARE, iterations=2) > 0]) < SAME:
        return None
    smooth = cv2.medianBlur(as_grey(pixels), 3)  # Noise leaves countless holes to trace.
    field = _convex_field(smooth, level, same, least, solidity=0.97)
    if field is None or frame_of(field.mask).mean() > 0.7:
        return None
    is_blank = not 3 * SAME < level < 255 - SAME  # Nothing was exposed there, or drawn.
    return field if is_blank or _is_oblong(field.piece) or field.mask.mean() > DISC else None


def _convex_field(
    grey: np.ndarray, level: int, same: float, least: float, solidity: float
) -> Field | None:
    other = cv2.threshold(cv2.convertScaleAbs(grey, beta=-level), same, 1, cv2.THRESH_BINARY)[1]
    if cv2.countNonZero(other) <= 0.7 * max(least, 0.1) * other.size:
        return None
    piece = max(find_pieces(other), key=lambda piece: piece.span)
    area, hull = cv2.contourArea(piece.outline), cv2.contourArea(piece.hull)
    if area < max(least * other.size, 0.1 * other.size, solidity * hull):
        return None
    return Field(cv2.fillConvexPoly(np.zeros_like(other), piece.hull, (1,)), level, piece)


def painted_out(pixels: np.ndarray, unwanted: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A copy in which some pixels show the background, as the ``known`` ones have it."""
    return cv2.copyTo(background_of(pixels, known, 1 / 32), unwanted.view(np.uint8), pixels.copy())


def without_surround(pixels: np.ndarray, field: Field) -> np.ndarray:
    """Carry the field's rim out to the frame, over the surround and the blur of its edge."""
    depth = cv2.distanceTransform(field.mask, cv2.DIST_L2, 3)
    grey, blur = as_grey(pixels), 2
    rings = [quantile(grey[(depth > d) & (depth <= d + 2)], 0.5) for d in range(0, 28, 2)]
    while blur < 24 and abs(rings[blur // 2 + 1] - rings[blur // 2]) > 2:
        blur += 2
    outside = depth <= blur + 1
    return painted_out(pixels, outside, ~outside & (depth < blur + 4 + len(pixels) / 24))


def without_rules(pixels: np.ndarray) -> np.ndarray | None:
    """Erase thin lines that run right across an image, by a Hough transform of its top hat.

    Ink that is stronger than the lines stays where it crosses them. None if there are no lines.
    """
    size = pixels.shape[:2]
    frame = as_grey(frame_of(pixels)[None])[0]
    apart = frame - quantile(frame, 0.5)
    pen = np.ones((max(max(size) // 40, 7) | 1,) * 2, np.uint8)
    is_bright = apart.mean() > 0
    method = cv2.MORPH_OPEN if is_bright else cv2.MORPH_CLOSE
    crossed = cv2.absdiff(frame[None], cv2.morphologyEx(frame[None], method, pen[:1]))[0] > SAME
    if not 2 * LEAST_RULES <= np.count_nonzero(crossed[1:] > crossed[:-1]) < len(frame) / 8:
        return None
    paper = cv2.morphologyEx(pixels, method, pen)
    depth = strongest(cv2.absdiff(pixels, paper))
    thin = depth > SAME + 2 * quantile(depth.ravel(), 0.5)
    if min(size) < 64 or thin.mean() > 0.4 or (ruled := _lines_across(thin)) is None:
        return None
    usual = quantile(depth[(ruled > 0) & thin], 0.8)
    erased = widened(ruled, 1) & (depth < 1.2 * usual + SAME)
    level = np.median(cv2.absdiff(pixels, paper)[::4, ::4], axis=(0, 1))
    paper = (paper + (level if is_bright else -level)).clip(0, 255).astype(np.uint8)
    return cv2.copyTo(paper, erased.view(np.uint8), pixels.copy())


def _lines_across(thin: np.ndarray) -> np.ndarray | None:
    """A uint8 mask of the straight lines that run from frame to frame, if there are several."""
    height, width = thin.shape
    lines = cv2.HoughLines(thin.view(np.uint8), 1, np.pi / 720, min(height, width) // 4)
    if lines is None:
        return None
    distances, angles = lines.reshape(-1, 2)[:2000].T
    along = np.linspace(-1, 1, 400) * np.hypot(height, width)
    points = (distances[:, None] + 1j * along) * np.exp(1j * angles)[:, None]
    x, y = np.rint([points.real, points.imag]).astype(int)
    seen = (x >= 0) & (y >= 0) & (x < width) & (y < height)
    missed = seen & ~widened(thin, 1)[y.clip(0, height - 1), x.clip(0, width - 1)]
    # An object may hide the middle of a rule, but not its ends.
    share = seen.cumsum(axis=1) / seen.sum(axis=1, keepdims=True).clip(1)
    at_ends = (missed & (np.abs(share - 0.5) > 0.4)).sum(axis=1)
    is_rule = (at_ends < 0.02 * seen.sum(axis=1)) & (missed.sum(axis=1) < 0.7 * seen.sum(axis=1))
    ruled, rules = np.zeros(thin.shape, np.uint8), 0
    for xs, ys, inside in zip(x[is_rule], y[is_rule], seen[is_rule], strict=True):
        rules += ruled[ys[inside], xs[inside]].mean() < 0.5
        cv2.line(ruled, (xs[0], ys[0]), (xs[-1], ys[-1]), (1,), 3)
    return ruled if rules >= LEAST_RULES else None
