"""Decode TIFF with tifffile, and turn its samples into upright grey or RGB values."""

import math
import re
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from shapeclf._util.host import ignoring_warnings
from shapeclf.io.decoded import (
    ORIENTATION,
    X_RESOLUTION,
    Y_RESOLUTION,
    Decoded,
    aspect_of,
    check_channel,
    one_channel,
)
from shapeclf.io.faults import FRAMES, RefusedError, check_extent
from shapeclf.io.levels import DEPTHS

MOST_PAGES = 1024
COLOURS = {
    **dict.fromkeys((PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE), 1),
    **dict.fromkeys((PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB), 3),
    PHOTOMETRIC.MASK: 1,
    PHOTOMETRIC.SEPARATED: 4,
}
"""The samples of a pixel that hold its colour. Any others are alpha, or further channels."""
JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def decode_tiff(file: BinaryIO, indices: bool = False, channel: int | None = None) -> Decoded:
    """Read a file's one image; with ``indices``, a palette's numbers are kept as they are."""
    with ignoring_warnings(tifffile.logger()), TiffFile(file, _multifile=False) as tiff:
        page, values = _plane(tiff, channel)
        is_negative = page.photometric == PHOTOMETRIC.MINISWHITE and not indices
        values = _samples(values, page) if channel is None else one_channel(values, channel)
        values = values if indices else _as_light(values, page)
        decoded = Decoded(values, _aspect(page), 1, is_negative, page.compression in JPEG)
        return decoded.upright(page.tags.valueof(ORIENTATION, 1))


def _plane(tiff: TiffFile, channel: int | None) -> tuple[TiffPage, np.ndarray]:
    """The only page or that of a channel, and its values with their samples last."""
    pages = _full_pages(tiff)
    page, count = pages[0], len(pages)
    # Large stacks are written with the tags of their first plane alone.
    if count > 1 or page.is_stk or re.search(r'images=|"truncated"', page.description):
        count = _count_channels(tiff, pages, channel)
    index = check_channel(channel, count) if count > 1 else 0
    page = pages[index] if index < len(pages) else page
    _check_page(page, tiff.filehandle.size)
    if index < len(pages):
        values = page.asarray(maxworkers=1)
    else:
        tiff.filehandle.seek(page.dataoffsets[0] + index * page.nbytes)
        values = tiff.filehandle.read_array(f"{tiff.byteorder}{page.dtype.char}", page.size)  # type: ignore[union-attr]
        values = values.reshape(page.shape)
    return page, np.moveaxis(values, 0, -1) if page.axes == "SYX" else values


def _full_pages(tiff: TiffFile) -> list[TiffPage]:
    """Leave out what is marked as a preview, an overview or a transparency mask."""
    if (count := len(tiff.pages)) > MOST_PAGES:
        raise RefusedError(FRAMES)
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if not count or any(tiff.filehandle.read(tiff.tiff.offsetsize)):
        raise ValueError("a page is missing")
    pages = [tiff.pages.first, *(tiff.pages[number].aspage() for number in range(1, count))]
    if all(page.is_reduced for page in pages):  # The image itself may hang under its preview.
        pages += [page.aspage() for page in islice(pages[0].pages or (), MOST_PAGES)]
    full = [page for page in pages if not page.is_reduced and not page.is_mask]
    return full or [max(pages, key=lambda page: page.size)]


def _count_channels(tiff: TiffFile, pages: list[TiffPage], channel: int | None) -> int:
    """Count a file's planes, unless they are depths, times or unlike images."""
    first, series = pages[0], max(tiff.series, key=lambda one: one.size)
    axes = {axis for axis, size in zip(series.axes, series.shape, strict=True) if size > 1}
    axes -= set("YXS")
    count = max(len(pages), series.size // first.size if first.is_contiguous else 1)
    if count == 1:
        return 1
    if "C" in axes and len(axes) > 1:
        raise RefusedError(
            "is a stack of channels at several depths or times. Save each depth and time as a "
            "file of its own, and pick a channel with --channel."
        )
    is_plain = first.samplesperpixel == 1 and all(page.shape == first.shape for page in pages)
    if not is_plain or len(axes) > 1 or axes - set("CEQI") or count * first.size % series.size:
        raise RefusedError(FRAMES)
    if channel is None and not axes & set("CE"):
        raise RefusedError(f"{FRAMES} If they are channels, pick one with --channel 1 to {count}.")
    return count


def _check_page(page: TiffPage, file_size: int) -> None:
    check_extent(page.imagewidth, page.imagelength * -(-page.samplesperpixel // 5), False)
    if page.imagedepth > 1:
        raise RefusedError("holds a stack of planes. Save each as a file of its own.")
    if page.photometric not in COLOURS or page.dtype is None or page.dtype.kind == "c":
        raise NotImplementedError("its samples are neither grey nor colour")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise NotImplementedError(f"compression {int(page.compression)}")
    ends = list(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    if not ends or max(ends) > file_size:
        raise ValueError("its pixels run past its end")
    if not page.is_contiguous and len(ends) < math.prod(page.chunked):
        raise ValueError("some of its strips are missing")


def _samples(values: np.ndarray, page: TiffPage) -> np.ndarray:
    """Keep the colour and any alpha. Grey with further channels is a stack."""
    colours = COLOURS[PHOTOMETRIC(page.photometric)]
    if values.ndim == 2 or values.shape[2] <= colours:
        return values
    kinds = page.extrasamples or [EXTRASAMPLE.UNASSALPHA] * (values.shape[2] == 4 == colours + 1)
    alphas = [colours + n for n, kind in enumerate(kinds) if kind != EXTRASAMPLE.UNSPECIFIED][:1]
    used = [n for n in range(colours, values.shape[2]) if np.ptp(values[..., n].astype(float))]
    # Writers tag any fourth channel as alpha, but true alpha is opaque somewhere.
    opaque = [2**bits - 1 for bits in (*DEPTHS, 32)]
    is_false = values.itemsize > 1 and any(
        values[..., n].max() not in opaque for n in alphas if n in used
    )
    if is_false or (colours == 1 and set(used) - set(alphas)):
        check_channel(None, values.shape[2])
    kept = [*range(colours), *(n for n in alphas if n in used)]
    return values[..., 0] if kept == [0] else values[..., kept]


def _as_light(values: np.ndarray, page: TiffPage) -> np.ndarray:
    """Grey or RGB, and any alpha, from whatever the page's photometric interpretation is."""
    if values.dtype == np.uint8 and page.bitspersample in (2, 4) and page.colormap is None:
        values = values * np.uint8(255 // (2**page.bitspersample - 1))
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = (page.colormap >> (8 * (page.colormap.max() > 255))).astype(np.uint8).T
        colours = colours[:, :1] if (colours == colours[:, :1]).all() else colours
        planes = np.atleast_3d(values)
        light = colours[planes[..., 0].astype(np.intp)]
        return np.dstack([light, planes[..., 1:]]) if values.ndim == 3 else light
    is_decoded = page.compression in JPEG and page.photometric == PHOTOMETRIC.YCBCR
    if values.ndim == 2 or is_decoded or page.photometric <= PHOTOMETRIC.RGB:
        return values
    shares = values / np.float32(1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max)
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return np.dstack([(1 - shares[..., :3]) * (1 - shares[..., 3:4]), shares[..., 4:]])
    from skimage import color

    if page.photometric == PHOTOMETRIC.YCBCR:
        light = color.ypbpr2rgb(shares[..., :3] - np.array([0, 128, 128]) / 255)
    elif values.dtype.kind == "f":
        light = color.lab2rgb(values[..., :3])
    else:
        signed = values.view(f"i{values.itemsize}")[..., 1:3] / 256 ** (values.itemsize - 1)
        light = color.lab2rgb(np.dstack([100 * shares[..., 0], signed]))
    return np.dstack([light, shares[..., 3:]])


def _aspect(page: TiffPage) -> float:
    """From the resolution tags, or else from the sizes that OME gives in one unit."""
    ratios: Any = [page.tags.valueof(tag) for tag in (X_RESOLUTION, Y_RESOLUTION)]
    is_given = all(isinstance(ratio, tuple) and len(ratio) == 2 and ratio[1] for ratio in ratios)
    aspect = aspect_of(*(above / below for above, below in ratios)) if is_given else 1.0
    sizes = dict(re.findall(r'PhysicalSize(\w+)="([^"]+)"', page.parent.pages.first.description))
    if aspect == 1 and {"X", "Y"} <= sizes.keys() and sizes.get("XUnit") == sizes.get("YUnit"):
        return aspect_of(float(sizes["Y"]), float(sizes["X"]))
    return aspect
