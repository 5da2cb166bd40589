"""Look closely at each spot of a survey, and find its objects as if each were pictured alone."""

from collections.abc import Iterator

import cv2
import numpy as np

from shapeclf.segment.foreground import Polarity, find_foreground
from shapeclf.segment.pieces import Piece, find_pieces
from shapeclf.segment.survey import Survey
from shapeclf.segment.windows import Box, grown, overlap, surroundings, widened, window_of

LOOKS = 3  # At one place, for fainter objects that touch those found.
WIDEST_MARGIN = 150  # Surveyed pixels around a spot.


def cover_of(plan: Survey, spots: list[int], polarity: Polarity) -> np.ndarray:
    """Map how far each pixel of a scene is covered by the objects in some spots, from 0 to 255."""
    cover = np.zeros(plan.pixels.shape[:2], np.uint8)
    for number in spots:
        for tight, place in _places(plan, number):
            margin = min(surroundings(min(tight[2:])), WIDEST_MARGIN * plan.step)
            own = window_of(place, grown((0, 0, *tight[2:]), margin))
            _look(plan, grown(tight, margin), own, polarity, cover)
    return cover


def pieces_of(cover: np.ndarray) -> list[Piece]:
    """The regions that are more than half covered."""
    return find_pieces(cv2.threshold(cover, 127, 1, cv2.THRESH_BINARY)[1])


def _places(plan: Survey, number: int) -> Iterator[tuple[Box, np.ndarray]]:
    """A spot's box and mask, or those of its parts where background shows between solid ones."""
    box = grown(plan.boxes[number - 1], 2)
    spots = plan.spots_in(box)
    own = spots == number
    apart = cv2.absdiff(plan.cleared(box, spots == 0), plan.empty(box))
    raised = (np.maximum.reduce(cv2.split(apart)) > plan.faintest + 3 * plan.grain) & own
    core = ~widened(~raised, 1)
    _, parts, stats, _ = cv2.connectedComponentsWithStats(raised.view(np.uint8))
    solid = np.flatnonzero(np.bincount(parts[core], minlength=len(stats)) > 0.5 * stats[:, 4])
    if len(solid) < 2 or stats[solid, 4].sum() < 0.95 * stats[1:, 4].sum():
        yield box, own
        return
    for part in solid:
        x, y, width, height = inner = grown(tuple(stats[part, :4].tolist()), 2)
        near = window_of(parts, inner)
        yield (
            (box[0] + x, box[1] + y, width, height),
            widened(near == part, 2) & ((near == 0) | (near == part)),
        )


def _look(plan: Survey, box: Box, own: np.ndarray, polarity: Polarity, cover: np.ndarray) -> None:
    unwanted, found = (plan.spots_in(box) != 0) & ~own, np.zeros(own.shape, bool)
    scene, window = overlap(box, cover.shape)
    for _ in range(LOOKS):
        seen = find_foreground(plan.cleared(box, unwanted | found), polarity)
        if seen is None:
            return
        solid = np.zeros_like(seen)
        for piece in pieces_of(seen):
            if _is_new_object(piece, own, found) and plan.is_sharp(piece.outline + box[:2]):
                cv2.fillPoly(solid, [piece.outline], (1,))
        if not solid.any():
            return
        np.maximum(cover[scene], (seen * widened(solid, 2))[window], out=cover[scene])
        found |= widened(solid, 2 + plan.step // 2)
        rest = own & ~widened(found, 5 * plan.step)
        if np.count_nonzero(rest) < max(0.02 * np.count_nonzero(own), 4 * plan.step**2):
            return


def _is_new_object(piece: Piece, own: np.ndarray, found: np.ndarray) -> bool:
    """Light and shade run on out of the spot, or cling to what has been found."""
    x, y = piece.outline[:, 0].T
    if piece.touches_frame(own.shape) or own[y, x].mean() < 0.6:
        return False
    x, y = np.concatenate([piece.outline, *piece.holes])[:, 0].T
    beside = found[y - 1, x] | found[y + 1, x] | found[y, x - 1] | found[y, x + 1]
    return bool(beside.mean() < 0.2)
