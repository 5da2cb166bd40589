"""Accuracy and what goes with it, from a confusion matrix."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from shapeclf._util.arrays import check_array

Z = 1.96


class Rate(NamedTuple):
    """How often something happened among some images."""

    events: int
    among: int

    @classmethod
    def total(cls, rates: Iterable["Rate"]) -> "Rate":
        return cls(*map(sum, zip((0, 0), *rates, strict=True)))

    @property
    def share(self) -> float | None:
        return self.events / self.among if self.among else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        middle = (self.events + Z**2 / 2) / (self.among + Z**2)
        half = Z * (self.events * (1 - (self.share or 0)) + Z**2 / 4) ** 0.5 / (self.among + Z**2)
        return max(round(middle - half, 9), 0.0), min(round(middle + half, 9), 1.0)


class ClassScore(NamedTuple):
    """How one class fared; a share of nothing is None."""

    label: str
    images: int
    recall: float | None
    precision: float | None


class Scores(msgspec.Struct, frozen=True, eq=False):
    """Counts of true class (row) against guess (column), and a phrase on where they come from.

    The last column counts images without a guess.

    >>> scores = Scores.count(["a", "b"], [0, 0, 1, 1], [0, 0, 1, -1], "by hand")
    >>> scores.accuracy, scores.classes[1]
    (0.75, ClassScore(label='b', images=2, recall=0.5, precision=1.0))
    """

    labels: tuple[str, ...]
    confusion: np.ndarray
    method: str

    def __post_init__(self) -> None:
        check_array("confusions", self.confusion, np.int64, most=2**36)
        if self.confusion.min(initial=0) < 0:
            raise ValueError("a confusion matrix holds a negative count")
        if self.confusion.shape != (len(self.labels), len(self.labels) + 1) or not self.images > 0:
            raise ValueError(f"a confusion matrix of shape {self.confusion.shape} does not fit")

    @classmethod
    def count(
        cls,
        labels: Sequence[str],
        truth: Sequence[int] | np.ndarray,
        guesses: Sequence[int] | np.ndarray,
        method: str,
    ) -> "Scores":
        """Tally indices into ``labels``; a guess of -1 is none."""
        confusion = np.zeros((len(labels), len(labels) + 1), np.int64)
        np.add.at(confusion, (np.asarray(truth), np.asarray(guesses)), 1)
        return cls(tuple(labels), confusion, method)

    @property
    def images(self) -> int:
        return int(self.confusion.sum())

    @property
    def right(self) -> int:
        return int(np.trace(self.confusion))

    @property
    def accuracy(self) -> float:
        return self.right / self.images

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the accuracy."""
        return Rate(self.right, self.images).interval

    @property
    def classes(self) -> list[ClassScore]:
        counts = np.diagonal(self.confusion), self.confusion.sum(1), self.confusion.sum(0)[:-1]
        return [
            ClassScore(
                label, total, right / total if total else None, right / said if said else None
            )
            for label, (right, total, said) in zip(
                self.labels, np.transpose(counts).tolist(), strict=True
            )
        ]

    @property
    def commonest(self) -> ClassScore:
        """The class with most images."""
        return max(self.classes, key=lambda one: one.images)

    @property
    def baseline(self) -> float:
        """The accuracy of always naming the `commonest` class."""
        return self.commonest.images / self.images

    @property
    def weakest(self) -> ClassScore:
        """The class with the lowest recall, of those that have images."""
        return min((one for one in self.classes if one.images), key=lambda one: one.recall or 0)

    @property
    def mistakes(self) -> list[tuple[str, str | None, int]]:
        """Each confusion as true class, guess and count, commonest first."""
        guesses = (*self.labels, None)
        cells = [(i, j) for i, j in np.argwhere(self.confusion) if i != j]
        found = [(self.labels[i], guesses[j], int(self.confusion[i, j])) for i, j in cells]
        return sorted(found, key=lambda mistake: -mistake[2])
