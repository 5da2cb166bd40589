"""The sketch: a polar histogram of oriented gradients, and of fill, around the shape's centre.

Edges are binned by their angle to the radius, so turning a shape only moves its sketch along the
sectors. A sketch is kept as its Fourier spectrum along them, where a turn is a change of phase,
and in channels that a mirror leaves alone, so that mirroring is complex conjugation.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from shapeclf._util.jit import kernel
from shapeclf.features.templates.angles import heading
from shapeclf.segment.shape import Shape

SIDE = 64
REACH = 2.1  # From the centre to the canvas's edge, in radii of gyration.
RINGS, SECTORS, DIRECTIONS = 5, 24, 8
WAVES = 9  # Frequencies kept along the sectors.
CHANNELS = RINGS * (DIRECTIONS + 1)
FILL = 0.05  # Weight of the fill beside the edges.
POWER = 0.4  # Evens out strong and faint responses.


def placement(
    shape: Shape, unstretch: bool, nudge: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """The 2×3 matrix from ``shape.cover`` to the canvas, and the most it shrinks anything by.

    The shape is centred and scaled by its moments; ``unstretch`` also makes it as wide as long.
    An image that was not isolated simply fills the canvas. ``nudge`` is a 2×3 matrix that then
    moves it slightly on the canvas.
    """
    height, width = shape.cover.shape[:2]
    if shape.box is None:
        x, y, zoom = (width - 1) / 2, (height - 1) / 2, SIDE / max(height, width)
        linear = [(zoom, 0.0), (0.0, zoom)]
    else:
        halvings = max(0, int(math.log2(max(height, width) / SIDE)))
        moments = cv2.moments(shape.reduced(halvings))
        step, mass = 2**halvings, moments["m00"] + 1e-9
        x, y = step * moments["m10"] / mass, step * moments["m01"] / mass
        xx, xy, yy = (step**2 * moments[key] / mass for key in ("mu20", "mu11", "mu02"))
        linear, zoom = _scaling(xx + 0.1, xy, yy + 0.1, unstretch)
    matrix = np.array([(a, b, (SIDE - 1) / 2 - a * x - b * y) for a, b in linear])
    return matrix if nudge is None else nudge @ np.vstack([matrix, (0, 0, 1)]), zoom


def _scaling(
    xx: float, xy: float, yy: float, unstretch: bool
) -> tuple[list[tuple[float, float]], float]:
    total = xx + yy
    if not unstretch:
        zoom = SIDE / 2 / REACH / math.sqrt(total)
        return [(zoom, 0.0), (0.0, zoom)], zoom
    gap, angle = math.hypot(xx - yy, 2 * xy) / total, math.atan2(2 * xy, xx - yy)
    long, short = (1 + gap) / 2, (1 - gap) / 2
    along, across = (long + 0.01) ** -0.5, (short + 0.01) ** -0.5  # A line stays a line.
    zoom = SIDE / 2 / REACH / math.sqrt(total * (long * along**2 + short * across**2))
    mean, swing = zoom * (along + across) / 2, zoom * (along - across) / 2
    cos, sin = swing * math.cos(angle), swing * math.sin(angle)
    return [(mean + cos, sin), (sin, mean - cos)], zoom * along


def polar(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ring and the sector, with fractions, of x, y points on the canvas."""
    x, y = np.moveaxis(points - (SIDE - 1) / 2, -1, 0)
    ring = (np.hypot(x, y) / (SIDE / 2) * RINGS - 0.5).clip(0, RINGS - 1)
    return ring, np.arctan2(y, x) / (2 * np.pi) % 1 * SECTORS


def _nearest_cells() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's angle in turns, where its four nearest cells start, and its share in each."""
    rings, sectors = polar(np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE)))[:, :, None])
    ring, sector = rings // 1 + (0, 0, 1, 1), sectors // 1 + (0, 1, 0, 1)
    shares = (1 - np.abs(rings - ring)) * (1 - np.abs(sectors - sector))
    starts = (ring.clip(0, RINGS - 1) * SECTORS + sector % SECTORS) * (DIRECTIONS + 1)
    return sectors[..., 0] / SECTORS, starts.astype(np.uint16), shares.astype(np.float32)


_CELLS = _nearest_cells()


@kernel(fastmath=True)
def _vote(
    canvas: np.ndarray,
    angles: np.ndarray,
    starts: np.ndarray,
    shares: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Share each pixel's edge and fill between its nearest cells and directions."""
    edges, turns = np.empty(SIDE, np.float32), np.empty(SIDE, np.float32)
    for y in range(1, SIDE - 1):
        above, row, below, angle = canvas[y - 1], canvas[y], canvas[y + 1], angles[y]
        for x in range(1, SIDE - 1):  # Without branches, so that it is vectorised.
            across, down = float(row[x + 1]) - float(row[x - 1]), float(below[x]) - float(above[x])
            edges[x] = math.sqrt(across * across + down * down)
            turns[x] = (heading(across, down) - angle[x] + 2) * DIRECTIONS
        for x in range(1, SIDE - 1):  # Unsigned indices are not checked for counting from the end.
            if row[x]:
                for cell in range(4):
                    at = np.uint64(starts[y, x, cell] + DIRECTIONS)
                    votes[at] += shares[y, x, cell] * np.float32(row[x])
            if edges[x]:
                direction = int(turns[x])
                later = edges[x] * (turns[x] - np.float32(direction))
                for cell in range(4):
                    start, share = starts[y, x, cell], shares[y, x, cell]
                    votes[np.uint64(start + direction % DIRECTIONS)] += share * (edges[x] - later)
                    votes[np.uint64(start + (direction + 1) % DIRECTIONS)] += share * later


def _overlap() -> np.ndarray:
    """For each ring, a blur along the sectors of about the same width in pixels."""
    waves, width = np.arange(SECTORS // 2 + 1), 0.5 / (np.arange(RINGS) + 0.7)
    blur = np.fft.irfft(np.exp(-0.5 * np.outer(width, waves) ** 2)).clip(0)
    return blur[:, np.subtract.outer(np.arange(SECTORS), np.arange(SECTORS))].astype(np.float32)


def _mixing() -> np.ndarray:
    """Sums and imaginary differences of the directions that a mirror swaps."""
    mixing = np.eye(DIRECTIONS + 1, dtype=np.complex64)
    for left in range(1, DIRECTIONS // 2):
        pair = [left, DIRECTIONS - left]
        mixing[np.ix_(pair, pair)] = np.array([[1, 1j], [1, -1j]]) / np.sqrt(2)
    return mixing


OVERLAP, _MIXING = _overlap(), _mixing()
_FOURIER = np.exp(-2j * np.pi * np.outer(np.arange(WAVES), np.arange(SECTORS)) / SECTORS)
_FOURIER *= np.sqrt(np.where(np.arange(WAVES), 2, 1) / SECTORS)[:, None]
TRANSFORM = np.einsum("ws,dc->sdwc", _FOURIER, _MIXING).astype(np.complex64, order="C")


def sketch(
    shapes: Sequence[Shape],
    unstretch: bool,
    nudges: Sequence[np.ndarray | None] = (),
    fill: float = FILL,
    power: float = POWER,
) -> np.ndarray:
    """Sketch some shapes, as complex64 ``(shapes, WAVES, CHANNELS)`` of about unit length."""
    votes = np.zeros((len(shapes), RINGS, SECTORS, DIRECTIONS + 1), np.float32)
    for shape, own, nudge in zip(shapes, votes, nudges or [None] * len(shapes), strict=True):
        matrix, zoom = placement(shape, unstretch, nudge)
        _vote(cv2.GaussianBlur(shape.warp(matrix, SIDE, zoom), (5, 5), 0.7), *_CELLS, own.ravel())
    votes[..., DIRECTIONS] *= fill
    cells = cv2.pow((OVERLAP @ votes).reshape(len(shapes), -1), power)
    cells /= np.linalg.norm(cells, axis=1, keepdims=True) + 1e-9
    transform = TRANSFORM.reshape(SECTORS * (DIRECTIONS + 1), -1).view(np.float32)
    spectra = (cells.reshape(len(shapes), RINGS, len(transform)) @ transform).view(np.complex64)
    spectra = spectra.reshape(len(shapes), RINGS, WAVES, DIRECTIONS + 1).swapaxes(1, 2)
    return spectra.reshape(len(shapes), WAVES, CHANNELS)
