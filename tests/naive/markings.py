"""Markings as plain loops over sites, pixels and cells."""

import math

import numpy as np


def sample(image, x, y):
    """Bilinear interpolation in ``image[row, column, channel]``, repeating its border."""
    total, last = 0.0, len(image) - 1
    for row in (math.floor(y), math.floor(y) + 1):
        for column in (math.floor(x), math.floor(x) + 1):
            share = (1 - abs(y - row)) * (1 - abs(x - column))
            total = total + share * image[min(max(row, 0), last), min(max(column, 0), last)]
    return total


def votes(pixels, cover, layer, filters):
    """Each site's votes, as ``[site, mirrored, marking]``, with its angle and its radius to 1."""
    step = len(pixels) // layer.side
    small = pixels.reshape(layer.side, step, layer.side, step, -1).mean(axis=(1, 3))
    small = small[..., : filters.shape[-1]]
    reach, middle = layer.side / 2 - layer.patch / 4, (layer.patch - 1) / 2
    found, places = [], []
    for radius in np.arange(layer.stride / 2, reach, layer.stride):
        count = 4 * round(2 * math.pi * radius / layer.stride / 4)
        for index in range(count):
            angle = 2 * math.pi * (index + 0.5) / count
            cos, sin = math.cos(angle), math.sin(angle)
            patch = np.zeros(filters.shape[1:])
            for row, column in np.ndindex(layer.patch, layer.patch):
                along, across = radius + column - middle, row - middle
                x, y = along * cos - across * sin, along * sin + across * cos
                patch[row, column] = sample(
                    small, x + (len(small) - 1) / 2, y + (len(small) - 1) / 2
                )
            patch -= (1 - layer.tone) * patch.mean(axis=(0, 1))
            patch /= math.sqrt((patch**2).sum() / layer.patch**2 + layer.faint)
            if cover is not None:
                y, x = (round(step * radius * k + (len(cover) - 1) / 2) for k in (sin, cos))
                patch *= cover[y, x]
            found.append(
                [
                    [
                        max(sign * (seen * f).sum() - layer.floor, 0)
                        for sign in (1, -1)
                        for f in filters
                    ]
                    for seen in (patch, patch[::-1])
                ]
            )
            places.append((angle, radius / reach))
    return np.array(found), places


def pooled(found, places, layer):
    """Sums of votes, as ``[sector, ring, mirrored, marking]``."""
    cells = np.zeros((layer.sectors, layer.rings, *found.shape[1:]))
    sector = 2 * math.pi / layer.sectors
    for vote, (angle, radius) in zip(found, places, strict=True):
        width = max(0.5 / layer.rings / radius, 0.45 * sector)
        shares = [math.exp(math.cos(angle - s * sector) / width**2) for s in range(layer.sectors)]
        place = min(max(radius * layer.rings - 0.5, 0), layer.rings - 1)
        for s, ring in np.ndindex(layer.sectors, layer.rings):
            cells[s, ring] += vote * max(1 - abs(place - ring), 0) * shares[s] / sum(shares)
    return cells


def best_product(sums, template):
    """The best cosine of the square roots of two sets of sums, over turns and mirroring."""
    cells, template = np.sqrt(sums / sums.sum()), np.sqrt(template / template.sum())
    mirrored = np.array([cells[-sector, :, ::-1] for sector in range(len(cells))])
    return max(
        (np.roll(each, turn, axis=0) * template).sum()
        for each in (cells, mirrored)
        for turn in range(len(cells))
    )
