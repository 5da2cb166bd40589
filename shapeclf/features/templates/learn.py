"""Learn templates by k-medoids, within-class whitening and soft learning vector quantisation."""

from typing import NamedTuple

import numpy as np

from shapeclf.features.templates.metric import Metric, unit
from shapeclf.features.templates.poses import PolarPoses

CANDIDATES, CANDIDATES_EACH = 120, 24  # Shapes a class that first templates are picked from.
AVERAGED = 600  # Shapes a class that go into the averages and the metric.
REFINE_FROM = 12  # Shapes a class; with fewer, averages rank choices as well as refined templates.
BATCH, EPOCHS, MOST_STEPS = 128, 5, 3000
RATE, MOMENTUM, SHARPNESS = 0.04, 0.8, 40.0
MARGIN = 0.1  # The lead over its rivals that the right template is trained to have.


class Learned(NamedTuple):
    """Templates as unit rows in the metric's space, and the class index of each, in order."""

    metric: Metric
    rows: np.ndarray
    labels: np.ndarray


def learn(
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    count: int,
    poses: PolarPoses,
    seed: int,
    bends_weight: float = 1.0,
    is_trial: bool = False,
) -> Learned:
    """Learn up to ``count`` templates, and at least one a class, from descriptors.

    These may be in half precision, and are widened only a few at a time. A trial only compares
    hyperparameters, and may take less care.
    """
    random = np.random.default_rng(seed)
    members = [random.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    most = min(CANDIDATES, CANDIDATES_EACH * (1 + -(-count // len(members))))
    first = _medoids(rows, [group[:most] for group in members], weights, count, poses)
    sample = np.concatenate([group[:AVERAGED] for group in members])
    metric, templates = _average(
        rows[sample],
        labels[sample],
        rows[first].astype(np.float32),
        labels[first],
        poses,
        bends_weight,
    )
    if not is_trial or len(rows) >= REFINE_FROM * len(members):
        whitened = metric.apply(rows)
        templates = _refine(whitened, labels, weights, templates, labels[first], poses, random)
    return Learned(metric, templates, labels[first])


def class_matches(scores: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """Each class's best score as a percentage; -100, the least, for one without templates.

    >>> class_matches(np.float32([[0.5, 0.75, 0.25]]), np.array([0, 0, 2]), 3)
    array([[  75., -100.,   25.]], dtype=float32)
    """
    present, starts = np.unique(labels, return_index=True)
    matches = np.full((len(scores), classes), -100, np.float32)
    matches[:, present] = (100 * np.maximum.reduceat(scores, starts, axis=1)).round(2)
    return matches


def _medoids(
    rows: np.ndarray, members: list[np.ndarray], weights: np.ndarray, count: int, poses: PolarPoses
) -> np.ndarray:
    """One typical shape a class, then always the one that brings the most shapes closer."""
    scores = [poses.match(own, own)[0] for own in (rows[g].astype(np.float32) for g in members)]
    lengths = [np.diagonal(score) for score in scores]
    distances = [n[:, None] + n - 2 * score for n, score in zip(lengths, scores, strict=True)]
    chosen = [[int(distance.sum(axis=0).argmin())] for distance in distances]

    def gains(label: int) -> np.ndarray:
        distance = distances[label]
        closer = (distance[:, chosen[label]].min(axis=1, keepdims=True) - distance).clip(0)
        # A shape that helps only itself is an outlier.
        return closer.sum(axis=0) - 0.7 * np.diagonal(closer)

    offers = [gains(label) for label in range(len(members))]
    for _ in range(count - len(members)):
        label = int(np.argmax([offer.max() for offer in offers]))
        if offers[label].max() < 1e-4:
            break
        chosen[label].append(int(offers[label].argmax()))
        offers[label] = gains(label)
    return np.concatenate([group[picks] for group, picks in zip(members, chosen, strict=True)])


def _average(
    rows: np.ndarray,
    labels: np.ndarray,
    templates: np.ndarray,
    owners: np.ndarray,
    poses: PolarPoses,
    bends_weight: float,
) -> tuple[Metric, np.ndarray]:
    """Align each shape with the closest template of its class, and average; twice over."""
    residuals, templates = np.empty(rows.shape, np.float32), templates.copy()
    for label in np.unique(owners):  # A class at a time, which stays in the cache.
        ours, theirs = np.flatnonzero(labels == label), np.flatnonzero(owners == label)
        own, means = rows[ours].astype(np.float32, copy=False), templates[theirs]
        for _ in range(2):
            scores, pose = poses.match(own, unit(means))
            best = scores.argmax(axis=1)
            aligned = poses.apply(own, pose[np.arange(len(ours)), best])
            share = (np.arange(len(theirs))[:, None] == best).astype(np.float32)
            totals = share.sum(axis=1, keepdims=True)
            means = np.where(totals > 0, share @ aligned / totals.clip(1), means)
        templates[theirs], residuals[ours] = means, aligned - means[best]
    metric = Metric.fit(rows, residuals, poses.blocks, bends_weight)
    return metric, metric.apply(templates)


def _refine(
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    templates: np.ndarray,
    owners: np.ndarray,
    poses: PolarPoses,
    random: np.random.Generator,
) -> np.ndarray:
    """Descend the cross-entropy: pull the right templates closer and push rivals away."""
    batches = -(-len(rows) // BATCH)
    steps = min(EPOCHS * batches, MOST_STEPS)
    velocity = np.zeros_like(templates)
    for step in range(steps):
        if step % batches == 0:
            order = np.array_split(random.permutation(len(rows)), batches)
        batch = order[step % batches]
        some = rows[batch]
        scores, best_pose = poses.match(some, templates)
        is_own = owners == labels[batch, None]
        scores = scores - MARGIN * is_own  # In double precision, where no odds underflow.
        odds = np.exp(SHARPNESS * scores)
        own = odds * is_own
        pull = own / own.sum(axis=1, keepdims=True) - odds / odds.sum(axis=1, keepdims=True)
        pull *= weights[batch, None]

        gradient = poses.sums(some, pull * (np.abs(pull) > 0.01), best_pose)
        gradient -= templates * (gradient * templates).sum(axis=1, keepdims=True)
        velocity = MOMENTUM * velocity + gradient
        templates = unit(templates + RATE * (1 - step / steps) * velocity)
    return templates
