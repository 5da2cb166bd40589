"""Choose the hyperparameters of every run, from one set of trials that they all share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapeclf._util.progress import Progress
from shapeclf._util.sampling import stratified_sample
from shapeclf.features.learning import Hyperparameters
from shapeclf.features.templates.kind import Templates
from shapeclf.model.record import Gain
from shapeclf.train.hyperparameters import choose_for_outline, given_by, starting_point
from shapeclf.train.judge import Judge, Verdicts
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples
from shapeclf.train.splits import Split
from shapeclf.train.validation import Validation
from shapeclf.train.views import ViewSearch

MAX_ROWS = 3000  # In all the trials; more would not change the choices.
VIEW_ROWS = 1500  # The same for markings, which cost far more.
MAX_JITTERED = 10_000  # Rows, past which copies would double a large memory.
IMAGES_A_TEMPLATE = 25
VIEW_TEMPLATES = 16


class Choices(NamedTuple):
    """Hyperparameters for each run, and what was found on the way to the first's.

    ``background`` is the accuracy of the background alone, if that is a shortcut.
    """

    runs: list[Hyperparameters]
    gains: tuple[Gain, ...] = ()
    background: float | None = None


def choose(
    samples: Samples, rows: np.ndarray, scored: Sequence[np.ndarray], options: Options
) -> Choices:
    """Choose on ``rows``, once for the model and once without each of the ``scored`` sets."""
    given, left_out = given_by(options), [rows[:0], *scored]
    if samples.is_table:
        return Choices([starting_point(given)] * len(left_out))
    validation, seed = Validation.of(samples, rows, options), options.seed
    classes = count = len(np.unique(samples.labels[rows]))
    if Templates in options.learners:
        counts = Templates.template_counts(
            classes, len(rows), options.size_limit(len(samples.classes))
        )
        count = max(counts[:3], default=classes)
        count = count if len(rows) >= IMAGES_A_TEMPLATE * count else classes

    def thinned(most: int) -> list[Split]:
        kept = [stratified_sample(part, samples.labels, most, seed) for part in (rows, samples.val)]
        is_kept = np.isin(np.arange(len(samples.labels)), np.concatenate(kept))
        return validation.only(is_kept).trials

    of_outline = Verdicts(samples, thinned(MAX_ROWS), count, seed)
    count = max(classes, min(VIEW_TEMPLATES, len(rows) // IMAGES_A_TEMPLATE))
    search = ViewSearch(Verdicts(samples, thinned(VIEW_ROWS), count, seed), given, options)

    found = []
    with Progress("Choosing what to read and ignore", len(left_out)) as progress:
        for unseen in left_out:
            first, second = (Judge.without(one, unseen) for one in (of_outline, search.verdicts))
            found.append(search.choose(second, first, choose_for_outline(first, given)))
            progress.advance()
    avoided = () if search.background is None else ("darkness",)  # It reads the background.
    best = found[0][0]
    is_jittered = Templates in options.learners and len(rows) <= MAX_JITTERED
    if is_jittered and not best.views:  # Copies cost another reading of every image.
        is_jittered = not Judge.without(of_outline, rows[:0]).is_flawless(best)
    runs = [one._replace(jittered=is_jittered and one == best, avoided=avoided) for one, _ in found]
    background = None if search.background is None else round(search.background.mean().item(), 4)
    return Choices(runs, tuple(found[0][1]), background)
