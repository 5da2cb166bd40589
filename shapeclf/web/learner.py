"""The draft model of ``review``: training's own steps, cut short, over cached descriptors."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from shapeclf._util.sampling import stratified_sample
from shapeclf.features.base import match_name
from shapeclf.features.learning import Hyperparameters
from shapeclf.features.templates.kind import Templates
from shapeclf.features.templates.subspaces import STRANGENESS
from shapeclf.io.collection import Dataset, Subset
from shapeclf.io.items import Item
from shapeclf.model.checks import Checks
from shapeclf.model.columns import Columns
from shapeclf.model.model import BaseModel
from shapeclf.model.record import Record
from shapeclf.model.seen import Seen
from shapeclf.segment.settings import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.train.build import build_classifiers
from shapeclf.train.candidates import FEW_CLASSES, RuleSearch
from shapeclf.train.choices import choose
from shapeclf.train.compare import pick
from shapeclf.train.copies import find_copies
from shapeclf.train.crossfit import CrossFitter
from shapeclf.train.options import Options
from shapeclf.train.reading import read_samples
from shapeclf.train.samples import Samples
from shapeclf.train.splits import link, split
from shapeclf.train.validation import Validation
from shapeclf.web.encoding import Encoding, Recipe

OPTIONS = Options(effort=0.2)
FOLDS = 3
MOST_ROWS = 4000
FEWEST_TUNED, EARLY, MOST_TUNED = 40, 400, 1000
LABELS_A_TEMPLATE, MOST_TEMPLATES = 12, 40
BATCH = 1024


@dataclass(frozen=True, eq=False)
class Draft:
    """A model, and what it makes of every shape; of those that taught it, in a fit without them.

    Attributes
    ----------
    guesses
        An index into the model's classes, or -1 for a shape that was not found or not yet read.
    matches : (shapes, classes)
        How well each class's closest template fits.
    strangeness, is_strange
        How unlike a shape is to any that the model has seen, and whether it would be declined.
    """

    model: BaseModel
    encoding: Encoding
    guesses: np.ndarray
    matches: np.ndarray
    strangeness: np.ndarray
    is_strange: np.ndarray
    name: str = field(default_factory=lambda: os.urandom(4).hex())

    @property
    def templates(self) -> Templates:
        templates = self.model.classifier.templates
        assert isinstance(templates, Templates)
        return templates

    def guess(self, row: int) -> str | None:
        return self.model.classes[self.guesses[row]] if self.guesses[row] >= 0 else None


def can_learn(labels: Sequence[str | None]) -> bool:
    """Whether two classes have two labels each."""
    counts = np.unique([label for label in labels if label], return_counts=True)[1]
    return bool((counts >= 2).sum() >= 2)


def is_due(items: dict[int, Item], tuned_on: int) -> bool:
    """Whether the labels have doubled since `tune` was last called."""
    is_more = tuned_on < MOST_TUNED / 2 and len(items) >= max(FEWEST_TUNED, 2 * tuned_on)
    return is_more and can_learn([item.label for item in items.values()])


def _sampled(items: dict[int, Item], most: int) -> tuple[np.ndarray, tuple[str, ...], np.ndarray]:
    """At most so many rows, the classes, and each of those rows' class."""
    classes = tuple(sorted({str(item.label) for item in items.values()}))
    index = {label: number for number, label in enumerate(classes)}
    labels = np.array([index[str(item.label)] for item in items.values()])
    kept = stratified_sample(np.arange(len(labels)), labels, most, 0)
    return np.array(list(items))[kept], classes, labels[kept]


def tune(items: dict[int, Item], isolation: Isolation, jobs: int | None) -> Hyperparameters:
    """Choose what templates read and ignore, as training does. This reads the images again."""
    subset = Subset([items[row] for row in _sampled(items, MOST_TUNED)[0]])
    # The first labels are of easy groups, which cannot show what ignoring stretch gains.
    is_early = len(items) < EARLY and Recipe.first(isolation).chosen.unstretch
    options = Options(bank_isolation=isolation, unstretch=is_early or None)
    samples = read_samples(Dataset(subset, None, None, ""), options, None, jobs)
    return choose(samples, samples.train, [], options).runs[0]._replace(jittered=False)


def draft(encoding: Encoding, items: dict[int, Item], most: int = MOST_ROWS) -> Draft:
    """Learn from the labelled items of some rows, whose shapes were found; judge all the rows."""
    rows, classes, labels = _sampled(items, most)
    samples = _samples(encoding, rows, [items[row] for row in rows], classes, labels)
    chosen, own = encoding.recipe.chosen._replace(fill_holes=False), samples.train
    folds = split(own, labels, samples.groups, FOLDS, 0) or [(own, own)]
    validation = Validation(own, folds, folds)
    fitter = CrossFitter(samples, validation, chosen, 0, 0)
    count = max(len(classes), min(len(rows) // LABELS_A_TEMPLATE, 4 * len(classes), MOST_TEMPLATES))
    matrix = fitter.extend(fitter.fixed(), Templates, count)

    searched = (
        kind for kind in OPTIONS.searched_kinds if chosen.views or kind.tag not in OPTIONS.inside
    )
    names = [one.name for kind in searched for one in kind.features()]
    names = [name for name in names if name in matrix.names and name not in chosen.avoided]
    search = RuleSearch(validation, OPTIONS, (), len(classes), count + 3 * FEW_CLASSES)
    found = search.evolve(matrix, names, closest=True)
    found += search.evolve(matrix, names, closest=False) if len(classes) <= FEW_CLASSES else []
    [classifier] = build_classifiers([pick(found, len(classes))], fitter, OPTIONS.decline_rate)
    record = Record(tuple(np.bincount(labels).tolist()), Seen(), {}, {})
    fixed = replace(encoding.recipe.fixed, channel=samples.items[0].channel)
    model = BaseModel(classes, fixed, classifier, Checks(), record)
    return _judge(model, encoding, rows, matrix.columns(own))


def _judge(
    model: BaseModel,
    encoding: Encoding,
    taught: np.ndarray,
    cross_fitted: Columns,
) -> Draft:
    """Apply a model to every shape. The rows that ``taught`` it take ``cross_fitted`` values."""
    templates, is_found = model.classifier.templates, encoding.is_found
    assert isinstance(templates, Templates)
    names = [feature.name for feature in templates.features()]
    values, found = np.zeros((len(is_found), len(names)), np.float32), np.flatnonzero(is_found)
    for some in np.array_split(found, len(found) // BATCH + 1):
        values[some] = templates.measure(encoding.descriptors(some), names)
    columns = dict(zip(names, values.T, strict=True))
    for name in columns.keys() & cross_fitted.keys():
        columns[name][taught] = cross_fitted[name]
    columns |= dict(zip(encoding.recipe.fixed.catalogue, encoding.arrays[1].T, strict=True))
    decisions = model.classifier.decide(columns, model.classes, len(values))
    matches = np.column_stack([columns[match_name(label)] for label in model.classes])
    strangeness = columns.get(STRANGENESS, -matches.max(axis=1))
    guesses = np.where(is_found, decisions.answers, -1)
    return Draft(model, encoding, guesses, matches, strangeness, decisions.strangers)


def _samples(
    encoding: Encoding,
    rows: np.ndarray,
    items: list[Item],
    classes: tuple[str, ...],
    labels: np.ndarray,
) -> Samples:
    fixed, count = encoding.recipe.fixed, len(rows)
    fingerprints, *arrays = (array[rows] for array in encoding.arrays)
    twins = link(fingerprints.tolist())

    class Recalled(Samples):
        def shapes(self, rows: np.ndarray, fill_holes: bool = False) -> list[Shape]:
            return [shape for row in rows for shape in encoding.read(items[row]).shapes]

    return (Recalled if fixed.isolation else Samples)(
        items=items,
        classes=classes,
        labels=labels,
        train=np.arange(count),
        val=np.arange(0),
        twins=twins,
        groups=twins,
        fingerprints=fingerprints,
        spans=np.ones(count),
        objects=np.ones(count, int),
        is_flat=np.zeros(count, bool),
        encodings={
            (encoder, False): array
            for encoder, array in zip([None, *encoding.recipe.parts], arrays, strict=True)
        },
        copies=find_copies(fingerprints.tolist(), [None] * count, labels),
        features=[feature for feature, _ in fixed.catalogue.values()],
        fixed=fixed,
    )
