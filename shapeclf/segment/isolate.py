"""Find the shape in an image."""

import dataclasses
from typing import Literal

import cv2
import msgspec
import numpy as np

from shapeclf.io.items import Item
from shapeclf.segment.foreground import Polarity, find_foreground, frame_of
from shapeclf.segment.labels import refuse_labels
from shapeclf.segment.pieces import RIVAL, SPECK, Piece, belongs_with, find_pieces, main_piece
from shapeclf.segment.shape import Shape

WORKING_SIDE = 1024  # Larger images are reduced as they are read,
SHARP_SPAN = 64  # unless that leaves the shape smaller than this.
LEAST_SPAN = 5  # Pixels; anything smaller is dirt.
SMOOTH_SPAN = 96  # Smaller shapes are enlarged to about this, so that soft edges place outlines.
PINHOLE = 0.004  # Holes under this share of the shape's area are flaws.
DUST = 0.015  # Pieces with less than this share of the longest outline are passed over.
MOST_PIECES = 200  # Only the largest are considered.


class Isolation(msgspec.Struct, frozen=True):
    """How to find the shape.

    ``polarity`` says whether shapes are brighter or darker than their background. ``keep`` is
    ``main`` for the most prominent object alone and ``all`` for everything but specks; ``auto``
    keeps all of a pen drawing, and the main object otherwise.
    """

    polarity: Polarity = "auto"
    keep: Literal["auto", "main", "all"] = "auto"
    fill_holes: bool = False


def isolate(pixels: np.ndarray, settings: Isolation, scale: float = 1.0) -> Shape | None:
    """Find the shape in uint8 grey or RGB pixels, or return None when the image is blank.

    ``scale`` is how many pixels of the original file each of these stands for.
    """
    cover = find_foreground(pixels, settings.polarity)
    if cover is None:
        return None
    mask = cv2.threshold(cover, 127, 1, cv2.THRESH_BINARY)[1]
    everything = find_pieces(mask)
    pieces = sorted(everything, key=lambda piece: -len(piece.outline))[:MOST_PIECES]
    if not pieces or _is_pattern(mask, pieces):
        return None
    pieces = [piece for piece in pieces if len(piece.outline) >= DUST * len(pieces[0].outline)]
    main = main_piece(pieces, mask.shape)
    if main.span < LEAST_SPAN:
        return None

    kept, apart = [main], list[Piece]()
    for piece in pieces:
        if piece is not main:
            (kept if belongs_with(main, piece, mask.shape) else apart).append(piece)
    apart = [p for p in apart if p.span >= SPECK * main.span or p.area > 0.02 * main.area]
    whole = [piece for piece in apart if not piece.touches_frame(mask.shape)]
    rivals = sum(piece.area > RIVAL * main.area for piece in whole)
    if settings.keep == "all":
        kept += apart
    elif settings.keep == "auto" and whole and _is_drawing(main, mask.shape):
        kept += [p for p in whole if 0.5 < p.thickness / main.thickness < 2]
    shape = cut_out(pixels, cover, kept, alone=len(kept) == len(everything))
    shape.scale, shape.objects = scale, 1 + rivals
    return filled(shape) if settings.fill_holes else shape


def _is_drawing(main: Piece, size: tuple[int, ...]) -> bool:
    """Whether the main piece is a pen line: thin for its own size, or a small loop."""
    is_loop = bool(main.holes) and main.thickness < min(0.25 * main.span, 0.06 * max(size))
    return main.is_stroke or is_loop


def _is_pattern(mask: np.ndarray, pieces: list[Piece]) -> bool:
    """Stripes, grain or mesh: many like pieces, or many holes, that run out over the frame."""
    is_mesh = len(pieces[0].holes) >= 20 and pieces[0].box[2:] == mask.shape[::-1]
    if (len(pieces) < 6 and not is_mesh) or frame_of(mask).mean() < 0.25:
        return False
    if is_mesh:
        return pieces[0].area < 0.75 * mask.size
    areas = [piece.area for piece in pieces]
    cut = sum(piece.area for piece in pieces if piece.touches_frame(mask.shape))
    return max(areas) < 0.25 * sum(areas) and (cut > 0.9 * sum(areas) or len(pieces) > 50)


def cut_out(pixels: np.ndarray, cover: np.ndarray, kept: list[Piece], alone: bool = False) -> Shape:
    """Make a shape of some pieces of ``cover``; ``alone`` says that it holds no others."""
    x, y, width, height = cv2.boundingRect(np.concatenate([piece.outline for piece in kept]))
    left, top, size = x - 2, y - 2, (width + 4, height + 4)
    crop = cv2.copyMakeBorder(
        cover[max(top, 0) : top + size[1], max(left, 0) : left + size[0]],
        max(-top, 0),
        max(top + size[1] - cover.shape[0], 0),
        max(-left, 0),
        max(left + size[0] - cover.shape[1], 0),
        cv2.BORDER_CONSTANT,
    )
    least = max(PINHOLE * sum(piece.area for piece in kept), 2.5)
    holes = [hole for piece in kept for hole in piece.holes]
    flaws = [hole for hole in holes if cv2.contourArea(hole) < least]
    if not alone:
        own = np.zeros_like(crop)
        for piece in kept:
            cv2.fillPoly(own, [piece.outline, *piece.holes], (255,), offset=(-left, -top))
        crop = cv2.bitwise_and(crop, cv2.dilate(own, np.ones((3, 3), np.uint8)))
    for hole in flaws:
        cv2.fillPoly(crop, [hole], (255,), offset=(-left, -top))

    zoom = max(1, round(SMOOTH_SPAN / max(width, height)))
    if zoom > 1:
        crop = cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR)
    shift = (1 / zoom - 1) / 2
    return Shape(pixels, crop, (left + shift, top + shift), 1 / zoom, box=(x, y, width, height))


def filled(shape: Shape) -> Shape:
    """The same shape with its holes filled."""
    if not any(piece.holes for piece in shape.pieces):
        return shape
    solid = np.zeros_like(shape.cover)
    for piece in shape.pieces:
        cv2.fillPoly(solid, [piece.outline], (255,))
    # The outer edge stays soft.
    cover = np.maximum(shape.cover, cv2.erode(solid, np.ones((3, 3), np.uint8)))
    return dataclasses.replace(shape, cover=cover)


def read_shape(item: Item, isolation: Isolation | None) -> Shape | None:
    """Read an image and find its shape; without ``isolation``, take it as it is. None is blank."""
    picture = item.read(WORKING_SIDE if isolation else None)
    if isolation:
        refuse_labels(picture.values, item.path)
    shape = find_shape(picture.pixels, isolation, picture.scale)
    if isolation and shape and picture.scale > 1 and shape.span < SHARP_SPAN * picture.scale:
        # A small object in a large image deserves more of its pixels.
        side = max(picture.pixels.shape) * SHARP_SPAN * 2 * picture.scale / shape.span
        picture = item.read(int(min(side, 4 * WORKING_SIDE)))
        closer = isolate(picture.pixels, isolation, picture.scale)
        if closer and 0.7 < closer.span / shape.span < 1.4:
            return closer
    return shape


def find_shape(pixels: np.ndarray, isolation: Isolation | None, scale: float = 1.0) -> Shape | None:
    """Isolate the shape in some pixels, or take them as they are. None is blank."""
    return isolate(pixels, isolation, scale) if isolation else Shape.whole(pixels)
