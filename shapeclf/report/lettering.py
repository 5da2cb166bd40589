"""Letters and outlines for the pictures that are drawn without matplotlib."""

from functools import cache
from importlib.metadata import distribution

import cv2
import numpy as np
from PIL import ImageFont

from shapeclf.segment.shape import Shape

FRACTION_BITS = 4


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which has far more scripts than Pillow's own font; matplotlib ships it."""
    file = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(file), size)


def draw_outline(
    pixels: np.ndarray, shape: Shape, zoom: float, colour: tuple[int, ...], width: int = 1
) -> None:
    """Outline a shape and its holes on RGB pixels that are ``zoom`` times its image."""
    contours = [contour for piece in shape.pieces for contour in (piece.outline, *piece.holes)]
    lines = [((shape.to_image(contour) + 0.5) * zoom - 0.5) for contour in contours]
    lines = [(line * 2**FRACTION_BITS).astype(np.int32) for line in lines]
    cv2.polylines(pixels, lines, True, colour, width, cv2.LINE_AA, FRACTION_BITS)
