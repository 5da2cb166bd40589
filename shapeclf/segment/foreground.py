"""Threshold one image against its own background, with nothing learned."""

from typing import NamedTuple

import cv2
import numpy as np

from shapeclf.segment.background import deviation, fill_behind, fit_lighting, frame_of, quantile
from shapeclf.segment.settings import Limits, Polarity
from shapeclf.segment.windows import SQUARE, as_grey, enlarged, halved, widened

THUMBNAIL = 96  # The background is estimated at this size.


class Foreground(NamedTuple):
    """What stands out in an image.

    ``cover`` is uint8: 0 on the background and 255 on objects, with 127.5 on their edges.
    ``is_flat`` says that the background is a single level.
    """

    cover: np.ndarray
    is_bright: bool
    is_flat: bool


def threshold_contrast(pixels: np.ndarray, polarity: Polarity, limits: Limits) -> Foreground | None:
    """Subtract the background from uint8 grey or RGB pixels, and cut half way up the edges.

    Gives None when nothing stands out.
    """
    if is_grey(pixels):
        pixels = as_grey(pixels)
        if found := _on_flat_background(pixels, polarity, limits.contrast):
            return found
    return _on_uneven_background(pixels, polarity, limits)


def is_grey(pixels: np.ndarray) -> bool:
    """Whether pixels have one channel, or three that are the same."""
    sample = _sample(pixels)
    return pixels.ndim == 2 or bool((sample[..., :2] == sample[..., 1:]).all())


def _sample(pixels: np.ndarray) -> np.ndarray:
    stride = max(pixels.shape) // THUMBNAIL + 1
    return pixels[::stride, ::stride]


def _on_flat_background(grey: np.ndarray, polarity: Polarity, least: float) -> Foreground | None:
    """Masks, drawings and renders: the background is one level, and the darkest or the lightest."""
    low, high = cv2.minMaxLoc(grey)[:2]
    frame = frame_of(grey)
    dark, light = np.count_nonzero(frame == low), np.count_nonzero(frame == high)
    is_flat = dark + light >= 0.7 * len(frame)
    if high - low < least or not (
        is_flat or _fills_corners(grey, frame, low if dark > light else high)
    ):
        return None
    if polarity == "auto" and not is_flat:
        bright = bool(dark > light)
    elif polarity == "auto":
        middle = (low + high) / 2
        bright = _is_bright_on_dark(_sample(grey) > middle, light / (dark + light))
    else:
        bright = polarity == "bright"
    background = low if bright else high
    level = _level(cv2.convertScaleAbs(_sample(grey), beta=-background), high - low, least)
    if level == 255:
        return Foreground(grey if bright else cv2.bitwise_not(grey), bright, True)
    cover = cv2.convertScaleAbs(grey, alpha=255 / level, beta=-background * 255 / level)
    return Foreground(cover, bright, True)


def _fills_corners(grey: np.ndarray, frame: np.ndarray, level: float) -> bool:
    """Whether one level holds the corners and long runs of the frame, around a cut shape."""
    if np.count_nonzero(grey[[0, 0, -1, -1], [0, -1, 0, -1]] == level) < 3:
        return False
    is_level = frame == level
    return bool((is_level[2:] & is_level[1:-1] & is_level[:-2]).mean() > 0.25)


def _dim_part(contrast: np.ndarray, floor: float) -> float:
    """The level that a fifth of the objects' insides are under, their edges aside; or infinity."""
    inside = contrast[cv2.erode(contrast, SQUARE) > floor]
    return quantile(inside, 0.2) if inside.size > 8 else np.inf


def _level(contrast: np.ndarray, peak: float, least: float) -> float:
    """The contrast that counts as full cover. A highlight or a speck must not set it."""
    if 2 * np.count_nonzero(contrast > int(0.8 * peak)) >= np.count_nonzero(contrast):
        return peak
    otsu = cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)[0]
    usual = quantile(contrast[contrast > max(otsu, least)], 0.5) or peak
    return min(peak, 1.25 * usual, max(1.25 * _dim_part(contrast, least), 3 * least))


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


def _on_uneven_background(
    pixels: np.ndarray, polarity: Polarity, limits: Limits
) -> Foreground | None:
    """Photos: take away the lighting, then cut half way up the edges."""
    small, step = _thumbnail(pixels)
    residual = small - fit_lighting(small)
    direction = _contrast_direction(residual, polarity)
    rough, mixed = _mix(residual, direction), _mix(small, direction)
    rough_edge = _edge_level(rough)
    objects = _without_glare(rough, rough > rough_edge / 4)
    clear = ~widened(objects, 2)
    background = fill_behind(mixed, clear if clear.any() else ~objects)

    # Only where the thumbnail shows something is worth looking at in full.
    x, y, width, height = cv2.boundingRect((mixed - background > rough_edge / 2).view(np.uint8))
    window = np.s_[
        max(y - 4, 0) * step : (y + height + 4) * step,
        max(x - 4, 0) * step : (x + width + 4) * step,
    ]
    offset = 255 * -direction.clip(max=0).sum()
    grey = cv2.transform(pixels[window], np.append(direction, offset)[None])
    box = window[1].start, window[0].start, grey.shape[1], len(grey)
    behind = enlarged(background + offset, step, box)
    contrast = _denoised(cv2.subtract(grey, behind, dtype=cv2.CV_32F))
    if (edge := _threshold(contrast, limits)) is None:
        return None
    cover = np.zeros(pixels.shape[:2], np.uint8)
    cover[window] = cv2.addWeighted(contrast, 200 / edge, contrast, 0, 127.5 - 200, dtype=cv2.CV_8U)
    return Foreground(cover, bool(direction.sum() > 0), False)


def _threshold(contrast: np.ndarray, limits: Limits) -> float | None:
    """The level that parts objects from a background at 0, if any stand clear of its grain."""
    edge = _edge_level(contrast)
    inside, sample = contrast[contrast > edge], _sample(contrast)
    outside = sample[sample <= edge]
    level, grain = quantile(inside, 0.5) - quantile(outside, 0.5), deviation(outside)
    if edge < limits.contrast / 4 or level < max(limits.contrast, limits.separation * grain):
        return None
    # Shaded objects have dim parts, which a cut half way up their brightest edges would lose.
    dim, bright = quantile(inside, 0.25), quantile(inside, 0.9)
    grain = min(grain, deviation(frame_of(contrast)))
    dimmest = _dim_part(np.ascontiguousarray(sample), max(5 * grain, edge / 5))
    return min(edge, max(min(0.5 * dim * (dim / bright) ** 0.5, 0.6 * dimmest), 4 * grain))


def _thumbnail(pixels: np.ndarray) -> tuple[np.ndarray, int]:
    """A float32 copy with a channel axis, and how many pixels wide each of its own is."""
    step = 1
    while max(pixels.shape[:2]) > THUMBNAIL and min(pixels.shape[:2]) > 8:
        pixels, step = halved(pixels), 2 * step
    return np.atleast_3d(pixels).astype(np.float32), step


def _mix(image: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return (image.reshape(-1, len(direction)) @ direction).reshape(image.shape[:2])


def _contrast_direction(residual: np.ndarray, polarity: Polarity) -> np.ndarray:
    """Fisher's discriminant: the mix of channels that sets objects furthest from the background."""
    channels = residual.shape[2]
    values = residual.reshape(-1, channels)
    # Edges, since glare and shadow differ from the background too, but gradually.
    weight = (_edge_strength(residual).reshape(-1, channels) @ np.ones(channels, np.float32)) ** 2
    shift = weight @ values / (weight.sum() + 1e-9)
    quiet = values[::3][values[::3] @ shift < shift @ shift / 2 + 1e-9]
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
        contrast = halved(contrast)
    weight = _edge_strength(contrast)
    weight *= weight > 0.1 * weight.max()
    return float(np.vdot(weight, contrast) / (weight.sum() + 1e-9))


def _without_glare(contrast: np.ndarray, raised: np.ndarray) -> np.ndarray:
    """Drop what is raised but joins the background without any edge in between."""
    strength = _edge_strength(contrast)
    strongest, bend = strength.max(), cv2.Laplacian(contrast, cv2.CV_32F) ** 2
    # Glare may slope as steeply as a dim edge does, but it slopes evenly.
    is_even = cv2.dilate(bend, SQUARE) < 3e-4 * strongest
    smooth = (strength < np.where(is_even, 0.04, 0.008) * strongest).view(np.uint8)
    regions = cv2.connectedComponents(smooth, connectivity=4)[1].ravel()
    is_object = np.bincount(regions, raised.ravel()) > 0.5 * np.bincount(regions)
    is_object[0] = True  # The edges themselves.
    return raised & is_object[regions].reshape(raised.shape)


def _denoised(contrast: np.ndarray) -> np.ndarray:
    """Smooth as much as the noise calls for."""
    rows = contrast[:: len(contrast) // 16 + 1]
    noise = deviation(np.diff(rows, axis=1).ravel()) / np.sqrt(2)
    peak = cv2.minMaxLoc(cv2.blur(contrast, (3, 3)))[1]
    if noise <= 0.02 * peak or peak <= 0:
        return contrast
    return cv2.GaussianBlur(contrast, (0, 0), min(0.5 + 5 * noise / peak, 2.0))
