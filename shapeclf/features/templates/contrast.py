"""Draw what a template's stored numbers reward and punish, against those of a rival.

An entry is drawn where it weighs on the lead and the two templates also differ in it: Haufe's
pattern times the filter. An edge is a stroke, as in pictures of HOG weights, and a marking a tile.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from shapeclf.features.templates import canvas, sketch
from shapeclf.features.templates.cells import to_cells
from shapeclf.features.templates.descriptor import Descriptor
from shapeclf.features.templates.markings import Markings
from shapeclf.features.templates.portrait import pictured_region

REWARD, PUNISH = (0, 158, 115), (226, 61, 20)
STROKES, TILES = 14, 4  # The most that are drawn in each colour.
FAINTEST = 0.15  # Of the strongest entry; weaker ones are left out.
MINOR = 0.1  # Beside markings, edges that hold less of all the strength are left out.
TILE = 0.13  # Of the picture's side.
FINER = 3  # It is drawn this much larger, and reduced.


class Entry(NamedTuple):
    """An entry's signed strength, and its place and outward direction on the sketch's canvas.

    Both are complex, x + iy from the centre. An edge has no ``look``, and runs across ``heading``.
    """

    strength: float
    place: complex
    heading: complex
    look: np.ndarray | None = None


def draw_contrast(
    picture: np.ndarray,
    matrix: np.ndarray,
    descriptor: Descriptor,
    weights: np.ndarray,
    pattern: np.ndarray,
) -> np.ndarray:
    """Draw over an RGB picture, onto which a 2×3 matrix maps the sketch's canvas.

    ``weights`` and ``pattern`` are the difference of two templates, whitened again and unwhitened.
    """
    pairs = zip(to_cells(descriptor, weights), to_cells(descriptor, pattern), strict=True)
    strengths = [np.sign(weight) * (weight * gap).clip(0) for weight, gap in pairs]
    least = MINOR * sum(np.abs(own).sum() for own in strengths) * bool(descriptor.views)
    has_edges = descriptor.outline and np.abs(strengths[0]).sum() >= least
    edges = list(_edges(strengths[0])) if has_edges else []
    arrangements = strengths[2 * descriptor.outline :: 2]
    is_frame = pictured_region(descriptor) == "frame"
    markings = [
        entry
        for view, own in zip(descriptor.views, arrangements, strict=True)
        if (view.region == "frame") == is_frame
        for entry in _markings(view.arrangement, own)
    ]
    sheet = cv2.resize(picture, None, fx=FINER, fy=FINER, interpolation=cv2.INTER_LINEAR)
    axes = FINER * matrix[:, :2].T @ (1, 1j)
    centre = FINER * (matrix @ ((sketch.SIDE - 1) / 2, (sketch.SIDE - 1) / 2, 1) + 0.5) @ (1, 1j)

    def placed(point: complex) -> complex:
        return complex(point.real * axes[0] + point.imag * axes[1])

    for entry, share in _strongest(edges, STROKES, 0):
        reach = placed(entry.heading * 1j * (1.5 + 1.5 * share))
        _stroke(sheet, centre + placed(entry.place), reach, entry.strength, share)
    for entry, share in _strongest(markings, TILES, 1.2 * TILE * sketch.SIDE):
        _tile(sheet, centre + placed(entry.place), placed(entry.heading), entry, share)
    return cv2.resize(sheet, picture.shape[1::-1], interpolation=cv2.INTER_AREA)


def _extremes(strengths: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each cell with its most rewarded channel, and with its most punished."""
    yield from enumerate(strengths.argmax(axis=1).tolist())
    yield from enumerate(strengths.argmin(axis=1).tolist())


def _edges(strengths: np.ndarray) -> Iterator[Entry]:
    for cell, direction in _extremes(strengths[:, : sketch.DIRECTIONS]):
        ring, sector = divmod(cell, sketch.SECTORS)
        outward = np.exp(2j * np.pi * sector / sketch.SECTORS)
        place = outward * (ring + 0.5) / sketch.RINGS * sketch.SIDE / 2
        heading = outward * np.exp(2j * np.pi * direction / sketch.DIRECTIONS)
        yield Entry(strengths[cell, direction], place, heading)


def _markings(bank: Markings, strengths: np.ndarray) -> Iterator[Entry]:
    layer = bank.layer
    sites = (layer.sites.points - (canvas.SIDE - 1) / 2) @ (1, 1j) * sketch.SIDE / canvas.SIDE
    radii = layer.pooling @ np.abs(sites) / layer.pooling.sum(axis=1).clip(1e-9)
    for cell, channel in _extremes(strengths):
        mirrored, marking = divmod(channel, bank.count)
        outward = np.exp(2j * np.pi * (cell // layer.rings) / layer.sectors)
        look = bank.picture(marking)[:: -1 if mirrored else 1]
        yield Entry(strengths[cell, channel], outward * radii[cell], outward, look)


def _strongest(entries: list[Entry], most: int, apart: float) -> list[tuple[Entry, float]]:
    """The strongest of each sign that lie apart, weakest first, each with its share of the top."""
    entries, chosen = sorted(entries, key=lambda one: -abs(one.strength)), list[Entry]()
    for one in entries:
        if abs(one.strength) <= FAINTEST * abs(entries[0].strength):
            break
        is_clear = all(abs(one.place - other.place) >= apart for other in chosen)
        if is_clear and sum(one.strength * other.strength > 0 for other in chosen) < most:
            chosen.append(one)
    return [(one, abs(one.strength / chosen[0].strength)) for one in reversed(chosen)]


def _pixel(point: complex) -> tuple[int, int]:
    return round(point.real), round(point.imag)


def _stroke(sheet: np.ndarray, at: complex, reach: complex, strength: float, share: float) -> None:
    width = round(FINER * (1.5 + 3 * share))
    for colour, extra in (((255, 255, 255), FINER), (REWARD if strength > 0 else PUNISH, 0)):
        cv2.line(sheet, _pixel(at - reach), _pixel(at + reach), colour, width + extra, cv2.LINE_AA)


def _tile(sheet: np.ndarray, at: complex, heading: complex, entry: Entry, share: float) -> None:
    assert entry.look is not None
    reach = heading / (abs(heading) + 1e-9) * len(sheet) * TILE / 2 * (0.7 + 0.3 * share)
    side = len(entry.look)
    step = 2 * reach / side
    first = at - step * (1 + 1j) * (side - 1) / 2
    matrix = np.array([(step.real, -step.imag, first.real), (step.imag, step.real, first.imag)])
    look = np.ascontiguousarray(entry.look)
    cv2.warpAffine(
        look, matrix, sheet.shape[1::-1], sheet, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT
    )
    corners = np.array([_pixel(at + reach * (1.1 + 1.1j) * 1j**turn) for turn in range(4)])
    colour = REWARD if entry.strength > 0 else PUNISH
    cv2.polylines(sheet, [corners], True, colour, round(2.5 * FINER), cv2.LINE_AA)
