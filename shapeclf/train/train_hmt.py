"""Train one readable hit-or-miss layer, or mini-VGG, and measure it. Importing this needs torch."""

from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from shapeclf._util.parallel import single_threaded
from shapeclf._util.progress import Progress
from shapeclf.errors import ShapeclfError
from shapeclf.features.elements import Elements
from shapeclf.features.kinds import FeatureSet
from shapeclf.io.collection import Dataset
from shapeclf.model.checks import Checks, Familiarity
from shapeclf.model.classifier import Classifier
from shapeclf.model.confidence import Calibration, signs, support_of
from shapeclf.model.model import Model
from shapeclf.model.network import Network
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.model.record import Record
from shapeclf.model.scores import Scores
from shapeclf.model.sheet import FeatureMatrix
from shapeclf.nn.distributed import choose_device, is_leader, process_group
from shapeclf.rules.tree import RuleList
from shapeclf.train import held_out
from shapeclf.train.hmt_options import HmtOptions
from shapeclf.train.learners import Learned, Learner
from shapeclf.train.samples import Samples, from_images
from shapeclf.train.splits import Split, some_of_each, split
from shapeclf.train.train import LIBRARIES, tested, with_checks

CLOSEST = RuleList((), None)
SUPPORT_ROWS = 10_000  # The most training images that support and ranges are measured on.
FEW = 1500  # Rows, under which a fifth validates, and not a tenth.


class Answers(NamedTuple):
    """Rows that were not fitted on, their guessed classes, and the signs of confidence."""

    rows: np.ndarray
    guesses: np.ndarray
    evidence: np.ndarray


class Result(NamedTuple):
    """A model, how many images could not be read, and the checkpoint of each run."""

    model: Model
    unreadable: int
    checkpoints: list[Path | None]


def train_hmt(
    dataset: Dataset,
    options: HmtOptions,
    *,
    checkpoint: Path | None = None,
    jobs: int | None = None,
    logs: bool = False,
) -> Result | None:
    """Learn a model from labelled images; with ``logs``, print a line for each epoch.

    Runs that only measure held-out accuracy have checkpoints beside the given one, numbered
    from 1. Under ``torchrun``, call this in every process: all but the first get None.
    """
    if dataset.train.names:
        raise ShapeclfError(
            "This is a feature table, and elements are learned from images. Give those."
        )
    seeing, is_one_layer = options.seeing, options.is_one_layer
    device = choose_device("cpu" if is_one_layer else options.device)
    features = FeatureSet(tuple(seeing.kinds), seeing.isolation)
    samples = from_images(dataset, features, is_one_layer, jobs)
    plan = _plan(samples, dataset.test is not None, options)
    trials = [
        _trial(samples, rows, options.seed) for rows in (plan.rows, *(f for f, _ in plan.folds))
    ]
    learner, paths = Learner(samples, options, jobs), _checkpoints(checkpoint, len(plan.folds))
    with process_group(device):
        final = learner.learn(trials[0], paths[0], "Training", logs)
        others = [
            learner.learn(trial, paths[n], f"Training to measure ({n} of {len(plan.folds)})", False)
            for n, trial in enumerate(trials[1:], 1)
        ]
    if not is_leader():
        return None
    with Progress("Measuring"):
        folds = [
            _answer(one, samples, rows) for one, (_, rows) in zip(others, plan.folds, strict=True)
        ]
        classifier = _classifier(final, samples, trials[0], folds)
        record = _record(samples, trials[0], options, _held_out(final, samples, plan, folds))
    checks = Checks(options.min_confidence)
    if isinstance(final.kind, Elements):
        fixed = FeatureSet((*features.kinds, final.kind), final.isolation)
        with single_threaded():
            model = Model(samples.classes, fixed, classifier, checks, record)
            model = with_checks(model, samples, options.seed, jobs)
    else:
        model = Network(samples.classes, features, classifier, checks, record, outputs=final.kind)
    model, unreadable = tested(model, dataset.test, jobs) if dataset.test else (model, 0)
    return Result(model, samples.unreadable + unreadable, paths)


def _checkpoints(path: Path | None, folds: int) -> list[Path | None]:
    """The checkpoint of the model's own run, and those of the runs that measure it."""
    beside = (path and path.with_name(f"{path.name}.{n + 1}") for n in range(folds))
    return [path, *beside]


def _plan(samples: Samples, has_test: bool, options: HmtOptions) -> held_out.Plan:
    """One layer is measured as rules are. A network is too slow to train again, so spares rows."""
    plan = held_out.plan(samples, has_test, options.seeing)
    if options.is_one_layer or not plan.folds:
        return plan
    fit, check = _cut(samples, samples.train, samples.groups, 10, options.seed + 1)[0]
    return held_out.Plan(fit, [], check)


def _cut(
    samples: Samples, rows: np.ndarray, groups: np.ndarray, count: int, seed: int
) -> list[Split]:
    """Folds, first those that leave every class to learn and are nearest to their share."""

    def fault(fold: Split) -> tuple[int, float]:
        return -len(np.unique(samples.labels[fold[0]])), abs(len(fold[1]) - len(rows) / count)

    return sorted(split(rows, samples.labels, groups, count, seed), key=fault)


def _trial(samples: Samples, rows: np.ndarray, seed: int) -> Split:
    """The rows to fit on, and those that decide when to stop."""
    if len(samples.val):
        return rows, samples.val
    count, classes = 5 if len(rows) < FEW else 10, len(np.unique(samples.labels[rows]))
    for groups in (samples.groups, samples.twins):
        for fit, check in _cut(samples, rows, groups, count, seed)[:1]:
            if len(np.unique(samples.labels[fit])) == classes > 1:
                return fit, check
    raise ShapeclfError(
        "There are too few images or groups to set some aside for validation. Give each class "
        "five or more, or use evolve-rules."
    )


def _sheet(learned: Learned, samples: Samples, rows: np.ndarray) -> FeatureMatrix:
    """What was learned, as features of some rows; the sheet holds those rows alone."""
    features = learned.kind.features()
    values = learned.kind.measure(list(learned.inputs[rows]), [one.name for one in features])
    return FeatureMatrix(features, values, samples.labels[rows], samples.classes)


def _answer(learned: Learned, samples: Samples, rows: np.ndarray) -> Answers:
    sheet, every = _sheet(learned, samples, rows), np.arange(len(rows))
    spread = ClassQuantiles.measure(sheet.names, sheet.values, sheet.labels, len(sheet.classes))
    # There is one line, whose record is the same for every row and so tells nothing.
    evidence = signs(CLOSEST, ((0, 0),), 0 * every, sheet.columns(every), sheet.classes, spread)
    return Answers(rows, sheet.answers(CLOSEST, every), evidence)


def _classifier(
    learned: Learned, samples: Samples, trial: Split, folds: list[Answers]
) -> Classifier:
    rows = some_of_each(trial[0], samples.labels, SUPPORT_ROWS, 0)
    sheet, every = _sheet(learned, samples, rows), np.arange(len(rows))
    measures = samples.views[bool(learned.isolation and learned.isolation.fill_holes)].values
    sheet = sheet.beside(samples.features, measures[rows])  # For rules that a person may add.
    spread = ClassQuantiles.measure(sheet.names, sheet.values, sheet.labels, len(sheet.classes))
    familiarity = Familiarity()
    if isinstance(learned.kind, Elements):
        matches = sheet.columns(every)
        familiarity = Familiarity.learn(
            CLOSEST, matches, sheet.labels, sheet.classes, spread, False
        )
    validated = _answer(learned, samples, trial[1])
    checked, guesses, evidence = map(np.concatenate, zip(*(folds or [validated]), strict=True))
    return Classifier(
        CLOSEST,
        None,
        spread,
        familiarity,
        support_of(CLOSEST, 0 * every, sheet.answers(CLOSEST, every) == sheet.labels),
        Calibration.fit(evidence, guesses == samples.labels[checked]),
        round(float(np.mean(validated.guesses == samples.labels[trial[1]])), 4),
    )


def _held_out(
    learned: Learned, samples: Samples, plan: held_out.Plan, folds: list[Answers]
) -> Scores | None:
    if plan.spared is not None:
        guesses, truth = _answer(learned, samples, plan.spared).guesses, samples.labels[plan.spared]
        return Scores.count(samples.classes, truth, guesses, "a part of the data, set aside")
    pooled = [held_out.Fold(fold.rows, fold.guesses, []) for fold in folds]
    return held_out.score_folds(samples, pooled, "images") if folds else None


def _record(samples: Samples, trial: Split, options: HmtOptions, scores: Scores | None) -> Record:
    settings = msgspec.structs.asdict(options).items()
    return Record(
        tuple(np.bincount(samples.labels[trial[0]], minlength=len(samples.classes)).tolist()),
        np.unique(samples.fingerprints[np.concatenate(trial)]),
        {name: str(value) for name, value in settings if name not in options.foreign},
        {library: version(library) for library in (*LIBRARIES, "torch")},
        "the validation part" if len(samples.val) else "a part of the training images",
        held_out=scores,
        notes=tuple(samples.notes),
    )
