"""Spoilt copies of an image, on which a good model keeps its answer."""

from collections.abc import Callable

import cv2
import numpy as np

Perturbation = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def shrink(pixels: np.ndarray, factor: float) -> np.ndarray:
    """The image as a camera with fewer pixels would have taken it."""
    size = [max(2, round(side * factor)) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _warp(pixels: np.ndarray, angle: float = 0, zoom: float = 1, move: complex = 0) -> np.ndarray:
    height, width = pixels.shape
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, zoom)
    matrix[:, 2] += move.real * width, move.imag * height
    return cv2.warpAffine(pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _rotate(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return _warp(pixels, angle=random.uniform(0, 360))


def _rescale(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return _warp(pixels, zoom=random.uniform(0.5, 0.8))


def _shift(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return _warp(pixels, move=0.08 * np.exp(2j * np.pi * random.random()))


def _add_noise(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    noise = 16 * random.standard_normal(pixels.shape, np.float32)
    return (pixels + noise).clip(0, 255).astype(np.uint8)


def _occlude(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    background = int(pixels[0, 0])
    y, x = np.nonzero(np.abs(pixels.astype(np.int16) - background) >= np.ptp(pixels) / 2)
    if not len(x):
        return pixels
    toward = random.uniform(0, 2 * np.pi)
    tip = np.argmax(x * np.cos(toward) + y * np.sin(toward))
    radius = round(0.15 * max(np.ptp(x), np.ptp(y)))
    return cv2.circle(pixels.copy(), (int(x[tip]), int(y[tip])), radius, (background,), -1)


PERTURBATIONS: dict[str, tuple[str, Perturbation]] = {
    "rotation": ("turned by any angle", _rotate),
    "scale": ("shrunk to 50–80%", _rescale),
    "shift": ("moved by 8% of the frame", _shift),
    "noise": ("with noise of σ = 16", _add_noise),
    "occlusion": ("with a tip hidden, 15% of the length deep", _occlude),
}
"""By name, what a copy is like and the function that makes one."""
