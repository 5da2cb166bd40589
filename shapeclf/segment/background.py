"""Estimate what an image would show without its objects."""

from functools import lru_cache

import cv2
import numpy as np

from shapeclf.segment.windows import enlarged

STIFFNESS = np.diag([1e-6, 1e-3, 1e-3, 2e-2, 2e-2, 2e-2])  # A ridge on each term of the lighting.


def frame_of(image: np.ndarray) -> np.ndarray:
    """The outermost pixels of an image."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def quantile(values: np.ndarray, share: float) -> float:
    """A quantile of at most 2,000 evenly spaced values; 0 if there are none."""
    values = values[:: len(values) // 2000 + 1]
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank]) if values.size else 0.0


def deviation(values: np.ndarray) -> float:
    """The median absolute deviation, scaled to estimate a standard deviation."""
    return 1.48 * quantile(np.abs(values - quantile(values, 0.5)), 0.5)


def fill_behind(
    image: np.ndarray, clear: np.ndarray, finest: float = 1 / 8, step: int = 1, scales: int = 8
) -> np.ndarray:
    """Interpolate the background from its known pixels, by normalised convolution.

    Parameters
    ----------
    image : (height, width) or (height, width, 3)
    clear : (height, width)
        From 0 to 1: how far each pixel shows the background. Not all 0.
    finest
        The narrowest window, as a share of the longer side. Windows four times as wide take
        over wherever it holds no clear pixel.
    step
        How many times smaller than ``image`` the result is.
    scales
        The most widths of window to use.

    Returns
    -------
    float32, with the channels of ``image``

    >>> fill_behind(np.array([[5, 5, 99, 5]]), np.array([[1, 1, 0, 1]])).round()
    array([[5., 5., 5., 5.]], dtype=float32)
    """
    clear = clear.astype(np.float32)
    known = cv2.merge([*(plane.astype(np.float32) * clear for plane in cv2.split(image)), clear])
    if step > 1:
        known = cv2.copyMakeBorder(known, 0, step, 0, step, cv2.BORDER_REPLICATE)
        known = cv2.resize(known, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    total: np.ndarray = np.zeros(known.shape, np.float32)
    weight = 1.0
    for _ in range(scales):
        size = (int(max(known.shape[:2]) * finest) | 1,) * 2
        total += weight * cv2.blur(cv2.blur(known, size), size)
        finest, weight = 4 * finest, weight / 50
        if finest >= 1:
            break
    total += weight / 4 * np.array(cv2.mean(known)[: known.shape[2]], np.float32)
    behind = total[..., :-1] / np.maximum(total[..., -1:], 1e-30)
    return behind if image.ndim == 3 else behind[..., 0]


def background_of(pixels: np.ndarray, clear: np.ndarray, finest: float) -> np.ndarray:
    """`fill_behind` as uint8 pixels, worked out at a small size."""
    step = max(clear.shape) // 96 + 1
    small = cv2.convertScaleAbs(fill_behind(pixels, clear, finest, step))
    return enlarged(small, step, (0, 0, clear.shape[1], len(clear)))


def fit_lighting(small: np.ndarray) -> np.ndarray:
    """Fit a quadratic surface by trimmed least squares: to the frame, then to all that agrees."""
    height, width, channels = small.shape
    terms, values = _quadratic_terms(height, width), small.reshape(-1, channels)
    frame = frame_of(np.arange(height * width).reshape(height, width))
    rows = np.concatenate([frame, np.arange(0, len(values), 5)])
    known, seen, total = terms[rows], values[rows], np.ones(channels, np.float32)
    fit = np.zeros((len(STIFFNESS), channels), np.float32)
    fit[0] = [quantile(channel, 0.5) for channel in seen[: len(frame)].T]
    for count in (len(frame), len(frame), len(rows), len(rows)):
        distance = np.abs(seen[:count] - known[:count] @ fit) @ total
        agree = distance <= 3 * quantile(distance[: len(frame)], 0.5) + 2
        trusted = known[:count].T * agree
        normal = trusted @ known[:count] + STIFFNESS * (1 + np.count_nonzero(agree) / 10)
        fit = np.linalg.solve(normal, trusted @ seen[:count]).astype(np.float32)
    return (terms @ fit).reshape(small.shape)


@lru_cache(maxsize=16)
def _quadratic_terms(height: int, width: int) -> np.ndarray:
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    return np.stack([x**0, x, y, x * x, x * y, y * y], axis=-1).reshape(-1, 6).astype(np.float32)
