"""A model as a gate on a line: which classes pass, and how often the wrong parts do."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeclf.io.items import class_name
from shapeclf.model.costs import DEFECTIVE
from shapeclf.model.model import BaseModel
from shapeclf.model.scores import Rate, Scores

GOOD_NAMES = ("good", "ok", "pass")
BAD_NAMES = (DEFECTIVE, "reject", "bad", "faulty", "fail", "ng", "nok")
LIMITS = (0.3, 0.5, 0.7, 0.8, 0.9, 1, 1.2, 1.5, 2, 3, 5)  # Of deviation, for the trade-off.

Tally = Mapping[tuple[str, str | None], int]
"""Counts by true class and answer, which is None where none was given."""


@dataclass(frozen=True)
class Gate:
    """The classes that pass; and the class that stands for any fault, if there is one."""

    classes: tuple[str, ...]
    passing: tuple[str, ...] = ()
    catch_all: str | None = None

    @classmethod
    def of(cls, model: BaseModel) -> "Gate":
        """Go by the class that is inspected against, else by names, else by the dearest mistake."""
        classes, passing = model.classes, [model.deviation.label] if model.deviation else []
        passing = passing or [c for c in classes if c.casefold() in GOOD_NAMES]
        if not passing and any(c.casefold() in BAD_NAMES for c in classes):
            passing = [c for c in classes if c.casefold() not in BAD_NAMES]
        if not passing and (costs := model.record.costs):
            dearest = max(costs, key=lambda cost: max(cost.amount, 1 / cost.amount))
            passing = [dearest.guess if dearest.amount >= 1 else dearest.truth]
        catch_alls = (c for name in BAD_NAMES for c in classes if c.casefold() == name)
        return cls(classes, tuple(passing), next((c for c in catch_alls if c not in passing), None))

    @cached_property
    def spelt(self) -> dict[str | None, str]:
        """Each class by its own name, and by the Unicode form in which labels are read."""
        return {class_name(c): c for c in self.classes} | {c: c for c in self.classes}

    def is_good(self, label: str | None) -> bool:
        """Whether parts with a label should pass, whatever training's folder was called."""
        if label in self.spelt or len(self.passing) != 1:
            return self.spelt.get(label) in self.passing
        return str(label).casefold() in (*GOOD_NAMES, self.passing[0].casefold())

    def truth(self, label: str | None, guess: str | None) -> str | None:
        """The class that an image counts as. A type of fault that the model lacks is any fault.

        >>> gate = Gate(("chipped", "defective", "good"), ("good",), "defective")
        >>> [gate.truth("crack", guess) for guess in gate.classes]
        ['chipped', 'defective', 'defective']
        >>> gate.truth("OK", "chipped")
        'good'
        >>> Gate(("carre\\u0301",)).truth("carr\\u00e9", None) == "carre\\u0301"
        True
        """
        if label in self.spelt or self.catch_all is None:
            return self.spelt.get(label, label)
        if self.is_good(label):
            return self.passing[0]
        return self.catch_all if guess is None or guess in self.passing else guess

    def errors(self, tally: Tally) -> tuple[Rate, Rate]:
        """The faulty parts that passed, and the good parts that did not."""
        passed = self.passed(tally)
        faulty, good = (
            Rate.total(rate for label, rate in passed.items() if self.is_good(label) == side)
            for side in (False, True)
        )
        return faulty, Rate(good.among - good.events, good.among)

    def passed(self, tally: Tally) -> dict[str, Rate]:
        """How many passed of each true class."""
        events, among = Counter[str](), Counter[str]()
        for (label, answer), count in tally.items():
            among[label] += count
            events[label] += count * (answer in self.passing)
        return {label: Rate(events[label], among[label]) for label in sorted(among)}

    def faults_among(self, labels: Collection[str]) -> list[str]:
        """The true classes that count as the catch-all."""
        unknown = set(labels).difference(self.spelt) if self.catch_all else ()
        return sorted(label for label in unknown if not self.is_good(label))


def under_limits(deviations: Sequence[float] | np.ndarray) -> np.ndarray:
    """How many deviations are within each of `LIMITS`, and last how many there are.

    >>> under_limits([0.6, 1, 7]).tolist()
    [0, 0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3]
    """
    limits = np.array([*LIMITS, np.inf], np.float32)
    return np.searchsorted(np.sort(np.asarray(deviations, np.float32)), limits, "right")


def tally_of(scores: Scores) -> Tally:
    """The cells of a confusion matrix that count anything."""
    guesses = (*scores.labels, None)
    cells = zip(*scores.confusion.nonzero(), strict=True)
    return {(scores.labels[i], guesses[j]): int(scores.confusion[i, j]) for i, j in cells}
