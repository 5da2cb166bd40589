"""Decode TIFF with tifffile, and turn its samples into upright grey or RGB values."""

import logging
from contextvars import ContextVar
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from shapeclf.io.faults import RefusedError, check_extent
from shapeclf.io.orientation import ORIENTATION, upright

_is_reading = ContextVar("is_reading", default=False)
# Faults are raised and named by the caller. Other users of tifffile keep its log.
logging.getLogger("tifffile").addFilter(lambda _: not _is_reading.get())


def decode_tiff(file: BinaryIO, indices: bool = False) -> np.ndarray:
    """Read the one page of a file; with ``indices``, a palette's numbers are kept as they are."""
    token = _is_reading.set(True)
    try:
        with tifffile.TiffFile(file) as tiff:
            page = tiff.pages.first
            check_extent(page.imagewidth, page.imagelength, tiff.pages.is_multipage)
            if (
                page.samplesperpixel > 4 + (page.photometric == PHOTOMETRIC.SEPARATED)
                or page.imagedepth > 1
            ):
                raise RefusedError("holds a stack of planes. Save each as a file of its own.")
            if (
                not page.dataoffsets
                or max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
                > tiff.filehandle.size
            ):
                raise ValueError("its pixels run past its end")
            values = page.asarray(maxworkers=1)
            values = np.moveaxis(values, 0, -1) if page.axes == "SYX" else values
            values = values if indices else _as_light(values, page)
            return upright(values, page.tags.valueof(ORIENTATION, 1))
    finally:
        _is_reading.reset(token)


def _as_light(values: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    """Values that rise with brightness, whatever the page's photometric interpretation."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and values.ndim == 2:
        colours = (page.colormap >> (8 * (page.colormap.max() > 255))).astype(np.uint8).T
        is_grey = (colours == colours[:, :1]).all()
        return (colours[:, 0] if is_grey else colours)[values.astype(np.intp)]
    if values.dtype == np.uint8 and page.bitspersample in (2, 4):
        values = values * np.uint8(255 // (2**page.bitspersample - 1))
    if page.photometric == PHOTOMETRIC.MINISWHITE and values.ndim == 2:
        return values.max() - values if values.dtype.kind in "if" else ~values
    if page.photometric == PHOTOMETRIC.SEPARATED and values.ndim == 3 and values.shape[2] >= 4:
        paper = 1 - values / np.float32(np.iinfo(values.dtype).max)
        return paper[..., :3] * paper[..., 3:4]
    is_decoded = page.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
    if page.photometric in (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB) and not is_decoded:
        from skimage import color

        if page.photometric == PHOTOMETRIC.YCBCR:
            return color.ypbpr2rgb((values - np.array([0, 128, 128])) / 255)
        signed = values.view(f"i{values.itemsize}")[..., 1:3] / 256 ** (values.itemsize - 1)
        return color.lab2rgb(
            np.dstack([100 * (values[..., 0] / np.iinfo(values.dtype).max), signed])
        )
    return values
