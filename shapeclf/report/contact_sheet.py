"""One picture of what isolation found in many images, the doubtful first."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from shapeclf.report.lettering import draw_outline, font
from shapeclf.segment.settings import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import as_rgb, resized

TILE, CAPTION, ACROSS = 128, 30, 5
MOST = 200  # Images on a sheet.
OUTLINE, WARNING = (255, 140, 0), (190, 30, 30)
DOUBTS = (
    "error",
    "blank",
    "fills the frame",
    "unlike the others",
    "several objects",
    "tiny",
    "in pieces",
    "cut by the frame",
)
"""Reasons to look at an image, the gravest first."""


def doubt_about(shape: Shape, isolation: Isolation) -> str | None:
    """The gravest of the `DOUBTS` that a shape raises."""
    x, y, width, height = shape.box or (0, 0, 0, 0)
    left, top, across, down = shape.roi or (0, 0, *shape.image.shape[1::-1])
    sides = sum((x == left, y == top, x + width == left + across, y + height == top + down))
    raised = {
        "fills the frame": sides > 2,
        "unlike the others": isolation.appearance and shape.method not in (None, "appearance"),
        "several objects": shape.objects > 1,
        "tiny": max(width, height) < 3 * isolation.limits.span,
        "in pieces": len(shape.pieces) > 3 and not isolation.drawing,
        "cut by the frame": sides,
    }
    return next((doubt for doubt in DOUBTS if raised.get(doubt)), None)


def rank(doubt: str | None) -> int:
    """Lower for what goes earlier on the sheet."""
    return DOUBTS.index(doubt) if doubt else len(DOUBTS)


def tile(pixels: np.ndarray, shape: Shape | None) -> np.ndarray:
    """An image with its shape outlined, beside the shape as matching sees it; RGB."""
    zoom = TILE / max(pixels.shape[:2])
    fitted = as_rgb(resized(pixels, [max(round(zoom * n), 1) for n in pixels.shape[:2]])).copy()
    if shape:
        draw_outline(fitted, shape, zoom, OUTLINE)
    left = ImageOps.pad(Image.fromarray(fitted), (TILE, TILE), color="gray")
    right = shape.canvas(TILE, 6) if shape else np.zeros((TILE, TILE), np.uint8)
    return np.hstack([np.asarray(left), cv2.cvtColor(right, cv2.COLOR_GRAY2RGB)])


def contact_sheet(tiles: Sequence[tuple[np.ndarray | None, str, str | None]]) -> Image.Image:
    """Lay out tiles, each with its name and its doubt; an unreadable image has no tile."""
    width, height = 2 * TILE + 8, TILE + CAPTION + 8
    size = min(len(tiles), ACROSS) * width, -(-len(tiles) // ACROSS) * height
    sheet = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(sheet)
    for index, (pixels, name, doubt) in enumerate(tiles):
        x, y = index % ACROSS * width + 4, index // ACROSS * height + 4
        pen.rectangle((x, y, x + 2 * TILE - 1, y + TILE - 1), "lightgray")
        if pixels is not None:
            sheet.paste(Image.fromarray(pixels), (x, y))
        pen.text((x, y + TILE + 2), name[-38:], "black", font(11))
        if doubt:
            pen.text((x, y + TILE + 16), doubt, WARNING, font(11))
    return sheet
