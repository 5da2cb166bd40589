"""Score a model on labelled data, in memory that does not grow with them."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shapeclf._util.output import PathLike, say
from shapeclf.io.collection import stream_labelled
from shapeclf.io.tables import CsvTable
from shapeclf.model.gate import Gate, under_limits
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import (
    Batches,
    predict_images,
    row_fingerprint,
    takes_as_table,
)
from shapeclf.model.prediction import Prediction
from shapeclf.model.scores import Scores
from shapeclf.model.seen import Likeness, Seen
from shapeclf.model.signature import hashes
from shapeclf.train.behind import predict_known_rows

WORST = 10
DECLINED_SHARES = (0, 0.01, 0.02, 0.05, 0.1, 0.2)
STEPS = 1000  # Confidences have three decimals.


@dataclass(eq=False)
class Evaluation:
    """Running totals over labelled predictions.

    ``seen`` are the training images; ``familiar`` counts their returns, and ``near_copies`` those
    of other images that are nearly the same. ``predictions`` counts by the label as it was given,
    and ``deviations`` has `under_limits` of the faulty parts and of the good.
    """

    classes: tuple[str, ...]
    seen: Seen
    gate: Gate = field(default_factory=lambda: Gate(()))
    familiar: int = 0
    near_copies: int = 0
    accepted_wrong: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    worst: list[Prediction] = field(default_factory=list)
    predictions: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    deviations: np.ndarray = field(default_factory=lambda: np.array([under_limits(())] * 2))
    _pairs: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    _by_confidence: np.ndarray = field(default_factory=lambda: np.zeros((STEPS + 1, 2), np.int64))

    @classmethod
    def of(cls, model: BaseModel) -> "Evaluation":
        """Totals of nothing yet, for a model's predictions."""
        return cls(model.classes, model.record.seen, Gate.of(model))

    def add(self, predictions: Sequence[Prediction]) -> None:
        """Count a batch."""
        for one in predictions:
            truth = self.gate.truth(one.label, one.guess)
            is_wrong = one.guess != truth
            self._pairs[str(truth), one.guess] += 1
            self.predictions[str(one.label), one.prediction] += 1
            self.statuses[one.status] += 1
            self.accepted_wrong += is_wrong and one.status == "ok"
            if one.confidence is not None:
                self._by_confidence[round(one.confidence * STEPS), int(is_wrong)] += 1
            if is_wrong and one.guess is not None:
                self.worst.append(one)
        measured = [(p.label, p.deviation) for p in predictions if p.deviation is not None]
        for side, counts in enumerate(self.deviations if measured else ()):
            counts += under_limits([d for label, d in measured if self.gate.is_good(label) == side])
        found = likenesses(self.seen, predictions)
        self.familiar += found.count("same")
        self.near_copies += found.count("near")
        self.worst = heapq.nlargest(WORST, self.worst, key=lambda one: one.confidence or 0)

    @property
    def images(self) -> int:
        return self.statuses.total()

    @property
    def unknown_labels(self) -> list[str]:
        """True classes that the model does not have."""
        return sorted({label for label, _ in self._pairs}.difference(self.classes))

    def scores(self, method: str = "") -> Scores:
        """The confusion matrix, with a row for each of the `unknown_labels` too."""
        labels = (*self.classes, *self.unknown_labels)
        index = {label: i for i, label in enumerate((*labels, None))}
        confusion = np.zeros((len(labels), len(labels) + 1), np.int64)
        for (label, guess), count in self._pairs.items():
            confusion[index[label], index[guess]] = count
        return Scores(labels, confusion, method)

    @property
    def declined(self) -> float:
        """The share without a prediction."""
        return 1 - self.statuses["ok"] / self.images

    @property
    def accepted_error(self) -> float | None:
        """The share of predictions that are wrong."""
        return self.accepted_wrong / self.statuses["ok"] if self.statuses["ok"] else None

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between confidence and accuracy, over ten bins of confidence."""
        counts, levels = self._by_confidence.sum(axis=1), np.arange(STEPS + 1) / STEPS
        gaps = np.add.reduceat(
            self._by_confidence[:, 0] - levels * counts, range(0, STEPS, STEPS // 10)
        )
        return float(np.abs(gaps).sum() / counts.sum()) if counts.any() else None

    @property
    def trade_off(self) -> list[tuple[float, float, float]]:
        """Least confidences, each with the share of guesses under it and the error of the rest."""
        kept = self._by_confidence[::-1].cumsum(axis=0)[::-1]
        counts = kept.sum(axis=1)
        if not counts[0]:
            return []
        under = 1 - counts / counts[0]
        # The lowest setting that declines as many as it can within each share.
        steps = {
            int(np.searchsorted(under, under[under <= share].max())) for share in DECLINED_SHARES
        }
        return [
            (step / STEPS, float(under[step]), float(kept[step, 1] / counts[step]))
            for step in sorted(steps)
        ]


def likenesses(seen: Seen, predictions: Sequence[Prediction]) -> list[Likeness | None]:
    """Whether the image or row of each prediction is among those seen, or a near-copy of one."""
    hashed = iter(hashes(np.array([p.signature for p in predictions if p.signature is not None])))
    return [
        seen.likeness(one.fingerprint, None if one.signature is None else next(hashed))
        for one in predictions
    ]


def predict_labelled(
    model: BaseModel, path: PathLike, jobs: int | None = None
) -> tuple[Batches, str]:
    """Classify labelled data (their test part, if they have one); also say how they were read."""
    if takes_as_table(model, path):
        table = stream_labelled(path, model.names)
        batches = predict_known_rows(model, table.rows, jobs)
        return _recognised(model, path, batches), table.reading
    images = stream_labelled(path)
    return predict_images(model, images.items, jobs=jobs, fingerprints=True), images.reading


def _recognised(model: BaseModel, path: PathLike, batches: Batches) -> Batches:
    """Edited rules read other columns than those by which the training rows are known."""
    names = list(model.record.fingerprinted or model.names)
    if names == model.names or not set(names) <= set(CsvTable(str(path), names).features):
        yield from batches
        return
    rows = stream_labelled(path, names).rows
    for batch in batches:
        yield [
            one
            if row.values is None or model.record.seen.likeness(one.fingerprint, None)
            else replace(one, fingerprint=row_fingerprint(row.item, row.values))
            for one, row in zip(batch, rows, strict=False)
        ]


def evaluate(model: BaseModel, batches: Batches) -> Evaluation:
    """Tally labelled predictions, naming each unreadable image on standard error."""
    evaluation = Evaluation.of(model)
    for batch in batches:
        evaluation.add(batch)
        for error in filter(None, (one.error for one in batch)):
            say(error)
    return evaluation
