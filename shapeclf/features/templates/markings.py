"""Single-layer k-means features (Coates, Lee and Ng, 2011), pooled in rings and sectors.

A marking is a small template. Patches are cut along and across the radius, so turning an image
only moves their votes along the sectors. Every learned patch also stands for its negative and for
the mirror images of both, so that mirroring an image only swaps channels. A marking and its
mirror image have one number; the negatives are numbered after all the patches.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf._util.jit import kernel
from shapeclf.features.templates.canvas import OPPONENTS, SIDE, Canvas
from shapeclf.features.templates.metric import unit
from shapeclf.features.templates.poses import Block
from shapeclf.features.templates.sketch import WAVES

PATCHES = 20_000  # Drawn to learn a bank from.
ROUNDS = 10
SHRINKAGE = 0.03  # Variance added before patches are whitened, as a share of a pixel's.


class Sites(NamedTuple):
    """Where patches are cut: the angle of each, its distance from 0 to 1, and its canvas point."""

    angles: np.ndarray
    radii: np.ndarray
    points: np.ndarray


class Layer(msgspec.Struct, frozen=True, dict=True):
    """How patches are cut, matched and pooled.

    Attributes
    ----------
    side, patch, stride
        The side to which the canvas is reduced; and in those pixels, the side of a patch and the
        distance to the next.
    rings, sectors, waves
        The cells, and the frequencies kept along the sectors. With one sector, no pose matters.
    colour
        Whether patches have three channels.
    tone
        The share of its mean that a patch keeps. At 0 only its pattern counts.
    faint
        The variance below which a patch fades, for an image of mean lightness 1.
    floor
        The match below which a marking gets no vote, in standard deviations of all matches.
    """

    side: int
    patch: int
    stride: float
    rings: int
    sectors: int = 1
    waves: int = 1
    colour: bool = False
    tone: float = 0.0
    faint: float = 0.002
    floor: float = 0.5

    def __post_init__(self) -> None:
        if not (
            2 <= self.patch <= 12
            and 2 * self.patch <= self.side <= SIDE
            and 1 <= self.stride <= self.patch
            and 1 <= self.rings <= 8
            and 1 <= 2 * self.waves - 1 <= self.sectors <= 32
            and self.waves <= WAVES
            and 0 <= self.tone <= 1
            and 1e-6 <= self.faint <= 1
            and 0 <= self.floor <= 10
        ):
            raise ValueError(f"markings have settings out of range: {self}")

    @property
    def patch_shape(self) -> tuple[int, int, int]:
        """Pixels across the radius, pixels along it, and channels."""
        return self.patch, self.patch, 3 if self.colour else 1

    @property
    def reach(self) -> float:
        """Half the side of a patch, in pixels of the canvas."""
        return self.patch / 2 * SIDE / self.side

    @cached_property
    def sites(self) -> Sites:
        """Evenly spaced circles of patches, which a mirror or a quarter turn leaves in place."""
        reach = self.side / 2 - self.patch / 4
        circles = np.arange(self.stride / 2, reach, self.stride)
        counts = 4 * np.rint(np.pi / 2 * circles / self.stride).astype(int)
        angles = np.concatenate([(np.arange(n) + 0.5) * (2 * np.pi / n) for n in counts])
        radii = np.repeat(circles, counts)
        offsets = np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None]
        return Sites(angles, radii / reach, offsets * (SIDE / self.side) + (SIDE - 1) / 2)

    @cached_property
    def pooling(self) -> np.ndarray:
        """The share of each site's votes that each cell gets: ``(sectors * rings, sites)``."""
        angles, radii, _ = self.sites
        ring = (radii * self.rings - 0.5).clip(0, self.rings - 1)
        by_ring = (1 - np.abs(ring - np.arange(self.rings)[:, None])).clip(0)
        # Cells are about as wide as deep, and overlap enough for a turn to move votes smoothly.
        sector = 2 * np.pi / self.sectors
        width = np.maximum(0.5 / self.rings / radii, 0.45 * sector)
        by_sector = np.exp(np.cos(angles - sector * np.arange(self.sectors)[:, None]) / width**2)
        shares = (by_sector / by_sector.sum(axis=0))[:, None] * by_ring
        shares[shares < 1e-6] = 0  # Denormal numbers are slow.
        return shares.reshape(-1, len(angles)).astype(np.float32)

    @cached_property
    def fourier(self) -> np.ndarray:
        """The transform along the sectors, as real and imaginary rows: ``(waves, 2, sectors)``."""
        waves = np.arange(self.waves)
        angles = np.outer(waves, np.arange(self.sectors)) * (2 * np.pi / self.sectors)
        scales = np.sqrt(np.where(waves, 1, 0.5) / self.sectors)[:, None, None]
        return (np.stack([np.cos(angles), -np.sin(angles)], axis=1) * scales).astype(np.float32)

    @cached_property
    def _taps(self) -> tuple[np.ndarray, np.ndarray]:
        """For each pixel of each patch, x and y on the reduced canvas."""
        angles, _, points = self.sites
        steps = np.arange(self.patch) - (self.patch - 1) / 2
        centres = (points @ (1, 1j) + 0.5 + 0.5j) * (self.side / SIDE) - 0.5 - 0.5j
        taps = centres[:, None] + np.outer(np.exp(1j * angles), steps + 1j * steps[:, None])
        return taps.real.astype(np.float32), taps.imag.astype(np.float32)

    @cached_property
    def _pixels(self) -> np.ndarray:
        """The flat index of each site's nearest pixel on the canvas."""
        return np.rint(self.sites.points).astype(np.intp) @ (1, SIDE)

    def patches(self, canvas: Canvas) -> np.ndarray:
        """Local contrast normalisation: the patch at each site, as a float32 row."""
        cut, scales = self.cut(canvas)
        return cut @ self.centring * scales[:, None]

    def cut(self, canvas: Canvas) -> tuple[np.ndarray, np.ndarray]:
        """The patches as they are, and what each is multiplied by after its `centring`.

        They fade with the canvas's cover, so that nothing outside a shape has a vote.
        """
        pixels = canvas.pixels
        if pixels.ndim == 3 and not self.colour:
            pixels = cv2.extractChannel(pixels, 0)
        if self.side < SIDE:
            pixels = cv2.resize(pixels, (self.side, self.side), interpolation=cv2.INTER_AREA)
        cut = cv2.remap(pixels, *self._taps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        cut = cut.reshape(len(cut), -1)
        means = cut @ self._means
        energy = np.einsum("ij,ij->i", cut, cut) / self.patch**2
        energy -= (1 - self.tone**2) * np.einsum("ij,ij->i", means, means)
        scales = 1 / np.sqrt(np.abs(energy) + self.faint)
        if canvas.cover is not None:
            scales *= canvas.cover.ravel()[self._pixels]
        return cut, scales

    @cached_property
    def _means(self) -> np.ndarray:
        """The matrix that gives a patch's mean in each channel."""
        channels = np.eye(self.patch_shape[2], dtype=np.float32)
        return np.tile(channels, (self.patch**2, 1)) / self.patch**2

    @cached_property
    def centring(self) -> np.ndarray:
        """The matrix that takes from a patch all but ``tone`` of its mean."""
        lost = (1 - self.tone) * self.patch**2 * self._means @ self._means.T
        return np.eye(len(lost), dtype=np.float32) - lost


@kernel(fastmath=True)
def _rectify(matches: np.ndarray, scales: np.ndarray, floor: np.float32, votes: np.ndarray) -> None:
    """Keep what passes the floor, of each scaled match and of its negative."""
    zero = np.float32(0)
    for row in range(len(matches)):
        scale = scales[row // 2]  # A site has a row for each side of the mirror.
        for patch in range(matches.shape[1]):
            votes[row, 0, patch] = max(scale * matches[row, patch] - floor, zero)
        for patch in range(matches.shape[1]):
            votes[row, 1, patch] = max(-scale * matches[row, patch] - floor, zero)


class Markings(msgspec.Struct, frozen=True, eq=False, dict=True):
    """A learned bank of markings, and the block of a descriptor that it gives.

    Attributes
    ----------
    filters : float32, (patches, *layer.patch_shape)
        What is multiplied with a patch to match it. The radius points right.
    looks : float32, the same shape
        The average of the patches that each filter matches best.
    """

    layer: Layer
    filters: np.ndarray
    looks: np.ndarray

    def __post_init__(self) -> None:
        shapes = (self.filters.shape, self.looks.shape)
        if shapes[0][1:] != self.layer.patch_shape or shapes[0] != shapes[1]:
            raise ValueError(f"markings have arrays of the shapes {shapes}")
        if not 1 <= len(self.filters) <= 256:
            raise ValueError(f"a bank of markings has {len(self.filters)} patches")
        check_array("markings", self.filters, np.float32, most=1e5)
        check_array("markings", self.looks, np.float32, most=1e5)

    @classmethod
    def fit(
        cls, layer: Layer, canvases: Sequence[Canvas], patches: int, random: np.random.Generator
    ) -> "Markings":
        """Spherical k-means on ZCA-whitened patches, blind to their sign and to mirroring."""
        each = -(-PATCHES // len(canvases))
        cut = np.concatenate([_some(layer.patches(canvas), each, random) for canvas in canvases])
        flip = np.arange(cut.shape[1]).reshape(layer.patch_shape)[::-1].ravel()
        covariance = cut.T @ cut / len(cut)
        variances, axes = np.linalg.eigh((covariance + covariance[flip][:, flip]) / 2)
        floor = SHRINKAGE * max(variances.sum() / layer.patch**2, 0.01)
        whitening = (axes / np.sqrt(variances.clip(0) + floor) @ axes.T).astype(np.float32)
        white = cut @ whitening

        bank = unit(_some(white, patches, random))
        for _ in range(ROUNDS):
            matches = white @ np.concatenate([bank, bank[:, flip]]).T
            best = np.arange(len(white)), np.abs(matches).argmax(axis=1)
            shares = np.zeros_like(matches)
            shares[best] = matches[best]
            sums = shares.T @ white
            bank = unit(sums[:patches] + sums[patches:, flip] + bank)
        sums, weights = shares.T @ cut, np.abs(shares).sum(axis=0).reshape(2, -1).sum(axis=0)
        looks = (sums[:patches] + sums[patches:, flip]) / (weights[:, None] + 1e-6)
        filters = bank @ whitening / max((white @ bank.T).std(), 0.1)
        shape = (patches, *layer.patch_shape)
        return cls(layer, filters.reshape(shape), looks.reshape(shape))

    @property
    def count(self) -> int:
        """How many markings there are: each patch and its negative."""
        return 2 * len(self.filters)

    @property
    def block(self) -> Block:
        """The shape of what `describe` gives for each image."""
        channels = self.layer.rings * self.count
        return (channels,) if self.layer.sectors == 1 else (self.layer.waves, 2, 2 * channels)

    @cached_property
    def _columns(self) -> np.ndarray:
        both = np.concatenate([self.filters, self.filters[:, ::-1]])
        return self.layer.centring @ both.reshape(len(both), -1).T

    def votes(self, canvas: Canvas) -> np.ndarray:
        """Each site's vote for each marking, as float32 ``(sites, mirrored, markings)``."""
        cut, scales = self.layer.cut(canvas)
        matches = (cut @ self._columns).reshape(-1, len(self.filters))
        votes = np.empty((len(matches), 2, len(self.filters)), np.float32)
        _rectify(matches, scales, np.float32(self.layer.floor), votes)
        return votes.reshape(-1, 2, self.count)

    def pool(self, canvas: Canvas) -> np.ndarray:
        """Sum the votes in each cell, as ``(sectors, rings, mirrored, markings)``."""
        votes, layer = self.votes(canvas), self.layer
        sums = layer.pooling @ votes.reshape(len(votes), -1)
        return sums.reshape(layer.sectors, layer.rings, 2, self.count)

    def describe(self, sums: np.ndarray) -> np.ndarray:
        """Hellinger-normalise a stack of what `pool` gives, and make rows of `block` of them."""
        if self.layer.sectors == 1:
            return unit(np.sqrt(sums.sum(axis=3)).reshape(len(sums), -1))
        cells = unit(np.sqrt(sums).reshape(len(sums), -1)).reshape(sums.shape)
        plain, mirrored = (cells[:, :, :, i].reshape(*sums.shape[:2], -1) for i in range(2))
        # A mirror conjugates the spectrum of a pair's sum, and of i times its difference.
        fourier = self.layer.fourier
        turned = fourier[:, ::-1] * np.array([[-1], [1]], np.float32)
        even = fourier.reshape(-1, sums.shape[1]) @ (plain + mirrored)
        odd = turned.reshape(-1, sums.shape[1]) @ (plain - mirrored)
        return np.concatenate([even, odd], axis=2).reshape(len(sums), -1)

    def picture(self, marking: int) -> np.ndarray:
        """A marking as uint8 RGB ``(patch, patch, 3)``, with the radius pointing right.

        Contrast is stretched. A colour marking shows its pattern over its tint, on mid-grey.
        """
        negative, patch = divmod(marking, len(self.looks))
        look = self.looks[patch] * (1 - 2 * negative)
        if self.layer.colour:
            look = (look - look[..., 0].mean() * np.array([1, 0, 0])) @ np.linalg.inv(OPPONENTS).T
        shades = 127.5 + 127 * look / max(np.abs(look).max(), 1e-6)
        return np.broadcast_to(shades, (*look.shape[:2], 3)).astype(np.uint8, order="C")


def enlarged(picture: np.ndarray, side: int = 96) -> np.ndarray:
    """A marking's picture with each of its pixels as a block."""
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_NEAREST)


def _some(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw rows in proportion to their energy, since blank patches teach nothing."""
    energy = np.einsum("ij,ij->i", rows, rows).astype(float) + 1e-9
    return rows[random.choice(len(rows), count, p=energy / energy.sum())]
