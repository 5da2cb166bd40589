"""Teach a pixel classifier from rough masks, and from any true ones.

The first rounds learn from positive and unlabelled pixels: a colour is the object's if it turns
up near the rough masks and hardly ever far from them. That finds the pale body around a dark
nucleus, and leaves out neighbours, which lie everywhere. The last round learns from the masks that
this gives, once a watershed has moved their outlines onto edges. Throughout, what can be reached
from afar without crossing an edge is background, which rules out vignettes and soft shadows.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from shapeclf.segment.appearance import LOG, OPPONENTS, POINTWISE, log_odds
from shapeclf.segment.background import frame_of, quantile
from shapeclf.segment.grouping import prominence
from shapeclf.segment.pieces import find_pieces, solid_mask
from shapeclf.segment.windows import SQUARE, resized, widened

UNITS, STEPS, BATCH = 16, 400, 1024
RATE, DECAY = 0.02, 1e-3
ROUNDS = 2  # Of learning from nearness. Rough masks that are too small make the first timid.
FAR = 0.8  # Radii of the object, past which all is background,
NEAR = 0.65  # as is whatever lies beyond this share of the rest of the image.
ODDS = 1.05  # The log odds of being near a rough mask that make a colour the object's.
SURELY_NOT = -2.0  # Less those: the log odds under which a colour is the background's.
EDGE = 0.05  # A Laplacian of log colour over this is an edge, however grainy the image.
MOST_FRAME = 0.4  # A mask along more of the frame than this teaches nothing.
AGREED = 0.7  # Self-taught masks that overlap the true ones by less are set aside.
UNKNOWN = -1.0

Weights = tuple[np.ndarray, np.ndarray]


@dataclass(eq=False)
class Lesson:
    """An image to learn from.

    Attributes
    ----------
    features : float32, (planes, height, width)
    pixels : uint8, (2 * height, 2 * width, 3)
    rough : bool, (height, width)
        The object as the image's own contrast gives it.
    truth : float32, (height, width)
        How far a true mask covers each pixel.
    """

    features: np.ndarray
    pixels: np.ndarray
    rough: np.ndarray
    truth: np.ndarray | None = None

    def mask(self, weights: Weights) -> np.ndarray:
        """The most prominent object that a classifier finds."""
        found = log_odds(self.features, *weights) > 0
        solid = solid_mask(find_pieces(found.view(np.uint8)), found.shape)
        pieces = find_pieces(cv2.morphologyEx(solid, cv2.MORPH_OPEN, _disc(1)))
        pieces.sort(key=lambda piece: -prominence(piece, found.shape))
        return found & (solid_mask(pieces[:1], found.shape) > 0)

    @cached_property
    def curvature(self) -> np.ndarray:
        """The Laplacian of log colour or the slope of chroma: lighting leaves both near 0."""
        logs = cv2.GaussianBlur(cv2.LUT(resized(self.pixels, self.rough.shape), LOG), (0, 0), 0.6)
        bends = np.abs(cv2.Laplacian(logs, -1)).max(axis=2)
        chroma = logs @ OPPONENTS[1:].T
        slopes = np.hypot(*np.gradient(chroma, axis=(0, 1))).max(axis=2)
        return cv2.morphologyEx(np.maximum(bends, 2 * slopes), cv2.MORPH_CLOSE, SQUARE)

    def labels(self, mask: np.ndarray, weights: Weights | None) -> np.ndarray:
        """What a round should learn of each pixel, given the last mask: 0 to 1, or `UNKNOWN`.

        The last round is given the ``weights`` that made the mask; the others learn nearness.
        """
        if not is_sound(mask):
            return np.full(mask.shape, UNKNOWN, np.float32)
        solid = solid_mask(find_pieces(mask.view(np.uint8)), mask.shape) > 0
        distance = cv2.distanceTransform((~solid).view(np.uint8), cv2.DIST_L2, 3)
        reach = FAR * np.sqrt(solid.sum() / np.pi)
        far = distance > min(reach, quantile(distance[~solid], NEAR))
        calm = self.curvature < min(EDGE, 3 * quantile(self.curvature[~solid], 0.3))
        if weights is None:
            labels = (~_reached(calm & ~solid, far)).astype(np.float32)
        else:
            cover = self._snapped(solid)
            calm |= log_odds(self.features, *weights) < SURELY_NOT
            outside = widened(_reached(calm & (cover < 0.5), far), 1)
            labels = np.where(outside | (cover > 0.5), cover, UNKNOWN)
        return np.where(solid & ~mask, UNKNOWN, labels)  # A hole may be real or not.

    def _snapped(self, solid: np.ndarray) -> np.ndarray:
        fine = solid.repeat(2, axis=0).repeat(2, axis=1).view(np.uint8)
        markers = 2 * cv2.erode(fine, _disc(3)).astype(np.int32) + ~widened(fine, 1)
        padded = cv2.copyMakeBorder(self.pixels, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        basins = cv2.watershed(padded, np.pad(markers, 1))[1:-1, 1:-1]
        return resized(((basins == 2) + 0.5 * (basins < 0)).astype(np.float32), solid.shape)


def is_sound(mask: np.ndarray) -> bool:
    """Whether a mask may be an object: it is neither empty nor much of the frame."""
    return bool(mask.any() and frame_of(mask).mean() < MOST_FRAME)


def _disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def _reached(passable: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Morphological reconstruction: ``start``, and the passable pixels connected to it."""
    count, regions = cv2.connectedComponents(passable.view(np.uint8), connectivity=4)
    is_reached = np.bincount(regions[start & passable], minlength=count) > 0
    return is_reached[regions.astype(np.intp)] | start


def self_train(lessons: list[Lesson], random: np.random.Generator) -> Weights | None:
    """Fit the two layers of an `Appearance`; None if no mask, rough or true, is of any use."""
    planes = len(lessons[0].features) - 1
    unmasked = [lesson for lesson in lessons if lesson.truth is None]
    known = [(one.features, one.truth) for one in lessons if one.truth is not None]
    masks, weights = [lesson.rough for lesson in unmasked], None
    for _ in range(ROUNDS):
        if any(map(is_sound, masks)):
            near = _labelled(unmasked, masks, None)
            weights = _calibrated(
                fit_perceptron(*_draw([near], random), POINTWISE, random), lessons
            )
            masks = [lesson.mask(weights) for lesson in unmasked]
    if known and (weights is None or _agreement(weights, lessons) < AGREED):
        # The true masks are of something else than what stands out, so only they may teach.
        return fit_perceptron(*_draw([known], random), planes, random)
    groups = [_labelled(unmasked, masks, weights)] if any(map(is_sound, masks)) else []
    groups += [known] if known else []
    return fit_perceptron(*_draw(groups, random), planes, random) if groups else None


def _labelled(
    lessons: list[Lesson], masks: list[np.ndarray], weights: Weights | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    pairs = zip(lessons, masks, strict=True)
    return [(lesson.features, lesson.labels(mask, weights)) for lesson, mask in pairs]


def _agreement(weights: Weights, lessons: list[Lesson]) -> float:
    """The mean overlap with the true masks; 0 if there are none."""
    scores = [iou(one.mask(weights), one.truth > 0.5) for one in lessons if one.truth is not None]
    return sum(scores) / max(len(scores), 1)


def _calibrated(weights: Weights, lessons: list[Lesson]) -> Weights:
    """Lower the log odds by `ODDS`, or by whatever suits the true masks best."""
    hidden, output = weights
    biases = ODDS * np.array([1, 0.75, 1.25, 0.5, 1.5], np.float32)
    choices = [(hidden, np.append(output[:-1], output[-1] - bias)) for bias in biases]
    return max(choices, key=lambda choice: _agreement(choice, lessons))


def iou(a: np.ndarray, b: np.ndarray) -> float:
    """The intersection of two boolean masks over their union."""
    return int((a & b).sum()) / max(int((a | b).sum()), 1)


def _draw(
    groups: list[list[tuple[np.ndarray, np.ndarray]]], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of features with their labels, as many from each group as from any other."""
    drawn = []
    for group in groups:
        rows = np.concatenate([np.vstack([f[:, y >= 0], y[y >= 0]]).T for f, y in group])
        drawn.append(rows[random.integers(len(rows), size=100 * BATCH // len(groups))])
    rows = random.permutation(np.concatenate(drawn, dtype=np.float32))
    return rows[:, :-2], rows[:, -1]


def fit_perceptron(
    rows: np.ndarray, labels: np.ndarray, used: int, random: np.random.Generator
) -> Weights:
    """Minimise cross entropy by Adam, over the first ``used`` columns after whitening them."""
    centre, scale = rows[:, :used].mean(axis=0), rows[:, :used].std(axis=0) + 1e-2
    standard = (rows[:, :used] - centre) / scale
    variances, axes = np.linalg.eigh(standard.T @ standard / len(rows))
    whitening = axes / np.sqrt(np.abs(variances) + 0.03) @ axes.T
    inputs = np.column_stack([standard @ whitening, np.ones_like(labels)])

    hidden = random.normal(0, 0.3, (used + 1, UNITS)).astype(np.float32)
    output = random.normal(0, 0.3, UNITS + 1).astype(np.float32)
    moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in (hidden, output)]
    for step in range(STEPS):
        start = step * BATCH % len(rows)
        batch, wanted = inputs[start : start + BATCH], labels[start : start + BATCH]
        units = np.maximum(batch @ hidden, 0)
        error = (0.5 + np.tanh((units @ output[:-1] + output[-1]) / 2) / 2 - wanted) / BATCH
        slopes = (
            batch.T @ (np.outer(error, output[:-1]) * (units > 0)) + DECAY * hidden,
            np.append(error @ units + DECAY * output[:-1], error.sum()),
        )
        for layer, slope, (mean, square) in zip((hidden, output), slopes, moments, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            layer -= RATE * (1 - step / STEPS) * mean / (np.sqrt(square) + 1e-8)

    folded = np.zeros((UNITS, rows.shape[1] + 1), np.float32)
    folded[:, :used] = (whitening @ hidden[:-1]).T / scale
    folded[:, -1] = hidden[-1] - folded[:, :used] @ centre
    return folded, output
