"""Report faulty parts that pass against good parts that are stopped."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shapeclf.model.gate import LIMITS, Gate, Tally, tally_of, under_limits
from shapeclf.model.model import BaseModel
from shapeclf.model.scores import Rate
from shapeclf.report.sections import Block, Section, Table, percent
from shapeclf.train.evaluate import Evaluation

TITLE = "Escapes and false rejects"
ERRORS = ("escapes", "false rejects")
DECLINED = "A part that gets no prediction is stopped."


def rate_words(rate: Rate) -> str:
    """A rate with its counts and its interval.

    >>> rate_words(Rate(0, 10))
    '0 of 10: 0% (0% to 27.8%)'
    """
    if not rate.among:
        return "no such parts"
    low, high = map(percent, rate.interval)
    return f"{rate.events:,} of {rate.among:,}: {percent(rate.share)} ({low} to {high})"


def error_blocks(gate: Gate, tallies: Mapping[str, Tally], note: str) -> list[Block]:
    """A row of escapes and false rejects for each tally, and what those are."""
    if not gate.passing:
        return []
    rows = [[name, *map(rate_words, gate.errors(tally))] for name, tally in tallies.items()]
    good = " or ".join(gate.passing) if len(gate.passing) <= 3 else "a class that is no fault"
    return [
        Table(["", *ERRORS], rows, "lll"),
        f"An escape is a faulty part that passes as {good}, and a false reject a good part that "
        f"does not. The intervals are 95%. {note}",
    ]


def _by_limit(faulty: np.ndarray, good: np.ndarray) -> list[tuple[float, Rate, Rate]]:
    """Each limit with its escapes and false rejects, given `under_limits` of both kinds of part."""
    (*escapes, faults), (*passes, goods) = faulty.tolist(), good.tolist()
    rows = zip(LIMITS, escapes, passes, strict=True) if faults or goods else ()
    return [(limit, Rate(n, faults), Rate(goods - passed, goods)) for limit, n, passed in rows]


def _limit_blocks(faulty: np.ndarray, good: np.ndarray) -> list[Block]:
    rows = [[f"{limit:g}", *map(rate_words, rates)] for limit, *rates in _by_limit(faulty, good)]
    rows = [  # A run of equal rows is given by its ends.
        row
        for at, row in enumerate(rows)
        if row[0] == "1" or [other[1:] for other in rows[max(at - 1, 0) : at + 2]] != [row[1:]] * 3
    ]
    blocks: list[Block] = [
        "If the deviation alone decided, at each limit:",
        Table(["limit", *ERRORS], rows, "lll"),
    ]
    return blocks if rows else []


def escapes_section(model: BaseModel) -> Section:
    """From the model's held-out answers; empty unless some of its classes pass and others not."""
    costs, scores = model.record.costs, model.record.held_out
    blocks: list[Block] = []
    if scores:
        note = "These count guesses; evaluate also counts the parts that the checks stop."
        name = "measured" if model.record.edited else "held out"
        blocks += error_blocks(Gate.of(model), {name: tally_of(scores)}, note)
    if costs:
        when = "were set, before the edit," if model.record.edited else "are set"
        blocks.append(f"Thresholds {when} for the costs {', '.join(map(str, costs))}.")
    if model.is_inspector and (kind := model.deviation):
        blocks += _limit_blocks(under_limits(kind.faults), under_limits(kind.held_out))
    return Section(TITLE, blocks)


def evaluation_section(evaluation: Evaluation) -> Section:
    """Escapes and false rejects in all, and how many passed of each folder."""
    gate, tally = evaluation.gate, evaluation.predictions
    if not (blocks := error_blocks(gate, {"all": tally}, DECLINED)):
        return Section(TITLE, [])
    rows = [[label, rate_words(rate)] for label, rate in gate.passed(tally).items()]
    blocks += [Table(["true", "passed"], rows, "ll")] * (len(rows) > 2)
    return Section(TITLE, blocks + _limit_blocks(*evaluation.deviations))


def escapes_data(evaluation: Evaluation) -> dict[str, Any]:
    """The same for ``evaluate --json``; each is None for a model in which no class passes."""
    gate, tally = evaluation.gate, evaluation.predictions
    if not gate.passing:
        return dict.fromkeys(("escapes", "false_rejects", "passed", "limits"))
    escapes, rejects = map(_rate_data, gate.errors(tally))
    passed = {label: _rate_data(rate) for label, rate in gate.passed(tally).items()}
    limits = [
        {"limit": limit, "escapes": _rate_data(escaped), "false_rejects": _rate_data(rejected)}
        for limit, escaped, rejected in _by_limit(*evaluation.deviations)
    ]
    return {"escapes": escapes, "false_rejects": rejects, "passed": passed, "limits": limits}


def _rate_data(rate: Rate) -> dict[str, Any]:
    return {"count": rate.events, "of": rate.among, "rate": rate.share, "interval": rate.interval}
