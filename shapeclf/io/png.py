"""Decode PNG with libpng, which keeps all 16 bits and checks every checksum of the pixels."""

import logging
import struct
import zlib
from collections.abc import Iterator

import cv2
import numpy as np
from imagecodecs import png_decode
from PIL import Image

from shapeclf._util.host import ignoring_warnings
from shapeclf.io.decoded import ORIENTATION, Decoded, aspect_of
from shapeclf.io.faults import check_extent

START = b"\x89PNG\r\n\x1a\n"
GREY, PALETTE = 0, 3  # Colour types.
RAMP = bytes(range(256))
LOGGER = logging.getLogger("imagecodecs")


def decode_png(data: bytes, indices: bool = False) -> Decoded:
    """Read upright values; with ``indices``, a palette's numbers are kept as they are."""
    chunks = list(_chunks(memoryview(data)))
    for name, chunk in chunks:  # libpng checks the pixels, but would pass over a bad tRNS.
        if name != b"IDAT" and zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            raise ValueError("a checksum fails")
    body = {name: chunk[8:-4] for name, chunk in chunks}
    width, height, depth, colour = struct.unpack_from(">IIBB", body[b"IHDR"])
    check_extent(width, height, many=sum(name == b"fcTL" for name, _ in chunks) > 1)

    # Other chunks change no value, and libpng warns of many harmless ones.
    header, kept = bytes(chunks[0][1]), [b"PLTE", b"tRNS", b"IDAT", b"IEND"]
    palette = bytes(body.get(b"PLTE", b""))
    is_grey = b"tRNS" not in body and palette[::3] == palette[1::3] == palette[2::3]
    if as_indices := colour == PALETTE and (indices or is_grey):  # libpng would give RGB.
        fields = header[4:17] + bytes([GREY]) + header[18:21]
        header, kept = header[:4] + fields + struct.pack(">I", zlib.crc32(fields)), kept[2:]
    with ignoring_warnings(LOGGER):
        values = png_decode(b"".join([START, header, *(c for name, c in chunks if name in kept)]))
    if as_indices or (indices and colour == GREY and depth < 8):
        step = 255 // (2**depth - 1)  # libpng stretches shallow greys.
        levels = (RAMP if indices else palette[::3]).ljust(256, b"\0")[: 2**depth]
        if levels != RAMP[::step]:
            values = cv2.LUT(values, np.frombuffer(levels, np.uint8).repeat(step)[:256])
    density = body.get(b"pHYs")
    decoded = Decoded(values, aspect_of(*struct.unpack_from(">II", density)) if density else 1.0)
    if b"eXIf" not in body:
        return decoded
    with ignoring_warnings():
        (exif := Image.Exif()).load(bytes(body[b"eXIf"]))
        return decoded.upright(exif.get(ORIENTATION, 1))


def _chunks(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's name, and the whole of it: length, name, content and checksum."""
    start, name = len(START), b""
    while start + 8 <= len(data) and name != b"IEND":
        length, name = struct.unpack_from(">I4s", data, start)
        yield name, data[start : (start := start + length + 12)]
