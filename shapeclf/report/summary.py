"""The rule report: all that a model is, and how it was measured."""

from collections import Counter

from shapeclf.features.base import match_name
from shapeclf.model.checks import Range
from shapeclf.model.model import Model
from shapeclf.model.network import Network
from shapeclf.report.accuracy import accuracy_line, confusion
from shapeclf.report.sections import Block, Listing, Section, Table, counted, percent
from shapeclf.rules import tree
from shapeclf.rules.text import format_name, format_number, format_rules
from shapeclf.train.bank import elements_in

LISTED_CLASSES = 12
EDITED = "The rules in force were edited or picked after training."


def model_sections(model: Model) -> list[Section]:
    """Every section that has something to say."""
    sections = [
        rules_section(model),
        Section("Warnings", shortcut_warnings(model)),
        Section("What it looks at", [*features_table(model), *_seeing(model)]),
        Section("Checks", _checks(model)),
        Section("Best model of each size", _sizes(model)),
        Section("Held-out accuracy", _held_out(model)),
        Section("Cross-validation", _cross_validation(model)),
        Section("Notes", [*[EDITED] * model.record.edited, *model.record.notes]),
    ]
    return [section for section in sections if section.blocks]


def rules_listing(model: Model) -> str:
    """The rules, each with its support and precision where those were measured."""
    comments = [
        f"{right:,} of {decided:,} right" + f" ({percent(right / decided)})" * (right < decided)
        if decided
        else "decides none"
        for decided, right in model.classifier.support
    ]
    return format_rules(model.classifier.rules, comments)


def rules_section(model: Model) -> Section:
    if isinstance(model, Network):
        return Section("Network", [network_line(model)])
    size = model.size
    parts = f"{counted(size.conditions, 'condition')}, {counted(size.templates, 'template')}"
    return Section(f"Rules (size {size.total}: {parts})", [Listing(rules_listing(model))])


def network_line(model: Network) -> str:
    """What a network is, in place of its rules."""
    design, weights = model.outputs.architecture, model.outputs.weights.values()
    channels, height, width = design.shape
    return (
        f"This is {design}, with {sum(array.size for array in weights):,} weights and no rules to "
        f"read. Images are resized to {width}×{height}, in {'grey' if channels == 1 else 'colour'}."
    )


def features_table(model: Model) -> list[Block]:
    """A plain line on each feature that the rules name."""
    catalogue = model.features.catalogue if model.fixed else {}
    rows = [
        [format_name(name), catalogue[name][0].words if catalogue else "a column of the table"]
        for name in tree.feature_names(model.classifier.rules)
    ]
    if tree.uses_closest(model.classifier.rules) and model.is_readable:
        rows.append(["closest template", "the learned template that the shape is most like"])
    return [Table([], rows, "ll")] if rows else []


def _seeing(model: Model) -> list[Block]:
    if model.fixed is None:
        return ["This model takes feature tables only."]
    lines: list[Block] = []
    if templates := model.classifier.templates or elements_in(model.fixed):
        counts = Counter(
            {
                c: len(templates.templates_behind([match_name(c)]))
                for c in model.classes
                if match_name(c) in model.names
            }
        )
        if 0 < len(counts) <= LISTED_CLASSES:
            lines.append(
                f"Templates: {', '.join(f'{format_name(c)} ×{n}' for c, n in counts.items())}."
            )
    if (isolation := model.fixed.isolation) is None:
        lines.append("Images are taken as they are, so position and scale matter.")
    else:
        holes = "filled" if isolation.fill_holes else "kept"
        lines.append(f"The shape is isolated, centred and scaled first. Holes are {holes}.")
    if templates and templates.templates_behind(model.names):
        lines.append(templates.invariances)
        if templates is elements_in(model.fixed):
            lines.append(
                "The templates are hit-or-miss elements. In pictures, the shape should cover blue "
                "(hit) and avoid orange (miss); white is don't-care."
            )
    elif isolation:
        lines.append("Rotation and mirroring are ignored.")
    return lines


def shortcut_warnings(model: Model) -> list[Block]:
    """A line for each way of moving or rescaling images that breaks the model."""
    robustness = model.record.robustness
    return [
        f"Accuracy falls from {percent(robustness.accuracy)} to {percent(trial.accuracy)} "
        f"on copies {trial.words}: {trial.culprit or 'the model'} reads "
        f"{'position' if trial.name == 'shift' else 'size'}, not shape alone."
        for trial in (robustness.shortcuts if robustness else ())
        if robustness
    ]


def _checks(model: Model) -> list[Block]:
    checks, familiarity, rows = model.checks, model.classifier.familiarity, []
    if checks.single:
        rows.append(["multiple", "the image holds several objects"])
    if checks.least_span:
        rows.append(["too-small", f"the shape spans under {checks.least_span:g} pixels"])
    if familiarity.least_match is not None:
        rows.append(["unfamiliar", f"no template matches {familiarity.least_match:g} or more"])
    if familiarity.ranges:
        rows.append(["unfamiliar", "a feature is outside its range below"])
    if calibration := model.classifier.calibration:
        basis = "rough: only" if calibration.is_rough else "calibrated on"
        basis += f" {calibration.rows:,} held-out answers"
        if seen := calibration.in_training:
            basis = (
                f"may be too high: {seen:,} of its {calibration.rows:,} answers were in training"
            )
        rows.append(["uncertain", f"confidence is under {checks.min_confidence:g} ({basis})"])
    return (
        [Table(["status", "no prediction is given when"], rows, "ll"), *_ranges(model)]
        if rows
        else []
    )


def _ranges(model: Model) -> list[Block]:
    familiarity = model.classifier.familiarity
    cells: dict[str | None, dict[str, str]] = {}
    for limit in familiarity.ranges:
        cells.setdefault(limit.label, {})[limit.feature] = _span(limit)
    if None in cells:
        return [Table([], list(cells[None].items()), "ll")]
    rows = [
        [str(label), *(own.get(n, "any") for n in familiarity.features)]
        for label, own in cells.items()
    ]
    return [Table(["guess", *familiarity.features], rows, "l" * len(rows[0]))] if rows else []


def _span(limit: Range) -> str:
    return f"{format_number(limit.low)} to {format_number(limit.high)}"


def _sizes(model: Model) -> list[Block]:
    sizes = [(one, model.size_of(one)) for one in model.sizes]
    mark = (
        "<- in use"
        if model.record.held_out is None or model.record.edited
        else "<- the smallest that validation cannot tell from the best"
    )
    rows = [
        [
            *map(str, (size.total, *size)),
            percent(one.validation),
            mark if model.is_in_force(one) else "",
        ]
        for one, size in sizes
    ]
    if len(rows) > 2 * LISTED_CLASSES:
        rows = [
            row
            for i, row in enumerate(rows)
            if row[-1] or (len(rows) - 1 - i) % (len(rows) // LISTED_CLASSES) == 0
        ]
    table = Table(["size", "conditions", "templates", "validation", ""], rows, "rrrrl")
    return (
        [table, f"Validation is by {model.record.chosen_on}; it guided the choice."] if rows else []
    )


def _held_out(model: Model) -> list[Block]:
    if (scores := model.record.held_out) is None:
        return ["Not measured. Run evaluate on labelled images that training did not see."]
    return [accuracy_line(scores), *confusion(scores)]


def _cross_validation(model: Model) -> list[Block]:
    record = model.record
    if record.cross_validated is None:
        return []
    rows = [[name, f"{count} of {len(record.folds)}"] for name, count in record.recurrence.items()]
    return [
        accuracy_line(record.cross_validated),
        f"By fold: {', '.join(map(percent, record.folds))}.",
        *[Table(["feature", "folds that use it"], rows, "lr")] * bool(rows),
    ]
