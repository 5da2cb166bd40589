"""Lay one template's lead over another out on the image, with nothing left over.

At their matched poses the lead is linear in the descriptor: ``weights · (row - tie)``, where
``tie`` is a descriptor between the two templates that both match equally. Each entry's term is
shared among the votes that made the entry, as in layer-wise relevance propagation. What the image
lacks has no votes, and is spread over the cell that lacks it. A bend that it lacks has no cell
either, and goes with the sketch's evidence.
"""

import numpy as np

from shapeclf.features.places import Places
from shapeclf.features.templates.cells import Ballot, ballots, to_cells
from shapeclf.features.templates.descriptor import Descriptor
from shapeclf.features.templates.metric import Metric
from shapeclf.features.templates.poses import PolarPoses
from shapeclf.segment.shape import Shape

TINY = 1e-12


def inverse(metric: Metric) -> Metric:
    """The metric whose ``whiten`` undoes this one's."""
    matrices = (np.linalg.pinv(one).clip(-1e5, 1e5) for one in metric.matrices)
    return Metric(tuple(matrices), metric.centre)


def turned_back(poses: PolarPoses, template: np.ndarray, pose: int) -> np.ndarray:
    """A template as it lies on a row that matches it in some pose."""
    back = np.abs(poses.matrices - poses.matrices[pose].T).sum(axis=(1, 2)).argmin()
    return poses.apply(template[None], np.array([back]))[0]


def _closest(poses: PolarPoses, row: np.ndarray, templates: np.ndarray) -> np.ndarray:
    [scores], [chosen] = poses.match(row[None], templates)
    return turned_back(poses, templates[scores.argmax()], chosen[scores.argmax()])


def attribute(
    shape: Shape,
    descriptor: Descriptor,
    poses: PolarPoses,
    metrics: tuple[Metric, Metric],
    rivals: tuple[np.ndarray, np.ndarray],
) -> dict[str, Places]:
    """The lead of the best of some templates over the best of others, in points, by source.

    ``metrics`` are the templates' metric and its `inverse`.
    """
    (metric, undoing), row = metrics, descriptor.describe([shape])
    [white] = metric.whiten(row - metric.centre)
    ours, theirs = (_closest(poses, white, templates) for templates in rivals)
    gap, middle = ours - theirs, ours + theirs
    middle -= gap * (gap @ middle) / (gap @ gap + TINY)  # Nothing, for templates of unit length.
    tie = middle * (white @ middle) / (middle @ middle + TINY)
    [weights] = metric.weights(gap[None]) * (100 / np.sqrt(white @ white + TINY))
    [excess] = undoing.whiten((white - tie)[None])

    found: dict[str, list[Places]] = {}
    blocks = ballots(descriptor, shape), to_cells(descriptor, weights), to_cells(descriptor, excess)
    for ballot, *cells in zip(*blocks, strict=True):
        parts, (voted, absent) = found.setdefault(ballot.source, []), _share(ballot, *cells)
        if ballot.room is None:
            sketched = parts[0].amounts.clip(0) + 1e-9
            parts.append(Places(parts[0].positions, sketched).scaled_to(absent.sum()))
        else:
            room = ballot.pooling * (ballot.room + 1e-6)
            voted += absent / room.sum(axis=1).clip(TINY) @ room
        parts.append(Places(ballot.positions, voted))
    return {source: Places.join(parts) for source, parts in found.items()}


def _share(
    ballot: Ballot, weights: np.ndarray, excess: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The points of each voter, as far as votes made the excess, and those left to each cell."""
    sums = ballot.pooling.astype(float) @ ballot.votes
    entries = sums**ballot.power
    entries /= np.linalg.norm(entries) + TINY
    present = np.where(sums > TINY, excess.clip(0, entries), 0)
    by_vote = ballot.pooling.T @ (weights * present / sums.clip(TINY))
    return (by_vote * ballot.votes).sum(axis=1), (weights * (excess - present)).sum(axis=1)
