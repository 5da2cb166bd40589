"""Find near-copies among labelled images, from their signatures alone.

Candidates are neighbours by what no turn or flip changes, and each is checked at its best pose, by
circular cross-correlation. A pair is linked by a ratio test: it must be much closer than either
image is to its further neighbours, and to most of its class. Parts that are all alike stay apart.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shapeclf._util.neighbours import nearest
from shapeclf.model.seen import MOST_BITS, Seen
from shapeclf.model.signature import (
    HARMONICS,
    HASH_BYTES,
    RINGS,
    VIEWS,
    differing_bits,
    hashes,
    patterns,
    spectra,
)

CANDIDATES = 8  # Neighbours that are checked. Larger groups form by chains of links.
FURTHER = 40  # The neighbour that is taken to be no copy.
CLASSMATES = 5
POSES = 64
BATCH = 256

# The distance of a link is under `share * usual - margin`, where a pattern's length is 1.
OBJECT, FRAME = (0.35, 0.01), (0.45, 0.1)
VIDEO = (0.9, 0.25)  # For frames of one class, in a collection that seems to be cut from videos.
RECURRING = 0.1  # It seems so when this share of its images are linked by their frames alone.
ALIKE = 0.05  # An object whose usual distance is less has no copies, only its like.
BITS = (0.4, 2)  # As a link's, for the bits in which a new image's hash may differ.


class Copies(NamedTuple):
    """For each row, a number that its duplicates and near-copies share, and how to know others.

    ``hashes`` and ``tolerances`` are as in `Seen`. A table's row may have no image.
    """

    groups: np.ndarray
    has_image: np.ndarray
    hashes: np.ndarray
    tolerances: np.ndarray

    def seen(self, fingerprints: np.ndarray, rows: np.ndarray) -> Seen:
        """What a model remembers of some rows."""
        return Seen.of(fingerprints[rows], self.hashes[rows], self.tolerances[rows])


class Neighbourhood(NamedTuple):
    """The images that each was checked against in one view: its candidates, then some strangers.

    ``distances`` are those of the candidates, and ``usual`` is that of a stranger.
    """

    checked: np.ndarray
    distances: np.ndarray
    usual: np.ndarray

    @property
    def candidates(self) -> np.ndarray:
        return self.checked[:, : self.distances.shape[1]]

    def closeness(self, share: float, margin: float) -> np.ndarray:
        """Each candidate's distance as a share of what a link allows."""
        allowed = share * np.minimum(self.usual[:, None], self.usual[self.candidates]) - margin
        return np.where(allowed > 0, self.distances / np.maximum(allowed, 1e-9), np.inf)


def find_copies(
    fingerprints: Sequence[int], signatures: Sequence[np.ndarray | None], labels: np.ndarray
) -> Copies:
    """Group rows, whose classes are numbered from 0. Without a signature, only duplicates join."""
    _, firsts, twins = np.unique(fingerprints, return_index=True, return_inverse=True)
    has_image = np.array([signatures[row] is not None for row in firsts])
    groups, hashed = np.arange(len(firsts)), np.zeros((len(firsts), VIEWS, HASH_BYTES), np.uint8)
    tolerances = np.full((len(firsts), VIEWS), -1, np.int8)
    if len(images := np.flatnonzero(has_image)) > 1:
        stack = np.array([signatures[row] for row in firsts[images]])
        hashed[images] = hashes(stack)
        roots, tolerances[images] = _link(stack, hashed[images], labels[firsts[images]])
        groups[images] = images[roots]
    return Copies(groups[twins], has_image[twins], hashed[twins], tolerances[twins])


def _link(
    signatures: np.ndarray, hashed: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The group and the tolerances of each of some different images."""
    classmates = _classmates(labels)
    objects = _neighbourhood(_batched(partial(patterns, view=0), signatures), classmates)
    frames = _neighbourhood(_batched(_frames, signatures), classmates)
    by_object, by_frame = objects.closeness(*OBJECT), frames.closeness(*FRAME)
    is_alike = objects.usual < ALIKE
    by_frame[is_alike[:, None] | is_alike[frames.candidates]] = np.inf
    by_object[is_alike[:, None] | is_alike[objects.candidates]] = np.inf

    # Scenes that often recur around a changed object are videos, whose other frames drift further.
    if ((by_frame < 1).any(axis=1) & ~(by_object < 1).any(axis=1)).mean() >= RECURRING:
        may_follow = (labels[:, None] == labels[frames.candidates]) & np.isfinite(by_frame)
        by_frame[may_follow] = np.minimum(by_frame, frames.closeness(*VIDEO))[may_follow]

    candidates = np.c_[objects.candidates, frames.candidates]
    groups = _grouped(candidates, np.c_[by_object, by_frame], labels)
    tolerances = _tolerances(hashed, np.c_[objects.checked, frames.checked], groups)
    tolerances[is_alike] = -1
    return groups, tolerances


def _tolerances(hashed: np.ndarray, checked: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A share of the bits that part each hash from the nearest that is not a copy's."""

    def least(rows: np.ndarray) -> np.ndarray:
        bits = differing_bits(hashed[rows, None], hashed[checked[rows]])
        bits[groups[rows, None] == groups[checked[rows]]] = 8 * HASH_BYTES
        return bits.min(axis=1)

    allowed = BITS[0] * _batched(least, np.arange(len(hashed))) - BITS[1]
    return np.floor(allowed.clip(-1, MOST_BITS)).astype(np.int8)


def _batched(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    return np.concatenate([function(rows[i : i + BATCH]) for i in range(0, len(rows), BATCH)])


def _frames(signatures: np.ndarray) -> np.ndarray:
    """The frame's pattern, and further rings for its broad colours and its light.

    These last tell one video from another of the same thing.
    """
    red, green, blue = np.log(signatures[:, 1:] + np.float32(8)).swapaxes(0, 1)
    colours = spectra(np.stack([red - green, blue - (red + green + blue) / 3], axis=1))[..., :3]
    more = np.zeros((len(signatures), RINGS + 1, HARMONICS), np.complex64)
    more[:, :-1, :3] = 7 * colours.reshape(len(signatures), RINGS, 2, 3).sum(axis=2)
    more[:, -1, 0] = 2 * np.log(signatures[:, 1:].mean(axis=(1, 2, 3)) + 8)
    return np.concatenate([patterns(signatures, 1), more], axis=1)


def _classmates(labels: np.ndarray) -> np.ndarray:
    """A few others of each image's class, at random but always the same; if none, itself."""
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    sizes = np.bincount(labels)
    starts, sizes = (sizes.cumsum() - sizes)[labels, None], sizes[labels, None]
    steps = 1 + np.arange(CLASSMATES) % np.maximum(sizes - 1, 1)
    return order[starts + (np.argsort(order)[:, None] - starts + steps) % sizes]


def _neighbourhood(series: np.ndarray, classmates: np.ndarray) -> Neighbourhood:
    rows = np.arange(len(series))
    neighbours = nearest(_batched(_invariants, series), min(FURTHER, len(rows) - 1))
    furthest = np.take(neighbours, neighbours.shape[1] - np.arange(1, 4), axis=1, mode="clip")
    checked = np.c_[neighbours[:, :CANDIDATES], furthest, classmates]
    gaps = _batched(lambda some: best_pose_distances(series[some], series[checked[some]]), rows)
    near, further, in_class = np.split(gaps, [-3 - CLASSMATES, -CLASSMATES], axis=1)
    usual = np.minimum(np.median(further, axis=1), np.median(in_class, axis=1))
    return Neighbourhood(checked, near, usual)


def _invariants(series: np.ndarray) -> np.ndarray:
    """The mean of each ring, and the magnitudes of each ring and of sums of two."""
    waves = series[..., 1:]
    pairs = waves[:, 2:RINGS] + waves[:, : RINGS - 2]
    parts = series[..., 0].real, 0.7 * np.abs(waves[..., :2]), 0.7 * np.abs(waves[:, :RINGS, 2:])
    return np.hstack([part.reshape(len(series), -1) for part in (*parts, 0.5 * np.abs(pairs))])


def best_pose_distances(series: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The least distance, over turns and flips, from each of some spectra to each of its others."""
    angles = np.outer(np.arange(HARMONICS), np.arange(POSES)) * 2 * np.pi / POSES
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(-1, POSES).astype(np.float32)
    crossed = np.stack([(others * own[:, None]).sum(axis=2) for own in (series, series.conj())])
    fits = crossed.view(np.float32).reshape(-1, 2 * HARMONICS) @ waves
    rows, best = np.arange(len(fits)), fits.argmax(axis=1)
    before, at, after = (fits[rows, (best + step) % POSES] for step in (-1, 0, 1))
    peaks = at + (after - before) ** 2 / (8 * (2 * at - before - after) + 1e-6)  # Of a parabola.
    own, other = (np.einsum("...ij,...ij", a.view("f4"), a.view("f4")) for a in (series, others))
    squares = own[:, None] + other - 2 * peaks.reshape(2, *other.shape).max(axis=0)
    return np.sqrt(np.maximum(squares, 0))


def _grouped(candidates: np.ndarray, closeness: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Single linkage, closest first, but no group grows past half of a class."""
    rows, places = np.nonzero(closeness < 1)
    order = np.argsort(closeness[rows, places], kind="stable")
    parents, sizes = list(range(len(labels))), [1] * len(labels)
    most = np.maximum(np.bincount(labels)[labels] // 2, 2).tolist()

    def root(row: int) -> int:
        while parents[row] != row:
            parents[row] = row = parents[parents[row]]
        return row

    for pair in np.c_[rows, candidates[rows, places]][order].tolist():
        one, other = map(root, pair)
        if one != other and sizes[one] + sizes[other] <= min(most[one], most[other]):
            parents[other], sizes[one] = one, sizes[one] + sizes[other]
            most[one] = min(most[one], most[other])
    return np.array([root(row) for row in range(len(labels))])
