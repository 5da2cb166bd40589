"""Learn the window, the good patches and their limits, scoring each part without its own group."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from shapeclf._util.progress import track
from shapeclf.features.deviation.cells import CELL, PATCH
from shapeclf.features.deviation.kind import Deviation
from shapeclf.features.deviation.placing import size_for
from shapeclf.features.deviation.pose import Alignment
from shapeclf.features.deviation.tolerance import IGNORED, Band, Patches
from shapeclf.features.deviation.window import BRIGHT, DARK, MOST_SIDE, Part, Window
from shapeclf.segment.shape import Shape

PIXELS, MOST_PIXELS = 128**2, 1024**2  # Of the patterns, and of the sharp picture.
BYTES = 13_500_000  # Of all that is stored.
MOST_PARTS = 320
FOLDS = 8  # For the band.
PASSING = 0.95  # The quantile of held-out parts, a little over which the limits lie.
ROOM = 0.45  # For new batches: how far over, as a share of the way there from the median.
LEAST_MISFIT, LEAST_EXCESS = 14.0, 20.0  # No limit is so tight that focus or noise would pass it.
ANYWHERE = 1.5  # What the misfit that is usual anywhere counts for, against a place's own.
STRAY = 1.5  # The deviation from which a part is taken to be in the wrong folder.


class Learned(NamedTuple):
    """The kind, each part's held-out deviation, and whether it was too strange to be kept."""

    kind: Deviation
    deviations: np.ndarray
    is_stray: np.ndarray


def learn_window(alignment: Alignment, reach: np.ndarray | None, shapes: Sequence[Shape]) -> Window:
    """Frame what is inspected: all of the guide, or as far as loose parts ``reach`` each way."""
    width = alignment.width
    height, centre = width * alignment.guide.shape[0] / alignment.guide.shape[1], 0j
    if reach is not None:
        right, bottom, left, top = reach[:: len(reach) // 4]
        width, height, centre = left + right, top + bottom, complex(right - left, bottom - top) / 2
    rows, columns = (max(side, PATCH) for side in size_for(width, height, PIXELS, CELL))
    width = max(width, height * columns / rows, 1)
    zone = np.ones((rows, columns), bool)
    if reach is not None:
        y, x = np.indices(zone.shape) + 0.5
        points = centre + (x + 1j * y - complex(columns, rows) / 2) * width / columns
        directions = np.exp(2j * np.pi * np.arange(len(reach)) / len(reach))
        zone = ((points[..., None] / directions).real <= reach).all(axis=2)
    native = width / columns / np.median([alignment.scale_of(shape) for shape in shapes])
    most = min(math.isqrt(MOST_PIXELS // zone.size), MOST_SIDE // max(zone.shape))
    finer = int(np.clip(round(native), 2, most))
    window = Window(alignment, (centre.real, centre.imag), float(width), zone, finer, True, True)
    parts = [window.cut(shape) for shape in shapes[:16]]
    hues = np.median([np.quantile(np.abs(part.patterns[-2:] - 128.0), 0.995) for part in parts])
    is_outline = np.median([_shading(part.small, zone) for part in parts]) < 0.002
    return replace(window, is_outline=bool(is_outline), has_colour=bool(hues > 3))


def _shading(picture: np.ndarray, zone: np.ndarray) -> float:
    """The share of a picture that is of neither tone, away from mere edges."""
    gaps = np.minimum(np.abs(picture - float(DARK)), np.abs(picture - float(BRIGHT)))
    is_other = (gaps > 0.2 * (BRIGHT - DARK)).view(np.uint8)
    return float(cv2.erode(is_other, np.ones((3, 3), np.uint8))[zone].mean())


def room_for(window: Window) -> int:
    """How many good parts a model may hold."""
    each = window.zone.size * (1 + len(window.weights) / 4)
    return min(int((BYTES - 2 * math.prod(window.sharp_size)) / each), MOST_PARTS)


def learn_deviation(
    label: str, window: Window, parts: Sequence[Part], groups: np.ndarray
) -> Learned:
    """Learn from good parts of several groups; again without any that are far from all others."""
    is_stray = np.zeros(len(parts), bool)
    kind, deviations = _learn(label, window, parts, groups, is_stray)
    is_far = deviations > STRAY
    if is_far.any() and len(np.unique(groups[~is_far])) > 2:
        kind, deviations = _learn(label, window, parts, groups, is_stray := is_far)
    return Learned(kind, deviations, is_stray)


def _learn(
    label: str, window: Window, parts: Sequence[Part], groups: np.ndarray, is_stray: np.ndarray
) -> tuple[Deviation, np.ndarray]:
    patches, of_patches = _patches(window, parts, groups, ~is_stray)
    band, of_band = _band(window, parts, groups, ~is_stray)
    deviations = np.maximum(of_patches, of_band).round(3).astype(np.float32)
    return Deviation(label, window, patches, band, np.sort(deviations), deviations[:0]), deviations


def _patches(
    window: Window, parts: Sequence[Part], groups: np.ndarray, is_kept: np.ndarray
) -> tuple[Patches, np.ndarray]:
    """Each limit follows the misfit that is usual at its place, plus what is usual anywhere."""
    kept = [part for part, keeps in zip(parts, is_kept, strict=True) if keeps]
    patches = Patches(
        np.array([part.patterns[:, ::2, ::2] for part in kept]),
        np.array([part.small for part in kept]),
        np.ones(1, np.float32),
    )

    def held_out(row: int) -> np.ndarray:
        squares = patches.compare(parts[row].patterns, window.weights)
        squares[..., groups[is_kept] == groups[row]] = np.inf
        return patches.misfits(squares)

    maps = np.array(list(track(map(held_out, range(len(parts))), "Setting limits", len(parts))))
    middle = PATCH // 2
    is_watched = window.zone[middle::CELL, middle::CELL][: maps.shape[1], : maps.shape[2]]
    is_watched = is_watched if is_watched.any() else ~is_watched
    total, count = maps[is_kept].sum(axis=0), len(kept)

    def limited(mean: np.ndarray, factor: float, least: float) -> Patches:
        usual = cv2.GaussianBlur(mean, (5, 5), 0.7) + ANYWHERE * mean[is_watched].mean()
        limits = np.where(is_watched, np.maximum(factor * usual, least), IGNORED)
        return replace(patches, limits=limits.astype(np.float32))

    def scored(factor: float, least: float) -> tuple[Patches, np.ndarray]:
        """No part has a say in the usual misfit that it is held to."""
        whole = limited(total / count, factor, least)
        level = max(float(np.median([whole.level_of(own) for own in maps[is_kept]])), 1e-3)
        others = (total - maps * is_kept[:, None, None]).clip(0) / (count - is_kept)[:, None, None]
        each = (replace(limited(mean, factor, least), level=level) for mean in others)
        worst = [one.deviations(own).max() for one, own in zip(each, maps, strict=True)]
        return replace(whole, level=round(level, 4)), np.array(worst)

    worst = scored(1, 0.01)[1][is_kept]
    factor = min(_past_most(worst), 2 * np.median(worst))
    return scored(_widened(factor, groups), LEAST_MISFIT)


def _band(
    window: Window, parts: Sequence[Part], groups: np.ndarray, is_kept: np.ndarray
) -> tuple[Band, np.ndarray]:
    folds = np.unique(groups, return_inverse=True)[1] % FOLDS
    zone = window.zone.repeat(window.finer, 0).repeat(window.finer, 1)
    lows = np.array([255 * zone] * FOLDS, np.uint8)
    highs = 255 - lows
    for row in np.flatnonzero(is_kept).tolist():
        np.minimum(lows[folds[row]], parts[row].sharp, out=lows[folds[row]])
        np.maximum(highs[folds[row]], parts[row].sharp, out=highs[folds[row]])
    others = [
        Band(np.delete(lows, fold, 0).min(axis=0), np.delete(highs, fold, 0).max(axis=0))
        for fold in range(FOLDS)
    ]
    worst = np.array([others[f].excess(p.sharp).max() for f, p in zip(folds, parts, strict=True)])
    limit = _widened(_past_most(worst[is_kept]), groups)
    limit = round(max(limit, LEAST_EXCESS), 2)
    return Band(lows.min(axis=0), highs.max(axis=0), limit), worst / limit


def _past_most(scores: np.ndarray) -> float:
    """A limit over most good parts. A long tail, as of dust and glints, gets more room."""
    median, most = np.quantile(scores, (0.5, PASSING))
    return float(most + ROOM * (most - median))


def _widened(limit: float, groups: np.ndarray) -> float:
    """The quantile of few parts falls short."""
    return float(limit * (1 + 2 / len(np.unique(groups))))
