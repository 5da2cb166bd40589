"""Part convex objects that touch, by cutting between the notches where their outlines meet."""

import cv2
import numpy as np

from shapeclf.segment.pieces import Piece

LEAST_TURN = np.radians(32)  # An outline that bends inwards by this much has a notch.
FACING = 0.35  # The least cosine between a notch and a cut from it.
NEAREST = 8  # Notches that each one may be paired with.


def cut_apart(cover: np.ndarray, piece: Piece) -> None:
    """Draw lines of 0 across the necks of one piece of ``cover``."""
    arm = int(np.clip(0.2 * piece.thickness, 4, 24))
    notches = [_notches(contour, arm) for contour in (piece.outline, *piece.holes)]
    points, directions = np.concatenate(notches, axis=1)
    junctions: list[list[int]] = []
    home: dict[int, list[int]] = {}
    pairs = [pair for pair in _facing(points, directions, arm) if _is_inside(cover, *points[pair])]
    for pair in pairs:
        if not home.keys() & pair:
            junctions.append(pair)
            home.update(dict.fromkeys(pair, pair))
    for pair in pairs:  # Where three objects meet, a notch is left over.
        for spare, other in (pair[:2], pair[1::-1]):
            if spare not in home:
                home[spare] = home[other]
                home[other].append(spare)
    for junction in junctions:
        middle = _pixel(points[junction].mean())
        for point, direction in zip(points[junction], directions[junction], strict=True):
            line = np.array([_pixel(point - 2 * direction), _pixel(point), middle], np.int32)
            cv2.polylines(cover, [line], False, (0,), 1, cv2.LINE_4)


def _pixel(point: complex) -> tuple[int, int]:
    return round(point.real), round(point.imag)


def _notches(contour: np.ndarray, arm: int) -> np.ndarray:
    """The tips of a contour's notches and their directions into the object, as complex numbers."""
    points = contour[:, 0] @ np.array([1, 1j])
    if len(points) < 4 * arm:
        return np.empty((2, 0), complex)
    before, after = points - np.roll(points, arm), np.roll(points, -arm) - points
    turn = np.angle(after * before.conj())  # OpenCV keeps the object on a contour's left.
    turn[turn < -3] = np.pi  # The end of a slit.
    sharpest = np.max([np.roll(turn, shift) for shift in range(-arm, arm + 1)], axis=0)
    tips = np.flatnonzero((turn == sharpest) & (turn > LEAST_TURN + max(np.median(turn), 0)))
    tips = tips[np.diff(tips, prepend=-arm - 1) > arm]
    return np.array([points[tips], np.exp(1j * np.angle(before - after)[tips])])


def _facing(points: np.ndarray, directions: np.ndarray, arm: int) -> list[list[int]]:
    """Pairs of notches that point at each other, closest first."""
    lengths = {}
    for i, point in enumerate(points):
        for j in np.argsort(np.abs(points - point))[: NEAREST + 1].tolist():
            cut = points[j] - point
            along = min((cut / directions[i]).real, (-cut / directions[j]).real)
            if i != j and (along > FACING * abs(cut) or abs(cut) <= arm):
                lengths[min(i, j), max(i, j)] = abs(cut)
    return [list(pair) for pair in sorted(lengths, key=lengths.__getitem__)]


def _is_inside(cover: np.ndarray, start: complex, end: complex) -> bool:
    line = np.round(np.linspace(start, end, 20))
    return bool((cover[line.imag.astype(int), line.real.astype(int)] > 127).mean() >= 0.8)
