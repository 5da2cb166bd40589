"""Morphology by its definitions, one pixel at a time."""

import math

import numpy as np


def slide(image, shape, reduce):
    height, width = (image.shape[axis] - shape[axis] + 1 for axis in (0, 1))
    return np.array(
        [
            [reduce(image[y : y + shape[0], x : x + shape[1]]) for x in range(width)]
            for y in range(height)
        ]
    )


def binary_erode(image, element):
    return slide(image, element.shape, lambda window: all(window[element]))


def binary_dilate(image, element):
    return slide(image, element.shape, lambda window: any(window[element[::-1, ::-1]]))


def extreme(values, sign, alpha=None):
    """The maximum (sign 1) or minimum (sign -1), soft if alpha is given; 0 for no values."""
    if not values:
        return 0.0
    if alpha is None:
        return max(values) if sign > 0 else min(values)
    shares = [math.exp(sign * alpha * value) for value in values]
    return sum(v * share for v, share in zip(values, shares, strict=True)) / sum(shares)


def cells(window, element):
    pairs = zip(window.ravel().tolist(), element.ravel().tolist(), strict=True)
    return [(f, w) for f, w in pairs if w != -math.inf]


def grey_erode(image, element, alpha=None):
    def reduce(window):
        return extreme([f - w for f, w in cells(window, element)], -1, alpha)

    return slide(image, element.shape, reduce)


def grey_dilate(image, element, alpha=None):
    def reduce(window):
        return extreme([f + w for f, w in cells(window, element[::-1, ::-1])], 1, alpha)

    return slide(image, element.shape, reduce)


def hit_or_miss(image, hit, miss, alpha=None):
    return grey_erode(image, hit, alpha) - grey_dilate(image, miss[::-1, ::-1], alpha)
