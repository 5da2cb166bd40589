"""Open with Pillow the formats other than PNG and TIFF, and decode most of them with it."""

import re
from typing import BinaryIO

import cv2
import numpy as np
from imagecodecs import jpeg2k_decode
from PIL import Image, UnidentifiedImageError
from simplejpeg import decode_jpeg

from shapeclf._util.host import ignoring_warnings
from shapeclf.io.decoded import ORIENTATION, X_RESOLUTION, Y_RESOLUTION, Decoded, aspect_of
from shapeclf.io.faults import RefusedError, check_extent

DECODERS = ("JPEG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "JPEG2000")
HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")
LOSSY = ("JPEG", "MPO", "AVIF", "HEIF")
LOST_DATA = re.compile("premature end of data|bad (Huffman|arithmetic) code|instead of RST")


def decode_other(file: BinaryIO, indices: bool, max_side: int | None) -> Decoded:
    """Read a file of one frame, perhaps reduced; with ``indices``, keep a palette's numbers."""
    with ignoring_warnings():
        image = identify(file)
        # The further frames of a phone's MPO are previews and depth maps.
        check_extent(*image.size, image.format != "MPO" and getattr(image, "is_animated", False))
        values, scale = (np.asarray(image), 1) if indices else _pixels(image, file, max_side)
        exif = image.getexif() if "exif" in image.info else {}
        aspect = aspect_of(*image.info.get("jfif_density", image.info.get("dpi", (1, 1))))
        tagged = exif.get(X_RESOLUTION), exif.get(Y_RESOLUTION)
        if aspect == 1 and all(hasattr(one, "denominator") for one in tagged):
            aspect = aspect_of(*map(float, tagged))  # type: ignore[arg-type]
        decoded = Decoded(values, aspect, scale, is_lossy=image.format in LOSSY)
        return decoded.upright(exif.get(ORIENTATION, 1))


def identify(file: BinaryIO) -> Image.Image:
    """`Image.open`, without its limit on pixels and its registry of HEIC, which are the host's."""
    file.seek(0)
    start = file.read(16)
    file.seek(0)
    Image.preinit()
    for name in DECODERS:
        if name not in Image.OPEN:
            Image.init()
        factory, accept = Image.OPEN[name]
        if accept and accept(start) is True:
            try:
                return factory(file, "")
            except SyntaxError:  # How a plugin disowns a file.
                file.seek(0)
    if start[4:11] not in HEIC_BRANDS:
        raise UnidentifiedImageError
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise RefusedError("is HEIC, which needs: pip install 'shapeclf[heic]'") from None
    return HeifImageFile(file, "")


def reduction(long_side: int, max_side: int | None) -> int:
    """The least whole factor that brings a side within ``max_side``."""
    return -(-long_side // max_side) if max_side else 1


def _pixels(image: Image.Image, file: BinaryIO, max_side: int | None) -> tuple[np.ndarray, int]:
    """Give the values, and the factor by which they have been reduced so far."""
    if image.format in ("JPEG2000", "PPM") and image.mode in ("LA", "RGB", "RGBA"):
        file.seek(0)  # Pillow would keep only 8 bits of each colour.
        if image.format == "JPEG2000":
            return jpeg2k_decode(file.read()), 1
        if image.tile[0].codec_name == "ppm" and image.tile[0].args[-1] > 255:  # type: ignore[attr-defined]
            file.seek(image.tile[0].offset)  # type: ignore[attr-defined]
            values = np.frombuffer(file.read(), ">u2", 3 * image.width * image.height)
            return values.reshape(image.height, image.width, 3), 1
    scale, long_side = 1, max(image.size)
    if max_side and long_side > max_side and image.format in ("JPEG", "MPO"):
        wanted = next((s for s in (2, 4) if long_side <= s * max_side), 8)
        image.draft(None, (max(image.width // wanted, 1), max(image.height // wanted, 1)))
        scale = image.decoderconfig[0] if image.decoderconfig else 1  # type: ignore[attr-defined]
    if image.format in ("JPEG", "MPO") and (whole := _jpeg(image, file)) is not None:
        return whole, scale
    image.load()

    if "transparency" in image.info and not image.mode.startswith("I"):
        image = image.convert("RGBA")
    elif image.mode == "P" and (greys := _grey_palette(image)) is not None:
        return cv2.LUT(np.asarray(image), greys), scale
    elif image.mode == "1":
        image = image.convert("L")
    elif image.mode not in ("L", "LA", "RGB", "RGBA", "F") and not image.mode.startswith("I"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if image.mode in ("RGB", "RGBA") and (factor := reduction(max(image.size), max_side)) > 1:
        image, scale = image.reduce(factor), scale * factor  # Spares two copies at full size.
    return np.asarray(image), scale


def _jpeg(image: Image.Image, file: BinaryIO) -> np.ndarray | None:
    """The same pixels as Pillow's, which does not pass on what libjpeg finds to be missing.

    None leaves to Pillow a file that is unusual but whole.
    """
    file.seek(0)
    width, height = image.size
    try:
        space = {"L": "GRAY", "CMYK": "CMYK"}.get(image.mode, "RGB")
        values = decode_jpeg(file.read(), space, min_height=height, min_width=width)
    except ValueError as error:
        if LOST_DATA.search(str(error)):
            raise
        return None
    if image.mode == "CMYK" or values.shape[:2] != (height, width):
        return None
    return values[..., 0] if image.mode == "L" else values


def _grey_palette(image: Image.Image) -> np.ndarray | None:
    """Give the grey of each of 256 indices, unless the palette holds colour."""
    palette = np.frombuffer(bytes(image.getpalette() or ()).ljust(768, b"\0"), np.uint8)
    red, green, blue = (palette[channel::3].tobytes() for channel in range(3))
    return np.frombuffer(red, np.uint8) if red == green == blue else None
