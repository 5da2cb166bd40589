"""Find out whether the background alone gives the class away."""

from collections.abc import Sequence

import cv2
import numpy as np

from shapeclf.features.appearance import close_up
from shapeclf.segment.shape import Shape
from shapeclf.train.samples import Samples
from shapeclf.train.splits import Split

SHRINKAGE = 0.1


def backgrounds(shapes: Sequence[Shape]) -> np.ndarray:
    """The colour and grain around each shape, well clear of it: quartiles of four channels."""
    rows = np.zeros((len(shapes), 12), np.float32)
    for row, shape in zip(rows, shapes, strict=True):
        seen = close_up(shape)
        near = cv2.dilate(seen.cover, np.ones((5, 5), np.uint8))
        hull = cv2.convexHull(points) if (points := cv2.findNonZero(near)) is not None else None
        is_clear = (near if hull is None else cv2.fillPoly(near, [hull], (255,))) == 0
        if is_clear.any():
            grain = np.abs(cv2.Laplacian(seen.grey, cv2.CV_32F))
            colours = np.broadcast_to(np.atleast_3d(seen.pixels), (*grain.shape, 3))
            values = np.sort(np.column_stack([colours[is_clear], grain[is_clear]]), axis=0)
            row[:] = np.log(4 + values[np.arange(1, 4) * len(values) // 4]).ravel()
    return rows


def background_verdicts(samples: Samples, trials: Sequence[Split]) -> np.ndarray:
    """Whether linear discriminant analysis of the background gets each checked row right."""
    rows, labels, right = samples.encode(backgrounds, False), samples.labels, []
    for fit, check in trials:
        present, own, counts = np.unique(labels[fit], return_inverse=True, return_counts=True)
        means = np.array([rows[fit][own == label].mean(axis=0) for label in range(len(present))])
        covariance = np.cov((rows[fit] - means[own]).T, bias=True)
        ridge = SHRINKAGE * np.diag(covariance.diagonal()) + 1e-4 * np.eye(len(covariance))
        axes = np.linalg.solve(covariance + ridge, means.T)
        scores = rows[check] @ axes - (means * axes.T).sum(axis=1) / 2 + np.log(counts)
        right.append(present[scores.argmax(axis=1)] == labels[check])
    return np.concatenate(right)


def beats_chance(right: np.ndarray, labels: np.ndarray) -> bool:
    """Whether verdicts end half the mistakes of naming the commonest class, beyond doubt.

    >>> beats_chance(np.arange(100) < 90, np.arange(100) % 2)
    True
    """
    chance = np.bincount(labels).max() / len(labels)
    error = np.sqrt(chance * (1 - chance) / len(labels))
    return bool(right.mean() - chance > max((1 - chance) / 2, 3 * error))
