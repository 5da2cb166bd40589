"""Decide which pieces of a scene make up one object."""

from collections.abc import Callable

import cv2
import numpy as np

from shapeclf.segment.pieces import RIVAL, SPECK, Piece

PEN = 0.1  # A piece that is thinner than this share of its span may be a pen line.
STROKE_GAP = 0.2  # Strokes this close, as a share of the longer one, are one drawing.
CHIP_GAP = 0.04  # The same for a part that shade has cut off from its object.


def group_pieces(pieces: list[Piece], gap: float | None, chips: bool) -> list[list[Piece]]:
    """Group the pieces that are at most ``gap`` pixels apart.

    Without ``gap``, join the strokes of each drawing on a page. Elsewhere join only concentric
    pieces and, with ``chips``, the small ones right beside a large one.
    """
    if gap is not None:
        return _linked(pieces, lambda _: gap + 1, lambda a, b: gap > 0 and a.is_within(gap + 1, b))
    if _is_page(pieces):
        return _linked(pieces, lambda main: STROKE_GAP * main.span, _is_next_stroke)
    return _linked(pieces, _chip_gap, lambda a, b: _is_centred(a, b) or (chips and _is_chip(a, b)))


def _is_page(pieces: list[Piece]) -> bool:
    """Whether nearly all the outline in a scene is of thin lines, and not all of it straight."""
    lines = [piece for piece in pieces if piece.thickness < PEN * piece.span]
    bent = [piece for piece in lines if piece.area < 0.3 * cv2.contourArea(piece.hull)]
    total, of_lines, of_bent = (sum(p.perimeter for p in some) for some in (pieces, lines, bent))
    is_hairline = sum(piece.area for piece in lines) < 4 * of_lines / 2
    return of_lines > 0.75 * total and (of_bent > 0.1 * total or is_hairline or _are_even(lines))


def _are_even(lines: list[Piece]) -> bool:
    """Whether lines keep one width from end to end, as a pen's do and a nail's does not."""
    widths = [min(cv2.minAreaRect(line.outline)[1]) / line.thickness for line in lines]
    return bool(np.median(widths) < 1.3)


def _is_loop(piece: Piece) -> bool:
    return sum(map(cv2.contourArea, piece.holes)) > 0.6 * cv2.contourArea(piece.hull)


def _is_next_stroke(main: Piece, piece: Piece) -> bool:
    if main.surrounds(piece):
        return True
    if _is_loop(main) and _is_loop(piece) and piece.span > 0.4 * main.span:
        return main.is_within(_chip_gap(main), piece)  # Each is a drawing already.
    reach = min(STROKE_GAP * main.span, piece.span + 2 * main.thickness)
    return main.is_within(reach, piece) or piece.is_within(reach, main)


def _chip_gap(main: Piece) -> float:
    return CHIP_GAP * main.span + 1


def _is_chip(main: Piece, piece: Piece) -> bool:
    is_part = piece.area < RIVAL * main.area and piece.span >= SPECK * main.span
    return is_part and main.is_within(_chip_gap(main), piece)


def _is_centred(main: Piece, piece: Piece) -> bool:
    if piece.span < SPECK * main.span:
        return False
    off_centre = np.abs(np.subtract(main.centre, piece.centre)).max()
    return (
        off_centre < 0.1 * main.span and cv2.pointPolygonTest(main.outline, piece.centre, False) > 0
    )


def _linked(
    pieces: list[Piece], reach: Callable[[Piece], float], joins: Callable[[Piece, Piece], bool]
) -> list[list[Piece]]:
    """Chain pieces together; each is tried with the shorter ones whose boxes are within reach."""
    pieces = sorted(pieces, key=lambda piece: -piece.span)
    boxes = np.array([piece.box for piece in pieces]).reshape(-1, 4)
    (left, top), (right, bottom) = boxes[:, :2].T.copy(), (boxes[:, :2] + boxes[:, 2:]).T.copy()
    owner = np.arange(len(pieces))
    for i, main in enumerate(pieces):
        room = reach(main)
        near = np.flatnonzero((left <= right[i] + room) & (right >= left[i] - room))
        near = near[(near > i) & (top[near] <= bottom[i] + room) & (bottom[near] >= top[i] - room)]
        for j in near.tolist():
            if owner[i] != owner[j] and joins(main, pieces[j]):
                owner[owner == owner[j]] = owner[i]
    groups: dict[int, list[Piece]] = {}
    for number, piece in zip(owner.tolist(), pieces, strict=True):
        groups.setdefault(number, []).append(piece)
    return list(groups.values())
