"""The rule report: all that a model is, and how it was measured."""

import numpy as np

from shapeclf.features.base import Invariances, match_name
from shapeclf.model.classifier import rule_features
from shapeclf.model.model import BaseModel
from shapeclf.report.accuracy import accuracy_line, confusion
from shapeclf.report.checks import check_blocks
from shapeclf.report.escapes import escapes_section
from shapeclf.report.sections import Block, Listing, Section, Table, counted, percent
from shapeclf.rules import tree
from shapeclf.rules.text import format_name, format_rules

LISTED_CLASSES = 12
EDITED = "The rules in force were edited or picked after training."
NO_BETTER = "No better than guessing"


def model_sections(model: BaseModel) -> list[Section]:
    """Every section that has something to say."""
    sections = [
        Section(NO_BETTER, _guesswork(model)),
        rules_section(model),
        Section("Warnings", shortcut_warnings(model)),
        Section("What it looks at", [*features_table(model), *_invariances(model)]),
        Section("Inspection", _inspection(model)),
        Section("What each family added", _gains(model)),
        Section("Checks", check_blocks(model)),
        Section("Best model of each size", _sizes(model)),
        Section("Held-out accuracy", _held_out(model)),
        escapes_section(model),
        Section("Cross-validation", _cross_validation(model)),
        Section("Notes", [*[EDITED] * model.record.edited, *model.record.notes]),
    ]
    return [section for section in sections if section.blocks]


def _guesswork(model: BaseModel) -> list[Block]:
    counts = model.record.counts
    commonest = model.classes[counts.index(max(counts))]
    return [
        "Validation cannot tell this model from always naming the commonest class, "
        f"{format_name(commonest)}, which is {percent(max(counts) / sum(counts))} of the training "
        "data. Every answer is therefore uncertain. Check the labels, add data, or try other "
        "features."
    ] * model.classifier.is_guesswork


def rules_listing(model: BaseModel) -> str:
    """The rules, each with its support and precision where those were measured."""
    return format_rules(model.classifier.rules, support_words(model))


def support_words(model: BaseModel) -> list[str]:
    """What each line decided. Where only good parts were seen, no precision is known."""
    comments = [
        f"{right:,} of {decided:,} right" + f" ({percent(right / decided)})" * (right < decided)
        if decided
        else "decides none"
        for decided, right in model.classifier.support
    ]
    if comments and model.deviation and not (len(model.deviation.faults) or model.record.edited):
        parts = sum(decided for decided, _ in model.classifier.support)
        comments = [f"{n:,} of {parts:,} good parts, held out" for n, _ in model.classifier.support]
    return comments


def rules_section(model: BaseModel) -> Section:
    if not model.is_readable:
        return Section("Network", [str(kind) for kind in model.features.kinds])
    size = model.size
    parts = f"{counted(size.conditions, 'condition')}, {counted(size.templates, 'template')}"
    return Section(f"Rules (size {size.total}: {parts})", [Listing(rules_listing(model))])


def features_table(model: BaseModel) -> list[Block]:
    """A plain line on each feature that the rules name."""
    catalogue = model.features.catalogue if model.fixed else {}
    rows = [
        [format_name(name), catalogue[name][0].words if catalogue else "a column of the table"]
        for name in tree.feature_names(model.classifier.rules)
    ]
    if tree.uses_closest(model.classifier.rules) and model.is_readable:
        rows.append(["closest template", "the learned template that the shape is most like"])
    return [Table([], rows, "ll")] if rows else []


def _invariances(model: BaseModel) -> list[Block]:
    if model.fixed is None:
        return ["This model takes feature tables only."]
    lines: list[Block] = []
    features, names = model.features, rule_features(model.classifier.rules, model.classes)
    matched = [label for label in model.classes if match_name(label) in names]
    counts = {label: len(features.templates_behind([match_name(label)])) for label in matched}
    if any(counts.values()) and len(counts) <= LISTED_CLASSES:
        lines.append(
            f"Templates: {', '.join(f'{format_name(c)} ×{n}' for c, n in counts.items())}."
        )
    if model.is_inspector and all(name.startswith("deviation.") for name in names):
        is_loose = model.deviation and model.deviation.window.alignment.is_loose
        return [*model.fixed.isolation.describe()] if model.fixed.isolation and is_loose else []
    if (isolation := model.fixed.isolation) is None:
        why = "Isolating a shape did worse than reading the frame. " * (
            model.record.settings.get("isolate") == "True" and model.is_readable
        )
        lines.append(f"{why}Images are taken as they are, so position and scale matter.")
    else:
        holes = "filled" if isolation.fill_holes else "kept"
        lines.append(f"The shape is isolated, centred and scaled first. Holes are {holes}.")
        lines += isolation.describe()
    kinds = list(dict.fromkeys(features.catalogue[name][1] for name in names))
    for kind in kinds:
        if banks := kind.first_layer():
            read = "; ".join(
                f"{len(pictures)} {caption.lower()}" for caption, pictures in banks.items()
            )
            lines.append(f"Templates are built over learned patterns: {read}.")
    users: dict[Invariances, list[str]] = {}
    for kind in kinds:
        users.setdefault(kind.invariances, []).append(kind.tag)
    for invariances, tags in users.items():
        lines.append(f"For {' and '.join(tags)}: " * (len(users) > 1) + str(invariances))
    return lines + [kind.legend for kind in kinds if kind.legend]


def _inspection(model: BaseModel) -> list[Block]:
    if (kind := model.deviation) is None:
        return []
    alignment, good = kind.window.alignment, format_name(kind.label)
    low, high = np.array(alignment.low), np.array(alignment.high)
    if alignment.is_loose:
        angle = "at any angle" if alignment.turns else "upright"
        face = "either" if alignment.flips else "one"
        lie = f"Parts may lie anywhere, {angle}, on {face} face."
        if spindle := kind.window.spindle:
            lie = f"Parts turn on a spindle, on {face} face, with a play of {spindle.play:.0f} "
            lie += "pixels. One that has moved further deviates."
    else:
        x, y, turn, _ = (high - low) / 2
        lie = f"Parts sit in a fixture, with a play of {x:.0f} pixels across, {y:.0f} down and "
        lie += f"{np.degrees(turn):.1f}° either way. One that has moved further deviates."
    read = "outline" if kind.window.is_outline else "surface"
    lines: list[Block] = [
        f"{lie} They are compared by their {read}{' and colour' * kind.window.has_colour}, at any "
        f"exposure, and at {np.exp(low[3]):.1%} to {np.exp(high[3]):.1%} of their usual size."
    ]
    rows = [
        [name, f"{len(own):,}", *(f"{value:.2f}" for value in np.quantile(own, (0, 0.5, 0.95, 1)))]
        for name, own in ((f"{good}, held out", kind.held_out), ("faulty", kind.faults))
        if len(own)
    ]
    lines.append(Table(["deviation", "parts", "least", "median", "95%", "most"], rows, "lrrrrr"))
    if (limit := model.deviation_limit) is not None:
        lines.append(
            f"A guess of {good} that deviates by more than {limit:g} is unfamiliar, so a new kind "
            "of fault does not pass. Train with --good to have it called defective."
        )
    elif not model.record.edited:
        lines.append("The confidence is no probability here: it falls to a half at the limit.")
    return [
        *lines,
        f"This model holds small pictures of {len(kind.patches.pictures):,} good parts. Share it "
        "only with those who may see them.",
    ]


def shortcut_warnings(model: BaseModel) -> list[Block]:
    """A line on the background, and on each way of moving or rescaling that breaks the model."""
    robustness = model.record.robustness
    return _background(model) + [
        f"Accuracy falls from {percent(robustness.accuracy)} to {percent(trial.accuracy)} "
        f"on copies {trial.words}: {trial.culprit or 'the model'} reads "
        f"{'position' if trial.name == 'shift' else 'size'}, not shape alone."
        for trial in (robustness.shortcuts if robustness else ())
        if robustness
    ]


def _background(model: BaseModel) -> list[Block]:
    if (accuracy := model.record.background) is None:
        return []
    if model.reads_frame:
        use = "The object alone did not suffice, so this model reads the frame and may rely on it."
    else:
        use = "This model reads the object alone."
    return [
        f"The background alone gives the class of {percent(accuracy)} of the images, which is a "
        f"shortcut. {use} Photograph every class against the same backgrounds."
    ]


def _gains(model: BaseModel) -> list[Block]:
    if not (gains := model.record.gains):
        return []
    rows = [
        [
            "+ " * bool(place) + one.family,
            percent(one.accuracy),
            "used" if one.is_used else "not used",
        ]
        for place, one in enumerate(gains)
    ]
    return [
        Table(["family", "validation", "templates"], rows, "lrl"),
        "Each is added to those used above it, in a quick trial of the closest template.",
    ]


def _sizes(model: BaseModel) -> list[Block]:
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


def _held_out(model: BaseModel) -> list[Block]:
    if (scores := model.record.held_out) is None:
        return ["Not measured. Run evaluate on labelled images that training did not see."]
    if model.is_inspector and sum(one.images > 0 for one in scores.classes) == 1:
        own = f"{scores.right:,} of {scores.images:,} parts that are {scores.commonest.label}"
        return [f"{own} are right, from {scores.method}. Run evaluate on faulty parts too."]
    return [accuracy_line(scores), *confusion(scores)]


def _cross_validation(model: BaseModel) -> list[Block]:
    record = model.record
    if record.cross_validated is None:
        return []
    rows = [[name, f"{count} of {len(record.folds)}"] for name, count in record.recurrence.items()]
    return [
        accuracy_line(record.cross_validated),
        f"By fold: {', '.join(map(percent, record.folds))}.",
        *[Table(["feature", "folds that use it"], rows, "lr")] * bool(rows),
    ]
