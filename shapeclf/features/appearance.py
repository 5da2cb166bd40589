"""Named measures of shading and colour inside the shape. All are ratios, so exposure cancels."""

import colorsys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, ClassVar

import cv2
import msgspec
import numpy as np

from shapeclf.features.base import Feature, FeatureKind, Invariances, Mark
from shapeclf.features.places import Places
from shapeclf.segment.shape import Shape

SIDE = 64  # A longer close-up is reduced to this.
MARGIN = 0.2  # Background around the shape, as a share of its span.
DIMMEST = 2.0  # Grey levels added to a divisor, so that black stays black.
LEAST_SPOT = 3  # Pixels of the close-up.
LEAST_CONTRAST = 0.25  # Of a spot, as a share of the median grey.
SQUARE = np.ones((3, 3), np.uint8)


class CloseUp:
    """A small picture of a shape and its surroundings. Of a whole image, the middle is inside."""

    def __init__(self, shape: Shape, least_contrast: float) -> None:
        self.least_contrast = least_contrast
        x, y, width, height = shape.box or (0, 0, *shape.image.shape[1::-1])
        margin = round(MARGIN * max(width, height)) + 2
        left, top = max(x - margin, 0), max(y - margin, 0)
        crop = shape.image[top : y + height + margin, left : x + width + margin]
        step = -(-max(crop.shape[:2]) // SIDE)
        size = [max(side // step, 1) for side in crop.shape[1::-1]]
        crop = crop[: size[1] * step, : size[0] * step]
        self.pixels = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
        self.origin, self.step = np.array([left, top]) + (step - 1) / 2, step
        if shape.box:
            shift = (np.array(shape.origin) - self.origin) / step
            matrix = np.column_stack([np.eye(2) * shape.step / step, shift])
            self.cover = cv2.warpAffine(shape.cover, matrix, size)
        else:
            middle = ((size[0] - 1) / 2, (size[1] - 1) / 2), (0.8 * size[0], 0.8 * size[1]), 0
            self.cover = cv2.ellipse(np.zeros(size[::-1], np.uint8), middle, (255,), -1)

    @cached_property
    def inside(self) -> np.ndarray:
        """The shape less its edge, which is partly background; all of it if it is thin."""
        mask = (self.cover > self.cover.max() // 2).view(np.uint8)
        core = cv2.erode(mask, SQUARE)
        return core if 4 * cv2.countNonZero(core) > cv2.countNonZero(mask) else mask

    @cached_property
    def grey(self) -> np.ndarray:
        return (
            self.pixels if self.pixels.ndim == 2 else cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)
        )

    @cached_property
    def rgb(self) -> tuple[float, float, float]:
        """The mean colour inside."""
        red, green, blue, _ = cv2.mean(self.pixels, self.inside)
        return (red, green, blue) if self.pixels.ndim == 3 else (red, red, red)

    @cached_property
    def median(self) -> float:
        """The median grey inside."""
        return float(np.median(self.grey[self.inside > 0])) if self.inside.any() else 0.0

    def darkness(self) -> float:
        """The Michelson contrast of the background against the inside."""
        outside = (cv2.dilate(self.cover, SQUARE) == 0).view(np.uint8)
        ours, theirs = (cv2.mean(self.grey, mask)[0] for mask in (self.inside, outside))
        return (theirs - ours) / (theirs + ours + DIMMEST) if outside.any() else 0.0

    def mottling(self) -> float:
        """The coefficient of variation of the grey inside."""
        mean, deviation = cv2.meanStdDev(self.grey, mask=self.inside)
        return deviation.item() / (mean.item() + DIMMEST)

    def spots(self, sign: int) -> list[np.ndarray]:
        """Contours of the patches that are lighter (1) or darker (-1) than the median inside."""
        is_apart = sign * (self.grey - self.median) > self.least_contrast * self.median + DIMMEST
        contours = cv2.findContours(
            is_apart * self.inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        return [contour for contour in contours[0] if len(contour) >= LEAST_SPOT]

    def opponent(self, weights: tuple[float, float, float]) -> float:
        return float(np.dot(self.rgb, weights)) / (max(self.rgb) + DIMMEST)

    def to_image(self, contours: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Close contours of the close-up, and place them on the image."""
        return [self.origin + self.step * np.concatenate([c[:, 0], c[:1, 0]]) for c in contours]


def close_up(shape: Shape, least_contrast: float = LEAST_CONTRAST) -> CloseUp:
    """A shape's `CloseUp`, which is made only once."""
    return shape.once(CloseUp, least_contrast)


class _Appearance(FeatureKind, frozen=True):
    needs_isolation: ClassVar[bool] = False
    measures: ClassVar[dict[str, tuple[str, Callable[[CloseUp], float]]]]

    def _close_up(self, shape: Shape) -> CloseUp:
        return close_up(shape)

    @property
    def invariances(self) -> Invariances:
        return Invariances()

    def features(self) -> list[Feature]:
        return [
            Feature(name, words, suffix="°", grain=5)
            if name == "hue"
            else Feature(name, words, grain=0.02)
            for name, (words, _) in self.measures.items()
        ]

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        values = [[self.measures[n][1](one) for n in names] for one in map(self._close_up, shapes)]
        return np.array(values, np.float32).reshape(len(shapes), len(names))

    def locate(self, shape: Shape, name: str) -> Places:
        """The spots that are counted, or else all of the inside."""
        if name.endswith("spots") and (spots := self.evidence(shape, name)[1].lines):
            return Places.along(spots)
        one = self._close_up(shape)
        inside = one.origin + one.step * np.argwhere(one.inside)[:, ::-1]
        return Places(inside, np.ones(len(inside))).scaled_to(1)

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        """The region that is read, and any spots that are counted."""
        one = self._close_up(shape)
        region = cv2.findContours(one.inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        spots = one.spots(1 if name == "light_spots" else -1) if name.endswith("spots") else []
        return [Mark(one.to_image(region), "guide"), Mark(one.to_image(spots), "fit")]


class Shading(_Appearance, tag="markings", frozen=True):
    """How dark and how even the inside is, and how many spots it has.

    ``least_contrast`` is the share by which a spot differs from the median grey inside.

    >>> face = cv2.circle(np.full((40, 40), 200, np.uint8), (20, 20), 3, (40,), -1)
    >>> Shading().compute([Shape.whole(face)], ["dark_spots", "light_spots"])
    array([[1., 0.]], dtype=float32)
    """

    source: ClassVar[str] = "markings"
    measures: ClassVar = {
        "darkness": ("how much darker it is than its background (−1 to 1)", CloseUp.darkness),
        "mottling": ("how much the grey varies inside it (0 when even)", CloseUp.mottling),
        "dark_spots": ("number of dark spots inside it", lambda one: len(one.spots(-1))),
        "light_spots": ("number of light spots inside it", lambda one: len(one.spots(1))),
    }

    least_contrast: Annotated[float, msgspec.Meta(gt=0, le=1)] = LEAST_CONTRAST

    def _close_up(self, shape: Shape) -> CloseUp:
        return close_up(shape, self.least_contrast)


class Colour(_Appearance, tag="colour", frozen=True):
    """The mean colour inside, as hue and saturation and on two opponent axes.

    >>> green = Shape.whole(np.full((9, 9, 3), (0, 198, 0), np.uint8))
    >>> Colour().compute([green], ["hue", "redness"])
    array([[120.  ,  -0.99]], dtype=float32)
    """

    source: ClassVar[str] = "colour"
    measures: ClassVar = {
        "hue": (
            "hue of its mean colour, in degrees (0 red, 60 yellow, 120 green, 240 blue)",
            lambda one: 360 * colorsys.rgb_to_hsv(*one.rgb)[0],
        ),
        "saturation": (
            "how strong its mean colour is (0 for grey, up to 1)",
            lambda one: (max(one.rgb) - min(one.rgb)) / (max(one.rgb) + DIMMEST),
        ),
        "redness": ("red against green (−1 to 1)", lambda one: one.opponent((1, -1, 0))),
        "yellowness": ("yellow against blue (−1 to 1)", lambda one: one.opponent((0.5, 0.5, -1))),
    }
