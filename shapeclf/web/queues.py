"""What ``review`` offers next: groups of like shapes, and the shapes that would teach most."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from shapeclf.features.templates.metric import Metric, unit
from shapeclf.web.encoding import Encoding
from shapeclf.web.learner import Draft

SAMPLE = 720  # Shapes that are grouped at a time.
GROUP, FEWEST_GROUPS = 36, 8
NEIGHBOURS = 10
WAIT = 0.1  # Of the usual margin.
AGREED = 2 / 3  # Of a group, who must share a guess for it to be offered.


class Section(NamedTuple):
    """Shapes to show together, and the class that the model offers for them."""

    rows: list[int]
    guess: str | None = None
    label: str | None = None


def like_groups(encoding: Encoding, rows: np.ndarray, draft: Draft | None) -> list[np.ndarray]:
    """Ward's clusters of the first rows, by the neighbours that they share; tightest first.

    Each starts with its most typical shape, so that any strays come last.
    """
    from scipy.cluster.hierarchy import fcluster, ward
    from scipy.spatial.distance import squareform

    draft = draft if draft and draft.encoding is encoding else None
    if len(rows := rows[:SAMPLE]) < 3:
        return [rows] if len(rows) else []
    likeness = _likeness(encoding, rows, draft)
    nearest = np.argsort(-likeness)[:, : np.clip(len(rows) // FEWEST_GROUPS, 2, NEIGHBOURS)]
    steps = np.zeros_like(likeness)
    np.put_along_axis(steps, nearest, 1, axis=1)
    steps += steps.T
    steps /= steps.sum(axis=1, keepdims=True)
    reach = unit(np.sqrt(np.linalg.matrix_power(steps, 4)))
    tree = ward(squareform(np.sqrt((1 - reach @ reach.T).clip(0)), checks=False))
    count = max(len(rows) // GROUP, min(FEWEST_GROUPS, len(rows) // 5), 1)
    numbers, groups = fcluster(tree, count, "maxclust"), []
    for own in (np.flatnonzero(numbers == number) for number in np.unique(numbers)):
        own = own[np.argsort(-likeness[np.ix_(own, own)].mean(axis=1))][:GROUP]
        groups.append(own)
    groups.sort(key=lambda own: -likeness[np.ix_(own, own)].mean() * len(own) ** 0.25)
    return [rows[own] for own in _varied(groups, likeness)]


def _likeness(encoding: Encoding, rows: np.ndarray, draft: Draft | None) -> np.ndarray:
    """Until labels say whether turning matters, half of it is upright and half at the best pose."""
    recipe, described = encoding.recipe, encoding.descriptors(rows).astype(np.float32)
    poses = recipe.descriptor.poses(recipe.chosen.rotate, recipe.chosen.mirror)
    plain = Metric.fit(described, np.zeros_like(described), poses.blocks, 0.5)
    described = (draft.templates.metric if draft else plain).apply(described)
    tried = [poses, msgspec.structs.replace(poses, rotate=False, mirror=False)]
    scores = [one.match(described, described)[0] for one in tried[: 1 if recipe.tuned_on else 2]]
    return np.mean([*scores, *(score.T for score in scores)], axis=0)


def _varied(groups: list[np.ndarray], likeness: np.ndarray) -> list[np.ndarray]:
    """Keep the first, and then take in turn the group that is least like any before it."""
    between = np.array([[likeness[np.ix_(a[:8], b[:8])].mean() for b in groups] for a in groups])
    order = [0]
    while rest := [index for index in range(len(groups)) if index not in order]:
        order.append(min(rest, key=lambda i: between[i, order].max() - between[i, i]))
    return [groups[index] for index in order]


def agreed(draft: Draft, rows: np.ndarray) -> str | None:
    """The guess that most of a group share and are familiar with, if there is one."""
    counts = np.bincount(draft.guesses[rows[~draft.is_strange[rows]]] + 1)[1:]
    is_agreed = counts.max(initial=0) >= AGREED * len(rows)
    return draft.model.classes[counts.argmax()] if is_agreed else None


def least_sure(draft: Draft, rows: np.ndarray) -> np.ndarray:
    """Some rows, from the one whose two closest classes are nearest a tie.

    Each waits a little for every earlier tie of the same pair, so that no pair fills a screen.
    """
    if not len(rows):
        return rows
    matches = draft.matches[rows]
    closest = np.argsort(matches, axis=1)[:, -2:]
    second, best = np.take_along_axis(matches, closest, axis=1).T
    margins = np.where(closest[:, 1] == draft.guesses[rows], best - second, 0)
    pairs = np.sort(closest, axis=1) @ (matches.shape[1], 1)
    order = np.lexsort((margins, pairs))
    turns = np.arange(len(rows)) - np.searchsorted(pairs[order], pairs[order])
    waits = WAIT * np.median(margins) * turns
    return rows[order[np.argsort(margins[order] + waits, kind="stable")]]


def unfamiliar(draft: Draft, rows: np.ndarray) -> np.ndarray:
    """Some rows, from the one that is least like anything labelled."""
    return rows[np.argsort(-draft.strangeness[rows], kind="stable")]


def look_wrong(draft: Draft, rows: np.ndarray, labels: Sequence[str | None]) -> np.ndarray:
    """The rows whose labels a fit without them disputes, from the most disputed."""
    index = {label: number for number, label in enumerate(draft.model.classes)}
    own = np.array([index.get(labels[row] or "", -1) for row in rows], int)
    is_disputed = (own >= 0) & (own != draft.guesses[rows])
    rows, own = rows[is_disputed], own[is_disputed]
    lead = draft.matches[rows, draft.guesses[rows]] - draft.matches[rows, own]
    return rows[np.argsort(-lead, kind="stable")]


def by_guess(draft: Draft, rows: np.ndarray, labels: Sequence[str | None]) -> list[Section]:
    """Put together the rows that share a guess and a label."""
    sections = defaultdict(list)
    for row in rows.tolist():
        sections[draft.guess(row), labels[row]].append(row)
    return [Section(own, *key) for key, own in sections.items()]
