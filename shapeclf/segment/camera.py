"""What a fixed camera makes known: where to look, and what the empty scene looks like."""

import os
from typing import Annotated

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.errors import ShapeclfError
from shapeclf.io.read import Picture, Source, read_image
from shapeclf.segment.background import quantile
from shapeclf.segment.windows import Box, as_grey, resized, strongest

BACKGROUND_SIDE = 1024  # The empty scene is stored, and compared, at no more than this size.

Place = Annotated[int, msgspec.Meta(ge=0, le=2**24)]
Length = Annotated[int, msgspec.Meta(ge=1, le=2**24)]


class Camera(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A fixed view. Lengths are in pixels of the upright original.

    Attributes
    ----------
    roi
        Left, top, width and height of the region of interest.
    background : uint8, (height, width) or (height, width, 3)
        The empty scene, perhaps reduced.
    size
        The width and height that every image must have, once that is known.
    """

    roi: tuple[Place, Place, Length, Length] | None = None
    background: np.ndarray | None = None
    size: tuple[Length, Length] | None = None

    def __post_init__(self) -> None:
        if (empty := self.background) is not None:
            check_array("the background", empty, np.uint8)
            if empty.ndim < 2 or empty.shape[2:] not in ((), (3,)) or not empty.size:
                raise ValueError(f"the background is no image: its shape is {empty.shape}")

    @classmethod
    def of(
        cls, roi: Box | None, background: Source | None, channel: int | None = None
    ) -> "Camera | None":
        """Check a region of interest and read an empty scene; None if there is neither."""
        if roi is not None:
            try:
                roi = msgspec.convert(np.asarray(roi).tolist(), tuple[Place, Place, Length, Length])
            except ValueError:
                raise ShapeclfError(
                    f"The region of interest {roi!r} is not a box. Give X,Y,WIDTH,HEIGHT in whole "
                    "pixels, such as 100,50,640,480."
                ) from None
        if background is None:
            return roi and cls(roi)
        picture = read_image(background, channel=channel)
        height, width = picture.pixels.shape[:2]
        camera = cls(roi, read_image(background, BACKGROUND_SIDE, channel).pixels, (width, height))
        name = "The background" if isinstance(background, np.ndarray) else os.fspath(background)
        camera.check(picture, name)
        return camera

    def fault(self, size: tuple[int, ...], scale: float) -> str | None:
        """Why pixels of some shape, each ``scale`` of the original's, are not from this camera."""
        width, height = round(size[1] * scale), round(size[0] * scale)
        slack = 0 if scale == 1 else scale  # Reducing rounds the size.
        if self.size and max(abs(width - self.size[0]), abs(height - self.size[1])) > slack:
            known = (
                "the region of interest is for" if self.background is None else "the background is"
            )
            return (
                f"is {width}×{height} pixels, but {known} {self.size[0]}×{self.size[1]}. "
                "Give images from the same camera, at the same size."
            )
        x, y, across, down = self.roi or (0, 0, 0, 0)
        if x + across > width + slack or y + down > height + slack:
            return (
                f"is {width}×{height} pixels, so the region of interest {x},{y},{across},{down} "
                "does not fit in it. Give --roi as X,Y,WIDTH,HEIGHT in pixels of the upright image."
            )
        return None

    def check(self, picture: Picture, name: str) -> None:
        """Refuse an image that is not from this camera."""
        if fault := self.fault(picture.pixels.shape, picture.scale):
            raise ShapeclfError(f"{name} {fault}")

    def box(self, size: tuple[int, ...], scale: float) -> Box:
        """The region of interest, in pixels that are each ``scale`` of the original's."""
        if self.roi is None:
            return 0, 0, size[1], size[0]
        x, y, width, height = (round(number / scale) for number in self.roi)
        x, y = min(x, size[1] - 1), min(y, size[0] - 1)
        return x, y, min(max(width, 1), size[1] - x), min(max(height, 1), size[0] - y)

    def view(self, pixels: np.ndarray, scale: float) -> np.ndarray:
        """The region of interest; with a background, how far each of its pixels is from that."""
        if self.background is not None:
            pixels = resized(_difference(pixels, self.background), pixels.shape)
        x, y, width, height = self.box(pixels.shape, scale)
        return np.ascontiguousarray(pixels[y : y + height, x : x + width])


def _difference(pixels: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """Background subtraction, after the median ratio has made up for a change of exposure."""
    size = min(pixels.shape[:2], empty.shape[:2])
    pixels, empty = resized(pixels, size), resized(empty, size)
    if pixels.ndim != empty.ndim:
        pixels, empty = as_grey(pixels), as_grey(empty)
    gain = quantile(((pixels[::7, ::7] + 1.0) / (empty[::7, ::7] + 1.0)).ravel(), 0.5)
    difference = strongest(cv2.absdiff(pixels, cv2.convertScaleAbs(empty, alpha=gain)))
    # An object differs by more over some of a pattern than over the rest: level that off.
    cut = cv2.threshold(difference, 0, 1, cv2.THRESH_OTSU)[0]
    noise = quantile(difference[::3, ::3].ravel(), 0.5)
    return cv2.min(cv2.medianBlur(difference, 3), max(cut, 10 * noise + 20))
