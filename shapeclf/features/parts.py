"""Contour fragments: found by k-means, and matched by Procrustes analysis at every place."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Annotated, ClassVar

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf._util.jit import kernel
from shapeclf.features.base import Feature, Invariances, Mark, fit_marks
from shapeclf.features.learning import Encoder, Examples, Hyperparameters, LearnedKind
from shapeclf.features.templates.portrait import by_typicality
from shapeclf.segment.outline import as_pairs
from shapeclf.segment.shape import Shape

POINTS = 128  # Of a whole outline.
LENGTH = 13  # Points of a part.
STRIDES = (1, 3)  # A part spans about a tenth of the outline, or a good quarter.
PER_STRIDE = 6
MISFIT = 0.06  # The gap that counts as a poor fit, as a share of the part's length.


def outlines(shapes: Sequence[Shape]) -> np.ndarray:
    """The longest outline of each shape, as complex64 ``(shapes, POINTS)``."""
    points = [
        s.outlines[0][0].reshape(POINTS, -1)[:, 0] if s.box else np.zeros(POINTS) for s in shapes
    ]
    return np.array(points, np.complex64).reshape(len(shapes), POINTS)


@kernel(fastmath=True)
def _search(lines: np.ndarray, part: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Each outline's best squared correlation with a centred unit part, and where that starts."""
    fits, starts = np.zeros(len(lines), np.float32), np.zeros(len(lines), np.intp)
    for row in range(len(lines)):
        for start in range(POINTS):
            product, total, energy = 0j, 0j, 1e-12
            for i in range(LENGTH):
                point = lines[row, (start + i * stride) % POINTS] - lines[row, start]
                product += point * part[i].conjugate()
                total += point
                energy += point.real**2 + point.imag**2
            energy -= (total.real**2 + total.imag**2) / LENGTH
            fit = (product.real**2 + product.imag**2) / energy
            if fit > fits[row]:
                fits[row], starts[row] = fit, start
    return fits, starts


def _mirrored(lines: np.ndarray) -> np.ndarray:
    """Mirror images of lines, running the same way round."""
    return np.ascontiguousarray(-lines[..., ::-1].conj())


def _locate(lines: np.ndarray, part: np.ndarray, stride: int) -> tuple[np.ndarray, ...]:
    """Misfits from 0 to 1, where each match starts, and whether it is on the mirrored line."""
    (fit, start), (other, other_start) = (
        _search(z, part, stride) for z in (lines, _mirrored(lines))
    )
    return (
        (1 - np.maximum(fit, other)).clip(0),
        np.where(other > fit, other_start, start),
        other > fit,
    )


def _normalised(lines: np.ndarray, part: slice = slice(None)) -> np.ndarray:
    """Move, scale and turn lines so that ``part`` is centred, of unit size and runs along x."""
    lines = lines - lines[:, part].mean(axis=1, keepdims=True)
    heading = lines[:, part] @ np.linspace(-1, 1, LENGTH) + 1e-9
    size = np.linalg.norm(lines[:, part], axis=1) + 1e-9
    return lines * (np.abs(heading) / heading / size)[:, None]


def _laid(line: np.ndarray, part: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """A part at its best place on an outline, and the points of the outline that it meets."""
    _, [start], [mirrored] = _locate(line[None], part, stride)
    found = (_mirrored(line) if mirrored else line)[(start + stride * np.arange(LENGTH)) % POINTS]
    placed = found.mean() + part * np.vdot(part, found)
    return (_mirrored(placed), _mirrored(found)) if mirrored else (placed, found)


class Parts(LearnedKind, tag="parts", frozen=True):
    """The best match to each learned part, anywhere on the outline.

    Attributes
    ----------
    points : float32, (parts, LENGTH, 2)
    settings : float32, (parts, POINTS, 2)
        For pictures: a typical outline that has each part, of the class that it is named after.
    sharpness
        A misfit of ``m`` scores ``100 * exp(-sharpness * m)``.
    """

    is_supervised: ClassVar[bool] = False  # The labels only name the parts.
    per_template: ClassVar[tuple[str, ...]] = ("names", "strides", "points", "settings")

    names: tuple[str, ...]
    strides: tuple[int, ...]
    points: np.ndarray
    settings: np.ndarray
    sharpness: Annotated[float, msgspec.Meta(gt=0, le=1000)] = 25.0

    def __post_init__(self) -> None:
        count = len(self.names)
        shapes = (len(self.strides), self.points.shape, self.settings.shape)
        if shapes != (count, (count, LENGTH, 2), (count, POINTS, 2)):
            raise ValueError(f"{count} parts have arrays of the shapes {shapes}")
        if not all(0 < stride * LENGTH < POINTS for stride in self.strides):
            raise ValueError("a part is longer than an outline")
        check_array("parts", self.points, np.float32, most=2)
        check_array("outlines", self.settings, np.float32, most=1e4)

    @cached_property
    def _parts(self) -> dict[str, tuple[np.ndarray, int]]:
        curves = (self.points @ np.array([1, 1j])).astype(np.complex64)
        return dict(zip(self.names, zip(curves, self.strides, strict=True), strict=True))

    @property
    def invariances(self) -> Invariances:
        return Invariances()

    def features(self) -> list[Feature]:
        words = "best match to this learned piece of outline, at any place and angle (0–100)"
        return [Feature(name, words) for name in self.names]

    @classmethod
    def fit(cls, examples: Examples, count: int) -> "Parts":
        return learn_parts(
            examples.encode(outlines), examples.labels, examples.classes, examples.seed
        )

    @classmethod
    def encoders(cls, chosen: Hyperparameters) -> Sequence[Encoder]:
        return [outlines]

    @classmethod
    def possible_names(cls, classes: Sequence[str]) -> list[str]:
        numbers = range(1, PER_STRIDE * len(STRIDES) + 1)
        return [f"part.{label}.{number}" for label in classes for number in numbers]

    @property
    def encoder(self) -> Encoder:
        return outlines

    def measure(self, encoded: np.ndarray, names: Sequence[str]) -> np.ndarray:
        misfits = np.array([_locate(encoded, *self._parts[name])[0] for name in names], np.float32)
        scores = 100 * np.exp(-self.sharpness * misfits.reshape(len(names), len(encoded)).T)
        return scores.round(2)

    def templates_behind(self, names: Collection[str]) -> list[str]:
        return [name for name in self.names if name in names]

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        placed, found = _laid(outlines([shape])[0], *self._parts[name])
        poor = np.abs(placed - found) > MISFIT * np.abs(np.diff(placed)).sum()
        guide, edge = (shape.to_image(as_pairs(line)) for line in (placed, found))
        return [Mark([guide], "guide"), *fit_marks([edge], [poor])]

    def picture(self, template: str) -> np.ndarray:
        around, side = self.settings[self.names.index(template)], 192
        placed = _laid((around @ np.array([1, 1j])).astype(np.complex64), *self._parts[template])[0]
        middle, zoom = (
            (around.min(0) + around.max(0)) / 2,
            0.85 * side / (np.ptp(around, axis=0).max() + 1e-9),
        )
        outline, part = (
            np.rint(16 * ((line - middle) * zoom + side / 2)).clip(-1e5, 1e5).astype(np.int32)
            for line in (around, as_pairs(placed))
        )
        picture = np.full((side, side, 3), 255, np.uint8)
        cv2.fillPoly(picture, [outline], (208, 215, 226), cv2.LINE_AA, 4)
        cv2.polylines(picture, [part], False, (24, 50, 92), 4, cv2.LINE_AA, 4)
        return picture


def learn_parts(lines: np.ndarray, labels: np.ndarray, classes: Sequence[str], seed: int) -> Parts:
    """Cluster the stretches of some outlines, and name each cluster after the class it suits."""
    random = np.random.default_rng(seed)
    sample = random.permutation(len(lines))[:1000]
    lines, labels = lines[sample], labels[sample]
    parts = [(part, stride) for stride in STRIDES for part in _clusters(lines, stride, random)]
    names, settings, counts = [], [], Counter[str]()
    for part, stride in parts:
        misfit, start, mirrored = _locate(lines, part, stride)
        label = (np.bincount(labels, 1 - misfit) / np.bincount(labels).clip(1)).argmax()
        counts[classes[label]] += 1
        names.append(f"part.{classes[label]}.{counts[classes[label]]}")
        best = np.lexsort((misfit, labels != label))[: min(8, np.count_nonzero(labels == label))]
        turned = np.where(mirrored[best, None], _mirrored(lines[best]), lines[best])
        rolled = np.take_along_axis(turned, (start[best, None] + np.arange(POINTS)) % POINTS, 1)
        settings.append(_typical(rolled, mirrored[best]))
    curves, strides = zip(*parts, strict=True)
    return Parts(tuple(names), strides, as_pairs(np.array(curves)), as_pairs(np.array(settings)))


def _typical(lines: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """Average the three most alike of some outlines, the way up that the most typical one lies."""
    lines = lines - lines.mean(axis=1, keepdims=True)
    lines /= np.linalg.norm(lines, axis=1, keepdims=True) + 1e-9
    overlaps = lines @ lines.conj().T
    first, *_ = alike = by_typicality(np.abs(overlaps))[:3]
    average = overlaps[first, alike] * np.abs(overlaps[first, alike]) ** 8 @ lines[alike]
    return _mirrored(average) if mirrored[first] else average


def _clusters(lines: np.ndarray, stride: int, random: np.random.Generator) -> np.ndarray:
    rows, starts = (
        random.integers(len(lines), size=(2000, 1)),
        random.integers(POINTS, size=(2000, 1)),
    )
    pieces = _normalised(lines[rows, (starts + stride * np.arange(LENGTH)) % POINTS])
    # Of a piece and its mirror image, take the one that bends more in its first half.
    bend = np.abs(np.diff(pieces, 2))
    late = bend @ np.linspace(-1, 1, LENGTH - 2) > 0
    pieces = np.where(late[:, None], _mirrored(pieces), pieces)
    cv2.setRNGSeed(int(random.integers(2**31)))
    stop = (cv2.TERM_CRITERIA_MAX_ITER, 15, 0)
    flat = as_pairs(pieces).reshape(len(pieces), -1)
    centres = cv2.kmeans(flat, PER_STRIDE, np.empty(0), stop, 1, cv2.KMEANS_PP_CENTERS)[2]
    return _normalised(centres.view(np.complex64)).astype(np.complex64)
