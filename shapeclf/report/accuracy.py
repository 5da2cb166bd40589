"""Report how a model did on labelled data."""

from typing import Any

from shapeclf.model.model import BaseModel
from shapeclf.model.scores import Scores
from shapeclf.report.escapes import escapes_data, evaluation_section
from shapeclf.report.sections import Block, Section, Table, counted, percent
from shapeclf.train.evaluate import Evaluation

MATRIX_CLASSES = 12  # With more, the commonest confusions are listed instead.
LISTED = 12


def accuracy_line(scores: Scores) -> str:
    """Accuracy with its interval, where it comes from, and what to hold it against."""
    low, high = map(percent, scores.interval)
    line = f"{percent(scores.accuracy)}: {scores.right:,} of {scores.images:,} right"
    source = f", from {scores.method}" * bool(scores.method)
    weakest = scores.weakest
    return (
        f"{line} (95% interval {low} to {high}){source}. "
        f"Always naming {scores.commonest.label} gives {percent(scores.baseline)}. "
        f"The lowest recall is {percent(weakest.recall)}, for {weakest.label}."
    )


def confusion(scores: Scores) -> list[Block]:
    """The confusion matrix, or with many classes the commonest confusions."""
    if len(scores.labels) <= MATRIX_CLASSES:
        guesses = [*scores.labels, *["(none)"] * bool(scores.confusion[:, -1].any())]
        rows = [
            [label, *(f"{count:,}" if count else "." for count in counts[: len(guesses)])]
            for label, counts in zip(scores.labels, scores.confusion.tolist(), strict=True)
        ]
        return [Table(["true \\ guess", *guesses], rows, "l" + "r" * len(guesses))]
    mistakes = scores.mistakes
    rows = [[label, guess or "(none)", f"{count:,}"] for label, guess, count in mistakes[:LISTED]]
    more = [f"... and {counted(len(mistakes) - LISTED, 'rarer confusion')}."] * (
        len(mistakes) > LISTED
    )
    return [Table(["true", "guess", "count"], rows, "llr"), *more] if rows else []


def warnings(evaluation: Evaluation) -> list[str]:
    """What makes an evaluation's figures misleading."""
    found = []
    if evaluation.familiar:
        were = "was" if evaluation.familiar == 1 else "were"
        found.append(
            f"{evaluation.familiar:,} of these {evaluation.images:,} {were} in the training set, "
            "so the accuracy is higher than it will be on new ones."
        )
    if near := evaluation.near_copies:
        are = (
            "is a near-copy of a training image"
            if near == 1
            else "are near-copies of training images"
        )
        found.append(
            f"{near:,} of these {evaluation.images:,} {are} (flipped, turned, resized or "
            "re-saved), so the accuracy is higher than it will be on new ones."
        )
    if unknown := evaluation.unknown_labels:
        found.append(
            f"The model does not know these classes, which count as wrong: {', '.join(unknown)}."
        )
    if faults := evaluation.gate.faults_among([label for label, _ in evaluation.predictions]):
        found.append(
            f"These count as {evaluation.gate.catch_all}, since the model has no class of their "
            f"name: {', '.join(faults)}."
        )
    return found


def evaluation_sections(evaluation: Evaluation) -> list[Section]:
    """All that ``evaluate`` prints."""
    scores = evaluation.scores()
    classes = [
        [one.label, f"{one.images:,}", percent(one.recall), percent(one.precision)]
        for one in scores.classes
    ]
    misses = [
        [one.path, str(one.label), str(one.guess), percent(one.confidence), one.status]
        for one in evaluation.worst
    ]
    sections = [
        Section("Accuracy", [accuracy_line(scores), *warnings(evaluation)]),
        evaluation_section(evaluation),
        Section("Classes", [Table(["class", "images", "recall", "precision"], classes, "lrrr")]),
        Section("Confusion", confusion(scores)),
        Section("Declined", _declined(evaluation)),
        Section(
            "Worst misses",
            [Table(["path", "true", "guess", "confidence", "status"], misses, "lllrl")]
            * bool(misses),
        ),
    ]
    return [section for section in sections if section.blocks]


def _declined(evaluation: Evaluation) -> list[Block]:
    reasons = [
        f"{n:,} {status}" for status, n in evaluation.statuses.most_common() if status != "ok"
    ]
    line = f"{percent(evaluation.declined)} got no prediction" + f" ({', '.join(reasons)})" * bool(
        reasons
    )
    if evaluation.accepted_error is not None:
        line += f"; of the rest, {percent(evaluation.accepted_error)} are wrong"
    blocks: list[Block] = [line + "."]
    if rows := [
        [f"{c:.3f}", percent(share), percent(error)] for c, share, error in evaluation.trade_off
    ]:
        blocks.append(
            f"Confidence is off from accuracy by {evaluation.calibration_error:.3f} on average."
        )
        blocks.append(
            Table(["least confidence", "guesses declined", "error among the rest"], rows, "rrr")
        )
    return blocks


def evaluation_data(model: BaseModel, evaluation: Evaluation) -> dict[str, Any]:
    """All that ``evaluate --json`` prints."""
    scores, size = evaluation.scores(), {**model.size._asdict(), "size": model.size.total}
    return {
        "images": scores.images,
        "accuracy": scores.accuracy,
        "interval": scores.interval,
        "baseline": scores.baseline,
        "weakest": scores.weakest._asdict(),
        **escapes_data(evaluation),
        "declined": evaluation.declined,
        "accepted_error": evaluation.accepted_error,
        "calibration_error": evaluation.calibration_error,
        "in_training": evaluation.familiar,
        "near_copies": evaluation.near_copies,
        **(size if model.is_readable else dict.fromkeys(size)),
        "statuses": dict(evaluation.statuses),
        "classes": [one._asdict() for one in scores.classes],
        "confusion": scores.confusion.tolist(),
        "trade_off": [
            {"min_confidence": least, "declined": share, "error": error}
            for least, share, error in evaluation.trade_off
        ],
        "worst": [
            {"path": one.path, "label": one.label, "guess": one.guess, "confidence": one.confidence}
            for one in evaluation.worst
        ],
    }
