"""The slow twin of the kernel that compares patches."""

import numpy as np


def distances(goods, part, weights):
    """``goods`` hold every other pixel; a patch is 16 pixels, one every 4, shifted by up to 1."""
    _, rows, columns = part.shape
    least = np.full((rows // 4 - 3, columns // 4 - 3, len(goods)), np.inf)
    for row, column, good in np.ndindex(least.shape):
        ys, xs = 4 * row + np.arange(0, 16, 2), 4 * column + np.arange(0, 16, 2)
        theirs = goods[good][:, ys // 2][:, :, xs // 2].astype(float)
        for down in (-1, 0, 1):
            for across in (-1, 0, 1):
                ours = part[:, (ys + down).clip(0)][:, :, (xs + across).clip(0)]
                total = (((ours - theirs) * weights[:, None, None]) ** 2).sum()
                least[row, column, good] = min(least[row, column, good], total)
    return least
