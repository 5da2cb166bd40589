"""Bring pixels of any depth, with or without transparency, onto the scale 0 to 255."""

import cv2
import numpy as np

DEPTHS = (1, 8, 10, 12, 14, 16)  # Bits that masks and cameras really use.
OVERSHOOT = 0.5  # Noise and filters push floats on the scale 0 to 1 this far past its ends.
FLAT = 16  # Grey levels; less than this is no contrast.
FAINT = 8  # Grey levels; two values so close are the numbers of a mask.
NO_DATA = 1e30  # Floats beyond this stand for missing values.
HOT = 16  # Pixels in clusters, beside any lone ones, that a camera's faults may account for.
DARKEST_CUTOUT = 160  # Black in a cut-out becomes this, to stay apart from its black background.


def to_uint8(values: np.ndarray) -> np.ndarray:
    """Put values `on_scale`, unless that would hide an edge which stands clear of their noise.

    They are then stretched from their lowest to their highest, hot and dead pixels aside.

    >>> to_uint8(np.array([[1, 2]], np.uint8)), to_uint8(np.array([[0.001, 0.02]]))
    (array([[  0, 255]], dtype=uint8), array([[  0, 255]], dtype=uint8))
    """
    if values.dtype == np.uint8:
        row = values[len(values) // 2, :: values.shape[1] // 16 + 1].tobytes()
        if max(row) - min(row) >= FLAT:  # As in nearly every image, which then costs nothing.
            return values
    pixels = on_scale(values)
    if not _may_hide(values, pixels):
        return pixels
    if max(high - low for low, high in map(_ends, cv2.split(pixels))) >= FLAT:
        return pixels
    planes = np.atleast_3d(_finite(values))
    planes = np.ascontiguousarray(planes, np.result_type(planes, np.float32).newbyteorder("="))
    low, high = np.array([_ends(planes[..., n]) for n in range(planes.shape[2])]).T
    if not (span := (high - low).max()):
        return pixels
    shares = ((planes.clip(low, high) - low) / span).astype(np.float32)
    if not _has_edge(shares[..., (high - low).argmax()]):
        return pixels
    return np.rint(255 * shares).astype(np.uint8).reshape(values.shape)


def _may_hide(values: np.ndarray, pixels: np.ndarray) -> bool:
    """A quick test that nearly every image fails. 8 bits pass only as a mask, or near black."""
    if values.dtype == np.bool_:
        return False
    if values.dtype == np.uint8:
        low, high = int(pixels.min()), int(pixels.max())
        if 0 < high - low < FAINT and not ((pixels > low) & (pixels < high)).any():
            return True
        return low < min(high, FLAT) and int(np.count_nonzero(pixels >= FLAT)) <= _spared(pixels)
    down, across = (side // HOT for side in pixels.shape[:2])
    if not down * across:
        return True
    # In the means of such blocks, hot pixels account for no more than FLAT.
    whole = pixels[: down * HOT, : across * HOT]
    means = cv2.resize(whole, (across, down), interpolation=cv2.INTER_AREA)
    return all(high - low < 2 * FLAT for low, high, _, _ in map(cv2.minMaxLoc, cv2.split(means)))


def _ends(plane: np.ndarray) -> tuple[float, float]:
    """The lowest and highest values, but for lone pixels and a `HOT` few."""
    if plane.size < HOT**2:
        return float(plane.min()), float(plane.max())
    plane = _without_lone(plane)
    spared = _spared(plane)
    if plane.dtype == np.uint8:
        below = cv2.calcHist([plane], [0], None, [256], [0, 256]).cumsum(dtype=float)
        low, high = np.searchsorted(below, [spared + 1, below[-1] - spared])
        return float(low), float(high)
    ranked = np.sort(plane, axis=None)
    return float(ranked[spared]), float(ranked[-1 - spared])


def _spared(pixels: np.ndarray) -> int:
    return min(HOT, pixels.size // HOT**2)


def _without_lone(plane: np.ndarray) -> np.ndarray:
    """Bring each pixel within the range of its neighbours, which keeps lines and corners."""
    around = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
    return cv2.min(cv2.max(plane, cv2.erode(plane, around)), cv2.dilate(plane, around))


def _has_edge(plane: np.ndarray) -> bool:
    """Whether there is a step, and not only the noise or shading of an empty frame."""
    if min(plane.shape) < HOT:
        return True
    specks = (plane - _without_lone(plane)).std()  # Sparse photons.
    noise = max(np.abs(plane[:, 3:] - plane[:, :-3]).mean(), specks)
    smooth = cv2.blur(plane, (5, 5))
    window = np.ones((max(min(plane.shape) // 24, 7),) * 2, np.uint8)
    step = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, window).max()
    return bool(step > 2.5 * noise and step > np.ptp(smooth) / 3)


def _finite(values: np.ndarray) -> np.ndarray:
    """Missing values count as the lowest, or as lower still where the rest are all the same."""
    if values.dtype.kind != "f" or (known := np.abs(values) < np.float32(NO_DATA)).all():
        return values
    rest = values[known]
    if not rest.size or rest.min() == rest.max():
        return known.astype(np.float32)
    return np.where(known, values, rest.min())


def on_scale(values: np.ndarray) -> np.ndarray:
    """Scale by the fewest usual bits that hold the values; stretch values that fit no such scale.

    >>> on_scale(np.array([[0, 1]])), on_scale(np.array([[0, 2048, 4095]], np.uint16))
    (array([[  0, 255]], dtype=uint8), array([[  0, 128, 255]], dtype=uint8))
    """
    if values.dtype == np.bool_:
        return values.astype(np.uint8) * np.uint8(255)
    if values.dtype == np.uint8:
        return values if values.max() > 1 else values * np.uint8(255)
    low, high = float(values.min()), float(values.max())
    if not -NO_DATA < low <= high < NO_DATA:
        return on_scale(_finite(values))
    black, white = _black_and_white(low, high, values.dtype.kind)
    if values.dtype == np.uint16:
        return cv2.convertScaleAbs(values, alpha=255 / white).reshape(values.shape)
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
