"""Fit a model to a labelled collection, and measure it. Every way of training comes here."""

from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from shapeclf._util.parallel import map_tasks, single_threaded
from shapeclf._util.progress import track
from shapeclf.features.kinds import FeatureSet
from shapeclf.features.learning import Encoder
from shapeclf.io.collection import Dataset
from shapeclf.model.checks import Checks
from shapeclf.model.classifier import Classifier
from shapeclf.model.confidence import Calibration
from shapeclf.model.costs import DEFECTIVE, cost_matrix
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import predict_images, row_fingerprint
from shapeclf.model.record import Record
from shapeclf.model.seen import Seen
from shapeclf.train import baseline, held_out, inspection, notes
from shapeclf.train.build import build_classifiers, shared_kinds
from shapeclf.train.choices import Choices, choose
from shapeclf.train.evaluate import evaluate
from shapeclf.train.frames import with_frame
from shapeclf.train.held_out import Fold, Plan
from shapeclf.train.options import Options
from shapeclf.train.reading import read_samples
from shapeclf.train.robustness import with_checks
from shapeclf.train.samples import Samples
from shapeclf.train.selection import select_model
from shapeclf.train.taught import Taught


class FitResult(NamedTuple):
    """A model, and how many images could not be read on the way to it."""

    model: BaseModel
    unreadable: int


def fit(
    dataset: Dataset,
    options: Options,
    *,
    described: FeatureSet | None = None,
    seen: Seen | None = None,
    jobs: int | None = None,
    measure: bool = True,
) -> FitResult:
    """Learn a model from images or a feature table.

    Parameters
    ----------
    described
        What wrote a table, if that is known.
    seen
        The images that a bank, or the learned columns of a table, were learned from.
    measure
        Without it, the same model is made without its held-out accuracy.
    """
    dataset = dataset.on_channel(options.channel or (described.channel if described else None))
    if options.good and inspection.check_good(dataset, options):
        return _from_good_parts(dataset, options, jobs)
    samples = read_samples(dataset, options, described, jobs)
    # Refuses unknown classes before the work.
    cost_matrix(options.costs, [*samples.classes, *[DEFECTIVE] * bool(options.good)])
    taught = Taught.of(samples, options, described, seen)
    is_seen = taught.rows(samples) if taught else np.zeros(len(samples.items), bool)
    plan = held_out.plan(samples, dataset.test is not None, options).exclude_seen(is_seen)
    plan = plan if measure else plan._replace(folds=[])
    choices = choose(samples, plan.rows, [check for _, check in plan.folds], options)
    samples.notes += notes.on_blanks(samples, choices.runs[0])
    _prepare(samples, choices, options)
    if len(plan.runs) > 1 and not options.trainer:
        samples.jobs = 1  # The runs will have the cores.

    runs, run = plan.runs, partial(_run, samples, options, plan, choices)
    if options.trainer:  # It uses every core, and shows its own progress.
        results = list(map(run, runs))
    else:
        results = list(track(map_tasks(run, runs, jobs=jobs), "Fitting models", len(runs)))
    [model] = [model for model, _ in results if model]
    folds = [fold for _, own in results for fold in own]

    model = held_out.with_scores(model, samples, folds, plan, options)
    model = baseline.with_verdict(model)
    if options.trainer and plan.folds:
        model = _recalibrated(model, folds)
    if samples.is_table:
        model = _with_table_rows(model, samples)
    if model.fixed and model.is_readable:
        with single_threaded():
            model = with_checks(model, samples, options.seed, jobs)
    if options.pixel_size:
        model = with_frame(model, samples)
    if not options.trainer:
        with single_threaded():
            model = inspection.with_deviation(model, samples, folds, options, jobs)
    if taught:
        model = taught.with_warnings(model, samples, is_seen)
    if dataset.test is None:
        return FitResult(model, samples.unreadable)
    model, unreadable = held_out.with_test_scores(model, samples, dataset.test, taught, jobs)
    return FitResult(model, samples.unreadable + unreadable)


def _from_good_parts(dataset: Dataset, options: Options, jobs: int | None) -> FitResult:
    with single_threaded():
        model, unreadable = inspection.from_good_parts(dataset, options, jobs)
    if dataset.test is None:
        return FitResult(model, unreadable)
    tested = evaluate(
        model, predict_images(model, dataset.test.items, jobs=jobs, fingerprints=True)
    )
    method = "the test part"
    if shared := tested.familiar + tested.near_copies:
        method += f", of which training saw {shared:,} or their copies; that flatters the figure"
    model = model.with_record(held_out=tested.scores(method))
    return FitResult(model, unreadable + tested.statuses["error"])


def _prepare(samples: Samples, choices: Choices, options: Options) -> None:
    """Encode the images for every run now, on all cores, so that no run reads them again."""
    if samples.is_table:
        return
    wanted: list[tuple[Encoder, bool]] = []
    for chosen in choices.runs:
        encoders = [encoder for one in options.learners for encoder in one.encoders(chosen)]
        encoders += [samples.frame_encoder] if chosen.reads_frame_alone else []
        wanted += [(encoder, chosen.fill_holes) for encoder in encoders]
    samples.keep_only(wanted)
    isolate = not all(chosen.reads_frame_alone for chosen in choices.runs)
    for fill_holes in (False, True):
        samples.prepare(
            [encoder for encoder, own in wanted if own == fill_holes], fill_holes, isolate
        )


def _run(
    samples: Samples, options: Options, plan: Plan, choices: Choices, run: int
) -> tuple[BaseModel | None, list[Fold]]:
    """Give the model if this is run 0, and the answers for any rows that the run leaves out."""
    rows = plan.folds[run - 1][0] if run else plan.rows
    selection = select_model(samples, rows, choices.runs[run], options, run)
    answers = held_out.answers_of(selection, plan, choices.runs, run)
    if run:
        return None, answers

    front, picked, fitter = selection.front, selection.pick, selection.fitter
    sizes = build_classifiers(front, fitter, options.decline_rate, bool(options.costs))
    features = samples.feature_set(fitter.chosen, shared_kinds(picked.matrix, fitter))
    if features and options.channel:
        features = replace(features, channel=options.channel)
    learned_from, folds, _ = fitter.validation
    chosen_on = f"{len(folds)}-fold cross-validation" if folds else "a part of the training images"
    record = Record(
        tuple(np.bincount(samples.labels[learned_from], minlength=len(samples.classes)).tolist()),
        samples.copies.seen(samples.fingerprints, np.r_[rows, samples.val]),
        options.record,
        notes.versions(options.trainer.libraries if options.trainer else ()),
        "the validation part" if len(samples.val) else chosen_on,
        notes=(*notes.on_size(selection), *samples.notes),
        gains=choices.gains,
        background=choices.background,
        costs=options.costs,
    )
    classifier, checks = sizes[front.index(picked)], Checks(options.min_confidence)
    offered: tuple[Classifier, ...] = () if options.trainer else tuple(sizes)
    return BaseModel(samples.classes, features, classifier, checks, record, offered), answers


def _recalibrated(model: BaseModel, folds: list[Fold]) -> BaseModel:
    """A trainer validates on few rows, so the held-out answers make a better confidence curve."""
    inputs, right = (
        np.concatenate(part) for part in zip(*((f.inputs, f.right) for f in folds), strict=True)
    )
    reach = model.classifier.calibration.reach if model.classifier.calibration else 0.0
    calibration = replace(Calibration.fit(inputs, right), reach=reach)
    return replace(model, classifier=replace(model.classifier, calibration=calibration))


def _with_table_rows(model: BaseModel, samples: Samples) -> BaseModel:
    """Also remember a table's rows by the model's own columns, for when their images have gone."""
    names = [feature.name for feature in samples.features]
    values = samples.values(False)[:, [names.index(name) for name in model.names]]
    seen = [row_fingerprint(*row) for row in zip(samples.items, values, strict=True)]
    return model.with_record(seen=model.record.seen | Seen(np.unique(np.array(seen, np.int64))))
