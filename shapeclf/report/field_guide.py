"""A field guide: a short rule on named features for each pair of nearest rivals.

It is evolved from the data beside the model, to describe the classes. It decides nothing.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.features.appearance import Colour, Shading
from shapeclf.features.base import FeatureKind, match_name
from shapeclf.features.corners import Corners
from shapeclf.features.kinds import FeatureSet
from shapeclf.features.measures import Measures
from shapeclf.io.tables import Row
from shapeclf.model.model import BaseModel
from shapeclf.model.prediction import Prediction
from shapeclf.model.table import TableSettings
from shapeclf.rules import tree
from shapeclf.rules.evolve import evolve
from shapeclf.rules.text import format_lines
from shapeclf.rules.tree import RuleList
from shapeclf.train.copies import find_copies
from shapeclf.train.matrix import FeatureMatrix
from shapeclf.train.splits import join_groups, split

EACH, MOST_IMAGES, MOST_CLASSES = 60, 1200, 150  # Images a class and in all, and classes listed.
FEWEST = 4  # Images a class.
FOLDS, EFFORT = 3, 0.01
WORTH = 0.08  # The accuracy that a second condition must add.
TELLING = 0.75  # The held-out score under which a rule is marked as weak.


class Entry(NamedTuple):
    """How to tell a class from its rival, as lines of a class and its test.

    ``score`` is the mean of the two classes' recalls over ``images``, by cross-validation.
    """

    label: str
    rival: str
    lines: list[tuple[str, str]]
    score: float
    images: int

    @property
    def is_telling(self) -> bool:
        return self.score >= TELLING and len(self.lines) > 1


class FieldGuide(NamedTuple):
    """The entries, and a line on each feature that they name."""

    entries: Sequence[Entry] = ()
    words: Sequence[tuple[str, str]] = ()


class Specimens:
    """A few images of each class, drawn evenly from a stream by reservoir sampling."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.each = max(min(EACH, MOST_IMAGES // len(classes)), 2 * FEWEST)
        self.kept: dict[str, list[tuple[Row, Prediction]]] = {label: [] for label in classes}
        self.seen, self.random = dict.fromkeys(classes, 0), np.random.default_rng(0)

    def offer(self, row: Row, result: Prediction) -> None:
        if (label := result.label) is None or label not in self.kept or result.guess is None:
            return
        self.seen[label] += 1
        if len(own := self.kept[label]) < self.each:
            own.append((row, result))
        elif (place := self.random.integers(self.seen[label])) < self.each:
            own[place] = row, result


def field_guide(model: BaseModel, specimens: Specimens, jobs: int | None = None) -> FieldGuide:
    """Measure some specimens, and evolve a rule for each class against its nearest rival."""
    chosen = [one for own in specimens.kept.values() if len(own) >= FEWEST for one in own]
    chosen.sort(key=lambda one: one[0].item.scene or "")  # So that each is decoded once.
    settings = TableSettings.all_of(_named_features(model))
    batches = map_batches(settings.describe, (row.item for row, _ in chosen), jobs=jobs)
    measured = (one for batch in track(batches, "Measuring", len(chosen), len) for one in batch)
    found = [
        (*one, o.result) for one, o in zip(chosen, measured, strict=True) if o.result is not None
    ]
    if len({result.label for _, result, _ in found}) < 2:
        return FieldGuide()
    rows, results, values = zip(*found, strict=True)
    labels = np.array([model.classes.index(result.label) for result in results])
    features = [feature for feature, _ in settings.features.catalogue.values()]
    matrix = FeatureMatrix(features, np.array(values, np.float32), labels, model.classes)
    exact = [result.fingerprint for result in results]
    near = find_copies(exact, [result.signature for result in results], labels).groups
    groups = join_groups([row.item.group for row in rows], exact, near, labels)

    pairs = itertools.islice(_rivals(model, matrix, results), MOST_CLASSES)
    entries, used = [], set[str]()
    for label, rival in dict.fromkeys((min(pair), max(pair)) for pair in pairs):
        if (one := _tell_apart(matrix, groups, (label, rival))) is not None:
            rules, score, images = one
            pair = model.classes[label], model.classes[rival]
            entries.append(Entry(*pair, format_lines(rules), score, images))
            used.update(tree.feature_names(rules))
    return FieldGuide(entries, [(one.name, one.words) for one in features if one.name in used])


def _named_features(model: BaseModel) -> FeatureSet:
    """Those of the shape, if one is isolated; those of shading and colour, if the model sees it."""
    features = model.features
    kinds: list[FeatureKind] = [Measures(), Corners()] if features.isolation else []
    used = {features.catalogue[name][1] for name in model.names}
    if not kinds or any(kind.source != "outline" or kind.first_layer() for kind in used):
        kinds += [Shading(), Colour()]
    return FeatureSet((*kinds, *(kind for kind in used if kind.tag == "size")), features.isolation)


def _rivals(
    model: BaseModel, matrix: FeatureMatrix, results: Sequence[Prediction]
) -> Iterator[tuple[int, int]]:
    """Each class with the other whose templates its images match best, or that measures closest."""
    present, names = np.unique(matrix.labels), [match_name(label) for label in model.classes]
    if set(names) <= set(model.names):
        columns = [model.names.index(names[label]) for label in present]
        matches = np.array([result.values for result in results])[:, columns]
        nearness = np.array([matches[matrix.labels == label].mean(axis=0) for label in present])
    else:
        scaled = matrix.values / (matrix.values.std(axis=0) + 1e-9)
        centres = np.array([np.median(scaled[matrix.labels == label], axis=0) for label in present])
        nearness = -np.array([np.abs(centres - centre).sum(axis=1) for centre in centres])
    np.fill_diagonal(nearness, -np.inf)
    return zip(present.tolist(), present[nearness.argmax(axis=1)].tolist(), strict=True)


def _tell_apart(
    matrix: FeatureMatrix, groups: np.ndarray, pair: tuple[int, int]
) -> tuple[RuleList, float, int] | None:
    """The rule on all of a pair's images, how the same search does held out, and on how many."""
    own = np.isin(matrix.labels, pair)
    labels, classes = (matrix.labels[own] == pair[1]).astype(int), [matrix.classes[i] for i in pair]
    matrix = replace(matrix, values=matrix.values[own], labels=labels, classes=tuple(classes))
    rows, right = np.arange(len(labels)), np.zeros(len(labels), bool)
    if not (folds := split(rows, labels, groups[own], FOLDS, 0)):
        return None
    for fitted, checked in folds:
        right[checked] = matrix.apply(_short_rule(matrix, fitted), checked)[0] == labels[checked]
    score = (right[labels == 0].mean() + right[labels == 1].mean()) / 2
    return _short_rule(matrix, rows), float(score), len(rows)


def _short_rule(matrix: FeatureMatrix, rows: np.ndarray) -> RuleList:
    """One condition, or two where the second clearly helps."""
    problem = matrix.problem(rows, matrix.names, closest=False)
    fronts = evolve(problem, max_conditions=2, seed=0, effort=EFFORT)

    def merit(size: int) -> float:
        right = matrix.apply(fronts[size], rows)[0] == problem.labels
        return float(np.average(right, weights=problem.weights)) - WORTH * (size > 1)

    return fronts[max(fronts, key=merit)]
