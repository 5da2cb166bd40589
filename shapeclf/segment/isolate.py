"""Find the shape in an image: the most prominent of its regions."""

import dataclasses

import cv2
import msgspec
import numpy as np

from shapeclf.io.items import Item
from shapeclf.segment.grouping import main_group
from shapeclf.segment.labels import refuse_labels
from shapeclf.segment.pieces import Piece, box_of, solid_mask
from shapeclf.segment.segmenter import segment
from shapeclf.segment.settings import Isolation, Limits
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import SQUARE, Box, grown, window_of

WORKING_SIDE = Limits().working_side


def isolate(pixels: np.ndarray, settings: Isolation, scale: float = 1.0) -> Shape | None:
    """Find the shape in uint8 grey or RGB pixels, or return None when the image is blank.

    ``scale`` is how many pixels of the original file each of these stands for. The settings'
    camera is passed over for pixels of another size than its own.
    """
    view, roi, settings = camera_view(pixels, settings, scale)
    found = segment(view, settings)
    if found is None:
        return None
    kept, rivals = main_group(found.main, found.pieces, view.shape, settings)
    shape = cut_out(pixels, found.cover, kept, settings.limits, alone=len(kept) == found.total)
    shape.scale, shape.objects, shape.method = scale, 1 + rivals, found.method
    if roi:
        shape = dataclasses.replace(moved(shape, roi), roi=roi)
    return filled(shape) if settings.fill_holes else shape


def camera_view(
    pixels: np.ndarray, settings: Isolation, scale: float
) -> tuple[np.ndarray, Box | None, Isolation]:
    """What there is to segment, its box in ``pixels`` if it is a part, and the settings for it."""
    camera = settings.camera
    if camera is None or camera.fault(pixels.shape, scale):
        return pixels, None, settings
    if camera.background is not None:
        settings = msgspec.structs.replace(settings, polarity="bright", least_field=1.0)
    roi = camera.roi and camera.box(pixels.shape, scale)
    return camera.view(pixels, scale), roi, settings


def moved(shape: Shape, window: Box) -> Shape:
    """A shape that was found in a window of its image, placed in the whole."""
    x, y, width, height = shape.box or (0, 0, 0, 0)
    origin = shape.origin[0] + window[0], shape.origin[1] + window[1]
    box = x + window[0], y + window[1], width, height
    return dataclasses.replace(shape, origin=origin, box=box)


def cut_out(
    pixels: np.ndarray, cover: np.ndarray, kept: list[Piece], limits: Limits, alone: bool = False
) -> Shape:
    """Make a shape of some pieces of ``cover``; ``alone`` says that it holds no others."""
    box = box_of(kept)
    left, top = box[0] - 2, box[1] - 2
    crop = window_of(cover, grown(box, 2))
    least = max(limits.pinhole * sum(piece.area for piece in kept), 2.5)
    holes = [hole for piece in kept for hole in piece.holes]
    flaws = [hole for hole in holes if cv2.contourArea(hole) < least]
    if not alone:
        own = np.zeros_like(crop)
        for piece in kept:
            cv2.fillPoly(own, [piece.outline, *piece.holes], (255,), offset=(-left, -top))
        crop = cv2.bitwise_and(crop, cv2.dilate(own, SQUARE))
    for hole in flaws:
        cv2.fillPoly(crop, [hole], (255,), offset=(-left, -top))

    zoom = max(1, round(limits.smooth_span / max(box[2:])))
    if zoom > 1:
        crop = cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR)
    shift = (1 / zoom - 1) / 2
    shape = Shape(pixels, crop, (left + shift, top + shift), 1 / zoom, box=box)
    if alone and zoom == 1 and len(kept) == 1:  # No need to trace it again.
        corner = np.array([left, top], np.int32)
        bores = [hole - corner for hole in holes if cv2.contourArea(hole) >= least]
        shape.pieces = [Piece(kept[0].outline - corner, bores)]
    return shape


def filled(shape: Shape) -> Shape:
    """The same shape with its holes filled."""
    if not any(piece.holes for piece in shape.pieces):
        return shape
    solid = 255 * solid_mask(shape.pieces, shape.cover.shape)
    # The outer edge stays soft. Behind a hairline, a hole reaches into it.
    inside = cv2.erode(solid, SQUARE) | (solid * (shape.cover <= 127))
    result = dataclasses.replace(shape, cover=np.maximum(shape.cover, inside))
    if len(shape.pieces) == 1:  # No need to trace it again.
        result.pieces = [Piece(shape.pieces[0].outline, [])]
    return result


def read_shape(item: Item, isolation: Isolation | None) -> Shape | None:
    """Read an image and find its shape; without ``isolation``, take it as it is. None is blank."""
    if isolation is None:
        return Shape.whole(item.read().pixels)
    limits = isolation.limits
    picture = item.read(limits.working_side)
    refuse_labels(picture.values, item.path)
    if isolation.camera:
        isolation.camera.check(picture, item.path)
    shape = isolate(picture.pixels, isolation, picture.scale)
    if shape and picture.scale > 1 and shape.span < limits.sharp_span * picture.scale:
        # A small object in a large image deserves more of its pixels.
        side = max(picture.pixels.shape) * limits.sharp_span * 2 * picture.scale / shape.span
        picture = item.read(int(min(side, 4 * limits.working_side)))
        closer = isolate(picture.pixels, isolation, picture.scale)
        if closer and 0.7 < closer.span / shape.span < 1.4:
            return closer
    return shape


def find_shape(pixels: np.ndarray, isolation: Isolation | None, scale: float = 1.0) -> Shape | None:
    """Isolate the shape in some pixels, or take them as they are. None is blank."""
    return isolate(pixels, isolation, scale) if isolation else Shape.whole(pixels)
