"""Train a model on a labelled collection, and measure it."""

import difflib
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import msgspec
import numpy as np

from shapeclf._util.parallel import map_tasks, single_threaded
from shapeclf._util.progress import Progress
from shapeclf.errors import ShapeclfError
from shapeclf.features.base import match_name
from shapeclf.features.kinds import FeatureSet
from shapeclf.io.collection import Dataset, Subset
from shapeclf.io.tables import Row
from shapeclf.model import streams
from shapeclf.model.checks import Checks
from shapeclf.model.classifier import Classifier
from shapeclf.model.model import Model
from shapeclf.model.record import Record
from shapeclf.model.scores import Scores
from shapeclf.model.sheet import excluded
from shapeclf.train import bank_rules, held_out, notes
from shapeclf.train.finish import classifiers
from shapeclf.train.options import Options
from shapeclf.train.robustness import least_span, stress
from shapeclf.train.samples import Samples, from_images, from_table
from shapeclf.train.splits import Split

LIBRARIES = ("shapeclf", "numpy", "numba", "opencv-python-headless", "pillow", "deap")
STRAYS = 0.005  # The share of training images that may hold several objects by mistake.


class Trained(NamedTuple):
    """A model, and how many images could not be read on the way to it."""

    model: Model
    unreadable: int


class Final(NamedTuple):
    """What the procedure gave on the final model's rows."""

    fixed: FeatureSet | None
    sizes: list[Classifier]
    pick: int
    chosen_on: str
    notes: list[str]
    spared: Scores | None


def train(
    dataset: Dataset,
    options: Options,
    *,
    described: FeatureSet | None = None,
    jobs: int | None = None,
    measure: bool = True,
) -> Trained:
    """Learn a model from images or a feature table.

    ``described`` is what wrote a table, if known. Without ``measure``, the same model is made
    without its held-out accuracy, which is most of the work on a small set.
    """
    samples, features, searched = _gather(dataset, options, described, jobs)
    is_known = bank_rules.known_rows(samples, features, jobs)
    plan = bank_rules.unflattered(
        held_out.plan(samples, dataset.test is not None, options), is_known
    )
    tasks = [None, *(plan.folds if measure else ())]
    with Progress("Learning templates and evolving rules"):
        final, *others = map_tasks(
            partial(_run, samples, features, searched, options, plan), tasks, jobs=jobs
        )
    assert isinstance(final, Final)
    folds = [fold for fold in others if isinstance(fold, held_out.Fold)]

    pooled = (
        held_out.score_folds(samples, folds, "rows" if dataset.train.names else "images")
        if folds
        else None
    )
    record = Record(
        tuple(np.bincount(samples.labels[plan.rows], minlength=len(samples.classes)).tolist()),
        np.unique(samples.fingerprints[np.r_[plan.rows, samples.val]]),
        {name: str(value) for name, value in msgspec.structs.asdict(options).items()},
        {library: version(library) for library in LIBRARIES},
        final.chosen_on,
        held_out=pooled or final.spared,
        cross_validated=pooled if options.cv else None,
        folds=tuple(
            float(np.mean(f.answers == samples.labels[f.rows])) for f in folds if options.cv
        ),
        recurrence=held_out.recurrence(folds) if options.cv else {},
        notes=(*final.notes, *samples.notes, *notes.on_table(dataset, features)),
    )
    checks = Checks(options.min_confidence)
    model = Model(
        samples.classes, final.fixed, final.sizes[final.pick], checks, record, tuple(final.sizes)
    )
    with single_threaded():
        model = _with_table_rows(model, samples) if dataset.train.names else model
        model = with_checks(model, samples, options.seed, jobs) if final.fixed else model
    model = bank_rules.with_warnings(model, samples, is_known)
    if dataset.test is None:
        return Trained(model, samples.unreadable)
    scored = tested(model, dataset.test, jobs)
    return Trained(scored.model, samples.unreadable + scored.unreadable)


def _gather(
    dataset: Dataset, options: Options, described: FeatureSet | None, jobs: int | None
) -> tuple[Samples, FeatureSet | None, list[str]]:
    """Read the data. Also gives what computes their features, and those that rules may use."""
    if names := dataset.train.names:
        _check_exclusions(options, names)
        # A column of the user's own cannot be computed from an image.
        used = {name for name in names if not excluded(name, options.exclude)}
        features = described if described and used <= set(described.catalogue) else None
        return from_table(dataset, features), features, names
    features = FeatureSet(tuple(options.kinds), options.isolation)
    searched = [feature.name for kind in options.searched_kinds for feature in kind.features()]
    labels = {str(item.label) for item in dataset.train.items}
    parts = [f"part.{label}.{number}" for label in labels for number in range(1, 13)]
    _check_exclusions(options, [*features.catalogue, *map(match_name, labels), *parts])
    sketched = "templates" in options.families or (options.isolate and options.fill_holes is None)
    return from_images(dataset, features, sketched, jobs), features, searched


def _check_exclusions(options: Options, names: list[str]) -> None:
    for pattern in options.exclude:
        if not any(excluded(name, [pattern]) for name in names):
            nearest = difflib.get_close_matches(pattern, names, 1, 0)[0]
            raise ShapeclfError(
                f'There is no feature "{pattern}" to exclude. Did you mean {nearest}?'
            )


def _run(
    samples: Samples,
    features: FeatureSet | None,
    searched: list[str],
    options: Options,
    plan: held_out.Plan,
    fold: Split | None,
) -> Final | held_out.Fold:
    """Run the procedure for one fold, or with None for the final model."""
    if fold is not None:
        return held_out.run_fold(
            bank_rules.procedure_for(options)(samples, fold[0], searched, options), fold[1]
        )
    procedure = bank_rules.procedure_for(options)(samples, plan.rows, searched, options)
    if features is not None:
        isolation = features.isolation
        if isolation and procedure.setup.fill_holes:
            isolation = msgspec.structs.replace(isolation, fill_holes=True)
        parts = (procedure.parts,) if procedure.parts else ()
        features = FeatureSet((*features.kinds, *parts), isolation)
    spared = None
    if plan.spared is not None:
        truth, answers = samples.labels[plan.spared], procedure.answers(plan.spared)
        spared = Scores.count(samples.classes, truth, answers, "a tenth of the data, set aside")
    chosen_on = f"{len(procedure.trials)}-fold cross-validation"
    return Final(
        features,
        *classifiers(procedure, features.isolation if features else None),
        "the validation part" if len(samples.val) else chosen_on,
        notes.on_size(procedure),
        spared,
    )


def _updated(model: Model, **changes: object) -> Model:
    return msgspec.structs.replace(model, record=msgspec.structs.replace(model.record, **changes))


def _with_table_rows(model: Model, samples: Samples) -> Model:
    """Remember a table's rows as prediction will see them: by the model's own columns."""
    names = [feature.name for feature in samples.features]
    values = samples.views[0].values[:, [names.index(name) for name in model.names]]
    seen = [streams.row_fingerprint(*row) for row in zip(samples.items, values, strict=True)]
    return _updated(model, fingerprints=np.unique(np.array(seen, np.int64)))


def with_checks(model: Model, samples: Samples, seed: int, jobs: int | None) -> Model:
    """Try the model on spoilt copies, and set the checks that need images."""
    with Progress("Trying spoilt copies"):
        robustness = stress(model, [samples.items[row] for row in samples.train], seed, jobs)
    is_single = model.features.isolation is not None and np.mean(samples.objects > 1) <= STRAYS
    checks = Checks(
        model.checks.min_confidence, least_span(robustness, samples.spans), bool(is_single)
    )
    return _updated(msgspec.structs.replace(model, checks=checks), robustness=robustness)


def tested(model: Model, test: Subset, jobs: int | None) -> Trained:
    """Give a model its accuracy on the test part."""
    if test.names and test.values is not None:
        values = test.values[:, [test.names.index(name) for name in model.names]]
        rows = (Row(item, "test", row) for item, row in zip(test.items, values, strict=True))
        batches = streams.predict_rows(model, rows)
    else:
        batches = streams.predict_images(model, test.items, jobs=jobs, fingerprints=True)
    evaluation = streams.evaluate(model, batches)
    method = "the test part"
    if evaluation.familiar:
        method += f", of which {evaluation.familiar:,} are also in training and flatter the figure"
    return Trained(
        _updated(model, held_out=evaluation.scores(method)), evaluation.statuses["error"]
    )
