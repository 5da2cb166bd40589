"""Tell what stands out in an image from its background."""

from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

Polarity = Literal["auto", "bright", "dark"]

THUMBNAIL = 96  # The background is estimated at this size.
LEAST_CONTRAST = 8  # Grey levels between a shape and its background.
LEAST_SEPARATION = 4.5  # The same, in deviations of the background; plain noise gives about 2.7.
STIFFNESS = np.diag(
    [1e-6, 1e-3, 1e-3, 2e-2, 2e-2, 2e-2]
)  # Keeps the lighting from bending unasked.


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
    is_flat = dark + light >= 0.7 * len(frame)
    if high - low < LEAST_CONTRAST or not (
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
    level = _level(cv2.convertScaleAbs(_sample(grey), beta=-background), high - low)
    if level == 255:
        return grey if bright else cv2.bitwise_not(grey)
    return cv2.convertScaleAbs(grey, alpha=255 / level, beta=-background * 255 / level)


def _fills_corners(grey: np.ndarray, frame: np.ndarray, level: float) -> bool:
    """Whether one level holds the corners and long runs of the frame, around a cut shape."""
    if np.count_nonzero(grey[[0, 0, -1, -1], [0, -1, 0, -1]] == level) < 3:
        return False
    is_level = frame == level
    return bool((is_level[2:] & is_level[1:-1] & is_level[:-2]).mean() > 0.25)


def _dim_part(contrast: np.ndarray, floor: float) -> float:
    """The level that a fifth of the objects' insides are under, their edges aside; or infinity."""
    inside = contrast[cv2.erode(contrast, np.ones((3, 3), np.uint8)) > floor]
    return _quantile(inside, 0.2) if inside.size > 8 else np.inf


def _level(contrast: np.ndarray, peak: float) -> float:
    """The contrast that counts as full cover. A highlight or a speck must not set it."""
    if 2 * np.count_nonzero(contrast > int(0.8 * peak)) >= np.count_nonzero(contrast):
        return peak
    otsu = cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)[0]
    usual = _median(contrast[contrast > max(otsu, LEAST_CONTRAST)]) or peak
    return min(
        peak, 1.25 * usual, max(1.25 * _dim_part(contrast, LEAST_CONTRAST), 3 * LEAST_CONTRAST)
    )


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
    small, step = _thumbnail(pixels)
    residual = small - _lighting(small)
    direction = _contrast_direction(residual, polarity)
    rough, mixed = _mix(residual, direction), _mix(small, direction)
    rough_edge = _edge_level(rough)
    background = _fill_behind(mixed, _without_glare(rough, rough > rough_edge / 4))

    # Only where the thumbnail shows something is worth looking at in full.
    x, y, width, height = cv2.boundingRect((mixed - background > rough_edge / 2).view(np.uint8))
    window = np.s_[
        max(y - 4, 0) * step : (y + height + 4) * step,
        max(x - 4, 0) * step : (x + width + 4) * step,
    ]
    offset = 255 * -direction.clip(max=0).sum()
    grey = cv2.transform(pixels[window], np.append(direction, offset)[None])
    back = (
        np.array(
            [[1, 0, window[1].start + (1 - step) / 2], [0, 1, window[0].start + (1 - step) / 2]]
        )
        / step
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    behind = cv2.warpAffine(
        background + offset, back, grey.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    contrast = _calm(cv2.subtract(grey, behind, dtype=cv2.CV_32F))
    if (edge := _threshold(contrast)) is None:
        return None
    cover = np.zeros(pixels.shape[:2], np.uint8)
    cover[window] = cv2.addWeighted(contrast, 200 / edge, contrast, 0, 127.5 - 200, dtype=cv2.CV_8U)
    return cover


def _threshold(contrast: np.ndarray) -> float | None:
    """The level that parts objects from a background at 0, if any stand clear of its grain."""
    edge = _edge_level(contrast)
    inside, sample = contrast[contrast > edge], _sample(contrast)
    outside = sample[sample <= edge]
    level, grain = _median(inside) - _median(outside), _deviation(outside)
    if edge < LEAST_CONTRAST / 4 or level < max(LEAST_CONTRAST, LEAST_SEPARATION * grain):
        return None
    # Shaded objects have dim parts, which a cut half way up their brightest edges would lose.
    dim, bright = _quantile(inside, 0.25), _quantile(inside, 0.9)
    grain = min(grain, _deviation(frame_of(contrast)))
    dimmest = _dim_part(np.ascontiguousarray(sample), max(5 * grain, edge / 5))
    return min(edge, max(min(0.5 * dim * (dim / bright) ** 0.5, 0.6 * dimmest), 4 * grain))


def _thumbnail(pixels: np.ndarray) -> tuple[np.ndarray, int]:
    """A float32 copy with a channel axis, and how many pixels wide each of its own is."""
    step = 1
    while max(pixels.shape[:2]) > THUMBNAIL and min(pixels.shape[:2]) > 8:
        pixels, step = _halved(pixels), 2 * step
    return np.atleast_3d(pixels).astype(np.float32), step


def _halved(image: np.ndarray) -> np.ndarray:
    height, width = (side // 2 for side in image.shape[:2])
    return cv2.resize(
        image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
    )


def _mix(image: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return (image.reshape(-1, len(direction)) @ direction).reshape(image.shape[:2])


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
    rows = np.concatenate([frame, np.arange(0, len(values), 5)])
    known, seen, total = terms[rows], values[rows], np.ones(channels, np.float32)
    fit = np.zeros((len(STIFFNESS), channels), np.float32)
    fit[0] = [_median(channel) for channel in seen[: len(frame)].T]
    for count in (len(frame), len(frame), len(rows), len(rows)):
        distance = np.abs(seen[:count] - known[:count] @ fit) @ total
        agree = distance <= 3 * _median(distance[: len(frame)]) + 2
        trusted = known[:count].T * agree
        normal = trusted @ known[:count] + STIFFNESS * (1 + np.count_nonzero(agree) / 10)
        fit = np.linalg.solve(normal, trusted @ seen[:count]).astype(np.float32)
    return (terms @ fit).reshape(small.shape)


def _contrast_direction(residual: np.ndarray, polarity: Polarity) -> np.ndarray:
    """The mix of channels in which objects rise furthest above the background's own variation."""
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
        contrast = _halved(contrast)
    weight = _edge_strength(contrast)
    weight *= weight > 0.1 * weight.max()
    return float(np.vdot(weight, contrast) / (weight.sum() + 1e-9))


def _without_glare(contrast: np.ndarray, raised: np.ndarray) -> np.ndarray:
    """Drop what is raised but joins the background without any edge in between."""
    strength = _edge_strength(contrast)
    strongest, bend = strength.max(), cv2.Laplacian(contrast, cv2.CV_32F) ** 2
    # Glare may slope as steeply as a dim edge does, but it slopes evenly.
    is_even = cv2.dilate(bend, np.ones((3, 3), np.uint8)) < 3e-4 * strongest
    smooth = (strength < np.where(is_even, 0.04, 0.008) * strongest).view(np.uint8)
    regions = cv2.connectedComponents(smooth, connectivity=4)[1].ravel()
    is_object = np.bincount(regions, raised.ravel()) > 0.5 * np.bincount(regions)
    is_object[0] = True  # The edges themselves.
    return raised & is_object[regions].reshape(raised.shape)


def _fill_behind(small: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Estimate the background everywhere from the nearest pixels that are clear of objects."""
    clear = 1 - cv2.dilate(objects.view(np.uint8), np.ones((5, 5))).astype(np.float32)
    if not clear.any():
        clear = (~objects).astype(np.float32)
    known = np.dstack([small * clear, clear])
    reach = max(small.shape)
    total = 1e-4 * np.array(cv2.mean(known)[:2], np.float32)
    for share, weight in ((1 / 8, 1.0), (1 / 2, 0.02)):
        size = (int(reach * share) | 1,) * 2
        total = total + weight * cv2.blur(cv2.blur(known, size), size)
    return total[..., 0] / (total[..., 1] + 1e-12)


def _calm(contrast: np.ndarray) -> np.ndarray:
    """Smooth as much as the noise calls for."""
    rows = contrast[:: len(contrast) // 16 + 1]
    noise = _deviation(np.diff(rows, axis=1).ravel()) / np.sqrt(2)
    peak = cv2.minMaxLoc(cv2.blur(contrast, (3, 3)))[1]
    if noise <= 0.02 * peak or peak <= 0:
        return contrast
    return cv2.GaussianBlur(contrast, (0, 0), min(0.5 + 5 * noise / peak, 2.0))
