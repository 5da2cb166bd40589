"""Bring pixels of any depth, with or without transparency, onto the scale 0 to 255."""

import cv2
import numpy as np

DEPTHS = (1, 8, 10, 12, 14, 16)  # Bits that masks and cameras really use.
OVERSHOOT = 0.5  # Noise and filters push floats on the scale 0 to 1 this far past its ends.
FLAT = 16  # Grey levels; less than this is no contrast.
DARKEST_CUTOUT = 160  # Black in a cut-out becomes this, to stay apart from its black background.


def to_uint8(values: np.ndarray) -> np.ndarray:
    """Scale by the fewest usual bits that hold the values; stretch values that fit no such scale.

    Values that are not finite count as the lowest.

    >>> to_uint8(np.array([[0, 1]])), to_uint8(np.array([[0, 2048, 4095]], np.uint16))
    (array([[  0, 255]], dtype=uint8), array([[  0, 128, 255]], dtype=uint8))
    """
    if values.dtype == np.bool_:
        return values.astype(np.uint8) * np.uint8(255)
    if values.dtype == np.uint8:
        return values if values.max() > 1 else values * np.uint8(255)
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        values = np.where(finite, values, values[finite].min() if finite.any() else 0)
    black, white = _black_and_white(float(values.min()), float(values.max()), values.dtype.kind)
    scaled = np.subtract(values, black, dtype=np.result_type(values, np.float32))
    scaled *= 255 / (white - black)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def _black_and_white(low: float, high: float, kind: str) -> tuple[float, float]:
    if kind == "f":
        if low >= -OVERSHOOT and high <= 1 + OVERSHOOT:
            return 0, 1
        if low >= 0 and FLAT < high <= 255:
            return 0, 255
    elif low >= 0 and high < 2 ** DEPTHS[-1]:
        return 0, next(2**bits - 1 for bits in DEPTHS if high < 2**bits)
    return low, high if high > low else low + 1


def flatten(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Merge uint8 grey or RGB pixels with their transparency, so that the shape stays visible.

    Where all that shows is one colour, the shape is the transparency itself. A cut-out of several
    colours is lightened and put on black. A mostly opaque picture is continued by its background.

    >>> flatten(np.zeros((1, 3), np.uint8), alpha=np.array([[0, 255, 0]], np.uint8))
    array([[  0, 255,   0]], dtype=uint8)
    """
    low, high = cv2.minMaxLoc(alpha)[:2]
    if high - low < FLAT:
        return colour
    shown = cv2.compare(alpha, np.full_like(alpha, (low + high) // 2), cv2.CMP_GT)
    if cv2.meanStdDev(colour, mask=shown)[1].max() < 1:
        return alpha
    frame = np.concatenate([shown[0], shown[-1], shown[:, 0], shown[:, -1]])
    if frame.mean() > 127 or cv2.mean(shown)[0] > 0.8 * 255:
        background = np.median(colour[shown > 0], axis=0)
    else:
        background = np.zeros(1)
        colour = cv2.convertScaleAbs(colour, alpha=1 - DARKEST_CUTOUT / 255, beta=DARKEST_CUTOUT)
    weight = alpha * np.float32(1 / high)
    return cv2.blendLinear(colour, np.full_like(colour, background), weight, 1 - weight)
