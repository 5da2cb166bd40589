"""The shape of an item that came with a mask, an outline or a box."""

from dataclasses import dataclass, replace

import cv2
import msgspec
import numpy as np

from shapeclf.io.items import Item
from shapeclf.io.read import Picture
from shapeclf.io.regions import Box
from shapeclf.segment.grouping import main_group, prominence
from shapeclf.segment.isolate import cut_out, filled, moved
from shapeclf.segment.objects import Scene, Search, read_scene
from shapeclf.segment.pieces import Piece, box_of, pieces_of
from shapeclf.segment.segmenter import MOST_PIECES, segment
from shapeclf.segment.settings import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import crop_box, grown, mask_over, overlap, resized, widened

SLACK = 0.05  # Of its span, by which an object may pass a box that was drawn by hand.
GOOD_FIT = 0.7  # Overlap with the box, from which no other way of finding the shape is tried.


@dataclass(frozen=True, eq=False)
class MaskedScene(Scene):
    """An image whose objects were found in its mask, so that its background is not known."""

    def crop(self, shape: Shape, box: Box | None = None) -> tuple[np.ndarray, np.ndarray]:
        x, y, width, height = box = box or crop_box(shape)
        rows = np.arange(y, y + height).clip(0, len(self.pixels) - 1)
        columns = np.arange(x, x + width).clip(0, self.pixels.shape[1] - 1)
        return self.pixels[np.ix_(rows, columns)], mask_over(shape, box)


def read_masked_scene(item: Item, isolation: Isolation, search: Search) -> Scene:
    """Find the objects in an image's mask, and give each the image's own pixels."""
    assert item.mask is not None
    picture = item.read()
    item.read_cover(picture)  # Refuses a mask of another size.
    plain = msgspec.structs.replace(isolation, polarity="auto", appearance=None)
    if plain.camera:
        plain = msgspec.structs.replace(
            plain, camera=msgspec.structs.replace(plain.camera, background=None)
        )
    found = read_scene(Item(item.path, item.mask), plain, search)
    pixels = resized(picture.pixels, found.pixels.shape)
    objects = [replace(one, shape=replace(one.shape, image=pixels)) for one in found.objects]
    return MaskedScene(pixels, objects, found.specks, found.layout, roi=found.roi)


def read_annotated(item: Item, isolation: Isolation) -> Shape | None:
    """Read an item, and take its given shape or find the one in its box. None is blank."""
    picture = item.read(isolation.limits.working_side)
    if isolation.camera and item.region is None:
        isolation.camera.check(picture, item.path)
    cover = item.read_cover(picture)
    if item.is_outlined:
        shape = _outlined(item, picture, cover, isolation)
    else:
        shape = _boxed(picture, resized(cover, picture.pixels.shape) > 127, isolation)
    return filled(shape) if shape and isolation.fill_holes else shape


def _outlined(item: Item, picture: Picture, cover: np.ndarray, settings: Isolation) -> Shape | None:
    if not (kept := pieces_of(cover)):
        return None
    total, rivals, limits = len(kept), 0, settings.limits
    if item.region is None and total > 1:  # An image's mask may hold specks, or other objects.
        pieces = kept[:MOST_PIECES]
        main = max(pieces, key=lambda piece: prominence(piece, cover.shape))
        kept, rivals = main_group(main, pieces, cover.shape, settings)
    span = max(box_of(kept)[2:])
    if picture.scale > 1 and span < limits.sharp_span * picture.scale:
        # A small object in a large image deserves more of its pixels.
        side = max(cover.shape) * limits.sharp_span * 2 / span
        picture = item.read(int(min(side, 4 * limits.working_side)))
    shape, scale = cut_out(picture.pixels, cover, kept, limits, len(kept) == total), picture.scale
    x, y, width, height = box_of(kept)
    left, top = int(x // scale), int(y // scale)
    return replace(
        shape,
        origin=((shape.origin[0] + 0.5) / scale - 0.5, (shape.origin[1] + 0.5) / scale - 0.5),
        step=shape.step / scale,
        scale=scale,
        box=(left, top, int(-(-(x + width) // scale)) - left, int(-(-(y + height) // scale)) - top),
        objects=1 + rivals,
    )


def _boxed(picture: Picture, inside: np.ndarray, settings: Isolation) -> Shape | None:
    """Segment the crop, or failing that the box alone, and take what best fills the box."""
    pixels = picture.pixels
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    slack = 2 + round(SLACK * max(width, height))
    near = overlap(grown((x, y, width, height), 2 * slack), pixels.shape)[0]
    everything = np.s_[0 : len(pixels), 0 : pixels.shape[1]]
    settings = msgspec.structs.replace(settings, camera=None)
    plain = msgspec.structs.replace(settings, appearance=None, declutter=False)
    ways = [(everything, settings), (near, plain)]
    if settings.polarity == "auto":
        ways += [(near, msgspec.structs.replace(plain, polarity=p)) for p in ("dark", "bright")]
    best, least = None, 0.0
    for window, way in ways if width else ():
        view = np.ascontiguousarray(pixels[window])
        if (found := segment(view, way)) is None:
            continue
        cover, kept, fit = _in_box(found.cover, found.pieces, inside[window], slack, way)
        if fit > least:
            shape = cut_out(pixels, cover, kept, settings.limits)
            shape.scale, shape.method = picture.scale, found.method
            best, least = moved(shape, (window[1].start, window[0].start, 0, 0)), 1.2 * fit
        if fit >= GOOD_FIT:
            break
    return best


def _in_box(
    cover: np.ndarray, pieces: list[Piece], inside: np.ndarray, slack: int, settings: Isolation
) -> tuple[np.ndarray, list[Piece], float]:
    """The cover and the pieces of the object in a box, and how well they fill it, from 0 to 1."""
    near = widened(inside, slack)
    box = cv2.boundingRect(inside.view(np.uint8))

    def is_within(piece: Piece) -> bool:
        return bool(near[piece.outline[:, 0, 1], piece.outline[:, 0, 0]].all())

    def fit(some: list[Piece]) -> float:
        shared = cv2.rectangleIntersectionArea(own := box_of(some), box)
        return shared / (own[2] * own[3] + box[2] * box[3] - shared)

    # What runs on past the box is a neighbour, or else the object joined to one.
    whole, clipped = [piece for piece in pieces if is_within(piece)], 0.0
    if not whole or fit(whole) < GOOD_FIT:
        cut = pieces_of(cover * inside)[:MOST_PIECES]
        rim = near & ~widened(inside, slack - 1)
        spill = float(np.mean(cover[rim] > 127)) if rim.any() else 0.0
        if cut and (not whole or fit(cut[:1]) * (1 - 2 * spill) > 1.2 * fit(whole)):
            cover, whole, clipped = cover * inside, cut, spill
    if not whole:
        return cover, [], 0.0
    main = max(whole, key=lambda piece: piece.area * piece.span)
    kept, _ = main_group(main, whole, cover.shape, settings)
    return cover, kept, fit(kept) * max(1 - 2 * clipped, 0.01)
