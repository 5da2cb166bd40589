"""Numba kernels for the hard and soft maximum over sliding windows, and their gradients.

Every kernel sees the same flattened problem, whatever the stride, dilation or kernel shape::

    images   (batch, pixels)          starts   (places,)   where each window begins
    weight   (elements, cells)        offsets  (cells,)    where each cell lies in a window
    results  (batch, elements, places)

Cell ``j`` of the window at place ``p`` is ``images[b, starts[p] + offsets[j]]``. A weight of −∞
is a don't-care cell. Windows are copied into a tile, one to a vector lane, so the scratch space
does not grow with the images. All arrays are C-ordered, and all floats of one type.
"""

import numpy as np

from shapeclf._util.jit import kernel
from shapeclf.morphology.simd import (
    WIDTH,
    add_up,
    exp2,
    full_like,
    if_greater,
    load,
    multiply_add,
    store,
)

LOG2_E = 1.4426950408889634

Array = np.ndarray


def window_layout(
    shape: tuple[int, ...],
    size: tuple[int, ...],
    stride: tuple[int, ...] = (1, 1),
    dilation: tuple[int, ...] = (1, 1),
) -> tuple[Array, Array]:
    """Locate unpadded windows of ``size`` in a flattened ``(channels, height, width)`` image.

    Returns ``starts``, shaped like the output map, and the flat ``offsets``.

    >>> starts, offsets = window_layout((1, 3, 3), (2, 2))
    >>> starts.tolist(), offsets.tolist()
    ([[0, 1], [3, 4]], [0, 1, 3, 4])
    """
    channels, height, width = shape
    down, across = (np.arange(size[axis]) * dilation[axis] for axis in (0, 1))
    rows = np.arange(0, height - down[-1], stride[0])
    columns = np.arange(0, width - across[-1], stride[1])
    offsets = (np.arange(channels)[:, None, None] * height + down[:, None]) * width + across
    return rows[:, None] * width + columns, offsets.ravel()


@kernel()
def _load_tile(
    images: Array, starts: Array, offsets: Array, first: int, tile: Array, where: Array
) -> int:
    """Copy the windows from number ``first`` on into ``tile``, and return how many there are.

    ``where`` receives each lane's image, place and first pixel. Spare lanes repeat the last.
    """
    count = min(WIDTH, len(images) * len(starts) - first)
    image, place = divmod(first, len(starts))
    for t in range(WIDTH):
        where[0, t], where[1, t], where[2, t] = image, place, starts[place]
        if t + 1 < count:
            place += 1
            if place == len(starts):
                image, place = image + 1, 0
    for t in range(WIDTH):
        pixels = images[where[0, t], where[2, t] :]
        for j in range(len(offsets)):
            tile[j, t] = pixels[np.uint64(offsets[j])]
    return count


@kernel()
def hard_max(
    images: Array, starts: Array, offsets: Array, weight: Array, peaks: Array, winners: Array
) -> None:
    """Write ``max(window + weight)`` to ``peaks``, and the first cell reaching it to ``winners``.

    ``winners`` is int32. NaN pixels are passed over.
    """
    elements, cells = weight.shape
    tile, found = np.empty((cells, WIDTH), weight.dtype), np.empty((2, WIDTH), weight.dtype)
    where = np.empty((3, WIDTH), np.uint64)
    for first in range(0, len(images) * len(starts), WIDTH):
        count = _load_tile(images, starts, offsets, first, tile, where)
        zero = full_like(load(tile, 0), 0)
        for e in range(elements):
            peak, winner = zero - np.inf, zero
            for j in range(cells):
                z = load(tile, j) + weight[e, j]
                winner = if_greater(z, peak, j, winner)
                peak = if_greater(z, peak, z, peak)
            store(found, 0, peak)
            store(found, 1, winner)
            for t in range(count):
                peaks[where[0, t], e, where[1, t]] = found[0, t]
                winners[where[0, t], e, where[1, t]] = found[1, t]


@kernel()
def hard_max_gradient(
    starts: Array, offsets: Array, winners: Array, grad: Array, to_images: Array, to_weight: Array
) -> None:
    """Add each result's gradient to the pixel and the weight that won it."""
    for b in range(grad.shape[0]):
        for e in range(grad.shape[1]):
            for p in range(len(starts)):
                j = np.uint64(winners[b, e, p])
                to_images[b, np.uint64(starts[p] + offsets[j])] += grad[b, e, p]
                to_weight[e, j] += grad[b, e, p]


@kernel()
def soft_max(
    images: Array,
    starts: Array,
    offsets: Array,
    scale: Array,
    shift: Array,
    alpha: float,
    peaks: Array,
    totals: Array,
    gaps: Array,
) -> None:
    """Take the soft maximum of ``z = window * scale + shift``, for ``alpha >= 0``.

    It is ``peaks + gaps``, where ``peaks`` is the hard maximum and ``totals`` is the sum of
    ``exp(alpha * (z - peaks))``. Keeping them apart keeps gradients accurate at large ``alpha``.
    """
    elements, cells = scale.shape
    tile, found = np.empty((cells, WIDTH), scale.dtype), np.empty((3, WIDTH), scale.dtype)
    where = np.empty((3, WIDTH), np.uint64)
    for first in range(0, len(images) * len(starts), WIDTH):
        count = _load_tile(images, starts, offsets, first, tile, where)
        zero = full_like(load(tile, 0), 0)
        for e in range(elements):
            peak, total, moment = zero - np.inf, zero, zero
            for j in range(cells):
                z = multiply_add(load(tile, j), scale[e, j], shift[e, j])
                peak = if_greater(z, peak, z, peak)
            for j in range(cells):
                if shift[e, j] != -np.inf:
                    below = multiply_add(load(tile, j), scale[e, j], shift[e, j]) - peak
                    share = exp2(below * (alpha * LOG2_E))
                    total, moment = total + share, multiply_add(share, below, moment)
            store(found, 0, peak)
            store(found, 1, total)
            store(found, 2, moment)
            for t in range(count):
                at = where[0, t], e, where[1, t]
                peaks[at], totals[at] = found[0, t], found[1, t]
                gaps[at] = found[2, t] / found[1, t]


@kernel()
def soft_max_gradient(
    images: Array,
    starts: Array,
    offsets: Array,
    scale: Array,
    shift: Array,
    alpha: float,
    product: bool,
    peaks: Array,
    levels: Array,
    slopes: Array,
    to_images: Array,
    to_weight: Array,
) -> None:
    """Add the gradients of `soft_max`; the weight is ``scale`` if ``product``, else ``shift``.

    With ``d = z - peaks``, the gradient at ``z`` is ``exp(alpha * d) * (levels + slopes * d)``.
    """
    elements, cells = scale.shape
    tile, to_tile = np.empty((cells, WIDTH), scale.dtype), np.empty((cells, WIDTH), scale.dtype)
    given, where = np.empty((3, WIDTH), scale.dtype), np.empty((3, WIDTH), np.uint64)
    for first in range(0, len(images) * len(starts), WIDTH):
        count = _load_tile(images, starts, offsets, first, tile, where)
        to_tile.fill(0)
        for e in range(elements):
            for t in range(WIDTH):
                at = where[0, t], e, where[1, t]
                given[0, t] = peaks[at]
                given[1, t], given[2, t] = (levels[at], slopes[at]) if t < count else (0.0, 0.0)
            peak, level, slope = load(given, 0), load(given, 1), load(given, 2)
            for j in range(cells):
                if shift[e, j] != -np.inf:
                    x, a = load(tile, j), scale[e, j]
                    below = multiply_add(x, a, shift[e, j]) - peak
                    to_z = exp2(below * (alpha * LOG2_E)) * multiply_add(slope, below, level)
                    store(to_tile, j, multiply_add(to_z, a, load(to_tile, j)))
                    to_weight[e, j] += add_up(to_z * x if product else to_z)
        for t in range(count):
            to_pixels = to_images[where[0, t], where[2, t] :]
            for j in range(cells):
                to_pixels[np.uint64(offsets[j])] += to_tile[j, t]
