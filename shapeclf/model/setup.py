"""Choose on validation what templates ignore: fine margins, mirroring, rotation, stretch, holes."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from shapeclf.features.templates.learn import Learned, class_matches, learn
from shapeclf.features.templates.poses import Poses
from shapeclf.model.options import Options
from shapeclf.model.samples import Samples
from shapeclf.model.splits import Split, advantage, class_weights, some_of_each

MOST_ROWS = 2500  # Of each side of a split; more would not change the choices.
BENDS_WEIGHTS = (0.5, 1.3)  # The lighter forgives ragged edges and gaps in strokes.


class Setup(NamedTuple):
    """How images are seen."""

    fill_holes: bool = False
    unstretch: bool = False
    rotate: bool = True
    mirror: bool = True
    fine_margins: bool = False

    @property
    def poses(self) -> Poses:
        return Poses(self.rotate, self.mirror)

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

    thin = partial(some_of_each, labels=samples.labels, most=MOST_ROWS, seed=options.seed)
    trials = [(thin(fit), thin(check)) for fit, check in trials]
    labels = samples.labels[np.concatenate([check for _, check in trials])]
    weights = class_weights(labels)

    @cache
    def right(setup: Setup) -> np.ndarray:
        answers = [
            setup.matches(samples, check, setup.learn(samples, fit, count, options.seed)).argmax(1)
            for fit, check in trials
        ]
        return np.concatenate(answers) == labels

    def gain(change: Setup, base: Setup) -> float:
        return advantage(right(change), right(base), weights)

    def clearly(change: Setup, base: Setup) -> bool:
        """Giving up an invariance is a risk, so it must also end a third of the mistakes."""
        return (
            gain(change, base) >= 2 and weights @ ~right(change) <= weights @ ~right(base) * 2 / 3
        )

    if (
        given["fine_margins"] is None
        and gain(fine := setup._replace(fine_margins=True), setup) > 0.5
    ):
        setup = fine
    if given["mirror"] is None and clearly(handed := setup._replace(mirror=False), setup):
        setup = handed
    if given["rotate"] is None:
        upright = setup._replace(rotate=False)
        if given["mirror"] is None and gain(handed := upright._replace(mirror=False), upright) >= 2:
            upright = handed
        setup = upright if clearly(upright, setup) else setup
    elif given["mirror"] is None and not setup.rotate:
        setup = handed if gain(handed, setup) >= 2 else setup
    if given["unstretch"] is None and gain(undone := setup._replace(unstretch=True), setup) > 1:
        setup = undone
    if given["fill_holes"] is None:
        fitted = np.unique(np.concatenate([fit for fit, _ in trials]))
        lead = gain(solid := setup._replace(fill_holes=True), setup)
        if lead > 1 or (lead >= 0 and not _holes_mark_classes(samples, fitted)):
            setup = solid
    return setup


def _holes_mark_classes(samples: Samples, rows: np.ndarray) -> bool:
    """Whether most holes are in classes that nearly always have them, as washers do."""
    opened, solid = (view.values[rows] for view in samples.views)
    holed, labels = (opened != solid).any(axis=1), samples.labels[rows]
    share = np.bincount(labels, holed) / np.bincount(labels).clip(1)
    return not holed.any() or bool(np.mean(share[labels[holed]] >= 0.9) >= 0.5)
