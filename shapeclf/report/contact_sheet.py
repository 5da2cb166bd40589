"""One picture of what isolation found in many images."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from shapeclf.images.shape import Shape

TILE, CAPTION, ACROSS = 128, 16, 5
MOST = 200  # Images on a sheet.
OUTLINE = (255, 140, 0)


def tile(shape: Shape) -> np.ndarray:
    """The image with the shape outlined, beside the shape as matching sees it; RGB."""
    picture = Image.fromarray(shape.image).convert("RGB")
    fitted = np.array(ImageOps.contain(picture, (TILE, TILE)))
    zoom = max(fitted.shape[:2]) / max(picture.size)
    contours = [contour for piece in shape.pieces for contour in (piece.outline, *piece.holes)]
    lines = [(16 * ((shape.to_image(c) + 0.5) * zoom - 0.5)).astype(np.int32) for c in contours]
    cv2.polylines(fitted, lines, True, OUTLINE, 1, cv2.LINE_AA, 4)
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
        pen.text((x, y + TILE + 2), caption[-48:], "black")
    return sheet
