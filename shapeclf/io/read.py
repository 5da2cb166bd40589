"""Read one image: upright, and on one intensity scale whatever its format."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from shapeclf.errors import ShapeclfError
from shapeclf.io import png
from shapeclf.io.faults import MAX_PIXELS, RefusedError, check_extent, fault_of
from shapeclf.io.levels import flatten, to_uint8

DECODERS = ("JPEG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "JPEG2000")
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")

if Image.MAX_IMAGE_PIXELS is not None:  # Pillow refuses twice this number.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2)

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
    """

    pixels: np.ndarray
    scale: float
    values: np.ndarray


def read_image(source: Source, max_side: int | None = None) -> Picture:
    """Read a file, or an array of bool, integers or floats that is grey, RGB or RGBA.

    An image longer than ``max_side`` is reduced by a whole factor, to between half of it and it.

    >>> read_image(np.array([[0, 1], [1, 0]])).pixels
    array([[  0, 255],
           [255,   0]], dtype=uint8)
    >>> read_image(np.zeros((90, 30, 3)), max_side=40).scale
    3.0
    """
    if isinstance(source, str | os.PathLike):
        with _opened(source) as image:
            values, scale = (
                _decode(image, max_side) if isinstance(image, Image.Image) else (image, 1)
            )
            return _finish(values, scale, max_side)
    return _finish(_checked(source), 1, max_side)


def read_labels(source: Source) -> np.ndarray:
    """Read a mask whose pixels are object numbers, 0 for none, as int32 ``(height, width)``.

    Numbers and palette indices are kept as they are. In a colour mask, each colour is a number.

    >>> read_labels(np.array([[0, 300]], np.uint16))
    array([[  0, 300]], dtype=int32)
    """
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        with _opened(source, indices=True) as image:
            if isinstance(image, Image.Image):
                ImageOps.exif_transpose(image, in_place=True)
            values = _checked(image)
    else:
        name, values = "The array", _checked(source)
    if values.ndim == 3:
        if values.shape[2] == 2 or (values[..., :2] == values[..., 1:3]).all():
            values = values[..., 0]
        else:
            values = values[..., :3] @ np.array([1 << 16, 1 << 8, 1])
    if not (values.min() >= 0 and values.max() < 2**31) or (values != values // 1).any():
        raise ShapeclfError(
            f"{name} is not a label mask. Give whole numbers: 0 for the background, 1 and up for "
            "the objects."
        )
    return np.ascontiguousarray(values, np.int32)


def looks_like_image(path: str) -> bool:
    """Tell by its first bytes whether a file is in a format that can be read."""
    try:
        with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
            if not file.read(8).startswith((png.START, *TIFF_STARTS)):
                Image.open(file, formats=DECODERS)
    except (UnidentifiedImageError, ValueError):
        return False
    except (OSError, Image.DecompressionBombError):
        pass  # Reading it will name the fault.
    return True


@contextmanager
def _opened(
    path: str | os.PathLike[str], indices: bool = False
) -> Iterator[Image.Image | np.ndarray]:
    """Open a file of one image within the limit, and name it in any fault while it is decoded."""
    try:
        with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
            yield _identify(file, indices)
    except Exception as error:  # Decoders raise nearly anything on damaged files.
        raise ShapeclfError(f"{os.fspath(path)} {fault_of(error, path)}") from error


def _identify(file: BinaryIO, indices: bool) -> Image.Image | np.ndarray:
    """libpng decodes PNG, tifffile TIFF, and Pillow every other format."""
    start = file.read(12)
    if not start:
        raise RefusedError("is an empty file. Copy or export it again.")
    if start.startswith(png.START):
        file.seek(0)
        return png.decode_png(file.read(), indices)
    if start[:4] in TIFF_STARTS:
        from shapeclf.io.tiff import decode_tiff

        file.seek(0)
        return _checked(decode_tiff(file, indices))
    image = Image.open(file, formats=_heic() if start[4:11] in HEIC_BRANDS else DECODERS)
    # The further frames of a phone's MPO are previews and depth maps.
    many = image.format != "MPO" and getattr(image, "is_animated", False)
    check_extent(*image.size, many)
    return image


def _heic() -> tuple[str, ...]:
    try:
        import pillow_heif
    except ImportError:
        raise RefusedError("is HEIC, which needs: pip install 'shapeclf[heic]'") from None
    pillow_heif.register_heif_opener()
    return ("HEIF", "AVIF")


def _decode(image: Image.Image, max_side: int | None) -> tuple[np.ndarray, int]:
    """Give upright pixels, and the factor by which they have been reduced so far."""
    scale, long_side = 1, max(image.size)
    if max_side and long_side > max_side and image.format in ("JPEG", "MPO"):
        wanted = next((s for s in (2, 4) if long_side <= s * max_side), 8)
        image.draft(None, (max(image.width // wanted, 1), max(image.height // wanted, 1)))
        scale = image.decoderconfig[0] if image.decoderconfig else 1  # type: ignore[attr-defined]
    image.load()
    if "exif" in image.info:
        ImageOps.exif_transpose(image, in_place=True)

    if "transparency" in image.info and not image.mode.startswith("I"):
        image = image.convert("RGBA")
    elif image.mode == "P" and (greys := _grey_palette(image)) is not None:
        return cv2.LUT(np.asarray(image), greys), scale
    elif image.mode == "1":
        image = image.convert("L")
    elif image.mode not in ("L", "LA", "RGB", "RGBA", "F") and not image.mode.startswith("I"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if image.mode in ("RGB", "RGBA") and (factor := _factor(max(image.size), max_side)) > 1:
        image, scale = image.reduce(factor), scale * factor  # Spares two copies at full size.
    return np.asarray(image), scale


def _grey_palette(image: Image.Image) -> np.ndarray | None:
    """Give the grey of each of 256 indices, unless the palette holds colour."""
    palette = np.frombuffer(bytes(image.getpalette() or ()).ljust(768, b"\0"), np.uint8)
    red, green, blue = (palette[channel::3].tobytes() for channel in range(3))
    return np.frombuffer(red, np.uint8) if red == green == blue else None


def _factor(long_side: int, max_side: int | None) -> int:
    return -(-long_side // max_side) if max_side else 1


def _checked(source: object) -> np.ndarray:
    values = np.asarray(source)
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not shaped or not values.size or values.dtype.kind not in "buif":
        raise ShapeclfError(
            f"An array of {values.dtype} with shape {values.shape} is not an image. Give numbers "
            "of shape (height, width), (height, width, 3) or (height, width, 4)."
        )
    return values


def _finish(values: np.ndarray, scale: int, max_side: int | None) -> Picture:
    if values.ndim == 3 and values.shape[2] == 4 and values.dtype == np.uint8:
        colour, alpha = cv2.cvtColor(values, cv2.COLOR_RGBA2RGB), cv2.extractChannel(values, 3)
        pixels = flatten(to_uint8(colour), to_uint8(alpha))
    elif values.ndim == 3 and values.shape[2] != 3:
        colour = values[..., 0] if values.shape[2] == 2 else values[..., :3]
        pixels = flatten(*(np.ascontiguousarray(to_uint8(v)) for v in (colour, values[..., -1])))
    else:
        pixels = to_uint8(values)
    if (factor := _factor(max(pixels.shape[:2]), max_side)) > 1:
        pixels = np.asarray(Image.fromarray(pixels).reduce(factor))
    # Numba compiles a kernel again for a read-only array.
    return Picture(np.require(pixels, requirements=["C", "W"]), float(scale * factor), values)
