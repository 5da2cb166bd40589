"""Note what each image of a sample shows, before anything has been learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from shapeclf._util.parallel import map_batches
from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.io.read import Picture
from shapeclf.segment.appearance import frame_colour, grid_size
from shapeclf.segment.foreground import is_grey
from shapeclf.segment.grouping import is_drawing, main_group
from shapeclf.segment.isolate import camera_view
from shapeclf.segment.pieces import pieces_of, solid_mask
from shapeclf.segment.segmenter import Method, flat_contrast, segment, softness
from shapeclf.segment.settings import Isolation
from shapeclf.segment.true_masks import read_mask
from shapeclf.segment.windows import resized, widened, window_of

SIDE = 64  # Of the coarsest grid that a classifier works on.
FAINT = 20.0  # Grey levels; clear of the ringing in a JPEG file.

Truth = Path | Sequence[Item] | None
"""A mask's file; or, for an item with its own outline, the other outlined objects of its scene."""


@dataclass(eq=False)
class Observation:
    """What an image shows by its own contrast. Shares and thickness are of the image's size.

    ``size`` is the original's width and height, and ``frame`` its `frame_colour`. ``mask`` is the
    object on a classifier's grid, and ``pixels`` are twice as fine, or in full beside ``truth``.
    The rest describes the object; a blank image has no ``method``. ``overlap`` is the intersection
    over union of what was found and the item's own outline, holes aside.
    """

    size: tuple[int, int]
    is_grey: bool
    frame: np.ndarray
    pixels: np.ndarray
    mask: np.ndarray
    truth: np.ndarray | None = None
    method: Method | None = None
    is_bright: bool = False
    is_drawing: bool = False
    share: float = 0.0
    field: float = 0.0
    thickness: float = 0.0
    is_bent: bool = False
    softness: float = 1.0
    had_shade: bool = False
    has_faint_parts: bool = False
    overlap: float = 0.0


def observe_all(
    chosen: list[tuple[Item, Truth]], settings: Isolation, jobs: int | None
) -> list[Observation]:
    """Look at images, each with its truth if it has one. The unreadable are passed over."""
    batches = map_batches(partial(_observe_batch, settings), chosen, jobs=jobs, batch_size=8)
    found = [one for batch in batches for one in batch]
    seen = [one for one in found if isinstance(one, Observation)]
    if not seen and (misfits := [one for one in found if isinstance(one, str)]):
        raise ShapeclfError(misfits[0])
    return seen


def _observe_batch(settings: Isolation, batch: list[tuple[Item, Truth]]) -> list[Observation | str]:
    """Gives a sentence for an image that is not from the camera."""
    found: list[Observation | str] = []
    for item, given in batch:
        try:
            picture = item.read(settings.limits.working_side)
        except ShapeclfError:
            if isinstance(given, Path):
                raise
            continue
        size, scale = picture.pixels.shape, picture.scale
        if fault := settings.camera and settings.camera.fault(size, scale):
            found.append(f"{item.path} {fault}")
            continue
        view, roi, local = camera_view(picture.pixels, settings, scale)
        truth, own = _truth_of(item, picture, given)
        if roi:
            truth, own = (None if one is None else window_of(one, roi) for one in (truth, own))
        original = round(size[1] * scale), round(size[0] * scale)
        found.append(_observe(view, truth, own, original, local))
    return found


def _truth_of(
    item: Item, picture: Picture, given: Truth
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The mask of every object in a picture, and that of the item's own."""
    if isinstance(given, Path):
        return read_mask(given, item, picture), None
    if given is None:
        return None, None
    try:
        own = resized(item.read_cover(picture), picture.pixels.shape)
        truth = resized(item.read_cover(picture, given), own.shape) if given else own
    except ShapeclfError:  # Reading its shape names the fault.
        return None, None
    return (truth, own) if own.any() else (None, None)


def _observe(
    pixels: np.ndarray,
    truth: np.ndarray | None,
    own: np.ndarray | None,
    size: tuple[int, int],
    settings: Isolation,
) -> Observation:
    found = segment(pixels, settings)
    pixels = found.cleaned if found and found.cleaned is not None else pixels
    grid = grid_size(pixels.shape, SIDE)
    fine = pixels if truth is not None else resized(pixels, (2 * grid[0], 2 * grid[1]))
    one = Observation(
        size, is_grey(pixels), frame_colour(pixels), fine, np.zeros(grid, bool), truth
    )
    if found is None:
        return one
    kept, _ = main_group(found.main, found.pieces, pixels.shape, settings)
    solid = solid_mask(kept, pixels.shape)
    if own is not None:
        drawn = solid_mask(pieces_of(own), own.shape)
        near = (
            np.count_nonzero(widened(solid, 1) & drawn),
            np.count_nonzero(widened(drawn, 1) & solid),
        )
        one.overlap = min(max(near) / np.count_nonzero(solid | drawn), 1)
    one.mask = resized(found.cover * solid, grid) > 127
    one.method, one.is_bright, one.field = found.method, found.is_bright, found.field
    one.is_drawing = is_drawing(found.main, pixels.shape, settings)
    one.is_bent = found.main.area < 0.4 * cv2.contourArea(found.main.hull)
    one.softness, one.had_shade = softness(pixels, found, settings), found.had_shade
    one.share, one.thickness = float(solid.mean()), found.main.thickness / solid.size**0.5
    if found.method == "flat":
        # Sharp and faint, away from the soft edges of what was found: antennae, not a shadow.
        contrast = flat_contrast(pixels, found.is_bright)
        ridges = cv2.morphologyEx(contrast, cv2.MORPH_TOPHAT, np.ones((7, 7), np.uint8)) > FAINT
        missed = np.count_nonzero(ridges & ~widened(found.cover > 127, 1))
        one.has_faint_parts = bool(missed > 0.03 * found.main.area)
    return one
