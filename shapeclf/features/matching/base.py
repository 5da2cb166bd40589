"""The three questions that every engine answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from shapeclf._util.jit import kernel
from shapeclf.errors import ShapeclfError

TILE = 512  # Windows along each side of the piece of an image that is searched at once.


@dataclass(frozen=True, eq=False)
class Matches:
    """Windows of an image, each with its closest template.

    ``table`` has a row for each: cost from 0 (identical) to 1, x and y of the window's top left
    pixel, and the template's index.
    """

    table: np.ndarray

    def __len__(self) -> int:
        return len(self.table)

    @property
    def cost(self) -> np.ndarray:
        return self.table[:, 0]

    @property
    def x(self) -> np.ndarray:
        return self.table[:, 1].astype(int)

    @property
    def y(self) -> np.ndarray:
        return self.table[:, 2].astype(int)

    @property
    def template(self) -> np.ndarray:
        return self.table[:, 3].astype(int)


def score(cost: np.ndarray, alpha: float) -> np.ndarray:
    """Turn costs into scores, from 255 for a perfect match down towards 0.

    >>> score(np.array([0, 0.1]), alpha=12).round()
    array([255.,  77.])
    """
    return 255 * np.exp(-alpha * cost)


@lru_cache(maxsize=64)
def cell_edges(length: int, grid: int) -> np.ndarray:
    """Cut ``length`` windows into ``grid`` nearly equal runs. The result is shared: keep it as is.

    >>> cell_edges(10, 3)
    array([ 0,  3,  6, 10])
    """
    return np.arange(grid + 1) * length // grid


class Matcher:
    """Matches uint8 ``(count, height, width)`` templates against uint8 grey images.

    A window is a template-sized piece that lies wholly inside the image; there is no padding.
    Where matches are equally good, engines may name different ones.
    """

    def __init__(self, templates: np.ndarray) -> None:
        self.templates = np.ascontiguousarray(templates)

    def best(self, image: np.ndarray, grid: int = 1) -> Matches:
        """Find the best match in each of ``grid`` × ``grid`` cells, row by row."""
        return Matches(self._search(image, grid, -1.0)[0])

    def peaks(self, image: np.ndarray, ceiling: float, spacing: int) -> Matches:
        """Find the matches that cost ``ceiling`` or less, best first.

        A match is left out if a better peak lies less than ``spacing`` from it in both x and y.
        """
        return self.survey(image, ceiling, spacing)[1]

    def survey(self, image: np.ndarray, ceiling: float, spacing: int) -> tuple[Matches, Matches]:
        """Give the best match anywhere and the `peaks`, from one search."""
        best, hits = self._search(image, 1, ceiling)
        if len(hits) > 1:
            order = np.lexsort((hits[:, 1], hits[:, 2], hits[:, 0]))
            hits = hits[order[: _thin(hits, order, np.zeros(image.shape, np.bool_), spacing)]]
        return Matches(best), Matches(hits)

    def map(self, image: np.ndarray) -> np.ndarray:
        """Give the cost of every window's best match, as float32 ``(rows, columns)``."""
        costs = np.empty(self.windows(image), np.float32)
        for top, left, tile in self._tiles(image):
            costs[top : top + TILE, left : left + TILE] = self._map_tile(tile)[0]
        return costs

    def windows(self, image: np.ndarray, grid: int = 1) -> tuple[int, int]:
        """Count the rows and columns of windows, and refuse an image with too few for the grid."""
        if image.ndim != 2 or image.dtype != np.uint8:
            raise ShapeclfError(
                f"Templates are matched against grey uint8 images, not {image.dtype} of shape "
                f"{image.shape}. Convert the image first."
            )
        _, height, width = self.templates.shape
        rows, columns = image.shape[0] - height + 1, image.shape[1] - width + 1
        if rows < grid or columns < grid:
            raise ShapeclfError(
                f"The image is {image.shape[1]}×{image.shape[0]} pixels, but a {width}×{height} "
                f"template on a {grid}×{grid} grid needs {width + grid - 1}×{height + grid - 1}. "
                "Use a larger image, or a smaller template or grid."
            )
        return rows, columns

    def _tiles(self, image: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
        _, height, width = self.templates.shape
        for top in range(0, image.shape[0] - height + 1, TILE):
            for left in range(0, image.shape[1] - width + 1, TILE):
                yield (
                    top,
                    left,
                    image[top : top + TILE + height - 1, left : left + TILE + width - 1],
                )

    def _search(
        self, image: np.ndarray, grid: int, ceiling: float
    ) -> tuple[np.ndarray, np.ndarray]:
        height, width = self.windows(image, grid)
        rows, columns = cell_edges(height, grid), cell_edges(width, grid)
        best = np.empty((grid * grid, 4))
        best[:, 0] = 2  # Worse than any match.
        hits = [
            self._search_tile(tile, top, left, rows, columns, ceiling, best)
            for top, left, tile in self._tiles(image)
        ]
        return best, hits[0] if len(hits) == 1 else np.concatenate(hits)

    def _map_tile(self, tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give every window's lowest cost, and the template that has it."""
        raise NotImplementedError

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
        """Improve each cell's row of ``best``, and return a row for each window within ``ceiling``.

        ``rows`` and ``columns`` are the edges of the cells in the whole image.
        """
        raise NotImplementedError


@kernel()
def _thin(hits: np.ndarray, order: np.ndarray, taken: np.ndarray, spacing: int) -> int:
    """Move the hits that no earlier peak is near to the front of ``order``, and count them."""
    count = 0
    for index in order:
        x, y = int(hits[index, 1]), int(hits[index, 2])
        if taken[y, x]:
            continue
        order[count] = index
        count += 1
        for row in range(max(y - spacing + 1, 0), min(y + spacing, taken.shape[0])):
            for column in range(max(x - spacing + 1, 0), min(x + spacing, taken.shape[1])):
                taken[row, column] = True
    return count
