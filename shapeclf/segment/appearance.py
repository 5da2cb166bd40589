"""Tell object from background by a pixel classifier that a collection has taught."""

from typing import Annotated

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.segment.background import frame_of
from shapeclf.segment.windows import as_grey, as_rgb, resized

LOG = np.log(np.arange(256, dtype=np.float32) + 16)  # The offset keeps noise out of the darks.
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [-1 / 2, -1 / 2, 1]], np.float32)
POINTWISE = 6  # So many of the features, the first, ignore a pixel's neighbours.
FEATURES = 11
SURE = 4.0  # Log odds are cut off here, so that an outline lies midway between sure pixels.

Level = Annotated[int, msgspec.Meta(ge=0, le=255)]
Colour = tuple[Level, Level, Level]


class Appearance(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A perceptron with one hidden layer, which gives each pixel's log odds of being object.

    Attributes
    ----------
    side
        Images are reduced to about ``side`` × ``side`` pixels.
    hidden : float32, (units, FEATURES + 1)
    output : float32, (units + 1,)
        The weights of the two layers, each with its bias last.
    frames, objects : float32, (2, 3) and (2, 4)
        The least and greatest `frame_colour` and `object_traits` that it is trusted with.
    object_colour, background_colour
        The median RGB of each, for the description.
    images, masks
        How many images taught it, and how many of those had a true mask.
    """

    side: Annotated[int, msgspec.Meta(ge=16, le=512)]
    hidden: np.ndarray
    output: np.ndarray
    frames: np.ndarray
    objects: np.ndarray
    object_colour: Colour
    background_colour: Colour
    images: Annotated[int, msgspec.Meta(ge=1)]
    masks: Annotated[int, msgspec.Meta(ge=0)]

    def __post_init__(self) -> None:
        units = max(self.output.size - 1, 1)
        for name, shape in {
            "hidden": (units, FEATURES + 1),
            "output": (units + 1,),
            "frames": (2, 3),
            "objects": (2, 4),
        }.items():
            check_array(f"the appearance's {name}", getattr(self, name), np.float32, most=1e6)
            if getattr(self, name).shape != shape or units > 256:
                raise ValueError(f"the array of the appearance's {name} is not of shape {shape}")

    def cover(self, pixels: np.ndarray) -> np.ndarray | None:
        """Map the objects from 0 to 255; None if they or their background are unfamiliar."""
        if not _is_within(frame_colour(pixels), self.frames):
            return None
        features = pixel_features(pixels, self.side)
        odds = log_odds(features, self.hidden, self.output)
        if not _is_within(object_traits(features, odds), self.objects):
            return None
        cover = resized(cv2.convertScaleAbs(odds, alpha=127.5 / SURE, beta=127.5), pixels.shape)
        return cv2.addWeighted(cover, 4, cover, 0, -3 * 127.5)  # Doubt is no soft edge.


def _is_within(values: np.ndarray, bounds: np.ndarray) -> bool:
    return bool(((bounds[0] <= values) & (values <= bounds[1])).all())


def grid_size(size: tuple[int, ...], side: int) -> tuple[int, int]:
    """A height and width in the proportions of ``size``, with about ``side**2`` pixels.

    >>> grid_size((240, 320), 64)
    (55, 74)
    """
    zoom = side / (size[0] * size[1]) ** 0.5
    return max(round(zoom * size[0]), 4), max(round(zoom * size[1]), 4)


def pixel_features(pixels: np.ndarray, side: int) -> np.ndarray:
    """Describe each pixel of a reduced image, as float32 ``(FEATURES + 1, height, width)``.

    In order: log opponent colour less that of the frame's lightest fifth (3 planes); chroma (2);
    the distance to the nearest colour on the frame; that distance and the colour (3), averaged
    over the neighbourhood; fine texture; and 1. Logarithms make all but indifferent to exposure.
    """
    height, width = grid_size(pixels.shape, side)
    fine = resized(pixels, (2 * height, 2 * width))
    logs = cv2.LUT(as_rgb(resized(fine, (height, width))), LOG)
    colour = OPPONENTS @ logs.reshape(-1, 3).T
    frame = frame_of(logs) @ OPPONENTS.T
    white = frame[np.argsort(frame[:, 0])[-len(frame) // 5 :]].mean(axis=0)

    planes = np.empty((FEATURES + 1, height, width), np.float32)
    rows = planes.reshape(FEATURES + 1, -1)
    rows[:3], rows[3:5], rows[-1] = colour - white[:, None], colour[1:], 1
    rows[5] = _log_distance(rows[:3], frame[:: len(frame) // 40 + 1] - white)
    cv2.blur(planes[5], (7, 7), dst=planes[6])
    for channel in range(3):
        cv2.blur(planes[channel], (5, 5), dst=planes[7 + channel])
    texture = np.abs(cv2.Laplacian(cv2.LUT(as_grey(fine), LOG), -1))
    cv2.blur(np.log(resized(texture, (height, width)) + 0.01), (5, 5), dst=planes[10])
    return planes


def _log_distance(colours: np.ndarray, known: np.ndarray) -> np.ndarray:
    """To the nearest known colour, for each column. Lightness counts least, as shade changes it."""
    weights = np.array([0.3, 1, 1], np.float32)
    squares = (-2 * weights * known) @ colours
    squares += ((known * known) @ weights)[:, None]
    return np.log(np.abs(squares.min(axis=0) + weights @ (colours * colours)) + 3e-4)


def frame_colour(pixels: np.ndarray) -> np.ndarray:
    """The log opponent colour of the frame's mean."""
    return OPPONENTS @ LOG[np.array(cv2.mean(as_rgb(frame_of(pixels)[None]))[:3], int)]


def object_traits(features: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """The mean colour of what is taken for object, and the log of its share of the image."""
    inside = (odds > 0).astype(np.float32).ravel()
    count = inside.sum() + 1e-3
    return np.append(features[:3].reshape(3, -1) @ inside / count, np.log(count / inside.size))


def log_odds(features: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Apply a perceptron to planes of features, and smooth its answer."""
    units = hidden @ features.reshape(len(features), -1)
    odds = output[:-1] @ cv2.max(units, 0.0, dst=units) + output[-1]
    return cv2.GaussianBlur(odds.clip(-SURE, SURE).reshape(features.shape[1:]), (3, 3), 0.7)
