"""Polar thumbnails of an image, which its flipped, turned, resized and re-saved copies share.

Turning an image shifts the rings of such a thumbnail along, so only the phases of their Fourier
series change; mirroring conjugates them. There are two views. One is centred and scaled on what
stands out from the border. The other is of the whole frame with its colour, for cluttered photos.
Neither depends on the segmenter.

Model files hold `hashes`, so a change to a number here needs a new format.
"""

import hashlib
import math
from functools import cache

import cv2
import numpy as np

RINGS, ANGLES, HARMONICS = 8, 32, 12
SIDE = 48  # Pixels along the image from which the rings are sampled.
HASH_BYTES = 32
VIEWS = 2

_RADII = (np.arange(RINGS) + 0.7) / RINGS
_TURNS = np.arange(ANGLES) * 2 * np.pi / ANGLES
_XS, _YS = (np.outer(_RADII, wave(_TURNS)).astype(np.float32) for wave in (np.cos, np.sin))
_AREAS = (_RADII / _RADII.sum()).astype(np.float32)
_WAVES = np.exp(-1j * np.outer(_TURNS, np.arange(HARMONICS))).astype(np.complex64) / ANGLES
_WAVES[:, 1:] *= math.sqrt(2)  # Each stands for its negative frequency too.


def signature(image: np.ndarray) -> np.ndarray:
    """Sample uint8 grey or RGB pixels: the object in grey, then the frame in red, green and blue.

    >>> signature(np.eye(20, dtype=np.uint8)).shape
    (4, 8, 32)
    """
    small = _reduced(image)
    views = np.empty((4, RINGS, ANGLES), np.uint8)
    views[0] = _object_rings(image, small)
    square = cv2.GaussianBlur(cv2.resize(small, (32, 32)), (5, 5), 1.2)
    frame = cv2.remap(square, 16 * _XS + 15.5, 16 * _YS + 15.5, cv2.INTER_LINEAR)
    views[1:] = frame if frame.ndim == 2 else frame.transpose(2, 0, 1)
    return views


def _reduced(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    if (zoom := SIDE / max(height, width)) >= 1:
        return image
    size = max(round(zoom * width), 1), max(round(zoom * height), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _object_rings(image: np.ndarray, small: np.ndarray, may_crop: bool = True) -> np.ndarray:
    """Rings about the centroid of what differs from the border, out to twice its spread."""
    grey = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    border = np.sort(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
    relief = grey - np.float32(border[len(border) // 2])
    weights = np.square(cv2.GaussianBlur(relief, (3, 3), 0))
    moments = cv2.moments(np.maximum(weights - weights.max() / 20, 0))  # Not faint shading.
    if not (mass := moments["m00"]):
        return np.zeros((RINGS, ANGLES), np.uint8)
    x, y = moments["m10"] / mass, moments["m01"] / mass
    radius = 2 * math.sqrt(max(moments["mu20"] + moments["mu02"], 0) / mass) + 0.1
    if may_crop and small is not image and radius < SIDE / 4:  # It deserves more pixels.
        zoom, reach = max(image.shape[:2]) / SIDE, 1.3 * radius + 1
        top, left = (max(int(zoom * (at + 0.5 - reach)), 0) for at in (y, x))
        crop = image[top : top + int(2 * zoom * reach), left : left + int(2 * zoom * reach)]
        if crop.size:
            return _object_rings(crop, _reduced(crop), may_crop=False)
    smooth = cv2.GaussianBlur(relief, (0, 0), radius / 15, borderType=cv2.BORDER_CONSTANT)
    rings = cv2.remap(smooth, radius * _XS + x, radius * _YS + y, cv2.INTER_LINEAR)
    return cv2.normalize(rings, rings, 0.5, 255.5, cv2.NORM_MINMAX)


def spectra(planes: np.ndarray) -> np.ndarray:
    """The Fourier series of ``(..., RINGS, ANGLES)``, weighted so that distances are kept.

    Gives complex64 ``(..., RINGS, HARMONICS)``, whose length is the root mean square over the disc.
    """
    parts = planes.reshape(-1, ANGLES).astype(np.float32) @ _WAVES.view(np.float32)
    series = parts.view(np.complex64).reshape(*planes.shape[:-1], HARMONICS)
    return series * np.sqrt(_AREAS)[:, None]


def patterns(signatures: np.ndarray, view: int) -> np.ndarray:
    """The `spectra` of one view in grey, with mean 0 and length 1: 0 is the object, 1 the frame."""
    grey = signatures[:, 1:].mean(axis=1, dtype=np.float32) if view else signatures[:, 0]
    series = spectra(grey - (grey.mean(axis=2, dtype=np.float32) @ _AREAS)[:, None, None])
    return series / (np.linalg.norm(series, axis=(1, 2), keepdims=True) + np.float32(0.01))


def hashes(signatures: np.ndarray) -> np.ndarray:
    """A locality-sensitive hash of each view, as uint8 ``(images, VIEWS, HASH_BYTES)``.

    It is a SimHash of the products between rings, which no turn or flip changes. The more alike two
    images are, the fewer bits differ. No phase goes into it, so it cannot give a picture back.
    """
    found = np.empty((len(signatures), VIEWS, HASH_BYTES), np.uint8)
    above = np.triu_indices(RINGS)
    for start, view in np.ndindex(math.ceil(len(signatures) / 1024), VIEWS):
        rows = slice(1024 * start, 1024 * (start + 1))
        series = patterns(signatures[rows], view)[..., 1:]
        # The lowest harmonics are the strongest, and say least about which image this is.
        series /= np.linalg.norm(series, axis=1, keepdims=True) ** 0.6 + np.float32(1e-6)
        products = (series[:, above[0]] * series[:, above[1]].conj()).real
        found[rows, view] = np.packbits(products.reshape(len(series), -1) @ _planes() > 0, axis=1)
    return found


@cache
def _planes() -> np.ndarray:
    """Random signs that are the same under every release of NumPy."""
    count = RINGS * (RINGS + 1) // 2 * (HARMONICS - 1)
    noise = hashlib.shake_128(b"shapeclf").digest(count * HASH_BYTES)
    bits = np.unpackbits(np.frombuffer(noise, np.uint8)).reshape(count, -1)
    return 2 * bits.astype(np.float32) - 1


def differing_bits(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Hamming distance between hashes along the last axis.

    >>> differing_bits(np.uint8([[0, 7]]), np.uint8([[1, 4]]))
    array([3])
    """
    return np.bitwise_count(first ^ second).sum(axis=-1, dtype=int)
