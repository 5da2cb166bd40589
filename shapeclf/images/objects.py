"""Find every separate object in a scene: a tray of parts, a slide, a page or a label mask."""

from dataclasses import dataclass, replace

import cv2
import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.images.foreground import Polarity, find_foreground
from shapeclf.images.grouping import group_pieces
from shapeclf.images.isolate import LEAST_SPAN, Isolation, cut_out, filled
from shapeclf.images.items import Item
from shapeclf.images.labels import boxes_of, count_ids
from shapeclf.images.pieces import Piece, find_pieces
from shapeclf.images.read import read_labels
from shapeclf.images.shape import Shape
from shapeclf.images.survey import SQUARE, Box, Survey, grown, overlap, survey, window_of
from shapeclf.images.touching import cut_apart

MOST_OBJECTS = 20_000
MARGIN = 0.15  # Around a crop, as a share of the object's span.
SPECK = 0.2  # By default, objects under this share of the usual span are dirt,
LARGEST_SPECK = 0.025  # unless they span this share of the scene.
SMALLEST = 8  # Pixels; the least that the default can be.
LOOKS = 3  # At a spot, for the fainter objects beside those found.


class Search(msgspec.Struct, frozen=True):
    """How to find the objects in a scene.

    Attributes
    ----------
    min_size
        The least span of an object in pixels. By default it follows from the other objects, and
        every id of a label mask is kept.
    split
        Cut apart convex objects that touch.
    gap
        Pieces this many pixels apart or less are one object. By default, strokes on a page are.
    labels
        Whether the image is a label mask. By default its values tell.
    """

    min_size: float | None = None
    split: bool = False
    gap: float | None = None
    labels: bool | None = None


@dataclass(frozen=True, eq=False)
class SceneObject:
    """An object: its id in a label mask or else its number from the top, and its shape.

    ``cut`` says that it touches the frame, so some of it may be missing.
    """

    number: int
    shape: Shape
    cut: bool


@dataclass(frozen=True, eq=False)
class Scene:
    """An image at full size, and its objects. ``specks`` were left out as too small.

    A label mask has no ``survey``.
    """

    pixels: np.ndarray
    objects: list[SceneObject]
    specks: int
    survey: Survey | None = None
    cover: np.ndarray | None = None

    def crop(self, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
        """The image around one object with its neighbours painted out, and the object's mask."""
        x, y, width, height = shape.original_box
        box = grown((x, y, width, height), crop_margin(shape.span))
        mask = mask_over(shape, box)
        if self.survey is None or self.cover is None:
            return mask, mask
        near = _widened(mask, 2 + self.survey.step + round(0.03 * shape.span))
        others = (window_of(self.cover, box) > 127) & ~_widened(mask, 1)
        spots = self.survey.spots_in(box)
        if others.any():
            unwanted = (_widened(others, 2 + self.survey.step) & (mask == 0)) | (
                (spots > 0) & ~near
            )
        else:
            unwanted = (spots > 0) & ~np.isin(spots, np.unique(spots[mask > 0]))
        return self.survey.cleared(box, unwanted), mask


def crop_margin(span: float) -> int:
    """Pixels to leave around a shape, so that its background can be told again."""
    return round(MARGIN * span) + 4


def mask_over(shape: Shape, box: Box) -> np.ndarray:
    """A shape's mask of 0 and 255, over a box of the original file."""
    zoom = shape.scale * shape.step
    x, y = (np.array(shape.origin) + 0.5) * shape.scale - 0.5 - box[:2]
    mask = cv2.warpAffine(shape.cover, np.array([[zoom, 0, x], [0, zoom, y]]), box[2:])
    return cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]


def _widened(mask: np.ndarray, reach: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), SQUARE, iterations=reach) > 0


def read_scene(item: Item, isolation: Isolation, search: Search) -> Scene:
    """Read an image and find its objects."""
    picture = item.read()
    ids = count_ids(picture.values, colours=True) if search.labels is None else 0
    scene = None
    if search.labels or ids:
        scene = _from_labels(read_labels(item.source), search, item.path)
        if ids and sum(len(one.shape.pieces) for one in scene.objects) > 2 * ids + 2:
            if picture.values.ndim == 2:
                raise ShapeclfError(
                    f"{item.path} looks like a label mask, but its {ids:,} ids are each in several "
                    "places. Add --labels for one object an id, or save it as a mask of 0 and 255."
                )
            scene = None  # Painted shapes, whose colours repeat.
    scene = scene or _from_picture(picture.pixels, isolation.polarity, search, item.path)
    if isolation.fill_holes:
        return replace(scene, objects=[replace(o, shape=filled(o.shape)) for o in scene.objects])
    return scene


def _check_count(count: int, name: str) -> None:
    if count > MOST_OBJECTS:
        raise ShapeclfError(
            f"{name} holds {count:,} things, past the limit of {MOST_OBJECTS:,}. "
            "Raise --min-size, or cut the image into tiles."
        )


def _is_cut(box: Box, size: tuple[int, ...]) -> bool:
    return min(box[:2]) <= 0 or box[0] + box[2] >= size[1] or box[1] + box[3] >= size[0]


def _from_labels(ids: np.ndarray, search: Search, name: str) -> Scene:
    pixels = (ids > 0).view(np.uint8) * np.uint8(255)
    everything = boxes_of(ids)
    boxes = {n: box for n, box in everything.items() if max(box[2:]) >= (search.min_size or 0)}
    _check_count(len(boxes), name)
    objects = []
    for number, box in boxes.items():
        cover = (window_of(ids, box) == number).view(np.uint8) * np.uint8(255)
        shape = cut_out(pixels, cover, find_pieces(cover), alone=True)
        origin = shape.origin[0] + box[0], shape.origin[1] + box[1]
        shape = replace(shape, origin=origin, box=box)
        objects.append(SceneObject(number, shape, _is_cut(box, ids.shape)))
    return Scene(pixels, objects, len(everything) - len(boxes))


def _from_picture(pixels: np.ndarray, polarity: Polarity, search: Search, name: str) -> Scene:
    plan = survey(pixels)
    least = max(LEAST_SPAN, (search.min_size or 0) / 4)  # A drawing outspans its strokes.
    spots = [n for n, box in enumerate(plan.boxes, 1) if max(box[2:]) >= least + 4 * plan.step]
    _check_count(len(spots), name)
    cover = np.zeros(pixels.shape[:2], np.uint8)
    for number in spots:
        _look_closely(plan, number, polarity, cover)
    pieces = _pieces_of(cover)
    if search.split:
        for piece in pieces:
            cut_apart(cover, piece)
        pieces = _pieces_of(cover)
    _check_count(len(pieces), name)

    groups = group_pieces(pieces, search.gap, chips=not search.split and _is_photo(plan))
    boxes = [cv2.boundingRect(np.concatenate([p.outline for p in group])) for group in groups]
    spans = np.array([max(box[2:]) for box in boxes])
    min_size = _speck_size(spans, pixels.shape) if search.min_size is None else search.min_size
    kept = sorted(np.flatnonzero(spans >= min_size), key=lambda i: (boxes[i][1], boxes[i][0]))
    objects = [
        SceneObject(n, cut_out(pixels, cover, groups[i]), _is_cut(tuple(boxes[i]), pixels.shape))
        for n, i in enumerate(kept, 1)
    ]
    return Scene(pixels, objects, len(groups) - len(kept), plan, cover)


def _pieces_of(cover: np.ndarray) -> list[Piece]:
    return find_pieces(cv2.threshold(cover, 127, 1, cv2.THRESH_BINARY)[1])


def _is_photo(plan: Survey) -> bool:
    return bool(np.ptp(plan.background, axis=(0, 1)).any())


def _speck_size(spans: np.ndarray, size: tuple[int, ...]) -> float:
    if not spans.size:
        return SMALLEST
    usual = np.quantile(spans, 0.5, weights=spans**2, method="inverted_cdf")
    return max(SMALLEST, min(SPECK * float(usual), LARGEST_SPECK * max(size[:2])))


def _look_closely(plan: Survey, number: int, polarity: Polarity, cover: np.ndarray) -> None:
    """Add one spot's objects to ``cover``, each found as if it had been photographed alone."""
    box = plan.boxes[number - 1]
    box = grown(box, min(crop_margin(max(box[2:])), crop_margin(2 * min(box[2:]))))
    spots = plan.spots_in(box)
    own = spots == number
    unwanted, found = (spots > 0) & ~own, np.zeros(own.shape, bool)
    scene, window = overlap(box, cover.shape)
    for _ in range(LOOKS):
        seen = find_foreground(plan.cleared(box, unwanted | found), polarity)
        if seen is None:
            return
        solid = np.zeros_like(seen)
        for piece in _pieces_of(seen):
            if _is_new_object(piece, own, found):
                cv2.fillPoly(solid, [piece.outline], (1,))
        if not solid.any():
            return
        np.maximum(cover[scene], (seen * _widened(solid, 2))[window], out=cover[scene])
        found |= _widened(solid, 2 + plan.step // 2)
        rest = own & ~_widened(found, 5 * plan.step)
        if np.count_nonzero(rest) < max(0.02 * np.count_nonzero(own), 4 * plan.step**2):
            return


def _is_new_object(piece: Piece, own: np.ndarray, found: np.ndarray) -> bool:
    """Light and shade run on out of the spot, or cling to what has been found."""
    x, y = piece.outline[:, 0].T
    if piece.touches_frame(own.shape) or own[y, x].mean() < 0.6:
        return False
    beside = found[y - 1, x] | found[y + 1, x] | found[y, x - 1] | found[y, x + 1]
    return bool(beside.mean() < 0.2)
