"""Choose on validation what templates ignore: fine margins, mirroring, rotation, stretch, holes."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from shapeclf.features.templates.learn import Learned, class_matches, learn
from shapeclf.features.templates.poses import PolarPoses
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples
from shapeclf.train.splits import Split, advantage, class_weights, some_of_each

MOST_ROWS = 2500  # Of each side of a split; more would not change the choices.
CLEAR, CLEAR_SHARE = 2, 1 / 3  # Giving up an invariance is a risk, so it takes a clear lead.
BENDS_WEIGHTS = (0.5, 1.3)  # The lighter forgives ragged edges and gaps in strokes.


class Setup(NamedTuple):
    """How images are seen."""

    fill_holes: bool = False
    unstretch: bool = False
    rotate: bool = True
    mirror: bool = True
    fine_margins: bool = False

    @property
    def poses(self) -> PolarPoses:
        return PolarPoses(self.rotate, self.mirror)

    def descriptors(self, samples: Samples, rows: np.ndarray) -> np.ndarray:
        view = samples.views[self.fill_holes]
        return np.asarray(view.unstretched if self.unstretch else view.plain)[rows].astype(
            np.float32
        )

    def learn(self, samples: Samples, rows: np.ndarray, count: int, seed: int) -> Learned:
        """Learn up to ``count`` templates from some rows."""
        labels = samples.labels[rows]
        return learn(
            self.descriptors(samples, rows),
            labels,
            class_weights(labels),
            count,
            self.poses,
            seed,
            BENDS_WEIGHTS[self.fine_margins],
        )

    def match(
        self, samples: Samples, rows: np.ndarray, learned: Learned
    ) -> tuple[np.ndarray, np.ndarray]:
        """Score rows against each template, and give the best poses."""
        return self.poses.match(learned.metric.apply(self.descriptors(samples, rows)), learned.rows)

    def matches(self, samples: Samples, rows: np.ndarray, learned: Learned) -> np.ndarray:
        """Score rows against each class."""
        return class_matches(
            self.match(samples, rows, learned)[0], learned.labels, len(samples.classes)
        )


def choose_setup(samples: Samples, trials: Sequence[Split], count: int, options: Options) -> Setup:
    """Try each open choice in turn with ``count`` templates, and keep those that validate."""
    given = {name: getattr(options, name, None) for name in Setup._fields}
    if not options.isolate:
        given |= {"fill_holes": False, "unstretch": False, "fine_margins": False}
    if samples.views[0] is samples.views[1]:
        given["fill_holes"] = bool(given["fill_holes"])
    if "templates" not in options.families:
        given |= {"unstretch": False, "rotate": True, "mirror": True, "fine_margins": False}
    setup = Setup(**{name: value for name, value in given.items() if value is not None})
    if samples.views[0].plain is None:
        return setup

    judge = _Judge(samples, trials, count, options.seed)
    if given["fine_margins"] is None:
        setup = judge.better(setup._replace(fine_margins=True), setup, by=0.5)
    if given["mirror"] is None:
        share = CLEAR_SHARE if setup.rotate else 0
        setup = judge.better(setup._replace(mirror=False), setup, by=CLEAR, share=share)
    if given["rotate"] is None and judge.can_lose(setup, CLEAR):
        upright = setup._replace(rotate=False)
        if given["mirror"] is None:
            upright = judge.better(upright._replace(mirror=False), upright, by=CLEAR)
        setup = judge.better(upright, setup, by=CLEAR, share=CLEAR_SHARE)
    if given["unstretch"] is None:
        setup = judge.better(setup._replace(unstretch=True), setup, by=1)
    if given["fill_holes"] is None:
        are_real = _holes_mark_classes(samples, np.unique(np.concatenate([f for f, _ in trials])))
        setup = judge.better(setup._replace(fill_holes=True), setup, by=1 if are_real else 0)
    return setup


class _Judge:
    """Compares setups on the same checked rows, learning templates for each at most once."""

    def __init__(self, samples: Samples, trials: Sequence[Split], count: int, seed: int) -> None:
        thin = partial(some_of_each, labels=samples.labels, most=MOST_ROWS, seed=seed)
        self.samples, self.count, self.seed = samples, count, seed
        self.trials = [(thin(fit), thin(check)) for fit, check in trials]
        self.labels = samples.labels[np.concatenate([check for _, check in self.trials])]
        self.weights = class_weights(self.labels)
        self.right = cache(self._right)

    def _right(self, setup: Setup) -> np.ndarray:
        matches = [
            setup.matches(
                self.samples, check, setup.learn(self.samples, fit, self.count, self.seed)
            )
            for fit, check in self.trials
        ]
        return np.concatenate(matches).argmax(axis=1) == self.labels

    def can_lose(self, base: Setup, by: float) -> bool:
        """Whether a setup makes enough mistakes for any other to lead it by so much."""
        return advantage(np.ones_like(self.labels), self.right(base), self.weights) >= by

    def better(self, change: Setup, base: Setup, by: float, share: float = 0) -> Setup:
        """The change, if it leads by so many standard errors and ends a share of the mistakes."""
        if not self.can_lose(base, by):
            return base
        new, old = self.right(change), self.right(base)
        ends_enough = self.weights @ ~new <= (1 - share) * (self.weights @ ~old) + 1e-6
        return change if advantage(new, old, self.weights) >= by and ends_enough else base


def _holes_mark_classes(samples: Samples, rows: np.ndarray) -> bool:
    """Whether most holes are in classes that nearly always have them, as washers do."""
    opened, solid = (view.values[rows] for view in samples.views)
    holed, labels = (opened != solid).any(axis=1), samples.labels[rows]
    share = np.bincount(labels, holed) / np.bincount(labels).clip(1)
    return not holed.any() or bool(np.mean(share[labels[holed]] >= 0.9) >= 0.5)
