"""The kernel: squared differences between each patch of a part and that of every good part."""

import numpy as np

from shapeclf._util.jit import kernel
from shapeclf.features.deviation.cells import CELL, CELLS, SHIFTS, padded

LANES = 64  # Good parts that are compared at once.


def interleaved(patterns: np.ndarray) -> np.ndarray:
    """Lay ``(parts, channels, rows / 2, columns / 2)`` out by cell, with the parts innermost."""
    parts, channels, rows, columns = patterns.shape
    padded = np.pad(patterns, ((0, -parts % LANES), (0, 0), (0, 0), (0, 0)))
    cut = padded.reshape(-1, LANES, channels, rows // 2, 2, columns // 2, 2)
    cells = np.ascontiguousarray(cut.transpose(0, 3, 5, 2, 4, 6, 1))
    return cells.reshape(*cells.shape[:3], -1)


def distances(memory: np.ndarray, patterns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted sums of squared differences at the best shift, as ``(rows, columns, parts)``.

    ``memory`` is `interleaved`, which pads the parts to a multiple of `LANES`.
    """
    blocks, rows, columns, _ = memory.shape
    least = np.empty((rows - CELLS + 1, columns - CELLS + 1, blocks * LANES), np.float32)
    _distances(memory, padded(patterns) * weights[:, None, None], weights, least)
    return least


@kernel(fastmath=True)
def _distances(
    memory: np.ndarray, planes: np.ndarray, weights: np.ndarray, least: np.ndarray
) -> None:
    blocks, rows, columns, depth = memory.shape
    wide = len(SHIFTS) * LANES
    good = np.empty(depth, np.float32)
    cells = np.zeros((CELLS, wide), np.float32)  # The latest along a row,
    strips = np.zeros((columns, CELLS, wide), np.float32)  # and their sums in the latest rows.
    patch = np.empty(wide, np.float32)
    for block in range(blocks):
        for row in range(rows):
            for column in range(columns):
                stored, cell = memory[block, row, column], cells[column % CELLS]
                for channel, weight in enumerate(weights):
                    start = channel * 4 * LANES
                    source, target = stored[start:], good[start:]
                    for i in range(4 * LANES):
                        target[i] = weight * np.float32(source[i])
                cell[:] = 0
                for shift in range(len(SHIFTS)):
                    y, x = CELL * row + SHIFTS[shift, 0], CELL * column + SHIFTS[shift, 1]
                    total = cell[shift * LANES :]
                    for channel in range(len(planes)):
                        a, b = planes[channel, y, x], planes[channel, y, x + 2]
                        c, d = planes[channel, y + 2, x], planes[channel, y + 2, x + 2]
                        theirs = good[channel * 4 * LANES :]
                        for lane in range(LANES):
                            total[lane] += (
                                (theirs[lane] - a) ** 2
                                + (theirs[lane + LANES] - b) ** 2
                                + (theirs[lane + 2 * LANES] - c) ** 2
                                + (theirs[lane + 3 * LANES] - d) ** 2
                            )
                if column < CELLS - 1:
                    continue
                _add_up(cells, strips[column, row % CELLS])
                if row >= CELLS - 1:
                    _add_up(strips[column], patch)
                    best = least[row - CELLS + 1, column - CELLS + 1, block * LANES :]
                    for lane in range(LANES):
                        lowest = patch[lane]
                        for shift in range(1, len(SHIFTS)):
                            other = patch[shift * LANES + lane]
                            lowest = other if other < lowest else lowest
                        best[lane] = lowest


@kernel(fastmath=True, inline="always")
def _add_up(four: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] = four[0, i] + four[1, i] + four[2, i] + four[3, i]
