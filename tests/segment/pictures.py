"""Small pictures whose true mask is known."""

import cv2
import numpy as np
from PIL import Image

from shapeclf.synth.draw import draw_shape

KINDS = ("circle", "square", "star", "triangle")


def share(kind, size=200, radius=42, turn=25, centre=None, outline=0):
    centre = None if centre is None else tuple(centre)
    return draw_shape(kind, size, radius, turn, centre, outline) / 255


def paint(under, ink, covered):
    """Lay a grey level or a colour over an image, a level or a colour."""
    covered = covered[..., None] if np.ndim(ink) else covered
    return np.asarray(under) * (1 - covered) + np.asarray(ink) * covered


def blur(image, deviation):
    return cv2.GaussianBlur(image, (0, 0), deviation)


def photo(image, noise=2, seed=0):
    grain = np.random.default_rng(seed).normal(0, noise, image.shape)
    return (image + grain).clip(0, 255).astype(np.uint8)


def saved(pixels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=90)
    return path


def iou(a, b):
    return (a & b).sum() / (a | b).sum()
