"""Two models on the same labelled data: what the second mends, and what it breaks."""

from collections.abc import Iterator
from typing import NamedTuple

from shapeclf._util.output import PathLike
from shapeclf.errors import ShapeclfError
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import Batches
from shapeclf.model.prediction import Prediction
from shapeclf.train.evaluate import Evaluation, evaluate, predict_labelled


class Verdict(NamedTuple):
    """What a model said of one image, and whether that was right."""

    guess: str | None
    status: str
    is_right: bool


class Change(NamedTuple):
    """An image that one model has right and the other wrong."""

    path: str
    label: str | None
    before: Verdict
    after: Verdict


class Comparison(NamedTuple):
    """How an old and a new model did, and where they differ."""

    before: Evaluation
    after: Evaluation
    mended: list[Change]
    broken: list[Change]


def compare(
    old: BaseModel, new: BaseModel, batches: Batches, data: PathLike, jobs: int | None = None
) -> Comparison:
    """Set the new model's predictions for some data beside the old one's."""
    before, verdicts = Evaluation.of(old), []
    for batch in predict_labelled(old, data, jobs)[0]:
        before.add(batch)
        verdicts += [_verdict(before, one) for one in batch]
    judge, earlier, changes = Evaluation.of(new), iter(verdicts), []

    def noted() -> Iterator[list[Prediction]]:
        for batch in batches:
            for one, was in zip(batch, earlier, strict=False):
                if (now := _verdict(judge, one)).is_right != was.is_right:
                    changes.append(Change(one.path, one.label, was, now))
            yield batch

    after = evaluate(new, noted())
    if after.images != before.images:
        raise ShapeclfError(f"{data} changed while the models were compared. Run it again.")
    mended, broken = ([c for c in changes if c.after.is_right == side] for side in (True, False))
    return Comparison(before, after, mended, broken)


def _verdict(evaluation: Evaluation, one: Prediction) -> Verdict:
    """At a gate, what counts is whether the part passes; elsewhere it is the guess."""
    gate = evaluation.gate
    if gate.passing and not gate.is_good(one.label):
        is_right = one.prediction not in gate.passing
    else:
        answer = one.prediction if gate.passing else one.guess
        is_right = answer == gate.truth(one.label, answer)
    return Verdict(one.guess, one.status, is_right)
