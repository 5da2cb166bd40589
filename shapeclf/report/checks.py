"""Report when a model declines to answer."""

from shapeclf.model.checks import Range
from shapeclf.model.model import BaseModel
from shapeclf.report.sections import Block, Table
from shapeclf.rules.text import format_number

WIDEST = 7  # Features side by side; more go down the page.
CLASSES = 4  # Side by side, when features do.


def check_blocks(model: BaseModel) -> list[Block]:
    """Each reason to give no prediction, and the familiar ranges."""
    checks, familiarity, rows = model.checks, model.classifier.familiarity, []
    if model.classifier.is_guesswork:
        rows.append(["uncertain", "always, since the model is no better than guessing"])
    if checks.single:
        rows.append(["multiple", "the image holds several objects"])
    if contacts := checks.most_contact:
        low, high = min(contacts), max(contacts)
        share = f"{low:.0%}" if low == high else f"{low:.0%} to {high:.0%}, by guess,"
        along = f" along over {share} of its span" * bool(high)
        rows.append(["cut", f"the shape touches the frame{along}"])
    if checks.least_span:
        rows.append(["too-small", f"the shape spans under {checks.least_span:g} pixels"])
    if frame := checks.frame:
        words = f"the frame is not {frame[0]}×{frame[1]} pixels, and no --pixel-size is given"
        rows.append(["unfamiliar", words])
    if (blur := checks.most_blur) is not None:
        rows.append(["unfamiliar", f"edges are blurred over more than {blur:.2%} of the span"])
    if (tolerance := familiarity.tolerance) and tolerance.rate:
        aim = f"{'under ' * (tolerance.limit <= tolerance.least)}{100 * tolerance.rate:g}%"
        basis = f"aims at {aim} of familiar images, from {tolerance.rows:,} held out"
        rows.append(["unfamiliar", f"strangeness is over {tolerance.limit:g} ({basis})"])
    if familiarity.least_match is not None:
        rows.append(["unfamiliar", f"no template matches {familiarity.least_match:g} or more"])
    if familiarity.ranges:
        rows.append(["unfamiliar", "a feature is outside its range below"])
    if (kind := model.deviation) and (limit := model.deviation_limit) is not None:
        rows.append(["unfamiliar", f"the guess is {kind.label}, and {kind.name} is over {limit:g}"])
    if calibration := model.classifier.calibration:
        basis = "rough: only" if calibration.is_rough else "calibrated on"
        basis += f" {calibration.rows:,} held-out answers"
        if seen := calibration.in_training:
            basis = (
                f"may be too high: {seen:,} of its {calibration.rows:,} answers were in training"
            )
        elif model.is_inspector and not model.record.edited:
            basis = "it is a half at a rule's limit"
        rows.append(["uncertain", f"confidence is under {checks.min_confidence:g} ({basis})"])
    return (
        [Table(["status", "no prediction is given when"], rows, "ll"), *_ranges(model)]
        if rows
        else []
    )


def _ranges(model: BaseModel) -> list[Block]:
    familiarity = model.classifier.familiarity
    names = list(dict.fromkeys(limit.feature for limit in familiarity.ranges))
    cells: dict[str | None, dict[str, str]] = {}
    for limit in familiarity.ranges:
        cells.setdefault(limit.label, {})[limit.feature] = _span(limit)
    if None in cells:
        return [Table([], list(cells[None].items()), "ll")]
    if len(names) > WIDEST:
        tables: list[Block] = []
        for start in range(0, len(cells), CLASSES):
            labels = list(cells)[start : start + CLASSES]
            rows = [[n, *(cells[label].get(n, "any") for label in labels)] for n in names]
            rows = [row for row in rows if set(row[1:]) != {"any"}]
            tables.append(Table(["guess", *map(str, labels)], rows, "l" * len(rows[0])))
        return tables
    rows = [[str(label), *(own.get(n, "any") for n in names)] for label, own in cells.items()]
    return [Table(["guess", *names], rows, "l" * len(rows[0]))] if rows else []


def _span(limit: Range) -> str:
    return " to ".join(dict.fromkeys(map(format_number, (limit.low, limit.high))))
