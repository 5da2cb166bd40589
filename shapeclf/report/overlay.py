"""A scene with each object outlined and named."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from shapeclf._util.output import safe_text
from shapeclf.model.prediction import ObjectPrediction
from shapeclf.report.lettering import draw_outline, font

LONGEST_SIDE = 4096
ROOMY_SPAN = 90  # Pixels; scenes of smaller objects are enlarged, to make room for labels.
COLOURS = ("#ffb000", "#4cc3ff", "#3ddc84", "#ff7fbf", "#f0e442", "#b79cff", "#ff7043", "#7ff0e0")
DECLINED = (205, 205, 205)


def overlay(
    pixels: np.ndarray, objects: Sequence[ObjectPrediction], classes: Sequence[str]
) -> Image.Image:
    """Draw each class in a colour of its own, and declined objects in grey."""
    picture = Image.fromarray(pixels)
    usual = float(np.median([max(one.width, one.height) for one in objects] or [ROOMY_SPAN]))
    zoom = min(max(ROOMY_SPAN / usual, 1), LONGEST_SIDE / max(picture.size))
    size = max(round(zoom * picture.width), 1), max(round(zoom * picture.height), 1)
    canvas = np.array(picture.resize(size, reducing_gap=2).convert("RGB"))
    letters = int(max(min(zoom * usual / 5, max(size) / 60), 12))
    for one in objects:
        if one.shape:
            draw_outline(canvas, one.shape, zoom, _colour(one, classes), letters // 16 + 1)

    picture = Image.fromarray(canvas)
    pen, face = ImageDraw.Draw(picture), font(letters)
    for one in objects:
        width, height = face.getlength(text := caption(one)) + 4, 1.25 * letters
        x = max(min(zoom * (one.x + one.width / 2) - width / 2, size[0] - width), 0)
        y = max(zoom * one.y - height - 2, 0)
        pen.rectangle((x, y, x + width, y + height), _colour(one, classes))
        pen.text((x + 2, y), text, "black", face)
    return picture


def caption(one: ObjectPrediction) -> str:
    """An object's number and class, with a question mark when the model declined.

    >>> caption(ObjectPrediction("uncertain", "nut", object=7, cut=True))
    '7 nut? (cut)'
    """
    doubt, cut = "" if one.prediction else "?", " (cut)" if one.cut else ""
    return f"{one.object} {safe_text(one.guess)[:30]}{doubt}{cut}"


def _colour(one: ObjectPrediction, classes: Sequence[str]) -> tuple[int, ...]:
    if one.prediction is None:
        return DECLINED
    index = classes.index(one.prediction)
    turned = f"hsl({index * 137.5 % 360:.0f}, 90%, 68%)"  # The golden angle keeps hues apart.
    return ImageColor.getrgb(COLOURS[index] if index < len(COLOURS) else turned)
