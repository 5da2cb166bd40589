"""Make a model that inspects: from good parts alone, or beside rules that name known faults."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from msgspec.structs import replace

from shapeclf._util.sampling import stratified_sample
from shapeclf.errors import ShapeclfError
from shapeclf.features.deviation.kind import Deviation
from shapeclf.features.kinds import FeatureSet
from shapeclf.features.size import Size
from shapeclf.io.collection import Dataset
from shapeclf.model.checks import DECLINE_RATE, Checks, Familiarity
from shapeclf.model.classifier import Classifier
from shapeclf.model.columns import Columns, closest_class
from shapeclf.model.confidence import Calibration, support_of
from shapeclf.model.costs import DEFECTIVE, deviation_limit
from shapeclf.model.gate import Gate
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import predict_images
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.model.record import Record
from shapeclf.model.scores import Scores
from shapeclf.rules.apply import apply
from shapeclf.rules.naming import naming_faults
from shapeclf.rules.parse import suggest
from shapeclf.rules.tree import Compare, Rule, RuleList
from shapeclf.train import notes
from shapeclf.train.edit import with_classes
from shapeclf.train.good_parts import SIDE, Study, Survey, study, survey
from shapeclf.train.held_out import Fold
from shapeclf.train.limits import close_ranges, size_ranges
from shapeclf.train.options import Options
from shapeclf.train.robustness import STRAYS, most_contact
from shapeclf.train.samples import Samples

ALIKE = 0.25  # Images that misfit their mean by more are not of one rigid part.
FAULTS = 500  # Faulty images whose deviation is measured.
CLEAR = 0.25  # From the limit, at which the confidence is whole.
LENGTHS = ("length", "width")
INSTEAD = "No evolved rule told the faults from good parts, so their deviation decides."
METHOD = "each good part against the others"


def check_good(dataset: Dataset, options: Options) -> bool:
    """Refuse data that cannot be inspected against ``options.good``; say if it is all there is."""
    classes = sorted({str(item.label) for item in dataset.train.items})
    if dataset.train.names:
        raise ShapeclfError("This is a feature table, and inspection needs the images. Give those.")
    if options.good not in classes:
        remedy = suggest(str(options.good), classes)
        raise ShapeclfError(f"There is no class {options.good!r} to inspect against. {remedy}")
    if options.good == DEFECTIVE:
        raise ShapeclfError(f'Good parts cannot be called "{DEFECTIVE}". Rename their folder.')
    return len(classes) == 1


def from_good_parts(dataset: Dataset, options: Options, jobs: int | None) -> tuple[BaseModel, int]:
    """The model of a single class, and how many of its images could not be read."""
    good, items = str(options.good), dataset.train.items
    classes = good, DEFECTIVE
    deviation_limit(np.ones(1), options.costs, classes, good)  # Refuses unknown classes now.
    items = items + [one for one in (dataset.val.items if dataset.val else ()) if one.label == good]
    if isolation := options.isolation(items, jobs):
        isolation = replace(isolation, limits=replace(isolation.limits, working_side=SIDE))
    surveyed = survey(items, isolation, options)
    features = FeatureSet((), channel=options.channel)
    if is_loose := surveyed.window.alignment.is_loose:
        kinds = tuple(kind for kind in options.kinds if kind.tag in ("measures", "size"))
        features = replace(features, kinds=kinds, isolation=isolation)
    found = study(items, surveyed.window, features, list(features.catalogue), options.seed, jobs)

    kind, count, sights = found.kind, len(found.rows), [one.sight for one in found.readings]
    labels, names = np.zeros(count, int), [*features.catalogue, kind.name]
    values = np.column_stack([[one.values for one in found.readings], found.deviations])
    columns = dict(zip(names, values.T, strict=True))
    checks, ranges = Checks(options.min_confidence), []
    if is_loose:
        contacts = most_contact(np.array([one.contact for one in sights]), labels, 1) * 2
        is_single = bool(np.mean([one.objects > 1 for one in sights]) <= STRAYS)
        checks = replace(checks, single=is_single, most_contact=contacts)
        features = replace(features, framing=_framing(kind, [one.span for one in sights]))
    if is_loose and options.pixel_size:
        ranges = list(size_ranges(Size(options.pixel_size, options.unit), columns, labels, classes))
        framed = replace(checks, frame=sights[0].frame)
        checks = checks if any(framed.is_other_frame(one.frame) for one in sights) else framed

    rules = RuleList((Rule(DEFECTIVE, _past_limit(kind, classes, options)),), good)
    quantiles = ClassQuantiles.measure(names, values, labels, 2)
    bare = Classifier(rules, None, quantiles, Familiarity().within(ranges))
    classifier, answers = _measured(bare, kind, columns, labels, classes)
    record = Record(
        (count, 0),
        found.seen,
        options.record,
        notes.versions(),
        held_out=Scores.count(classes, labels, answers, METHOD),
        notes=(*_on_variety(surveyed), *found.notes),
        costs=options.costs,
    )
    features = replace(features, kinds=(*features.kinds, kind))
    return BaseModel(classes, features, classifier, checks, record), found.unreadable


def with_deviation(
    model: BaseModel, samples: Samples, folds: Sequence[Fold], options: Options, jobs: int | None
) -> BaseModel:
    """Add the deviation to evolved rules: as a rule with ``options.good``, and else as a check.

    Unasked, it is added only where one class is that of the good parts, and those are rigid.
    """
    if (good := options.good or _class_that_passes(model, samples)) is None:
        return model
    is_good = samples.labels[samples.train] == model.classes.index(good)
    rows, faulty = samples.train[is_good], samples.train[~is_good]
    items, fixed = [samples.items[row] for row in rows], model.fixed
    assert fixed
    try:
        surveyed = survey(items, samples.isolation, options)
        if not options.good and surveyed.misfit > ALIKE:
            return model
        window = surveyed.window
        if window.alignment.is_loose and fixed.isolation is None:
            window = replace(window, isolation=samples.isolation)
        found = study(items, window, model.features, model.names, options.seed, jobs)
    except ShapeclfError:
        if options.good:
            raise
        return model.with_record(notes=(*model.record.notes, _too_few(good)))

    faulty = stratified_sample(faulty, samples.labels, FAULTS, options.seed)
    faulty, columns = _columns(model, samples, faulty, found, jobs)
    rows = np.r_[rows[found.rows], faulty]
    labels, deviations = samples.labels[rows], columns[found.kind.name]
    kind = replace(found.kind, faults=np.sort(deviations[labels != model.classes.index(good)]))
    spread = ClassQuantiles.measure([kind.name], deviations[:, None], labels, len(model.classes))
    model = _holding(model, kind, spread)
    model = model.with_record(notes=(*model.record.notes, *_on_variety(surveyed), *found.notes))
    if options.good:
        return _inspector(model, samples, rows, columns, folds, options)
    if model.classifier.is_guesswork and np.mean(kind.faults > 1) > 0.5:
        model = model.with_record(notes=(*model.record.notes, INSTEAD))
        return _inspector(model, samples, rows, columns, folds, options)
    if model.classifier.familiarity.tolerance and options.decline_rate == DECLINE_RATE:
        model = model.with_decline_rate(0)  # The deviation stops strangers, and fewer good parts.
    return replace(model, deviation_limit=_past_limit(kind, model.classes, options).value)


def _class_that_passes(model: BaseModel, samples: Samples) -> str | None:
    """Go by the names; or else take a class that has most images, and others very like it."""
    if samples.is_table or model.fixed is None or not model.is_readable:
        return None
    if passing := Gate.of(model.with_record(costs=())).passing:
        return passing[0] if len(passing) == 1 else None
    labels = samples.labels[samples.train]
    if np.bincount(labels).max() < 2 / 3 * len(labels) or not samples.isolation:
        return None
    names = [feature.name for feature in samples.features]
    columns = dict(zip(names, samples.values(False)[samples.train].T, strict=True))
    commonest = samples.classes[np.bincount(labels).argmax()]
    is_close = any(one.label == commonest for one in close_ranges(columns, labels, samples.classes))
    return commonest if is_close else None


def _holding(model: BaseModel, kind: Deviation, spread: ClassQuantiles | None = None) -> BaseModel:
    """The model with one more kind of feature, at every size."""

    def knowing(one: Classifier) -> Classifier:
        return replace(one, quantiles=one.quantiles.beside(spread)) if spread else one

    assert model.fixed
    return replace(
        model,
        fixed=replace(model.fixed, kinds=(*model.fixed.kinds, kind)),
        classifier=knowing(model.classifier),
        sizes=tuple(map(knowing, model.sizes)),
    )


def _columns(
    model: BaseModel, samples: Samples, rows: np.ndarray, found: Study, jobs: int | None
) -> tuple[np.ndarray, Columns]:
    """The faulty rows that get an answer; and the features of the study's parts, then theirs."""
    items, holding = [samples.items[row] for row in rows], _holding(model, found.kind)
    results = list(chain.from_iterable(predict_images(holding, items, jobs=jobs)))
    kept = np.flatnonzero([one.values is not None for one in results])
    names = [*model.names, found.kind.name]
    order = [holding.names.index(name) for name in names]
    good = np.column_stack([[one.values for one in found.readings], found.deviations])
    values = np.vstack([good, *(np.asarray(results[i].values)[order] for i in kept)])
    return rows[kept], dict(zip(names, values.T, strict=True))


def _inspector(
    model: BaseModel,
    samples: Samples,
    rows: np.ndarray,
    columns: Columns,
    folds: Sequence[Fold],
    options: Options,
) -> BaseModel:
    """Keep the evolved rules only to name faults, and let the deviation catch the rest."""
    old, kind, labels = model.classifier, model.deviation, samples.labels[rows]
    assert kind
    good, closest = model.classes.index(kind.label), closest_class(columns, model.classes)
    named, is_held_out = np.zeros(len(samples.items), int), np.zeros(len(samples.items), bool)
    named[rows] = apply(old.rules, columns, model.classes, closest, len(rows))[0]
    for fold in folds:
        named[fold.rows], is_held_out[fold.rows] = fold.answers, True
    named, is_held_out, before = named[rows], is_held_out[rows], model.classes

    model = with_classes(model, [DEFECTIVE] * (DEFECTIVE not in model.classes))
    columns = {name: np.full(len(rows), -np.inf) for name in model.names} | columns
    past = _past_limit(kind, model.classes, options)
    is_past, is_named = columns[kind.name] > past.value, (named != good) & (named >= 0)
    # Rules that stop more good parts than faults within the limit may only name what deviates.
    is_gated = np.sum(np.where(labels == good, 1, -1)[is_named & ~is_past]) > 0
    gate = past if is_gated else None
    naming = () if old.is_guesswork else naming_faults(old.rules, kind.label, before, gate)
    rules = RuleList((*naming, Rule(DEFECTIVE, past)), kind.label)
    sized = [one for one in old.familiarity.ranges if one.label and one.feature in LENGTHS]
    templates, quantiles = model.classifier.templates, model.classifier.quantiles
    bare = Classifier(rules, templates, quantiles, Familiarity().within(sized))
    classifier, _ = _measured(bare, kind, columns, labels, model.classes)

    is_named &= bool(naming) & (is_past | (not is_gated))
    answers = np.where(is_named, named, np.where(is_past, model.classes.index(DEFECTIVE), good))
    scores = model.record.held_out
    if scores and is_held_out.any():
        method = f"{scores.method}, and {METHOD}"
        scores = Scores.count(model.classes, labels[is_held_out], answers[is_held_out], method)
    model = model.with_record(
        held_out=scores, cross_validated=None, folds=(), recurrence={}, robustness=None
    )
    checks = model.checks
    if not kind.window.alignment.is_loose:  # Checks on an isolated shape say nothing of a fixture.
        checks = Checks(checks.min_confidence, frame=checks.frame)
    return replace(model, classifier=classifier, checks=checks, sizes=())


def _past_limit(kind: Deviation, classes: Sequence[str], options: Options) -> Compare:
    limit = deviation_limit(kind.held_out, options.costs, classes, kind.label)
    return Compare(kind.name, ">", limit)


def _measured(
    bare: Classifier, kind: Deviation, columns: Columns, labels: np.ndarray, classes: Sequence[str]
) -> tuple[Classifier, np.ndarray]:
    """A classifier with its support and confidence, and its answers.

    How often unseen faults come is unknown, so no curve is fitted: the confidence is the share of
    right answers, falling to a half at the limit.
    """
    closest = closest_class(columns, classes)
    answers, deciders = apply(bare.rules, columns, classes, closest, len(labels))
    is_stopped = (answers == classes.index(DEFECTIVE)) & (labels != classes.index(kind.label))
    right = (answers == labels) | is_stopped
    odds = round(float(np.log((right.sum() + 1) / ((~right).sum() + 1))), 4)
    reach = round(min(CLEAR / bare.quantiles.scales[kind.name], 1), 4)
    calibration = Calibration((0, 0, 0), max(odds, 0), len(labels), reach=reach)
    support = support_of(bare.rules, deciders, right)
    return replace(bare, support=support, calibration=calibration), answers


def _framing(kind: Deviation, spans: Sequence[float]) -> float:
    """Room for the guide at any angle, around an object of a scene that may be incomplete."""
    alignment = kind.window.alignment
    reach = alignment.width * np.hypot(1, alignment.guide.shape[0] / alignment.guide.shape[1])
    return round(float(np.clip(1.1 * reach / min(spans), 1, 3)), 2)


def _on_variety(surveyed: Survey) -> list[str]:
    return [
        "The good images differ widely, so only gross faults will show. Inspection suits one "
        "rigid part under one camera."
    ] * (surveyed.misfit > ALIKE)


def _too_few(good: str) -> str:
    return f"There are too few different images of {good} to stop faults of a new kind."
