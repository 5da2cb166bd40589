"""Choose on validation what templates ignore: fine margins, mirroring, rotation, stretch, holes.

This is a greedy search, which tries one change at a time with the closest template as its judge.
"""

import numpy as np

from shapeclf.features.learning import Hyperparameters
from shapeclf.train.judge import Judge
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples

CLEAR, CLEAR_SHARE = 2, 1 / 3  # Giving up an invariance is a risk, so it takes a clear lead.
CHOICES = ("fill_holes", "unstretch", "rotate", "mirror", "fine_margins")

Given = dict[str, bool | None]
"""Each choice that is settled, and None for the open ones."""


def given_by(options: Options) -> Given:
    """What the options and the kinds in use settle."""
    given = {name: getattr(options, name, None) for name in CHOICES}
    if not options.isolate:
        given |= {"fill_holes": False, "unstretch": False, "fine_margins": False}
    if not any(learner.is_posed for learner in options.learners):
        given |= {"unstretch": False, "rotate": True, "mirror": True, "fine_margins": False}
    return given


def starting_point(given: Given) -> Hyperparameters:
    """The settled choices, and the defaults for the rest."""
    return Hyperparameters()._replace(**{k: v for k, v in given.items() if v is not None})  # type: ignore[arg-type]


def choose_for_outline(judge: Judge, given: Given) -> Hyperparameters:
    """Try each open choice in turn on the outline alone, and keep those that validate."""
    samples = judge.verdicts.samples
    if not samples.has_holes:
        given = given | {"fill_holes": bool(given["fill_holes"])}
    best = starting_point(given)
    for level in (1, 2) if given["fine_margins"] is None else ():
        if best.fine_margins == level - 1:
            best = judge.better(best._replace(fine_margins=level), best, by=0.5)
    best = choose_poses(judge, given, best)
    if given["unstretch"] is None:
        best = judge.better(best._replace(unstretch=True), best, by=1)
    if given["fill_holes"] is None:
        rows = np.unique(np.concatenate([fit for fit, _ in judge.verdicts.trials]))
        are_real = _holes_mark_classes(samples, rows)
        # Filling a pen's loop wipes out whatever is drawn inside it.
        by = CLEAR if samples.isolation and samples.isolation.drawing else int(are_real)
        best = judge.better(best._replace(fill_holes=True), best, by=by)
    return best


def choose_poses(
    judge: Judge, given: Given, best: Hyperparameters, share: float = CLEAR_SHARE
) -> Hyperparameters:
    """Give up mirroring or rotation where that clearly gains, and ends a share of the mistakes."""
    if given["mirror"] is None:
        best = judge.better(best._replace(mirror=False), best, by=CLEAR, share=share * best.rotate)
    if given["rotate"] is None and best.rotate and judge.can_lose(best, CLEAR):
        upright = best._replace(rotate=False)
        if given["mirror"] is None:
            upright = judge.better(upright._replace(mirror=False), upright, by=CLEAR)
        best = judge.better(upright, best, by=CLEAR, share=share)
    return best


def _holes_mark_classes(samples: Samples, rows: np.ndarray) -> bool:
    """Whether most holes are in classes that nearly always have them, as washers do."""
    holed = (samples.values(False)[rows] != samples.values(True)[rows]).any(axis=1)
    labels = samples.labels[rows]
    share = np.bincount(labels, holed) / np.bincount(labels).clip(1)
    return not holed.any() or bool(np.mean(share[labels[holed]] >= 0.9) >= 0.5)
