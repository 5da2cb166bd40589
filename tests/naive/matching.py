"""Template matching as its definitions read."""

import numpy as np


def costs(image, templates, cost="ssd"):
    """The cost of every template at every window, as (rows, columns, templates)."""
    count, height, width = templates.shape
    patterns = templates.reshape(count, -1).astype(float)
    result = np.empty((image.shape[0] - height + 1, image.shape[1] - width + 1, count))
    for y in range(result.shape[0]):
        for x in range(result.shape[1]):
            window = image[y : y + height, x : x + width].ravel().astype(float)
            if cost == "ssd":
                result[y, x] = ((window - patterns) ** 2).sum(1) / (255**2 * window.size)
            elif cost == "sad":
                result[y, x] = abs(window - patterns).sum(1) / (255 * window.size)
            elif window.min() == window.max():
                result[y, x] = 0.5
            else:
                result[y, x] = (1 - np.corrcoef(window, patterns)[0, 1:]) / 2
    return result


def cells(table, grid):
    """The lowest cost in each cell, row by row."""
    rows, columns = table.shape[:2]
    return [
        table[
            row * rows // grid : (row + 1) * rows // grid,
            column * columns // grid : (column + 1) * columns // grid,
        ].min()
        for row in range(grid)
        for column in range(grid)
    ]


def peaks(table, ceiling, spacing):
    """The x, y and template of each peak, best first."""
    lowest = table.min(2)
    found = []
    for cost, y, x in sorted((cost, y, x) for (y, x), cost in np.ndenumerate(lowest)):
        if cost <= ceiling and all(max(abs(x - u), abs(y - v)) >= spacing for u, v, _ in found):
            found.append((x, y, table[y, x].argmin()))
    return found
