"""Choose on validation what templates ignore: fine margins, mirroring, rotation, stretch, holes.

This is a greedy search, which tries one change at a time with the closest template as its judge.
"""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from shapeclf._util.sampling import class_weights, stratified_sample
from shapeclf.features.base import match_name
from shapeclf.features.learning import Encoder, Hyperparameters
from shapeclf.features.templates.kind import Templates
from shapeclf.train.compare import mcnemar_z
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples
from shapeclf.train.splits import Split

MAX_ROWS = 2500  # Of each side of a split; more would not change the choices.
CLEAR, CLEAR_SHARE = 2, 1 / 3  # Giving up an invariance is a risk, so it takes a clear lead.


def judging_encoders(options: Options) -> Sequence[Encoder]:
    """What `choose_hyperparameters` will want of each image."""
    return Templates.encoders() if None in _given(options).values() else ()


def _given(options: Options) -> dict[str, bool | None]:
    """Each choice that the options or the kinds in use settle, and None for the open ones."""
    given = {name: getattr(options, name, None) for name in Hyperparameters._fields}
    if not options.isolate:
        given |= {"fill_holes": False, "unstretch": False, "fine_margins": False}
    if not any(learner.is_posed for learner in options.learners):
        given |= {"unstretch": False, "rotate": True, "mirror": True, "fine_margins": False}
    return given


def choose_hyperparameters(
    samples: Samples, trials: Sequence[Split], count: int, options: Options
) -> Hyperparameters:
    """Try each open choice in turn with ``count`` templates, and keep those that validate."""
    given = _given(options)
    if not samples.has_holes:
        given["fill_holes"] = bool(given["fill_holes"])
    best = Hyperparameters(**{name: value for name, value in given.items() if value is not None})
    if samples.is_table:
        return best

    judge = _Judge(samples, trials, count, options.seed)
    if given["fine_margins"] is None:
        best = judge.better(best._replace(fine_margins=True), best, by=0.5)
    if given["mirror"] is None:
        share = CLEAR_SHARE if best.rotate else 0
        best = judge.better(best._replace(mirror=False), best, by=CLEAR, share=share)
    if given["rotate"] is None and judge.can_lose(best, CLEAR):
        upright = best._replace(rotate=False)
        if given["mirror"] is None:
            upright = judge.better(upright._replace(mirror=False), upright, by=CLEAR)
        best = judge.better(upright, best, by=CLEAR, share=CLEAR_SHARE)
    if given["unstretch"] is None:
        best = judge.better(best._replace(unstretch=True), best, by=1)
    if given["fill_holes"] is None:
        are_real = _holes_mark_classes(samples, np.unique(np.concatenate([f for f, _ in trials])))
        best = judge.better(best._replace(fill_holes=True), best, by=1 if are_real else 0)
    return best


class _Judge:
    """Compares choices on the same checked rows, fitting templates for each at most once."""

    def __init__(self, samples: Samples, trials: Sequence[Split], count: int, seed: int) -> None:
        thin = partial(stratified_sample, labels=samples.labels, most=MAX_ROWS, seed=seed)
        self.samples, self.count, self.seed = samples, count, seed
        self.trials = [(thin(fit), thin(check)) for fit, check in trials]
        self.labels = samples.labels[np.concatenate([check for _, check in self.trials])]
        self.weights = class_weights(self.labels)
        self.right = cache(self._right)

    def _right(self, chosen: Hyperparameters) -> np.ndarray:
        samples, matches = self.samples, []
        names = [match_name(label) for label in samples.classes]
        for fit, check in self.trials:
            kind = Templates.fit(samples.examples(fit, chosen, self.seed), self.count)
            matches.append(samples.measure(kind, check, chosen.fill_holes, names))
        return np.concatenate(matches).argmax(axis=1) == self.labels

    def can_lose(self, base: Hyperparameters, by: float) -> bool:
        """Whether a choice makes enough mistakes for any other to lead it by so much."""
        return mcnemar_z(np.ones_like(self.labels), self.right(base), self.weights) >= by

    def better(
        self, change: Hyperparameters, base: Hyperparameters, by: float, share: float = 0
    ) -> Hyperparameters:
        """The change, if it leads by so many standard errors and ends a share of the mistakes."""
        if not self.can_lose(base, by):
            return base
        new, old = self.right(change), self.right(base)
        ends_enough = self.weights @ ~new <= (1 - share) * (self.weights @ ~old) + 1e-6
        return change if mcnemar_z(new, old, self.weights) >= by and ends_enough else base


def _holes_mark_classes(samples: Samples, rows: np.ndarray) -> bool:
    """Whether most holes are in classes that nearly always have them, as washers do."""
    holed = (samples.values(False)[rows] != samples.values(True)[rows]).any(axis=1)
    labels = samples.labels[rows]
    share = np.bincount(labels, holed) / np.bincount(labels).clip(1)
    return not holed.any() or bool(np.mean(share[labels[holed]] >= 0.9) >= 0.5)
