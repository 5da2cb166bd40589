"""What the page shows of one shape: its tile, its outline, and the evidence for its class."""

import io
from typing import Any

import cv2
import numpy as np
from PIL import Image

from shapeclf.model.explain import explain
from shapeclf.segment.batches import Outcome
from shapeclf.segment.isolate import WORKING_SIDE
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import as_rgb, grown, overlap
from shapeclf.web.learner import Draft

TILE = 144  # Pixels, for a screen of twice the usual density.
OUTLINE = (255, 176, 0)
MOST_PLACES = 600


def png(pixels: np.ndarray) -> bytes:
    with io.BytesIO() as file:
        Image.fromarray(pixels).save(file, "png", compress_level=1)
        return file.getvalue()


def tile(outcome: Outcome[Shape]) -> np.ndarray:
    """A close-up of the shape. Its outline is drawn, unless a plain background leaves no doubt."""
    if (shape := outcome.result) is None or shape.box is None:
        return outcome.item.read(TILE).pixels
    x, y, width, height = shape.box
    side = max(width, height)
    square = x - (side - width) // 2, y - (side - height) // 2, side, side
    window = overlap(grown(square, 2 + side // 8), shape.image.shape)[0]
    zoom = TILE / max(shape.image[window].shape[:2])
    size = [max(round(zoom * length), 1) for length in shape.image[window].shape[1::-1]]
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    picture = cv2.resize(shape.image[window], size, interpolation=method)
    if shape.method == "flat":
        return picture
    corner = np.array([window[1].start, window[0].start])
    lines = [((line / shape.scale - corner) * zoom - 0.5) * 16 for line in outline(shape)]
    lines = [line.astype(np.int32) for line in lines]
    return cv2.polylines(as_rgb(picture), lines, True, OUTLINE, 2, cv2.LINE_AA, 4)


def contours(mask: np.ndarray) -> list[np.ndarray]:
    """The edges of a mask and of its holes, through the centres of its outermost pixels."""
    found = cv2.findContours((mask > 127).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [line[:, 0] + 0.5 for line in found[0]]


def outline(shape: Shape) -> list[np.ndarray]:
    """A shape's edges in pixels of the original, whose first pixel reaches from 0 to 1."""
    return [(shape.to_image(line - 0.5) + 0.5) * shape.scale for line in contours(shape.cover)]


def listed(lines: list[np.ndarray]) -> list[list]:
    return [line.round(1).tolist() for line in lines]


def large(outcome: Outcome[Shape]) -> dict[str, Any]:
    """The size of an item's picture, and the box and the outline of its shape."""
    if outcome.error:
        return {"fault": outcome.error}
    picture, shape = outcome.item.read(WORKING_SIDE), outcome.result
    return {
        "size": [picture.scale * side for side in picture.pixels.shape[1::-1]],
        "box": shape and shape.original_box,
        "outline": listed(outline(shape)) if shape else [],
        "fault": None if shape else "No shape stands out. Draw a stroke on the object.",
    }


def evidence(draft: Draft, outcome: Outcome[Shape]) -> dict[str, Any]:
    """What ``explain`` says of an item under a draft."""
    found = explain(draft.model, outcome.item)
    places = sorted(found.evidence, key=lambda place: -abs(place.points))[:MOST_PLACES]
    return {
        "guess": found.guess,
        "confidence": found.result.confidence,
        "declined": found.declined,
        "steps": [
            {
                "text": step.text,
                "fired": step.fired,
                "measured": [reading.measured for reading in step.readings],
            }
            for step in found.steps
        ],
        "closest": [
            {"label": one.label, "match": one.match, "template": draft.templates.names.index(name)}
            for one in found.closest[:3]
            if (name := one.template)
        ],
        "margin": found.margin,
        "places": [[float(x) + 0.5, float(y) + 0.5, float(points)] for x, y, points in places],
    }
