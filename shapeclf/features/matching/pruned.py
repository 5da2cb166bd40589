"""The engine that finds exact SSD matches while matching few windows.

The image is searched in blocks, each within one cell. A window is dropped as soon as a lower bound
shows that it neither beats the cell's best so far nor lies within the ceiling:

1. `_pick_windows` looks at its sum, its sum of squares and the sums of its cores;
2. `_bound_windows` compares its principal components with the anchors;
3. `_match_windows` finds the exact SSD, to the arcs of the bank beside the anchors that are left.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from shapeclf._util.jit import helper, kernel
from shapeclf.features.matching.bounds import (
    ANCHORS,
    BASIS_BITS,
    BOUND_BITS,
    COORDINATE_BITS,
    COORDINATES,
    STRIDE,
    Anchors,
    Arcs,
    Cores,
    Moments,
    tabulate,
)
from shapeclf.features.matching.exhaustive import ExhaustiveMatcher
from shapeclf.features.matching.simd import (
    LANES,
    below,
    differ,
    first_bit,
    least,
    lesser,
    load,
    pair_products,
    splat,
    store,
    total,
)

BLOCK = 80  # Windows along each side of a block.
BATCH = 32  # Windows are picked row by row until there are this many.
WINDOW_WORK = 50  # What a window costs before it is matched, in pair products.
OPENCV_WORK = 10  # What OpenCV spends on a window for each template, whatever its size.
SSD, PLACE, TEMPLATE, CEILING, HITS = range(5)  # The items of `Scratch.state`.

# Inner kernels allocate nothing, so they need not count references; and Python never calls them.
inner = helper(forceinline=True)


class Scratch(NamedTuple):
    """Working memory. A window's place is the index of its first pixel in ``pixels``."""

    pixels: np.ndarray  # The block, in rows of STRIDE.
    above: np.ndarray  # The sum of the pixels above each one.
    sums: np.ndarray  # Of each window of the block, in rows of BLOCK.
    squares: np.ndarray
    places: np.ndarray  # Of each window of the batch, as are the next five.
    batch_sums: np.ndarray
    batch_squares: np.ndarray
    coordinates: np.ndarray
    bounds: np.ndarray  # By anchor.
    lowest: np.ndarray
    state: np.ndarray  # The best match so far; the SSD that hits are below, and their number.


class PrunedMatcher(ExhaustiveMatcher):
    """Gives the exact SSD answers for small templates. The full map is left to OpenCV."""

    def __init__(self, templates: np.ndarray) -> None:
        super().__init__(templates, "ssd")
        moments, cores, arcs, anchors = tabulate(self.templates)
        # Numba takes plain tuples from Python several times faster than named ones.
        self._tables = tuple(moments), tuple(cores), tuple(arcs), tuple(anchors)
        # Counted in pair products a window, and supposing that nothing can be pruned.
        self.beats_opencv = WINDOW_WORK + arcs.offsets.size <= OPENCV_WORK * len(templates)

    def _search_tile(
        self,
        tile: np.ndarray,
        top: int,
        left: int,
        rows: np.ndarray,
        columns: np.ndarray,
        ceiling: float,
        best: np.ndarray,
    ) -> np.ndarray:
        tile = np.ascontiguousarray(tile).view()
        tile.flags.writeable = False  # One type of array, so one compilation.
        hits = np.empty((tile.size if ceiling >= 0 else 0, 4))
        count = _search(tile, top, left, rows, columns, float(ceiling), best, hits, *self._tables)
        return hits[:count].copy()


@kernel()
def _search(
    tile: np.ndarray,
    top: int,
    left: int,
    rows: np.ndarray,
    columns: np.ndarray,
    ceiling: float,
    best: np.ndarray,
    hits: np.ndarray,
    moment_items: tuple,
    core_items: tuple,
    arc_items: tuple,
    anchor_items: tuple,
) -> int:
    moments, cores = Moments(*moment_items), Cores(*core_items)
    arcs, anchors = Arcs(*arc_items), Anchors(*anchor_items)
    most = BATCH + BLOCK + 4
    scratch = Scratch(
        np.empty(STRIDE * STRIDE, np.int16),
        np.empty(STRIDE * STRIDE, np.int16),
        np.empty(BLOCK * BLOCK, np.int32),
        np.empty(BLOCK * BLOCK, np.int32),
        np.empty(most, np.int32),
        np.empty(most, np.int32),
        np.empty(most, np.int32),
        np.empty(most * COORDINATES, np.int16),
        np.empty(most * ANCHORS, np.int32),
        np.empty(most, np.int32),
        np.empty(5, np.int32),
    )
    state, unit = scratch.state, 255.0 * 255 * moments.height * moments.width
    state[CEILING] = math.floor(min(ceiling, 1.0) * unit + 1e-6) + 1 if ceiling >= 0 else 0
    state[HITS] = 0
    grid = len(rows) - 1
    for cell in range(grid * grid):
        y0, x0 = max(rows[cell // grid] - top, 0), max(columns[cell % grid] - left, 0)
        y1 = min(rows[cell // grid + 1] - top, tile.shape[0] - moments.height + 1)
        x1 = min(columns[cell % grid + 1] - left, tile.shape[1] - moments.width + 1)
        for y in range(y0, y1, BLOCK):
            for x in range(x0, x1, BLOCK):
                height, width = min(BLOCK, y1 - y), min(BLOCK, x1 - x)
                state[SSD], state[PLACE] = int(best[cell, 0] * unit + 0.5), -1
                first_hit = state[HITS]
                _copy_block(tile, y, x, height, width, moments, scratch.pixels)
                _sum_columns(height, width, moments, scratch)
                _sum_windows(height, width, moments, scratch)
                _search_block(height, width, moments, cores, arcs, anchors, scratch, hits)
                for hit in range(first_hit, state[HITS]):
                    place = int(hits[hit, 1])
                    hits[hit, 0] /= unit
                    hits[hit, 1], hits[hit, 2] = (
                        left + x + place % STRIDE,
                        top + y + place // STRIDE,
                    )
                if state[PLACE] >= 0:
                    best[cell, 0], best[cell, 3] = state[SSD] / unit, state[TEMPLATE]
                    best[cell, 1] = left + x + state[PLACE] % STRIDE
                    best[cell, 2] = top + y + state[PLACE] // STRIDE
    return state[HITS]


@inner
def _copy_block(
    tile: np.ndarray, y: int, x: int, height: int, width: int, moments: Moments, pixels: np.ndarray
) -> None:
    """Copy the pixels under a block's windows, and a few beyond that only fill vectors."""
    span = width + moments.width - 1
    for row in range(height + moments.height - 1):
        start = (y + row) * tile.shape[1] + x
        if start + span + LANES <= tile.size:
            for column in range(0, span, LANES):
                store(pixels, row * STRIDE + column, load(tile, start + column) ^ moments.flip)
        else:
            for column in range(span):
                pixels[row * STRIDE + column] = tile[y + row, x + column] ^ moments.flip


@inner
def _sum_columns(height: int, width: int, moments: Moments, scratch: Scratch) -> None:
    for x in range(0, width + moments.width - 1, LANES):
        above = splat(0)
        for y in range(height + moments.height):
            store(scratch.above, y * STRIDE + x, above)
            above = above + load(scratch.pixels, y * STRIDE + x)


@inner
def _sum_windows(height: int, width: int, moments: Moments, scratch: Scratch) -> None:
    """Slide sixteen windows down at once; nothing changes if a row leaves and its like enters."""
    pixels = scratch.pixels
    for x in range(0, width, LANES):
        sums = squares = splat(0)
        for row in range(moments.height):
            for column in range(moments.width):
                new = load(pixels, row * STRIDE + x + column)
                sums, squares = sums + new, squares + new * new
        store(scratch.sums, x, sums)
        store(scratch.squares, x, squares)
        span = min(LANES, width - x) + moments.width - 1
        middle, last = max(span - LANES, 0) // 2, max(span - LANES, 0)
        for y in range(1, height):
            leaving = (y - 1) * STRIDE + x
            entering = leaving + moments.height * STRIDE
            if (
                differ(load(pixels, leaving), load(pixels, entering))
                | differ(load(pixels, leaving + middle), load(pixels, entering + middle))
                | differ(load(pixels, leaving + last), load(pixels, entering + last))
            ):
                for column in range(moments.width):
                    old, new = load(pixels, leaving + column), load(pixels, entering + column)
                    sums, squares = sums + (new - old), squares + (new - old) * (new + old)
            store(scratch.sums, y * BLOCK + x, sums)
            store(scratch.squares, y * BLOCK + x, squares)


@kernel(inline="always")  # Compiles sooner than as a function of its own.
def _search_block(
    height: int,
    width: int,
    moments: Moments,
    cores: Cores,
    arcs: Arcs,
    anchors: Anchors,
    scratch: Scratch,
    hits: np.ndarray,
) -> None:
    """Visit the rows in a scattered order, which meets a good match early wherever it lies."""
    count: Any = np.int64(0)  # A literal 0 would have each callee compiled twice.
    for turn in range(128):
        y = (turn * 49 + 32) % 128  # Steps of about the golden angle, which reach every row.
        if y < height:
            count = _pick_windows(y, width, count, moments, cores, scratch)
        if count >= BATCH or (count > 0 and (turn == 127 or turn < 3)):
            if anchors.useful:
                _bound_windows(count, moments, anchors, scratch)
            _match_windows(count, arcs, anchors, scratch, hits)
            count = 0


@inner
def _pick_windows(
    y: int, width: int, count: int, moments: Moments, cores: Cores, scratch: Scratch
) -> int:
    """Add to the batch the windows of one row that their sums do not rule out."""
    limit = max(scratch.state[SSD], scratch.state[CEILING])
    size = moments.height * moments.width
    black, white = moments.flat[0], moments.flat[255] - 255 * 255 * size
    flat_level = -1
    for x in range(0, width, LANES):
        sums, squares = load(scratch.sums, y * BLOCK + x), load(scratch.squares, y * BLOCK + x)
        # No pixel is above 255, so w·t is at most 255 times the sum of either.
        left = below(squares - sums * 510, limit - black) & below(squares, limit - white)
        left &= (1 << min(width - x, LANES)) - 1
        for core in range(len(cores.constants)):
            if not left:
                break
            within, place = splat(0), y * STRIDE + x
            for i in range(cores.starts[core], cores.starts[core + 1]):
                top, end = place + cores.columns[i, 0], place + cores.columns[i, 1]
                within = within + (load(scratch.above, end) - load(scratch.above, top))
            left &= below(squares - within * 510, limit - cores.constants[core])
        while left:
            column = x + first_bit(left)
            left &= left - 1
            level = scratch.sums[np.uint64(y * BLOCK + column)]
            square = scratch.squares[np.uint64(y * BLOCK + column)]
            spread = math.sqrt(size * square - level * level)
            if spread == 0:
                cost = moments.flat[level // size]
                if cost >= limit or (level == flat_level and cost >= scratch.state[CEILING]):
                    continue
                flat_level = level
            level_gap = level - min(max(level, moments.least_sum), moments.most_sum)
            spread_gap = spread - min(max(spread, moments.least_spread), moments.most_spread)
            slot = np.uint64(count)
            scratch.places[slot] = y * STRIDE + column
            scratch.batch_sums[slot], scratch.batch_squares[slot] = level, square
            count += level_gap * level_gap + spread_gap * spread_gap < size * limit
    return count


@inner
def _bound_windows(count: int, moments: Moments, anchors: Anchors, scratch: Scratch) -> None:
    """Find each window's coordinates, and from them its lower bound at every anchor."""
    pixels, places, coordinates = scratch.pixels, scratch.places, scratch.coordinates
    shift = BASIS_BITS - COORDINATE_BITS
    for spare in range(count, count + 3):
        places[spare] = 0
    for i in range(0, count, 4):  # Four windows share each read of the basis.
        at_a, at_b, at_c, at_d = places[i], places[i + 1], places[i + 2], places[i + 3]
        a = b = c = d = splat(1 << (shift - 1))
        for pair in range(len(anchors.offsets)):
            offset, start = anchors.offsets[pair], pair * 2 * LANES
            a = a + pair_products(pixels, at_a + offset, anchors.basis, start)
            b = b + pair_products(pixels, at_b + offset, anchors.basis, start)
            c = c + pair_products(pixels, at_c + offset, anchors.basis, start)
            d = d + pair_products(pixels, at_d + offset, anchors.basis, start)
        store(coordinates, i * COORDINATES, a >> shift)
        store(coordinates, (i + 1) * COORDINATES, b >> shift)
        store(coordinates, (i + 2) * COORDINATES, c >> shift)
        store(coordinates, (i + 3) * COORDINATES, d >> shift)

    per_side = 1 / math.sqrt(moments.height * moments.width)
    for i in range(count):
        components = load(coordinates, i * COORDINATES)
        length = math.sqrt(total(components * components)) / 2**COORDINATE_BITS
        brightness, known = scratch.batch_sums[i] * per_side, max(length - anchors.rounding, 0.0)
        rest = math.sqrt(max(scratch.batch_squares[i] - brightness**2 - known**2, 0.0))
        coordinates[i * COORDINATES + LANES] = int(brightness * 2**COORDINATE_BITS + 0.5)
        coordinates[i * COORDINATES + LANES + 1] = int(rest * 2**COORDINATE_BITS + 0.5)
        stray = int(2 * anchors.stray * (length + anchors.rounding)) + 1
        scratch.lowest[i] = (scratch.batch_squares[i] - stray) << BOUND_BITS

    for i in range(count):
        a = load(anchors.constants, 0) + scratch.lowest[i]
        b = load(anchors.constants, LANES) + scratch.lowest[i]
        c = load(anchors.constants, 2 * LANES) + scratch.lowest[i]
        for item in range(0, COORDINATES, 2):
            at, start = i * COORDINATES + item, item * ANCHORS
            a = a + pair_products(coordinates, at, anchors.weights, start)
            b = b + pair_products(coordinates, at, anchors.weights, start + 2 * LANES)
            c = c + pair_products(coordinates, at, anchors.weights, start + 4 * LANES)
        store(scratch.bounds, i * ANCHORS, a)
        store(scratch.bounds, i * ANCHORS + LANES, b)
        store(scratch.bounds, i * ANCHORS + 2 * LANES, c)
        scratch.lowest[i] = least(lesser(lesser(a, b), c))


@inner
def _match_windows(
    count: int, arcs: Arcs, anchors: Anchors, scratch: Scratch, hits: np.ndarray
) -> None:
    """Match the batch exactly, starting with its most promising window."""
    state, bounds, bounded = scratch.state, scratch.bounds, anchors.useful
    first = 0
    for i in range(count if bounded else 0):
        first = i if scratch.lowest[i] < scratch.lowest[first] else first
    for turn in range(count):
        i = first if turn == 0 else turn - (turn <= first)
        limit = max(state[SSD], state[CEILING])
        if bounded and scratch.lowest[i] >= limit << BOUND_BITS:
            continue
        left = 1
        if bounded:
            left = 0
            for start in range(0, ANCHORS, LANES):
                left |= below(load(bounds, i * ANCHORS + start), limit << BOUND_BITS) << start
        place, ssd, template, arc = scratch.places[i], limit, -1, 0
        while left:
            anchor = first_bit(left)
            left &= left - 1
            arc = max(arc, anchors.arcs[anchor, 0]) if bounded else 0
            while arc < (anchors.arcs[anchor, 1] if bounded else len(arcs.lengths)):
                costs = load(arcs.lengths, arc * LANES) + scratch.batch_squares[i]
                pairs = arcs.offsets.shape[1]
                for pair in range(pairs):
                    at, start = place + arcs.offsets[np.uint64(arc), pair], arc * pairs + pair
                    costs = costs + pair_products(
                        scratch.pixels, at, arcs.weights, start * 2 * LANES
                    )
                if below(costs, ssd):
                    ssd = least(costs)
                    template = arc * LANES + first_bit(below(costs, ssd + 1))
                arc += 1
        if ssd < state[SSD]:
            state[SSD], state[PLACE], state[TEMPLATE] = ssd, place, template
        if ssd < state[CEILING]:
            hit = state[HITS]
            hits[hit, 0], hits[hit, 1], hits[hit, 3] = ssd, place, template
            state[HITS] += 1
