"""Template matching as plain loops over rings, sectors and directions."""

import numpy as np


def turned(cells, sectors, mirror):
    """``cells[ring, sector, direction]`` of a shape after an up-down flip and then a turn.

    Directions are counted from the radius; the last channel is the fill, which has none.
    """
    rings, count, channels = cells.shape
    result = np.zeros_like(cells)
    sign = -1 if mirror else 1
    for ring in range(rings):
        for sector in range(count):
            for channel in range(channels):
                direction = channel if channel == channels - 1 else sign * channel % (channels - 1)
                result[ring, (sign * sector + sectors) % count, direction] = cells[
                    ring, sector, channel
                ]
    return result


def best_product(cells, template, mirrors):
    turns = range(cells.shape[1])
    return max(
        (turned(cells, turn, mirror) * template).sum() for turn in turns for mirror in mirrors
    )
