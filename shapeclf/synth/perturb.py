"""Spoilt copies of an image, on which a good model keeps its answer."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np


class Photo(NamedTuple):
    """Grey or RGB pixels, and the x, y points of the outline in them unless they are read whole."""

    pixels: np.ndarray
    outline: np.ndarray | None = None

    @property
    def span(self) -> float:
        """The longer side of the shape's box, or of the image."""
        if self.outline is None:
            return max(self.pixels.shape[:2])
        return float(np.ptp(self.outline, axis=0).max())

    @property
    def background(self) -> list[float]:
        """The median colour of the frame."""
        pixels = self.pixels
        frame = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
        return np.atleast_1d(np.median(frame, axis=0)).tolist()


Perturbation = Callable[[Photo, np.random.Generator], np.ndarray]


def shrink(pixels: np.ndarray, factor: float) -> np.ndarray:
    """The image as a camera with fewer pixels would have taken it."""
    size = [max(2, round(side * factor)) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def blur(photo: Photo, share: float) -> np.ndarray:
    """Gaussian blur, whose deviation is a share of the span."""
    return cv2.GaussianBlur(photo.pixels, (0, 0), max(share * photo.span, 0.1))


def _warp(photo: Photo, angle: float = 0, zoom: float = 1, move: complex = 0) -> np.ndarray:
    """Move the whole picture. The frame grows where it would otherwise cut the shape."""
    size = np.array(photo.pixels.shape[1::-1])
    matrix = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), angle, zoom)
    matrix[:, 2] += size * (move.real, move.imag)
    border = cv2.BORDER_REPLICATE
    if (outline := photo.outline) is not None:
        moved, room = outline @ matrix[:, :2].T + matrix[:, 2], 2 + photo.span / 20
        before = np.ceil(room - moved.min(axis=0)).clip(0)
        size = (before + np.maximum(size, moved.max(axis=0) + room)).astype(int)
        matrix[:, 2] += before
        if outline.min() < 1 or np.any(outline.max(axis=0) + 2 > photo.pixels.shape[1::-1]):
            border = cv2.BORDER_CONSTANT  # A shape on the frame would be drawn out in streaks.
    return cv2.warpAffine(
        photo.pixels, matrix, size.tolist(), borderMode=border, borderValue=photo.background
    )


def _rotate(photo: Photo, random: np.random.Generator) -> np.ndarray:
    return _warp(photo, angle=random.uniform(0, 360))


def _rescale(photo: Photo, random: np.random.Generator) -> np.ndarray:
    return _warp(photo, zoom=random.uniform(0.5, 0.8))


def _shift(photo: Photo, random: np.random.Generator) -> np.ndarray:
    return _warp(photo, move=0.08 * np.exp(2j * np.pi * random.random()))


def _add_noise(photo: Photo, random: np.random.Generator) -> np.ndarray:
    noise = 16 * random.standard_normal(photo.pixels.shape, np.float32)
    return (photo.pixels + noise).clip(0, 255).astype(np.uint8)


def _blur(photo: Photo, _: np.random.Generator) -> np.ndarray:
    return blur(photo, 0.02)


def _expose(photo: Photo, random: np.random.Generator) -> np.ndarray:
    return cv2.convertScaleAbs(photo.pixels, alpha=random.choice([0.8, 1.2]))


def occlude(photo: Photo, random: np.random.Generator, depth: float = 0.15) -> np.ndarray:
    """Paint a disc of the background over a tip of the shape, or off the middle of the image."""
    toward = np.exp(2j * np.pi * random.random())
    direction = np.array([toward.real, toward.imag])
    if photo.outline is None:
        tip = np.array(photo.pixels.shape[1::-1]) * (0.5 + 0.35 * direction)
    else:
        tip = photo.outline[np.argmax(photo.outline @ direction)]
    centre, radius = tip.round().astype(int).tolist(), round(depth * photo.span)
    return cv2.circle(photo.pixels.copy(), centre, radius, photo.background, -1)


PERTURBATIONS: dict[str, tuple[str, Perturbation]] = {
    "rotation": ("turned by any angle", _rotate),
    "scale": ("shrunk to 50–80%", _rescale),
    "shift": ("moved by 8% of the frame", _shift),
    "noise": ("with noise of σ = 16", _add_noise),
    "blur": ("blurred by σ = 2% of the length", _blur),
    "exposure": ("a fifth brighter or darker", _expose),
    "occlusion": ("with a tip hidden, 15% of the length deep", occlude),
}
"""By name, what a copy is like and the function that makes one."""
MOVES = ("rotation", "scale", "shift", "occlusion")
"""Those that change the scene, where the others change only how it is photographed."""
