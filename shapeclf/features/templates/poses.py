"""Compare descriptors at their best rotation and mirroring.

A descriptor is one float32 row, made of blocks. The outline's two are a sketch's real and
imaginary parts, then its bends.
"""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Annotated

import msgspec
import numpy as np

from shapeclf._util.jit import kernel
from shapeclf.features.templates.bends import BENDS
from shapeclf.features.templates.sketch import CHANNELS, WAVES

SKETCH = WAVES * 2 * CHANNELS
WIDTH = SKETCH + BENDS
TURNS = 48

Block = tuple[int, ...]
"""The shape of a stretch of a descriptor.

``(waves, 2, channels)`` is a Fourier spectrum around the centre, in real and imaginary parts,
which a mirror conjugates. ``(channels,)`` holds numbers that no pose changes.
"""
OUTLINE: tuple[Block, ...] = ((WAVES, 2, CHANNELS), (BENDS,))


def join(spectra: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Make descriptors of sketches and bends."""
    parts = np.stack([spectra.real, spectra.imag], axis=2).reshape(len(spectra), SKETCH)
    return np.concatenate([parts, profiles], axis=1)


def split(rows: np.ndarray, blocks: Sequence[Block]) -> list[np.ndarray]:
    """Views of each block of some descriptors, as ``(rows, *block)``.

    >>> [part.shape for part in split(np.zeros((7, 16)), [(2, 2, 3), (4,)])]
    [(7, 2, 2, 3), (7, 4)]
    """
    parts, start = [], 0
    for block in blocks:
        stop = start + prod(block)
        parts.append(rows[:, start:stop].reshape(len(rows), *block))
        start = stop
    if start != rows.shape[1]:
        raise ValueError(f"descriptors are {rows.shape[1]} wide, and their blocks {start}")
    return parts


@kernel(fastmath=True)
def _add_turned(
    rows: np.ndarray,
    start: int,
    channels: int,
    pairs: np.ndarray,
    phases: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each pair of a row and a sum, add one spectrum of the row, times the pair's phases."""
    for pair in range(len(pairs)):
        for wave in range(phases.shape[1]):
            first = start + 2 * wave * channels
            real = rows[pairs[pair, 0], first : first + channels]
            imaginary = rows[pairs[pair, 0], first + channels : first + 2 * channels]
            for part in range(2):
                a, b = phases[pair, wave, part, 0], phases[pair, wave, part, 1]
                total = sums[pairs[pair, 1], first + part * channels :]
                for channel in range(channels):
                    total[channel] += a * real[channel] + b * imaginary[channel]


class PolarPoses(msgspec.Struct, frozen=True, dict=True):
    """The ways in which a shape may be turned to fit a template, and the blocks that they turn.

    Without ``rotate``, it may still lean by ``tilt`` degrees either way.
    """

    rotate: bool = True
    mirror: bool = True
    blocks: tuple[Block, ...] = OUTLINE
    tilt: Annotated[float, msgspec.Meta(ge=0, le=90)] = 15.0

    def __post_init__(self) -> None:
        for block in self.blocks:
            is_spectrum = len(block) == 3 and block[0] <= WAVES and block[1] == 2
            if not (is_spectrum or len(block) == 1) or min(block) < 1:
                raise ValueError(f"a descriptor has a block of the shape {block}")

    @cached_property
    def matrices(self) -> np.ndarray:
        """Each pose as the 2×2 matrix that it applies to x, y about the centre."""
        upright = np.radians(np.linspace(-self.tilt, self.tilt, 5))
        angles = np.arange(TURNS) * (2 * np.pi / TURNS) if self.rotate else upright
        cos, sin = np.cos(angles), np.sin(angles)
        turns = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
        return np.concatenate([turns, turns * (-1, 1)]) if self.mirror else turns

    @cached_property
    def _phases(self) -> np.ndarray:
        """What each pose does to each wave's real and imaginary part: ``(poses, WAVES, 2, 2)``."""
        # Every pose is an optional flip of y, which conjugates, and then a turn.
        flip = np.linalg.det(self.matrices)[:, None]
        angles = np.outer(np.arctan2(self.matrices[:, 1, 0], self.matrices[:, 0, 0]), range(WAVES))
        cos, sin = np.cos(angles), np.sin(angles)
        phases = np.array([[cos, flip * sin], [-sin, flip * cos]])
        return phases.transpose(2, 3, 0, 1).astype(np.float32, order="C")

    def apply(self, rows: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """The descriptors that shapes would have, each in its own pose."""
        turned, phases = np.empty(rows.shape, np.float32), self._phases[poses]
        for old, new in zip(split(rows, self.blocks), split(turned, self.blocks), strict=True):
            if old.ndim == 2:
                new[:] = old
            else:
                np.matmul(phases[:, : old.shape[1]], old, out=new)
        return turned

    def sums(self, rows: np.ndarray, weights: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """Weighted sums of posed rows, one for each column of ``weights`` and of ``poses``.

        Both are ``(rows, sums)``. Weights of zero cost next to nothing.
        """
        weights = weights.astype(np.float32)
        pairs, used = np.ascontiguousarray(np.argwhere(weights)), weights != 0
        phases = self._phases[poses[used]] * weights[used][:, None, None, None]
        sums, start = np.zeros((weights.shape[1], rows.shape[1]), np.float32), 0
        for block, part in zip(self.blocks, split(rows, self.blocks), strict=True):
            if part.ndim == 2:
                sums[:, start : start + block[0]] = weights.T @ part
            else:
                own = np.ascontiguousarray(phases[:, : block[0]])
                _add_turned(rows, start, block[2], pairs, own, sums)
            start += prod(block)
        return sums

    def match(self, rows: np.ndarray, templates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Circular cross-correlation: each row's highest product with each template, and its pose.

        Both arrays are ``(rows, templates)``.
        """
        scores = np.zeros((len(rows), len(templates)), np.float32)
        spectra = []
        for ours, theirs in zip(
            split(rows, self.blocks), split(templates, self.blocks), strict=True
        ):
            if ours.ndim == 2:
                scores += ours @ theirs.T
            else:
                theirs = np.ascontiguousarray(theirs.transpose(1, 2, 3, 0))
                spectra.append((ours.transpose(1, 2, 0, 3)[:, None], theirs[:, :, None]))
        poses = np.zeros(scores.shape, np.intp)
        if not spectra:
            return scores, poses

        spectra.sort(key=lambda pair: -len(pair[0]))
        phases = self._phases[:, : len(spectra[0][0])]
        phases = np.ascontiguousarray(phases.reshape(len(phases), -1).T)
        batch = max(1, 2048 // len(templates))  # Keeps the scores of all poses in the cache.
        for start in range(0, len(rows), batch):
            some = slice(start, start + batch)
            by_wave, *others = (ours[..., some, :] @ theirs for ours, theirs in spectra)
            for products in others:
                by_wave[: len(products)] += products
            by_pose = by_wave.reshape(len(phases), -1).T @ phases
            best = by_pose.argmax(axis=1)
            poses[some] = best.reshape(-1, len(templates))
            scores[some] += by_pose[np.arange(len(best)), best].reshape(-1, len(templates))
        return scores, poses
