"""The models that validation chooses among: conditions, closest templates, and mixtures."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapeclf._util.parallel import map_tasks
from shapeclf._util.sampling import class_weights
from shapeclf.errors import ShapeclfError
from shapeclf.features.base import match_name
from shapeclf.model.classifier import size_of
from shapeclf.rules import tree
from shapeclf.rules.evolve import Problem, evolve
from shapeclf.rules.tree import RuleList
from shapeclf.train.compare import Candidate, mcnemar_z, smallest_of_best
from shapeclf.train.crossfit import CrossFitter
from shapeclf.train.matrix import FeatureMatrix, excluded
from shapeclf.train.options import EXCEPTIONS, Options
from shapeclf.train.validation import Validation

CLOSEST = RuleList((), None)
FEW_CLASSES = 12  # With more, no list of conditions is as readable as a template a class.
CLEAR = 2.5  # Standard errors; the best of several lists is compared, so chance needs more room.
MAX_ROWS = 12_000  # That rules are evolved on.
GLANCE = 0.15  # The effort of a first search, which is all that a hopeless one gets.
HOPELESS = 0.03  # How far under the bar its training accuracy must then be.


@dataclass(frozen=True, eq=False)
class RuleSearch:
    """Evolves and validates rule lists. ``spare`` features are computed, but not for rules."""

    validation: Validation
    options: Options
    spare: Collection[str]
    classes: int
    max_size: int
    jobs: int | None = 1

    def candidates(self, fitter: CrossFitter) -> list[Candidate]:
        """Fit the learned kinds at each size worth trying, and search over their features."""
        base, sizes = fitter.fixed(), []
        for learner in self.options.learners if not fitter.samples.is_table else ():
            counts = learner.template_counts(self.classes, len(self.validation.rows), self.max_size)
            sizes += [(learner, count) for count in counts]
            base = base if counts else fitter.extend(base, learner)
        first = fitter.extend(base, *sizes[0]) if sizes else base
        matches = {match_name(label) for label in base.classes}
        has_closest = bool(sizes or (base.kinds and matches <= set(self.allowed(base))))
        is_few = self.classes <= FEW_CLASSES or self.max_size < self.classes or not has_closest

        # A condition on a match costs a whole class's templates, so those come last.
        plain = [name for name in self.allowed(first) if not (has_closest and name in matches)]
        found = []
        if is_few and (self.options.max_conditions != 0 or not has_closest):
            bar = self._closest(first).accuracy if sizes else 0
            found += self.evolve(first, plain, closest=False, bar=bar)
        for place, (learner, count) in enumerate(sizes):
            if any(one.right.all() and one.size <= count for one in found):
                break
            found.append(self._closest(fitter.extend(base, learner, count) if place else first))
            if place and fitter.chosen.views and smallest_of_best(found[-2:]) is not found[-1]:
                break  # These fits are slow, and more templates have stopped paying.
        found += [self._closest(base)] if has_closest and not sizes else []
        closest = [one for one in found if tree.uses_closest(one.rules)]
        if closest and self.options.max_conditions != 0:
            best = smallest_of_best(closest)
            if not best.right.all():
                found += self.evolve(best.matrix, self.allowed(best.matrix), closest=True)
            if is_few and best.size < 2 * self.classes + 2:
                found += self.evolve(first, self.allowed(first), False, best.accuracy, matches)
            elif not is_few and all(one.size > self.max_size for one in found):
                found += self.evolve(first, plain, closest=False)
        if not (found := [one for one in found if one.size <= self.max_size]):
            raise ShapeclfError(f"No model fits in size {self.max_size}. Allow a larger one.")
        return found

    def gains_from(
        self, names: Sequence[str], found: Sequence[Candidate], or_shortens: bool = False
    ) -> list[Candidate]:
        """Lists that also use some spare features, if they clearly beat the best found without.

        With ``or_shortens``, so do lists of conditions that are smaller than it.
        """
        base, more = smallest_of_best(found), []
        if not names or self.options.max_conditions == 0:
            return []
        plain = [name for name in self.allowed(base.matrix) if not name.startswith(match_name(""))]
        can_gain = mcnemar_z(np.ones(len(base.right)), base.right, base.weights) >= CLEAR
        closest, accuracy = tree.uses_closest(base.rules), base.right.mean()
        if can_gain:
            more += self.evolve(base.matrix, [*plain, *names], closest, base.accuracy, names)
        if (
            self.classes <= FEW_CLASSES
            and (closest or not can_gain)
            and (or_shortens or accuracy < 0.9)
        ):
            more += self.evolve(base.matrix, [*plain, *names], False, base.accuracy, names)
        return [
            one
            for one in more
            if one.size <= self.max_size
            and (
                mcnemar_z(one.right, base.right, base.weights) >= CLEAR
                or (or_shortens and one.size < base.size)
            )
        ]

    def allowed(self, matrix: FeatureMatrix) -> list[str]:
        """The features that conditions may name."""
        names = (name for name in matrix.names if name not in self.spare)
        return [name for name in names if not excluded(name, self.options.exclude)]

    def evolve(
        self,
        matrix: FeatureMatrix,
        names: Sequence[str],
        closest: bool,
        bar: float = 0,
        needs: Collection[str] = (),
    ) -> list[Candidate]:
        """Evolve lists on all the rows, and again in each trial to see how each size holds up.

        ``bar`` is the accuracy to beat. Only lists that name one of ``needs``, if any, are kept.
        """
        options = self.options
        usual = EXCEPTIONS if closest else max(12, 2 * self.classes, options.max_size or 0)
        most = usual if options.max_conditions is None else options.max_conditions
        taken = size_of(CLOSEST, matrix.kinds, matrix.classes).templates if closest else 0
        most = min(most, self.max_size - taken) if names else 0

        rows, effort = self.validation.rows, options.effort * (0.3 if closest else 1)

        def problem(rows: np.ndarray) -> Problem:
            rows = np.sort(np.random.default_rng(options.seed).permutation(rows)[:MAX_ROWS])
            return matrix.problem(rows, names, closest)

        def search(most: int, effort: float) -> Callable[[Problem], dict[int, RuleList]]:
            return partial(evolve, max_conditions=max(most, 0), seed=options.seed, effort=effort)

        started = time.perf_counter()
        whole = search(most, GLANCE * effort)(problem(rows)) if bar and not closest else {}
        if whole and _accuracy(whole[max(whole)], matrix, rows) < bar - HOPELESS:
            effort *= GLANCE
        else:
            whole = search(most, effort)(problem(rows))
        seconds = time.perf_counter() - started
        if needs:
            whole = {n: one for n, one in whole.items() if set(needs) & {*tree.feature_names(one)}}
        if not whole:
            return []
        # A little room above a size helps the search to find the best list of that size.
        again = search(min(max(whole) + 3, most), effort)
        problems = (problem(fit) for fit, _ in self.validation.trials)
        trials = list(map_tasks(again, problems, jobs=self.jobs, expected=seconds / 2))
        return [
            self._validate(rules, matrix, [t[max(n for n in t if n <= count)] for t in trials])
            for count, rules in whole.items()
        ]

    def _closest(self, matrix: FeatureMatrix) -> Candidate:
        return self._validate(CLOSEST, matrix, [CLOSEST] * len(self.validation.trials))

    def _validate(
        self, rules: RuleList, matrix: FeatureMatrix, counterparts: list[RuleList]
    ) -> Candidate:
        pairs = zip(counterparts, self.validation.trials, strict=True)
        answers = np.concatenate([matrix.apply(other, check)[0] for other, (_, check) in pairs])
        truth = matrix.labels[self.validation.checked]
        size = size_of(rules, matrix.kinds, matrix.classes).total
        return Candidate(rules, matrix, size, counterparts, answers == truth, class_weights(truth))


def _accuracy(rules: RuleList, matrix: FeatureMatrix, rows: np.ndarray) -> float:
    truth = matrix.labels[rows]
    return float(np.average(matrix.apply(rules, rows)[0] == truth, weights=class_weights(truth)))
