"""Pictures of templates: the average of the shapes that each one matches best."""

from collections.abc import Sequence

import cv2
import numpy as np

from shapeclf.features.templates.sketch import SIDE, placement
from shapeclf.images.shape import Shape

ZOOM = 1.25  # Portrait pixels for each pixel of the canvas.
PORTRAIT = 96
PICTURE = 192
INK = np.array([24, 50, 92])


def about_centres(linear: np.ndarray, source: int, target: int) -> np.ndarray:
    """The 2×3 matrix that applies ``linear`` between the centres of two squares."""
    return np.column_stack([linear, (target - 1) / 2 - linear.sum(axis=1) * (source - 1) / 2])


def chain(second: np.ndarray, first: np.ndarray) -> np.ndarray:
    """One 2×3 matrix after another."""
    return second @ np.vstack([first, (0, 0, 1)])


def paint(
    shapes: Sequence[Shape], poses: np.ndarray, unstretch: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Average shapes, each turned by its 2×2 pose.

    Returns
    -------
    portrait : uint8, (PORTRAIT, PORTRAIT)
    stretch : float32, (2, 2)
        What gives the portrait back the proportions that its shapes have on average.
    """
    total, stretch = np.zeros((PORTRAIT, PORTRAIT)), np.zeros((2, 2))
    for shape, pose in zip(shapes, poses, strict=True):
        matrix, zoom = placement(shape, unstretch)
        posed = chain(about_centres(ZOOM * pose, SIDE, PORTRAIT), matrix)
        total += shape.warp(posed, PORTRAIT, zoom * ZOOM)
        undone = pose @ np.linalg.inv(matrix[:, :2]) @ pose.T
        stretch += undone / np.linalg.norm(undone, 2)
    portrait = np.rint(total * 255 / max(total.max(), 1)).astype(np.uint8)
    return portrait, (stretch / len(shapes) if shapes else np.eye(2)).astype(np.float32)


def draw(portrait: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """A portrait in its own proportions, dark on white, as RGB."""
    matrix = about_centres(stretch * PICTURE / PORTRAIT, PORTRAIT, PICTURE)
    shade = cv2.warpAffine(portrait, matrix, (PICTURE, PICTURE), flags=cv2.INTER_CUBIC) / 255
    return (255 + shade[..., None] * (INK - 255)).astype(np.uint8)


def edges(portrait: np.ndarray) -> list[np.ndarray]:
    """The portrait's outlines, as closed lines of x, y."""
    mask = (portrait > 110).view(np.uint8)
    contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    lines = [contour[:, 0] for contour in contours if len(contour) > 12]
    smooth = [(np.roll(p, 1, axis=0) + p + np.roll(p, -1, axis=0)) / 3 for p in lines]
    return [np.concatenate([line, line[:1]]) for line in smooth]
