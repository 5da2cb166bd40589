"""One picture of what isolation found in many images."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from shapeclf.report.lettering import draw_outline, font
from shapeclf.segment.shape import Shape

TILE, CAPTION, ACROSS = 128, 16, 5
MOST = 200  # Images on a sheet.
OUTLINE = (255, 140, 0)


def tile(shape: Shape) -> np.ndarray:
    """The image with the shape outlined, beside the shape as matching sees it; RGB."""
    picture = Image.fromarray(shape.image)
    zoom = TILE / max(picture.size)
    size = max(round(zoom * picture.width), 1), max(round(zoom * picture.height), 1)
    fitted = np.array(picture.resize(size, reducing_gap=2).convert("RGB"))
    draw_outline(fitted, shape, zoom, OUTLINE)
    left = ImageOps.pad(Image.fromarray(fitted), (TILE, TILE), color="gray")
    return np.hstack([np.asarray(left), cv2.cvtColor(shape.canvas(TILE, 6), cv2.COLOR_GRAY2RGB)])


def contact_sheet(tiles: Sequence[tuple[np.ndarray | None, str]]) -> Image.Image:
    """Lay out captioned tiles; an image without a shape has None."""
    width, height = 2 * TILE + 8, TILE + CAPTION + 8
    size = min(len(tiles), ACROSS) * width, -(-len(tiles) // ACROSS) * height
    sheet = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(sheet)
    for index, (pixels, caption) in enumerate(tiles):
        x, y = index % ACROSS * width + 4, index // ACROSS * height + 4
        pen.rectangle((x, y, x + 2 * TILE - 1, y + TILE - 1), "lightgray")
        if pixels is not None:
            sheet.paste(Image.fromarray(pixels), (x, y))
        pen.text((x, y + TILE + 2), caption[-38:], "black", font(11))
    return sheet
