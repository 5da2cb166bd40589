"""What a decoder gives: a file's numbers, and what its tags say of them."""

from typing import NamedTuple

import numpy as np

from shapeclf.io.faults import RefusedError

ORIENTATION, X_RESOLUTION, Y_RESOLUTION = 274, 282, 283  # Tags that TIFF and Exif share.
SQUARE = 1.02  # Pixels that are less oblong than this are square, but for rounding.
MOST_OBLONG = 16  # Past this, one of the two tags was never filled in.


class Decoded(NamedTuple):
    """Upright values: grey, grey and alpha, RGB or RGBA.

    Attributes
    ----------
    aspect
        The width of a pixel over its height.
    scale
        The factor by which the decoder has reduced the image.
    is_negative
        Whether the lowest value is white.
    is_lossy
        Whether the slightest differences may be the work of compression.
    """

    values: np.ndarray
    aspect: float = 1.0
    scale: int = 1
    is_negative: bool = False
    is_lossy: bool = False

    def upright(self, orientation: int) -> "Decoded":
        """Undo an orientation from 1 to 8, as Exif numbers them.

        >>> [Decoded(np.array([[1, 2]])).upright(number).values.tolist() for number in (6, 2)]
        [[[1], [2]], [[2, 1]]]
        """
        if orientation not in range(2, 9):
            return self
        values, aspect = self.values, self.aspect
        if orientation > 4:
            values, aspect = values.swapaxes(0, 1), 1 / aspect
        down, across = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
        return self._replace(values=values[::down, ::across], aspect=aspect)

    @property
    def stretch(self) -> tuple[float, float]:
        """The factors across and down that make pixels square, and lose none."""
        return max(self.aspect, 1.0), max(1 / self.aspect, 1.0)

    @property
    def square_size(self) -> tuple[int, int]:
        """The width and height after that `stretch`."""
        across, down = self.stretch
        return round(self.values.shape[1] * across), round(len(self.values) * down)


def aspect_of(across: float, down: float) -> float:
    """The `Decoded.aspect` of so many pixels to a unit of length, across and down.

    >>> aspect_of(200, 100), aspect_of(300, 299), aspect_of(72, 0)
    (0.5, 1.0, 1.0)
    """
    if not (across > 0 and down > 0):
        return 1.0
    return down / across if SQUARE < max(across / down, down / across) <= MOST_OBLONG else 1.0


def check_channel(channel: int | None, count: int) -> int:
    """Give the index of a channel that is numbered from 1, or say how to choose one."""
    if channel is None:
        raise RefusedError(f"is a stack of {count} channels. Pick one with --channel 1 to {count}.")
    if not 1 <= channel <= count:
        raise RefusedError(f"has {count} channels, so no channel {channel}. Give 1 to {count}.")
    return channel - 1


def one_channel(values: np.ndarray, channel: int | None) -> np.ndarray:
    """Pick from the last axis. Without a ``channel``, or with only one there, nothing changes."""
    if channel is None or values.ndim != 3 or values.shape[2] == 1:
        return values
    return values[..., check_channel(channel, values.shape[2])]
