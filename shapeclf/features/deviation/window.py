"""What is compared of a part: a sharp picture of it in its own frame, and coarser patterns."""

from functools import cached_property
from typing import Annotated, NamedTuple

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.deviation.cells import CELL, PATCH
from shapeclf.features.deviation.pose import Alignment, Bound, Length, Photo, Pose
from shapeclf.features.deviation.spindle import Spindle
from shapeclf.segment.isolate import Isolation, isolate
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import as_rgb

DARK, BRIGHT = 48, 144  # What exposure is levelled to; the first only for outlines.
BLACK = 16  # Added before the logarithm, so that noise in the dark stays small.
SLOPE = 255 / np.log1p(255 / BLACK)
LOGARITHM = (SLOPE * np.log1p(np.arange(256) / BLACK)).astype(np.float32)
HUES = np.array([[1, 0, -1], [-0.5, 1, -0.5]], np.float32)
MOST_SIDE = 4096

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=100)]
Blur = Annotated[float, msgspec.Meta(ge=0.1, le=16)]


class Part(NamedTuple):
    """A part in its own frame.

    Attributes
    ----------
    sharp : uint8
        In grey, with its exposure levelled.
    small : uint8, (rows, columns)
        The same, at the size of the patterns.
    patterns : uint8, (channels, rows, columns)
        Local tone, the strength of edges in four directions, and perhaps two hues.
    """

    pose: Pose
    sharp: np.ndarray
    small: np.ndarray
    patterns: np.ndarray


class Patterning(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How patterns are made and weighed. Older files rest on the defaults: pass other values.

    Attributes
    ----------
    tone, edges, hues
        What a channel of each sort counts for.
    surround, discount
        The blur that gives the tone around a pixel, and the share of that taken from its own.
    pooling
        The blur of edges.
    quiet
        The slope of tone, a pixel, under which edges fade out.
    flat
        Of the contrast of an outline: what lies this near either tone is taken for it.
    """

    tone: Weight = 1.0
    edges: Weight = 1.0
    hues: Weight = 3.0
    surround: Blur = 4.0
    discount: Share = 0.8
    pooling: Blur = 0.7
    quiet: Annotated[float, msgspec.Meta(ge=0.01, le=255)] = 1.5
    flat: Annotated[float, msgspec.Meta(ge=0, le=0.4)] = 0.08

    def of(self, picture: np.ndarray) -> list[np.ndarray]:
        """Edges are measured at twice the size and then pooled, so that they may move a little."""
        size, tones = np.floor_divide(picture.shape, 2), cv2.LUT(picture, LOGARITHM)
        across, down = (cv2.Sobel(tones, -1, x, 1 - x, scale=1 / 8) for x in (1, 0))
        slopes = across, down, (across + down) * 0.5**0.5, (across - down) * 0.5**0.5
        pooled = (cv2.GaussianBlur(_resized(np.abs(s), size), (5, 5), self.pooling) for s in slopes)
        tones = _resized(tones, size)
        local = 96 + tones - self.discount * cv2.GaussianBlur(tones, (0, 0), self.surround)
        return [local, *(50 * np.log(1 + one / self.quiet) for one in pooled)]


class Window(msgspec.Struct, frozen=True, dict=True, eq=False, forbid_unknown_fields=True):
    """The box of a part's own frame that is inspected.

    Attributes
    ----------
    centre, width
        In pixels of the original, from the middle of the alignment's guide.
    zone : bool, (rows, columns)
        The pixels of the patterns that are on the part or near it.
    finer
        Pixels of the sharp picture for each of the patterns, along a side.
    is_outline
        Whether parts are of one tone on another, as against a backlight.
    isolation
        Finds a loose part, in a model that otherwise takes images whole.
    spindle
        What parts turn about, if they turn but do not move.
    """

    alignment: Alignment
    centre: tuple[Bound, Bound]
    width: Length
    zone: np.ndarray
    finer: int
    is_outline: bool = False
    has_colour: bool = False
    isolation: Isolation | None = None
    spindle: Spindle | None = None
    patterning: Patterning = Patterning()

    def __post_init__(self) -> None:
        check_array("the zone", self.zone, np.bool_)
        size = self.zone.shape
        if len(size) != 2 or any(side < PATCH or side % CELL for side in size):
            raise ValueError(f"a zone of shape {size} cannot be cut into patches")
        if not 2 <= self.finer <= MOST_SIDE / max(size) or self.zone.size > 256**2:
            raise ValueError("the picture of a part is too small or too large")

    @property
    def sharp_size(self) -> tuple[int, int]:
        return self.finer * self.zone.shape[0], self.finer * self.zone.shape[1]

    @cached_property
    def weights(self) -> np.ndarray:
        """What each channel of the patterns counts for."""
        own = self.patterning
        return np.array([own.tone, *[own.edges] * 4, *[own.hues] * 2 * self.has_colour], np.float32)

    def cut(self, shape: Shape) -> Part:
        """Find a part's pose, and take it out of its image."""
        photo = self.alignment.photo(shape)
        found = self.isolation and isolate(shape.image, self.isolation, shape.scale)
        pose = self.alignment.find(found or shape, photo)
        if self.spindle:
            pose = self.spindle.holding(found or shape, pose)
        dark, bright, slope = self.alignment.lighting(photo, pose)
        centre = pose.place(np.array(complex(*self.centre)))
        pose = pose._replace(x=float(centre.real), y=float(centre.imag))
        tones = np.arange(256) * (gain := BRIGHT / max(bright, 4))
        if self.is_outline:
            tones = _two_toned(dark, max(bright, dark + 4), self.patterning.flat)
        sharp = self._evenly_lit(photo.cut(pose, self.width, self.sharp_size), slope)
        sharp = cv2.LUT(sharp, _bytes(tones))
        patterns = self.patterning.of(_resized(sharp, np.multiply(self.zone.shape, 2)))
        if self.has_colour:
            rgb = Photo(as_rgb(shape.image), photo.scale).cut(pose, self.width, self.zone.shape)
            hues = cv2.transform(cv2.LUT(cv2.convertScaleAbs(rgb, alpha=gain), LOGARITHM), HUES)
            patterns += list(128 + hues.transpose(2, 0, 1))
        return Part(pose, sharp, _resized(sharp, self.zone.shape), _bytes(np.array(patterns)))

    def _evenly_lit(self, picture: np.ndarray, slope: complex) -> np.ndarray:
        step = self.width / picture.shape[1]
        down, across = (
            np.exp(-own * (middle + step * (np.arange(side) - (side - 1) / 2)), dtype=np.float32)
            for own, middle, side in zip(
                (slope.imag, slope.real), self.centre[::-1], picture.shape, strict=True
            )
        )
        return cv2.multiply(picture, np.outer(down, across), dtype=cv2.CV_8U)

    def to_image(self, shape: Shape, pose: Pose, points: np.ndarray) -> np.ndarray:
        """Turn rows of x, y in the patterns, from their corner, into points of ``shape.image``."""
        rows, columns = self.zone.shape
        own = (np.asarray(points) @ (1, 1j) - complex(columns, rows) / 2) * self.width / columns
        placed = pose.place(own) / self.alignment.scale_of(shape)
        return np.stack([placed.real, placed.imag], axis=-1) - 0.5


def in_colour(small: np.ndarray, hues: np.ndarray) -> np.ndarray:
    """A part to look at, as uint8 RGB, from its small picture and any hues of its patterns."""
    tones = np.dstack([LOGARITHM[small]] * 3)
    if len(hues):
        shifts = _resized(np.dstack(list(hues)) - np.float32(128), small.shape)
        shifts = shifts @ np.linalg.pinv(HUES).T
        tones += shifts - (shifts @ (0.299, 0.587, 0.114))[..., None]
    return _bytes(1.4 * BLACK * np.expm1(tones / SLOPE))


def _two_toned(dark: float, bright: float, flat: float) -> np.ndarray:
    """A curve that puts two tones at `DARK` and `BRIGHT`, and flattens noise about each.

    >>> _two_toned(30, 230, 0.08)[[30, 45, 130, 215, 245]].round()
    array([ 48.,  48.,  96., 144., 144.])
    """
    shares = (np.arange(256) - dark) / (bright - dark)
    flattened = shares - shares.clip(-flat, flat) - (shares - 1).clip(-flat, flat) - flat
    return DARK + (BRIGHT - DARK) * flattened / (1 - 2 * flat)


def _resized(picture: np.ndarray, size: np.ndarray | tuple[int, ...]) -> np.ndarray:
    method = cv2.INTER_AREA if size[0] <= len(picture) else cv2.INTER_LINEAR
    return cv2.resize(picture, (int(size[1]), int(size[0])), interpolation=method)


def _bytes(values: np.ndarray) -> np.ndarray:
    return values.clip(0, 255).round().astype(np.uint8)
