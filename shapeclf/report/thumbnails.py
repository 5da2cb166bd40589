"""Small pictures to embed in a page. They are drawn afresh, so no file's metadata comes along."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from shapeclf.features.templates.portrait import INK
from shapeclf.io.items import Item
from shapeclf.segment.batches import process
from shapeclf.segment.isolate import Isolation

SIDE = 96
SHADES = 64


class Thumbnail(NamedTuple):
    """Data addresses of an image, and of the shape that was isolated from it."""

    image: str | None
    shape: str | None


def address(picture: Image.Image, side: int = SIDE, is_photo: bool = False) -> str:
    """Fit a picture into a square: as JPEG when it is rich in tones, or else as PNG."""
    is_enlarged, file = max(picture.size) < side, io.BytesIO()
    picture = picture.copy()
    picture.thumbnail((side, side))
    if is_photo or (picture.mode == "RGB" and not (picture.getcolors(1024) or is_enlarged)):
        picture.save(file, kind := "jpeg", quality=80)
    else:
        picture.quantize(SHADES, Image.Quantize.FASTOCTREE).save(file, kind := "png")
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def mosaic(pictures: Sequence[np.ndarray], across: int = 16, side: int = 24) -> Image.Image:
    """Tiny RGB pictures in rows, each enlarged in blocks and set apart by white."""
    sheet = Image.new(
        "RGB", (across * (side + 4), -(-len(pictures) // across) * (side + 4)), "white"
    )
    for place, picture in enumerate(pictures):
        tile = Image.fromarray(picture).resize((side, side), Image.Resampling.NEAREST)
        sheet.paste(tile, (place % across * (side + 4) + 2, place // across * (side + 4) + 2))
    return sheet


def thumbnails(isolation: Isolation | None, batch: list[tuple[Item, bool]]) -> list[Thumbnail]:
    """Draw each item's shape, and also its image where that is asked for or there is no shape."""
    return [_thumbnail(isolation, *one) for one in batch]


def _thumbnail(isolation: Isolation | None, item: Item, whole: bool) -> Thumbnail:
    [outcome] = process([item], isolation, list)
    if outcome.error:  # It has been named already.
        return Thumbnail(None, None)
    pixels = outcome.result.image if outcome.result else item.read(4 * SIDE).pixels
    shape = outcome.result if isolation else None
    return Thumbnail(
        address(Image.fromarray(pixels)) if whole or shape is None else None,
        address(_inked(shape.canvas(SIDE, 4))) if shape else None,
    )


def _inked(cover: np.ndarray) -> Image.Image:
    return ImageOps.colorize(Image.fromarray(cover), "white", tuple(INK.tolist()))
