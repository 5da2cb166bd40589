"""A descriptor's blocks as the cells that they pool, and the votes that went into each.

Describing keeps neither, for speed. They are worked out again only to explain.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from shapeclf.features.templates import bends, sketch
from shapeclf.features.templates.descriptor import Descriptor
from shapeclf.features.templates.markings import Markings
from shapeclf.features.templates.poses import split
from shapeclf.segment.outline import POINTS, as_pairs
from shapeclf.segment.shape import Shape


class Ballot(NamedTuple):
    """Who voted for one block, which holds ``(pooling @ votes) ** power`` at unit length.

    Attributes
    ----------
    source
        ``outline``, ``markings`` or ``colour``.
    positions : (voters, 2)
        In pixels of ``Shape.image``.
    pooling : (cells, voters)
    votes : (voters, channels)
    room : (voters,)
        How far each could have voted, from 0 to 1; None for a block whose cell is no place.
    """

    source: str
    positions: np.ndarray
    pooling: np.ndarray
    votes: np.ndarray
    room: np.ndarray | None
    power: float = 0.5


def to_cells(descriptor: Descriptor, row: np.ndarray) -> list[np.ndarray]:
    """Undo the Fourier transform of each block of a row, giving ``(cells, channels)``.

    The transforms are orthonormal, so the product of two rows is that of their cells. A sketch's
    cells go ring by ring, and those of markings sector by sector.
    """
    parts, cells = [part[0] for part in split(row[None], descriptor.blocks)], []
    if descriptor.outline:
        spectrum, profile, *parts = parts
        waves = (spectrum[:, 0] - 1j * spectrum[:, 1]).reshape(sketch.WAVES, sketch.RINGS, -1)
        rings = np.tensordot(waves, sketch.TRANSFORM, ((0, 2), (2, 3))).real
        cells += [rings.reshape(-1, sketch.DIRECTIONS + 1), profile[None]]
    banks = (bank for view in descriptor.views for bank in view.banks)
    return cells + [_marking_cells(*pair) for pair in zip(banks, parts, strict=True)]


def _marking_cells(bank: Markings, part: np.ndarray) -> np.ndarray:
    layer = bank.layer
    if layer.sectors == 1:
        return part.reshape(layer.rings, -1)
    turned = layer.fourier[:, ::-1] * np.array([[-1], [1]])
    even, odd = (
        np.tensordot(transform, half, ((0, 1), (0, 1))).reshape(-1, bank.count)
        for transform, half in zip((layer.fourier, turned), np.split(part, 2, 2), strict=True)
    )
    return np.hstack([even + odd, even - odd])


def ballots(descriptor: Descriptor, shape: Shape) -> Iterator[Ballot]:
    """The votes of a shape for each block, in the order of `to_cells`."""
    if descriptor.outline:
        yield _sketch_ballot(descriptor, shape)
        yield _bends_ballot(shape)
    canvases = descriptor.canvases(shape)
    for view in descriptor.views:
        seen, source = canvases[view.region], "colour" if view.is_colour else "markings"
        for bank in view.banks:
            sites, votes = bank.layer.sites.points, bank.votes(seen)
            x, y = np.rint(sites).astype(int).T
            yield Ballot(
                source,
                seen.to_image(sites),
                bank.layer.pooling,
                votes.sum(axis=1) if bank.layer.sectors == 1 else votes.reshape(len(sites), -1),
                np.ones(len(sites)) if seen.cover is None else seen.cover[y, x],
            )


def _nearest(values: np.ndarray, count: int) -> np.ndarray:
    """Share each value between its two nearest whole numbers on a circle: ``(values, count)``."""
    gaps = (values[:, None] - np.arange(count) + count / 2) % count - count / 2
    return (1 - np.abs(gaps)).clip(0)


@cache
def _sketch_pooling() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The canvas's inner pixels as x, y, the sector of each, and its share in each cell."""
    inner = np.arange(1, sketch.SIDE - 1)
    pixels = np.dstack(np.meshgrid(inner, inner)).reshape(-1, 2)
    rings, sectors = sketch.polar(pixels)
    by_sector = sketch.OVERLAP @ _nearest(sectors, sketch.SECTORS).T
    shares = by_sector * _nearest(rings, sketch.RINGS).T[:, None]
    return pixels, sectors, shares.reshape(-1, len(pixels))


def _sketch_ballot(descriptor: Descriptor, shape: Shape) -> Ballot:
    pixels, sectors, pooling = _sketch_pooling()
    matrix, zoom = sketch.placement(shape, descriptor.unstretch)
    canvas = cv2.GaussianBlur(shape.warp(matrix, sketch.SIDE, zoom), (5, 5), 0.7).astype(float)
    across, down = canvas[1:-1, 2:] - canvas[1:-1, :-2], canvas[2:, 1:-1] - canvas[:-2, 1:-1]
    slopes = (across + 1j * down).ravel()
    turns = np.angle(slopes) / (2 * np.pi) - sectors / sketch.SECTORS
    edges = np.abs(slopes)[:, None] * _nearest(turns * sketch.DIRECTIONS, sketch.DIRECTIONS)
    back = cv2.invertAffineTransform(matrix)
    return Ballot(
        "outline",
        shape.to_image(pixels @ back[:, :2].T + back[:, 2]),
        pooling,
        np.column_stack([edges, descriptor.fill * canvas[1:-1, 1:-1].ravel()]),
        1.0 * (np.hypot(*(pixels - (sketch.SIDE - 1) / 2).T) < sketch.SIDE / 2),
        descriptor.power,
    )


def _bends_ballot(shape: Shape) -> Ballot:
    """A pair of turns votes from the two points at which the outline makes them."""
    if shape.box is None:  # It has no outline.
        return Ballot(
            "outline", np.empty((0, 2)), np.empty((1, 0)), np.empty((0, bends.BENDS)), None
        )
    points, (rows, columns), votes = shape.outlines[0][0], np.triu_indices(bends.LEVELS), []
    for step in bends.STEPS:
        headings = np.angle(np.roll(points, -step) - points) / (2 * np.pi)
        turns = (headings - np.roll(headings, -step) + 0.5) % 1
        levels = bends.LEVEL_OF[np.rint(turns * (len(bends.LEVEL_OF) - 1)).astype(int)]
        here = _nearest(levels, bends.LEVELS)
        there = np.roll(here, -step, axis=0)
        pairs = here[:, rows] * there[:, columns]
        pairs += here[:, columns] * there[:, rows] * (rows != columns)
        votes.append(np.roll(pairs, step, axis=0) + np.roll(pairs, 2 * step, axis=0))
    positions = shape.to_image(as_pairs(points))
    return Ballot("outline", positions, np.ones((1, POINTS)), np.hstack(votes), None)
