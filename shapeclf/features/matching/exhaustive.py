"""The engine that matches every template at every window, with OpenCV."""

from itertools import pairwise, product
from typing import Literal

import cv2
import numpy as np

from shapeclf._util.jit import kernel
from shapeclf.features.matching.base import Matcher

Cost = Literal["ssd", "sad", "ncc"]


class ExhaustiveMatcher(Matcher):
    """Runs `cv2.matchTemplate` once for each template.

    With pixels from 0 to 1, ``ssd`` is their mean squared difference, ``sad`` their mean absolute
    difference, and ``ncc`` is ``(1 - r) / 2`` for their correlation ``r``, which is 0 on a flat
    window. OpenCV has no ``sad``, so that cost has a loop of its own.
    """

    def __init__(self, templates: np.ndarray, cost: Cost = "ssd") -> None:
        super().__init__(templates)
        self.cost = cost

    def _costs(self, tile: np.ndarray, template: np.ndarray) -> np.ndarray:
        if self.cost == "ssd":
            return cv2.matchTemplate(tile, template, cv2.TM_SQDIFF) / (255**2 * template.size)
        if self.cost == "ncc":
            return (1 - cv2.matchTemplate(tile, template, cv2.TM_CCOEFF_NORMED)) / 2
        sums = np.zeros(self.windows(tile), np.int32)
        _add_absolute_differences(tile, template, sums)
        return sums.astype(np.float32) / (255 * template.size)

    def _map_tile(self, tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tile = np.ascontiguousarray(tile)
        lowest = self._costs(tile, self.templates[0])
        closest = np.zeros(lowest.shape, np.int32)
        for index in range(1, len(self.templates)):
            costs = self._costs(tile, self.templates[index])
            np.copyto(closest, index, where=costs < lowest)
            np.minimum(lowest, costs, out=lowest)
        return np.clip(lowest, 0, 1), closest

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
        costs, closest = self._map_tile(tile)
        cells = product(pairwise((rows - top).clip(0)), pairwise((columns - left).clip(0)))
        for match, ((y0, y1), (x0, x1)) in zip(best, cells, strict=True):
            cell = costs[y0:y1, x0:x1]
            if cell.size and cell.min() < match[0]:
                y, x = np.add(np.unravel_index(cell.argmin(), cell.shape), (y0, x0))
                match[:] = costs[y, x], left + x, top + y, closest[y, x]
        ys, xs = np.nonzero(costs <= ceiling)
        return np.column_stack([costs[ys, xs], left + xs, top + ys, closest[ys, xs]])


@kernel()
def _add_absolute_differences(image: np.ndarray, template: np.ndarray, sums: np.ndarray) -> None:
    for y in range(sums.shape[0]):
        totals = sums[y]
        for row in range(template.shape[0]):
            for column in range(template.shape[1]):
                pixels, level = image[y + row, column:], template[row, column]
                for x in range(len(totals)):
                    totals[x] += np.uint8(max(pixels[x], level) - min(pixels[x], level))
