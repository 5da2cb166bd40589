"""Report two models on the same images."""

from typing import Any

from shapeclf.model.model import BaseModel
from shapeclf.report.accuracy import evaluation_data
from shapeclf.report.escapes import DECLINED, error_blocks
from shapeclf.report.sections import Block, Table, percent
from shapeclf.train.against import Change, Comparison, Verdict

LISTED = 40  # Images of each kind.


def comparison_blocks(old: BaseModel, new: BaseModel, comparison: Comparison) -> list[Block]:
    """The figures of both models, and the images that were mended and broken."""
    before, after, mended, broken = comparison
    rows = [
        [side, _size(model), f"{s.right:,} of {s.images:,}", percent(s.accuracy)]
        for side, model, s in (("before", old, before.scores()), ("after", new, after.scores()))
    ]
    tallies = {"before": before.predictions, "after": after.predictions}
    note = f"{DECLINED} Below, a faulty part is right when it is stopped."
    blocks = [
        Table(["", "size", "right", "accuracy"], rows, "lrrr"),
        *error_blocks(after.gate, tallies, note),
        f"Answers mended: {len(mended):,}. Answers broken: {len(broken):,}.",
    ]
    for title, changes in (("broken", broken), ("mended", mended)):
        rows = [[c.path, str(c.label), _said(c.before), _said(c.after)] for c in changes[:LISTED]]
        blocks += [Table([title, "true", "before", "after"], rows, "llll")] * bool(rows)
        if (more := len(changes) - LISTED) > 0:
            blocks.append(f"... and {more:,} more, which evaluate --against --json lists.")
    return blocks


def _size(model: BaseModel) -> str:
    return str(model.size.total) if model.is_readable else "-"


def _said(verdict: Verdict) -> str:
    if verdict.guess is None:
        return verdict.status
    return verdict.guess + f" ({verdict.status})" * (verdict.status != "ok")


def comparison_data(old: BaseModel, comparison: Comparison) -> dict[str, Any]:
    """What ``--against`` adds to ``evaluate --json``."""
    return {
        "against": evaluation_data(old, comparison.before),
        "mended": list(map(_change_data, comparison.mended)),
        "broken": list(map(_change_data, comparison.broken)),
    }


def _change_data(change: Change) -> dict[str, Any]:
    sides = {"before": change.before, "after": change.after}
    said = {side: {"guess": one.guess, "status": one.status} for side, one in sides.items()}
    return {"path": change.path, "label": change.label, **said}
