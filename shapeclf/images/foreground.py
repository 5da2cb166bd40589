"""Tell what stands out in an image from its background."""

from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

Polarity = Literal["auto", "bright", "dark"]

THUMBNAIL = 96  # The background is estimated at this size.
LEAST_CONTRAST = 8  # Grey levels between a shape and its background.
LEAST_SEPARATION = 4.5  # The same, in deviations of the background; plain noise gives about 2.7.


def find_foreground(pixels: np.ndarray, polarity: Polarity = "auto") -> np.ndarray | None:
    """Map how far each pixel is covered by something other than the background.

    Parameters
    ----------
    pixels : uint8, (height, width) or (height, width, 3)

    Returns
    -------
    uint8, (height, width), or None when nothing stands out
        0 on the background and 255 on objects, with 127.5 on their edges.
    """
    if pixels.ndim == 3 and _is_grey(pixels):
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if pixels.ndim == 2 and (cover := _on_flat_background(pixels, polarity)) is not None:
        return cover
    return _on_uneven_background(pixels, polarity)


def frame_of(image: np.ndarray) -> np.ndarray:
    """The outermost pixels of an image."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _is_grey(pixels: np.ndarray) -> bool:
    sample = _sample(pixels)
    return bool((sample[..., :2] == sample[..., 1:]).all())


def _sample(pixels: np.ndarray) -> np.ndarray:
    stride = max(pixels.shape) // THUMBNAIL + 1
    return pixels[::stride, ::stride]


def _on_flat_background(grey: np.ndarray, polarity: Polarity) -> np.ndarray | None:
    """Masks, drawings and renders: the background is one level, and the darkest or the lightest."""
    low, high = cv2.minMaxLoc(grey)[:2]
    frame = frame_of(grey)
    dark, light = np.count_nonzero(frame == low), np.count_nonzero(frame == high)
    if high - low < LEAST_CONTRAST or dark + light < 0.7 * len(frame):
        return None
    if polarity == "auto":
        middle = (low + high) / 2
        bright = _is_bright_on_dark(_sample(grey) > middle, light / (dark + light))
    else:
        bright = polarity == "bright"
    contrast = cv2.absdiff(grey, np.full_like(grey, low if bright else high))
    # A highlight must not set the level of the whole shape, so Otsu's threshold has a say.
    otsu = cv2.threshold(np.ascontiguousarray(_sample(contrast)), 0, 1, cv2.THRESH_OTSU)[0]
    level = min(high - low, 2.5 * otsu) if otsu >= LEAST_CONTRAST else high - low
    return contrast if level == 255 else cv2.convertScaleAbs(contrast, alpha=255 / level)


def _is_bright_on_dark(light: np.ndarray, light_frame: float) -> bool:
    """The background holds the frame. When that is in doubt, it is what the shape cuts apart."""
    if not 0.2 < light_frame < 0.8:
        return light_frame < 0.5
    height, width = light.shape
    centre = light[height // 4 : height - height // 4, width // 4 : width - width // 4].mean()
    whole = _largest_share(light) - _largest_share(~light)
    return bool((0.5 - light_frame) + whole + 0.5 * (centre - 0.5) > 0)


def _largest_share(mask: np.ndarray) -> float:
    areas = np.bincount(cv2.connectedComponents(mask.view(np.uint8))[1].ravel())[1:]
    return float(areas.max() / areas.sum()) if areas.size else 0.0


def _on_uneven_background(pixels: np.ndarray, polarity: Polarity) -> np.ndarray | None:
    """Photos: take away the lighting, then cut half way up the edges."""
    small = _thumbnail(pixels)
    residual = small - _lighting(small)
    direction = _contrast_direction(residual, polarity)
    contrast = residual @ direction
    background = _fill_behind(small @ direction, contrast > _edge_level(contrast))

    offset = 255 * -direction.clip(max=0).sum()
    grey = cv2.transform(pixels, np.append(direction, offset)[None])
    behind = cv2.resize(cv2.convertScaleAbs(background, beta=offset), grey.shape[::-1])
    contrast = _calm(cv2.subtract(grey, behind, dtype=cv2.CV_16S))

    edge = _edge_level(contrast)
    sample = _sample(contrast)
    inside = contrast[contrast > edge]
    if 2 * edge < LEAST_CONTRAST / 2 or not inside.size:
        return None
    outside = sample[sample <= edge]
    level = _median(inside) - _median(outside)
    if level < LEAST_CONTRAST or level < LEAST_SEPARATION * _deviation(outside):
        return None
    # Shaded objects have dim parts, which a cut half way up their brightest edges would lose.
    dim, bright = _quantile(inside, 0.25), _quantile(inside, 0.9)
    edge = min(edge, max(0.5 * dim * (dim / bright) ** 0.5, 4 * _deviation(outside)))
    return cv2.addWeighted(contrast, 200 / edge, contrast, 0, 127.5 - 200, dtype=cv2.CV_8U)


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    while max(pixels.shape[:2]) > THUMBNAIL and min(pixels.shape[:2]) > 8:
        pixels = cv2.pyrDown(pixels)
    return np.atleast_3d(pixels).astype(np.float32)


def _quantile(values: np.ndarray, share: float) -> float:
    values = values[:: len(values) // 2000 + 1]
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank]) if values.size else 0.0


def _median(values: np.ndarray) -> float:
    return _quantile(values, 0.5)


def _deviation(values: np.ndarray) -> float:
    """A standard deviation that outliers do not move."""
    return 1.48 * _median(np.abs(values - _median(values)))


@lru_cache(maxsize=16)
def _quadratic_terms(height: int, width: int) -> np.ndarray:
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    return np.stack([x**0, x, y, x * x, x * y, y * y], axis=-1).reshape(-1, 6).astype(np.float32)


def _lighting(small: np.ndarray) -> np.ndarray:
    """Fit a quadratic surface to the frame, then to all that agrees with it."""
    height, width, channels = small.shape
    terms, values = _quadratic_terms(height, width), small.reshape(-1, channels)
    frame = frame_of(np.arange(height * width).reshape(height, width))
    surface = np.median(values[frame], axis=0)
    for rows in (frame, frame, slice(None, None, 3), slice(None, None, 3)):
        distance = np.abs(values - surface).sum(axis=1)
        agree = distance[rows] <= 3 * _median(distance[frame]) + 2
        known, seen = terms[rows][agree], values[rows][agree]
        stiffness = np.diag([1e-6, 1e-3, 1e-3, 2e-2, 2e-2, 2e-2]) * (1 + len(known) / 10)
        fit = np.linalg.solve(known.T @ known + stiffness, known.T @ seen)
        surface = terms @ fit.astype(np.float32)
    return surface.reshape(small.shape)


def _contrast_direction(residual: np.ndarray, polarity: Polarity) -> np.ndarray:
    """The mix of channels in which objects rise furthest above the background's own variation."""
    channels = residual.shape[2]
    values = residual.reshape(-1, channels)
    # Edges, since glare and shadow differ from the background too, but gradually.
    weight = _edge_strength(residual).reshape(-1, channels).sum(axis=1) ** 2
    shift = weight @ values / (weight.sum() + 1e-9)
    quiet = values[values @ shift < shift @ shift / 2 + 1e-9]
    spread = quiet.T @ quiet / max(len(quiet), 1)
    direction = np.linalg.solve(spread + (np.trace(spread) + 4) * np.eye(channels), shift)
    if not direction.any():
        direction = np.ones(channels)
    if polarity != "auto" and (direction.sum() > 0) != (polarity == "bright"):
        direction = -direction
    return (direction / np.abs(direction).sum()).astype(np.float32)


def _edge_strength(image: np.ndarray) -> np.ndarray:
    across, down = cv2.Sobel(image, cv2.CV_32F, 1, 0), cv2.Sobel(image, cv2.CV_32F, 0, 1)
    return across * across + down * down


def _edge_level(contrast: np.ndarray) -> float:
    """The level in the middle of the strongest edges."""
    while max(contrast.shape) > 4 * THUMBNAIL and min(contrast.shape) > 8:
        contrast = cv2.resize(contrast, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    weight = _edge_strength(contrast)
    weight *= weight > 0.1 * weight.max()
    return float(np.vdot(weight, contrast.astype(np.float32)) / (weight.sum() + 1e-9))


def _fill_behind(small: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Estimate the background everywhere from the nearest pixels that are clear of objects."""
    clear = 1 - cv2.dilate(objects.view(np.uint8), np.ones((5, 5))).astype(np.float32)
    if not clear.any():
        clear = (~objects).astype(np.float32)
    known = np.dstack([small * clear, clear])
    reach = max(small.shape)
    total = known.mean(axis=(0, 1)) * 1e-4
    for share, weight in ((1 / 8, 1.0), (1 / 2, 0.02)):
        size = (int(reach * share) | 1,) * 2
        total = total + weight * cv2.blur(cv2.blur(known, size), size)
    return (total[..., 0] / (total[..., 1] + 1e-12)).astype(np.float32)


def _calm(contrast: np.ndarray) -> np.ndarray:
    """Smooth as much as the noise calls for."""
    rows = contrast[:: len(contrast) // 16 + 1]
    noise = _deviation(np.diff(rows, axis=1).ravel()) / np.sqrt(2)
    peak = cv2.minMaxLoc(cv2.blur(contrast, (3, 3)))[1]
    if noise <= 0.02 * peak or peak <= 0:
        return contrast
    return cv2.GaussianBlur(contrast, (0, 0), min(0.5 + 5 * noise / peak, 2.0))
