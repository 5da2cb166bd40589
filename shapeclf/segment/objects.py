"""Find every separate object in a scene: a tray of parts, a slide, a page or a label mask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.io.read import read_labels
from shapeclf.segment.camera import Camera
from shapeclf.segment.grouping import group_pieces
from shapeclf.segment.isolate import camera_view, cut_out, filled, moved
from shapeclf.segment.labels import boxes_of, count_ids
from shapeclf.segment.layout import Layout
from shapeclf.segment.pieces import Piece, box_of, find_pieces, pieces_of
from shapeclf.segment.settings import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.segment.touching import cut_apart
from shapeclf.segment.windows import (
    Box,
    as_grey,
    as_rgb,
    crop_box,
    enlarged,
    mask_over,
    overlap,
    resized,
    widened,
    window_of,
)

MOST_OBJECTS = 20_000
SPECK = 0.2  # By default, objects under this share of the usual span are dirt,
LARGEST_SPECK = 0.025  # unless they span this share of the scene.
LINT = 0.05  # So are faint, thin ones with this share of the usual area.
SMALLEST = 8  # Pixels; the least that the default can be.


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

    ``layout`` and ``cover`` are of the region of interest, ``roi``. A label mask has neither.
    ``empty`` is a fixed camera's background.
    """

    pixels: np.ndarray
    objects: list[SceneObject]
    specks: int
    layout: Layout | None = None
    cover: np.ndarray | None = None
    roi: Box | None = None
    empty: np.ndarray | None = None

    def close_up(self, shape: Shape, framing: float) -> Shape:
        """An object as if it were photographed alone, in a square of so many of its spans."""
        x, y, width, height = shape.original_box
        side = round(framing * shape.span)
        left, top = x - (side - width) // 2, y - (side - height) // 2
        image = self.crop(shape, (left, top, side, side))[0]
        x, y, width, height = self.roi or (0, 0, *shape.image.shape[1::-1])
        searched = x - left, y - top, width, height  # Whose edge may cut the object.
        return replace(moved(shape, (-left, -top, 0, 0)), image=image, roi=searched)

    def crop(self, shape: Shape, box: Box | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The image around one object with its neighbours painted out, and the object's mask."""
        mask = mask_over(shape, box := box or crop_box(shape))
        if self.layout is None or self.cover is None:
            return mask, mask
        left, top = self.roi[:2] if self.roi else (0, 0)
        whole, box = box, (box[0] - left, box[1] - top, *box[2:])
        blur = 2 + self.layout.step
        others = (window_of(self.cover, box) > 127) & ~widened(mask, 1)
        areas = self.layout.labels_in(box)
        own = np.isin(areas, np.unique(areas[mask > 0]))
        if (others & own).any():
            own = widened(mask, blur + round(0.03 * shape.span)) & ~widened(others, blur)
        unwanted = (areas != 0) & ~own & (mask == 0)
        if self.empty is None:
            return self.layout.cleared(box, unwanted), mask
        crop, (inside, window) = enlarged(self.empty, 1, whole), overlap(whole, self.pixels.shape)
        cv2.copyTo(self.pixels[inside], (~unwanted[window]).view(np.uint8), crop[window])
        return crop, mask


def read_scene(item: Item, isolation: Isolation, search: Search) -> Scene:
    """Read an image and find its objects."""
    picture = item.read()
    if isolation.camera:
        isolation.camera.check(picture, item.path)
    ids = count_ids(picture.values, colours=True) if search.labels is None else 0
    scene = None
    if search.labels or ids:
        scene = _from_labels(read_labels(item.source, item.channel), isolation, search, item.path)
        if ids and sum(len(one.shape.pieces) for one in scene.objects) > 2 * ids + 2:
            if picture.values.ndim == 2:
                raise ShapeclfError(
                    f"{item.path} looks like a label mask, but its {ids:,} ids are each in several "
                    "places. Add --labels for one object an id, or save it as a mask of 0 and 255."
                )
            scene = None  # Painted shapes, whose colours repeat.
    scene = scene or _from_picture(picture.pixels, isolation, search, item.path)
    for one in scene.objects:
        one.shape.roi = scene.roi
    if isolation.fill_holes:
        return replace(scene, objects=[replace(o, shape=filled(o.shape)) for o in scene.objects])
    return scene


def _check_count(count: int, name: str) -> None:
    if count > MOST_OBJECTS:
        raise ShapeclfError(
            f"{name} holds {count:,} things, past the limit of {MOST_OBJECTS:,}. "
            "Raise --min-size, or cut the image into tiles."
        )


def _is_cut(box: Sequence[int], size: tuple[int, ...]) -> bool:
    return min(box[:2]) <= 0 or box[0] + box[2] >= size[1] or box[1] + box[3] >= size[0]


def _from_labels(ids: np.ndarray, isolation: Isolation, search: Search, name: str) -> Scene:
    pixels = (ids > 0).view(np.uint8) * np.uint8(255)
    x, y, width, height = roi = (isolation.camera or Camera()).box(ids.shape, 1)
    ids = ids[y : y + height, x : x + width]
    everything = boxes_of(ids)
    boxes = {n: box for n, box in everything.items() if max(box[2:]) >= (search.min_size or 0)}
    _check_count(len(boxes), name)
    objects = []
    for number, box in boxes.items():
        cover = (window_of(ids, box) == number).view(np.uint8) * np.uint8(255)
        shape = cut_out(pixels, cover, find_pieces(cover), isolation.limits, alone=True)
        objects.append(SceneObject(number, moved(moved(shape, box), roi), _is_cut(box, ids.shape)))
    return Scene(pixels, objects, len(everything) - len(boxes))


def _from_picture(pixels: np.ndarray, isolation: Isolation, search: Search, name: str) -> Scene:
    view, roi, settings = camera_view(pixels, isolation, 1)
    layout, limits = Layout.of(view), isolation.limits
    spans = np.array([max(box[2:]) - 4 * layout.step for box in layout.boxes])
    least = max(limits.span, _least_span(search, spans, view.shape) / 2)  # Drawings have parts.
    areas = (1 + np.flatnonzero(spans >= least)).tolist()
    _check_count(len(areas), name)
    cover = layout.cover(areas, settings)
    pieces = pieces_of(cover)
    if search.split:
        for piece in pieces:
            cut_apart(cover, piece)
        pieces = pieces_of(cover)
    _check_count(len(pieces), name)

    groups = group_pieces(pieces, limits, search.gap, chips=not search.split and _is_photo(layout))
    boxes = [box_of(group) for group in groups]
    spans = np.array([max(box[2:]) for box in boxes])
    min_size = _least_span(search, spans, view.shape)
    wanted = spans >= min_size
    if search.min_size is None and groups:
        wanted &= ~_are_lint(groups, layout)
    kept = sorted(np.flatnonzero(wanted), key=lambda i: (boxes[i][1], boxes[i][0]))
    objects = []
    for number, index in enumerate(kept, 1):
        shape = cut_out(pixels, cover, groups[index], limits)
        shape = moved(shape, roi) if roi else shape
        objects.append(SceneObject(number, shape, _is_cut(boxes[index], view.shape)))
    specks = len(groups) - len(kept) + len(layout.boxes) - len(areas)
    empty = isolation.camera.background if isolation.camera else None
    if empty is not None:
        empty = resized((as_rgb if pixels.ndim == 3 else as_grey)(empty), pixels.shape)
    return Scene(pixels, objects, specks, layout, cover, roi, empty)


def _is_photo(layout: Layout) -> bool:
    return bool(np.ptp(layout.background, axis=(0, 1)).any())


def _least_span(search: Search, spans: np.ndarray, size: tuple[int, ...]) -> float:
    if search.min_size is not None:
        return search.min_size
    if not spans.any():
        return SMALLEST
    return max(SMALLEST, min(SPECK * _usual(spans, spans**2), LARGEST_SPECK * max(size[:2])))


def _usual(values: np.ndarray, areas: np.ndarray) -> float:
    """The median by area, which any number of specks leaves alone."""
    return float(np.quantile(values, 0.5, weights=areas, method="inverted_cdf"))


def _are_lint(groups: list[list[Piece]], layout: Layout) -> np.ndarray:
    """Whether each is a fibre or a scratch: slight beside the rest, thin, and barely visible."""
    areas = np.array([sum(piece.area for piece in group) for group in groups])
    lint = areas < LINT * _usual(areas, areas)
    for index in np.flatnonzero(lint):
        main = groups[index][0]
        is_faint = layout.edge_height(main.outline) < 3.5
        lint[index] = is_faint and main.thickness < 0.3 * main.span
    return lint
