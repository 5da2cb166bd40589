"""Read one image: upright, with square pixels, and on one intensity scale whatever its format."""

import os
import stat
from dataclasses import dataclass
from io import DEFAULT_BUFFER_SIZE
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from shapeclf._util.host import ignoring_warnings
from shapeclf.errors import ShapeclfError
from shapeclf.io import png
from shapeclf.io.decoded import Decoded, one_channel
from shapeclf.io.faults import RefusedError, check_extent, fault_of
from shapeclf.io.levels import flatten, on_scale, to_uint8
from shapeclf.io.pillow import decode_other, identify, reduction

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

Source = str | os.PathLike[str] | np.ndarray
"""A file, or pixels. The records of an IDX file arrive as arrays."""


@dataclass(frozen=True, eq=False)
class Picture:
    """An image as it was read.

    Attributes
    ----------
    pixels : uint8, (height, width) or (height, width, 3)
        Upright and C-contiguous; grey or RGB.
    scale
        Pixels of the original for each of these, along a side.
    values
        The numbers as they were decoded, before they were put on one scale.
    stretch
        The factors, across and down, by which oblong pixels were made square. The original that
        ``scale`` counts in is the stretched one.
    """

    pixels: np.ndarray
    scale: float
    values: np.ndarray
    stretch: tuple[float, float] = (1.0, 1.0)


def read_image(source: Source, max_side: int | None = None, channel: int | None = None) -> Picture:
    """Read a file, or an array of bool, integers or floats that is grey, RGB or RGBA.

    An image longer than ``max_side`` is reduced by a whole factor, to between half of it and it.
    Of an image with several channels, ``channel`` picks one, counting from 1.

    >>> read_image(np.array([[0, 1], [1, 0]])).pixels
    array([[  0, 255],
           [255,   0]], dtype=uint8)
    >>> read_image(np.zeros((90, 30, 3)), max_side=40).scale
    3.0
    """
    decoded = _decode(source, False, max_side, channel)
    pixels = _squared(_light(decoded), decoded, cv2.INTER_LINEAR)
    if (factor := reduction(max(pixels.shape[:2]), max_side)) > 1:
        pixels = np.asarray(Image.fromarray(pixels).reduce(factor))
    # Numba compiles a kernel again for a read-only array.
    pixels = pixels if pixels.flags.carray else pixels.copy()
    return Picture(pixels, float(decoded.scale * factor), decoded.values, decoded.stretch)


def read_labels(source: Source, channel: int | None = None) -> np.ndarray:
    """Read a mask whose pixels are object numbers, 0 for none, as int32 ``(height, width)``.

    Numbers and palette indices are kept as they are. In a colour mask, each colour is a number.
    Where there is no 0, a number that holds most of the frame is the background.

    >>> read_labels(np.array([[0, 300]], np.uint16))
    array([[  0, 300]], dtype=int32)
    """
    decoded = _decode(source, True, None, channel)
    values = decoded.values
    if values.ndim == 3:
        if values.shape[2] == 2 or (values[..., :2] == values[..., 1:3]).all():
            values = values[..., 0]
        else:
            values = values[..., :3] @ np.array([1 << 16, 1 << 8, 1])
    if not (values.min() >= 0 and values.max() < 2**31) or (values != values // 1).any():
        raise ShapeclfError(
            f"{_name(source)} is not a label mask. Give whole numbers: 0 for the background, 1 and "
            "up for the objects."
        )
    ids = _squared(np.ascontiguousarray(values, np.int32), decoded, cv2.INTER_NEAREST)
    if ids.all():
        frame = np.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]])
        if np.mean(frame == (usual := np.median(frame))) > 0.5:
            return np.where(ids == usual, np.int32(0), ids)
    return ids


def looks_like_image(path: str) -> bool:
    """Tell by its first bytes whether a file is in a format that can be read."""
    try:
        with _open(path) as file, ignoring_warnings():
            if not file.read(8).startswith((png.START, *TIFF_STARTS)):
                identify(file)
    except (UnidentifiedImageError, ValueError, RefusedError):
        return False
    except (OSError, Image.DecompressionBombError):
        pass  # Reading it will name the fault.
    return True


def _name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source) or "An empty path"
    return "The array"


def _open(path: str | os.PathLike[str]) -> BinaryIO:
    if not os.fspath(path):
        raise RefusedError("names no image. Give the path of a file.")
    if stat.S_IFMT(os.stat(path).st_mode) not in (stat.S_IFREG, stat.S_IFDIR):  # It may never end.
        raise RefusedError("is a pipe or a device. Save the image as a file.")
    return open(path, "rb", DEFAULT_BUFFER_SIZE)  # Without a size, it asks if this is a terminal.


def _decode(source: Source, indices: bool, max_side: int | None, channel: int | None) -> Decoded:
    if not isinstance(source, str | os.PathLike):
        return Decoded(_checked(source, channel))
    try:
        with _open(source) as file:
            decoded = _decode_file(file, indices, max_side, channel)
        if decoded.aspect != 1:
            check_extent(*decoded.square_size, many=False)
        values = _checked(decoded.values)
        return decoded if values is decoded.values else decoded._replace(values=values)
    except Exception as error:  # Decoders raise nearly anything on damaged files.
        raise ShapeclfError(f"{_name(source)} {fault_of(error, source)}") from error


def _decode_file(
    file: BinaryIO, indices: bool, max_side: int | None, channel: int | None
) -> Decoded:
    """libpng decodes PNG, tifffile TIFF, and Pillow every other format."""
    if not (start := file.read(8)):
        raise RefusedError("is an empty file. Copy or export it again.")
    file.seek(0)
    if start.startswith(TIFF_STARTS):
        from shapeclf.io.tiff import decode_tiff

        return decode_tiff(file, indices, channel)
    if start == png.START:
        decoded = png.decode_png(file.read(), indices)
    else:
        decoded = decode_other(file, indices, max_side)
    return decoded._replace(values=one_channel(decoded.values, channel)) if channel else decoded


def _checked(source: object, channel: int | None = None) -> np.ndarray:
    values = np.asarray(source)
    if channel is not None and values.ndim == 3:
        is_first = len(values) < min(values.shape[1:])
        try:
            values = one_channel(np.moveaxis(values, 0, -1) if is_first else values, channel)
        except RefusedError as error:
            raise ShapeclfError(f"The array {error}") from None
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not shaped or not values.size or values.dtype.kind not in "buif":
        raise ShapeclfError(
            f"An array of {values.dtype} with shape {values.shape} is not an image. Give numbers "
            "of shape (height, width), (height, width, 3) or (height, width, 4)."
        )
    return values


def _light(decoded: Decoded) -> np.ndarray:
    """Grey or RGB from 0 to 255, with any transparency merged in."""
    colour, alpha = decoded.values, None
    if colour.ndim == 3 and colour.shape[2] == 4 and colour.dtype == np.uint8:
        colour, alpha = cv2.cvtColor(colour, cv2.COLOR_RGBA2RGB), cv2.extractChannel(colour, 3)
    elif colour.ndim == 3 and colour.shape[2] != 3:
        colour, alpha = colour[..., 0] if colour.shape[2] == 2 else colour[..., :3], colour[..., -1]
    pixels = on_scale(colour) if decoded.is_lossy else to_uint8(colour)
    pixels = ~pixels if decoded.is_negative else pixels
    if alpha is None:
        return pixels
    return flatten(np.ascontiguousarray(pixels), np.ascontiguousarray(on_scale(alpha)))


def _squared(pixels: np.ndarray, decoded: Decoded, interpolation: int) -> np.ndarray:
    if decoded.aspect == 1:
        return pixels
    return cv2.resize(pixels, decoded.square_size, interpolation=interpolation)
