"""Decide which pieces make up one object, and which object a picture is of."""

from itertools import combinations

import cv2
import numpy as np

from shapeclf.segment.pieces import Piece, box_of
from shapeclf.segment.settings import Isolation, Limits

LEAST_DASHES = 6
MARGINAL = 0.35  # Scale bars and captions are further off centre than this.


def is_stroke(piece: Piece, limits: Limits) -> bool:
    """Whether a piece is as thin as a pen line."""
    return piece.thickness < limits.stroke * piece.span


def off_centre(piece: Piece, size: tuple[int, ...]) -> float:
    """The squared distance from the middle of the image: 1 at the middle of a side."""
    x, y = piece.centre
    return (2 * x / size[1] - 1) ** 2 + (2 * y / size[0] - 1) ** 2


def prominence(piece: Piece, size: tuple[int, ...]) -> float:
    """High for a piece that is large, near the middle and clear of the frame."""
    clear = 0.5 if piece.touches_frame(size) else 1.0
    return piece.area**0.5 * piece.span * clear / (1 + 8 * off_centre(piece, size)) ** 1.5


def belongs_with(main: Piece, piece: Piece, limits: Limits, is_pen: bool) -> bool:
    """Whether a piece is an inner mark, a chip or, with ``is_pen``, the next stroke of another."""
    is_speck = piece.span < limits.speck * main.span
    if piece.span >= 0.3 * limits.speck * main.span and main.surrounds(piece):
        return not is_speck or piece.area >= main.thickness**2 / 2
    if is_speck:
        return False
    if is_pen:
        return piece.is_within(limits.stroke_gap * main.span, main)
    is_chip = is_stroke(piece, limits) or piece.area <= limits.rival * main.area
    return is_chip and piece.is_within(limits.chip_gap * main.span + 1, main)


def main_group(
    main: Piece, pieces: list[Piece], size: tuple[int, ...], settings: Isolation
) -> tuple[list[Piece], int]:
    """The pieces of the one object that a picture is of, and how many rivals it has."""
    limits = settings.limits
    kept, apart = [main], list[Piece]()
    is_pen = len(pieces) > 1 and is_stroke(main, limits)
    has_marks = (
        settings.declutter
        and settings.keep != "all"
        and not (is_pen and settings.drawing is not False)
    )
    for piece in pieces:
        if piece is main or (has_marks and _is_mark(piece, main, size)):
            continue
        is_cut = piece.touches_frame(size) and not (
            is_pen or is_stroke(piece, limits) or main.surrounds(piece)
        )
        if not is_cut and belongs_with(main, piece, limits, is_pen):
            kept.append(piece)
        elif piece.span >= limits.speck * main.span or piece.area > limits.rival / 10 * main.area:
            apart.append(piece)
    whole = [piece for piece in apart if not piece.touches_frame(size)]
    if settings.keep == "all":
        kept += apart
    elif settings.keep == "auto" and whole and is_drawing(main, size, settings):
        kept += [piece for piece in whole if _is_same_pen(main, piece)]
    return kept, sum(piece.area > limits.rival * main.area for piece in whole)


def is_drawing(main: Piece, size: tuple[int, ...], settings: Isolation) -> bool:
    """Whether the collection is of drawings or, failing that, a piece is a stroke or small loop."""
    if settings.drawing is not None:
        return settings.drawing
    is_loop = bool(main.holes) and main.thickness < min(0.25 * main.span, 0.06 * max(size[:2]))
    return is_loop or is_stroke(main, settings.limits)


def _is_same_pen(main: Piece, piece: Piece) -> bool:
    return 0.5 < piece.thickness / main.thickness < 2


def _is_mark(piece: Piece, main: Piece, size: tuple[int, ...]) -> bool:
    """Whether a piece is a bar or a bracket beside the object: ruled along the image's axes."""
    is_slight = piece.thickness < main.thickness / 2 or off_centre(piece, size) > MARGINAL
    is_inside = cv2.pointPolygonTest(main.hull, piece.outline[0, 0].tolist(), False) >= 0
    if piece.thickness > piece.span / 4 or not is_slight or is_inside:
        return False
    steps = np.diff(piece.outline[:, 0], axis=0)
    return bool(np.count_nonzero(steps.all(axis=1)) <= 2 + 0.05 * len(steps))


def join_dashes(cover: np.ndarray, pieces: list[Piece]) -> np.ndarray | None:
    """Draw a dashed or dotted line in full, by greedy matching of ends; None if there is none."""
    if len(pieces) < LEAST_DASHES:
        return None
    usual = sorted(pieces, key=lambda piece: piece.area)[len(pieces) * 3 // 4]
    dashes = [piece for piece in pieces if _is_same_pen(usual, piece)]
    extent = max(box_of(dashes)[2:])
    if len(dashes) < LEAST_DASHES or pieces[0].span > 0.9 * extent or any(d.holes for d in dashes):
        return None
    ends = np.concatenate([_ends(dash) for dash in dashes])
    gaps = np.linalg.norm(ends[:, None] - ends, axis=2)
    pairs = sorted(combinations(range(len(ends)), 2), key=gaps.__getitem__)
    chain, free, joined = np.arange(len(dashes)), set(range(len(ends))), cover.copy()
    for a, b in pairs:
        # A chain closes on itself only once it holds every dash.
        is_open = chain[a // 2] != chain[b // 2] or len(free) == 2
        if {a, b} <= free and is_open and gaps[a, b] < extent / 4:
            free -= {a, b}
            chain[chain == chain[b // 2]] = chain[a // 2]
            width = max(round(usual.thickness) - 1, 1)
            cv2.line(joined, ends[a].tolist(), ends[b].tolist(), (255,), width, cv2.LINE_AA)
    return joined if len(free) <= 2 + len(ends) / 10 else None


def _ends(dash: Piece) -> np.ndarray:
    points = dash.hull[:, 0]
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    ends = points[list(np.unravel_index(apart.argmax(), apart.shape))]
    inwards = (ends[::-1] - ends) * min(dash.thickness / 2 / max(apart.max(), 1), 0.5)
    return np.round(ends + inwards).astype(int)


def group_pieces(
    pieces: list[Piece], limits: Limits, gap: float | None, chips: bool
) -> list[list[Piece]]:
    """Part the pieces of a scene into objects, by single linkage.

    Pieces at most ``gap`` pixels apart are linked. Without it, those that `belongs_with` links,
    except where they may be neighbours. Without ``chips``, a solid takes only concentric pieces.
    """
    is_page = gap is None and _is_page(pieces, limits)

    def links(main: Piece, piece: Piece) -> bool:
        if gap is not None:
            return gap > 0 and main.is_within(gap + 1, piece)
        if is_page:
            are_whole = _is_loop(main) and _is_loop(piece) and not main.surrounds(piece)
            return belongs_with(main, piece, limits, is_pen=not are_whole)
        is_centred = np.abs(np.subtract(main.centre, piece.centre)).max() < 0.1 * main.span
        is_part = is_centred or (chips and piece.area < limits.rival * main.area)
        return is_part and belongs_with(main, piece, limits, is_pen=False)

    pieces = sorted(pieces, key=lambda piece: -piece.span)
    boxes = np.array([piece.box for piece in pieces]).reshape(-1, 4)
    (left, top), (right, bottom) = boxes[:, :2].T.copy(), (boxes[:, :2] + boxes[:, 2:]).T.copy()
    owner = np.arange(len(pieces))
    for i, main in enumerate(pieces):
        room = 1 + (limits.stroke_gap * main.span if gap is None else gap)
        near = np.flatnonzero((left <= right[i] + room) & (right >= left[i] - room))
        near = near[(near > i) & (top[near] <= bottom[i] + room) & (bottom[near] >= top[i] - room)]
        for j in near.tolist():
            if owner[i] != owner[j] and links(main, pieces[j]):
                owner[owner == owner[j]] = owner[i]
    groups: dict[int, list[Piece]] = {}
    for number, piece in zip(owner.tolist(), pieces, strict=True):
        groups.setdefault(number, []).append(piece)
    return list(groups.values())


def _is_page(pieces: list[Piece], limits: Limits) -> bool:
    """Whether a scene is nearly all strokes that bend or keep one width, as nails do not."""
    lines = [piece for piece in pieces if is_stroke(piece, limits)]
    bent = [piece for piece in lines if piece.area < 0.3 * cv2.contourArea(piece.hull)]
    total, of_lines, of_bent = (sum(p.perimeter for p in some) for some in (pieces, lines, bent))
    if of_lines <= 0.75 * total:
        return False
    widths = [min(cv2.minAreaRect(line.outline)[1]) / line.thickness for line in lines]
    is_hairline = sum(line.area for line in lines) < 2 * of_lines
    return of_bent > 0.1 * total or is_hairline or bool(np.median(widths) < 1.3)


def _is_loop(piece: Piece) -> bool:
    return sum(map(cv2.contourArea, piece.holes)) > 0.6 * cv2.contourArea(piece.hull)
