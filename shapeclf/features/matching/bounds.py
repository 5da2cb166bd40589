"""Tables that bound a window's sum of squared differences (SSD) to a whole bank from below.

For a window ``w`` and a template ``t``, with pixels from 0 to 255, the SSD is
``|w|² + |t|² - 2 w·t``. Every bound is an upper bound on ``w·t``; docs/matching.md derives them.
"""

from typing import NamedTuple

import numpy as np

from shapeclf.features.matching.simd import LANES

MAX_SIDE = 24  # Keeps every sum within 32 bits, and every coordinate within 16.
STRIDE = 144  # Items from one row to the next in the search's int16 copy of a block of the image.
FEW_ARCS = 3  # Matching this many arcs is no dearer than bounding them.
ANCHORS = 3 * LANES
COORDINATES = LANES + 2  # Of a window: its components, its brightness and what is left of it.
BASIS_BITS = 15  # The basis is rounded to this many binary places,
COORDINATE_BITS = 2  # a window's coordinates to this many,
BOUND_BITS = 3  # and an anchor's bound has this many.


class Moments(NamedTuple):
    """What a window's sum and sum of squares are compared with.

    A mostly white bank is inverted, and so is the image: ``flip`` is 255 then, and otherwise 0.
    """

    height: int
    width: int
    flip: int
    least_sum: float
    most_sum: float
    least_spread: float  # A spread is the length of a template less its mean, times √pixels.
    most_spread: float
    flat: np.ndarray  # The least SSD of a flat window of each grey level.


class Cores(NamedTuple):
    """A few regions about the window's centre. A corner is white both within and without each.

    The SSD is at least ``|w|² - 510 * (sum of w within) + constant``.
    """

    constants: np.ndarray  # (cores,)
    starts: np.ndarray  # (cores + 1,): the range of `columns` that makes up each core
    columns: np.ndarray  # (columns, 2): the offsets of a column's first pixel and of its end


class Arcs(NamedTuple):
    """The bank in runs of sixteen templates, less the pixel pairs that are black all along one."""

    lengths: np.ndarray  # (arcs, 16): |t|²
    offsets: np.ndarray  # (arcs, pairs): where each pair lies from the window's first pixel
    weights: np.ndarray  # (arcs, pairs, 16, 2): -2t


class Anchors(NamedTuple):
    """The bank as a chain of straight links in the space of its principal components."""

    useful: bool  # If not, every arc is matched.
    offsets: np.ndarray  # (pairs,)
    basis: np.ndarray  # (pairs, 16, 2)
    constants: np.ndarray  # (ANCHORS,)
    weights: np.ndarray  # (COORDINATES / 2, ANCHORS, 2)
    arcs: np.ndarray  # (ANCHORS, 2): the range of arcs on the links that meet at each anchor
    stray: float  # How far a template's components lie from its link, at most.
    rounding: float  # How far a window's rounded components lie from the true ones, at most.


def tabulate(templates: np.ndarray) -> tuple[Moments, Cores, Arcs, Anchors]:
    """Prepare uint8 ``(count, height, width)`` templates for the pruned search."""
    flip = 255 if templates.mean() > 127.5 else 0
    bank = (templates ^ np.uint8(flip)).astype(np.float64)
    return _moments(bank, flip), _cores(bank), _arcs(bank), _anchors(bank)


def _moments(bank: np.ndarray, flip: int) -> Moments:
    _, height, width = bank.shape
    sums, squares = bank.sum((1, 2)), np.square(bank).sum((1, 2))
    spreads = np.sqrt(height * width * squares - sums**2)
    levels = np.arange(256)[:, None]
    flat = (height * width * levels**2 - 2 * levels * sums + squares).min(1).astype(np.int64)
    return Moments(height, width, flip, sums.min(), sums.max(), spreads.min(), spreads.max(), flat)


def _cores(bank: np.ndarray) -> Cores:
    _, height, width = bank.shape
    y, x = np.meshgrid(*(abs(2 * np.arange(n) + 1 - n) / n for n in (height, width)), indexing="ij")
    cores = [np.maximum(x, y) < 0.6, x + y < 1.42, np.hypot(x, y) < 0.88, np.maximum(x, y) < 0.4]
    constants = [(np.square(bank) - 510 * bank * ~core).sum((1, 2)).min() for core in cores]
    columns = [
        (inside.argmax() * STRIDE + column, (inside.argmax() + inside.sum()) * STRIDE + column)
        for core in cores
        for column, inside in enumerate(core.T)
        if inside.any()
    ]
    starts = np.cumsum([0, *(core.any(0).sum() for core in cores)])
    return Cores(np.array(constants, np.int64), starts.astype(np.uint64), np.array(columns))


def _in_pairs(patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the offsets of a window's pixel pairs, and patterns as ``(pairs, patterns, 2)``."""
    count, height, width = patterns.shape
    offsets = np.add.outer(np.arange(height) * STRIDE, np.arange(0, width, 2)).ravel()
    pairs = np.pad(patterns, [(0, 0), (0, 0), (0, width % 2)]).reshape(count, -1, 2)
    return offsets.astype(np.int32), _aligned(pairs.swapaxes(0, 1))


def _aligned(values: np.ndarray) -> np.ndarray:
    """Round to int16, starting on a cache line so that no vector is split between two."""
    memory = np.empty(values.size + 32, np.int16)
    start = -memory.ctypes.data % 64 // 2
    result = memory[start : start + values.size].reshape(values.shape)
    result[...] = np.rint(values)
    return result


def _arcs(bank: np.ndarray) -> Arcs:
    padded = np.pad(bank, [(0, -len(bank) % LANES), (0, 0), (0, 0)], "edge")
    offsets, pairs = _in_pairs(-2 * padded)
    weights = pairs.reshape(len(pairs), -1, LANES, 2).swapaxes(0, 1)
    used = weights.any((2, 3))
    kept = np.argsort(~used, axis=1, kind="stable")[:, : used.sum(1).max()]
    return Arcs(
        np.square(padded).sum((1, 2)).astype(np.int32).reshape(-1, LANES),
        np.ascontiguousarray(offsets[kept]),
        _aligned(np.take_along_axis(weights, kept[:, :, None, None], 1)),
    )


def _principal_components(rows: np.ndarray) -> np.ndarray:
    """Give sixteen rows, each summing to zero, that are orthonormal or else all zero."""
    centred = rows - rows.mean(1, keepdims=True)
    _, strengths, directions = np.linalg.svd(centred, full_matrices=False)
    kept = directions[strengths > 1][:LANES]
    return np.pad(kept, [(0, LANES - len(kept)), (0, 0)])


def _anchors(bank: np.ndarray) -> Anchors:
    count, pixels = len(bank), bank[0].size
    rows = bank.reshape(count, pixels)
    basis = _principal_components(rows)
    offsets, rounded = _in_pairs(basis.reshape(LANES, *bank.shape[1:]) * 2**BASIS_BITS)
    longest = 255 * np.sqrt(pixels)
    basis_error = np.linalg.norm(basis - np.rint(basis * 2**BASIS_BITS) / 2**BASIS_BITS, 2)
    rounding = basis_error * longest + np.sqrt(LANES) / 2 ** (COORDINATE_BITS + 1)

    # Each template's row: components, brightness, the length of what is left, and -|t|².
    squares = np.square(rows).sum(1)
    known = np.column_stack([rows @ basis.T, rows.sum(1) / np.sqrt(pixels)])
    rest = np.sqrt(np.maximum(squares - np.square(known).sum(1), 0))
    points = np.column_stack([known, rest, -squares])
    shares, anchors = _fit_chain(points)
    linked = shares.T > 0
    errors = points - shares @ anchors
    # A window's brightness and rest are never negative, so raising an anchor's keeps it a bound.
    anchors[:, LANES:] += [errors[near, LANES:].max(0, initial=0) for near in linked]

    weights = np.rint(-2 * anchors[:, :-1] * 2 ** (BOUND_BITS - COORDINATE_BITS))
    window_error = rounding * np.linalg.norm(weights[:, :LANES], axis=1) * 2**COORDINATE_BITS
    weight_error = np.sqrt(COORDINATES) * (longest + 1) * 2**COORDINATE_BITS / 2
    last_digits = np.abs(weights[:, LANES:]).sum(1)
    constants = -anchors[:, -1] * 2**BOUND_BITS - window_error - weight_error - last_digits
    arcs = [(near.argmax(), count - 1 - near[::-1].argmax()) for near in linked]
    return Anchors(
        bool(count > FEW_ARCS * LANES and np.abs(weights).max() < 2**15),
        offsets,
        rounded,
        np.where(linked.any(1), np.floor(constants), 2**30).astype(np.int32),
        _aligned(weights.reshape(ANCHORS, -1, 2).swapaxes(0, 1)),
        np.array(arcs) // LANES + (0, 1),
        float(np.linalg.norm(errors[:, :LANES], axis=1).max()),
        float(rounding),
    )


def _fit_chain(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Approximate each point by a weighted mean of two neighbouring anchors.

    Returns the ``(points, ANCHORS)`` weights, and the anchors.
    """
    step = -(-len(points) // (ANCHORS - 1))
    shares = np.maximum(1 - np.abs(np.arange(len(points))[:, None] / step - np.arange(ANCHORS)), 0)
    anchors = np.linalg.lstsq(shares, points, rcond=None)[0]
    # Any anchors give a true bound. These are kept near the points, to fit in 16 bits.
    margin = np.ptp(points, axis=0) / 16
    return shares, anchors.clip(points.min(0) - margin, points.max(0) + margin)
