"""The whole procedure on some rows: set up, learn templates, evolve rules, and pick a size."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.features.base import Feature, match_name
from shapeclf.features.parts import Parts, learn_parts
from shapeclf.features.templates.learn import Learned
from shapeclf.model.sheet import FeatureMatrix, excluded
from shapeclf.rules import tree
from shapeclf.rules.evolve import evolve
from shapeclf.rules.tree import RuleList
from shapeclf.train.invariances import Setup, choose_setup
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples
from shapeclf.train.splits import Split, advantage, class_weights, split

TEMPLATES_A_CLASS = (1, 2, 3.5, 5.5)
IMAGES_A_TEMPLATE = 3
EXCEPTIONS = 3  # Conditions before the closest template.
FEW_CLASSES = 12  # With more, no list of conditions is as readable as a template a class.
SEARCH_ROWS = 12_000  # The most that rules are evolved on.
SIGNIFICANT, NEGLIGIBLE = 1.3, 0.015  # Standard errors, and accuracy.


@dataclass(frozen=True, eq=False)
class Candidate:
    """A rule list, its counterpart in each trial, and whether those got each checked row right."""

    rules: RuleList
    sheet: FeatureMatrix
    size: int
    counterparts: list[RuleList]
    right: np.ndarray

    @property
    def conditions(self) -> int:
        return len(tree.conditions(self.rules))


class Procedure:
    """Everything learned from some rows. Each step runs when its result is first asked for.

    Choices are made in ``trials``: on the validation rows where there are any, and otherwise by
    cross-validation. ``searched`` names the fixed features that rules may use.
    """

    def __init__(
        self, samples: Samples, rows: np.ndarray, searched: Collection[str], options: Options
    ) -> None:
        self.samples, self.rows, self.options = samples, rows, options
        self.searched = [name for name in searched if not excluded(name, options.exclude)]
        count = 5 if len(rows) < 1500 else 3
        self.folds = (
            split(rows, samples.labels, samples.groups, count, options.seed)
            or split(rows, samples.labels, samples.twins, count, options.seed)
            or [(rows, rows)]
        )
        self.trials: list[Split] = [(rows, samples.val)] if len(samples.val) else self.folds
        self.checked = np.concatenate([check for _, check in self.trials])
        self.weights = class_weights(samples.labels[self.checked])
        self.classes = len(np.unique(samples.labels[rows]))
        self.max_size = options.max_size or max(6 * len(samples.classes), 24)
        self._learned: dict[int, Learned] = {}
        self._sheets: dict[int, FeatureMatrix] = {}

    @cached_property
    def counts(self) -> list[int]:
        """The numbers of templates to try."""
        if "templates" not in self.options.families or self.samples.views[0].plain is None:
            return []
        counts = [int(share * self.classes) for share in TEMPLATES_A_CLASS]
        while counts[-1] * 1.7 <= self.max_size:
            counts.append(int(counts[-1] * 1.7))
        most = max(min(self.max_size, len(self.rows) // IMAGES_A_TEMPLATE), self.classes)
        return [count for count in counts if count <= most]

    @cached_property
    def setup(self) -> Setup:
        count = max(self.counts[:3], default=self.classes)
        count = count if len(self.rows) >= 25 * count else self.classes
        return choose_setup(self.samples, self.trials, count, self.options)

    @cached_property
    def parts(self) -> Parts | None:
        lines = self.samples.views[self.setup.fill_holes].outlines
        if lines is None or not self.counts:
            return None
        labels = self.samples.labels[self.rows]
        return learn_parts(lines[self.rows], labels, self.samples.classes, self.options.seed)

    def learned(self, count: int) -> Learned:
        """Templates learned from all the rows."""
        if count not in self._learned:
            self._learned[count] = self.setup.learn(
                self.samples, self.rows, count, self.options.seed
            )
        return self._learned[count]

    @cached_property
    def plain_sheet(self) -> FeatureMatrix:
        """Every feature but the template matches."""
        samples, view = self.samples, self.samples.views[self.setup.fill_holes]
        sheet = FeatureMatrix(samples.features, view.values, samples.labels, samples.classes)
        if self.parts is None or view.outlines is None:
            return sheet
        return sheet.beside(
            self.parts.features(), self.parts.scores(view.outlines, self.parts.names)
        )

    def sheet(self, count: int) -> FeatureMatrix:
        """Every feature, with matches to ``count`` templates for the rows and the checked rows."""
        if count not in self._sheets:
            samples, setup = self.samples, self.setup
            matches = np.zeros((len(samples.labels), len(samples.classes)), np.float32)
            for fit, check in self.folds:
                learned = setup.learn(samples, fit, count, self.options.seed)
                matches[check] = setup.matches(samples, check, learned)
            if len(samples.val):
                matches[samples.val] = setup.matches(samples, samples.val, self.learned(count))
            features = [Feature(match_name(c), "", rank=1, unit="match") for c in samples.classes]
            self._sheets[count] = self.plain_sheet.beside(features, matches, count)
        return self._sheets[count]

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Conditions alone, the closest template alone and with exceptions, and mixtures."""
        found = []
        is_few = self.classes <= FEW_CLASSES or self.max_size < self.classes or not self.counts
        first = self.sheet(self.counts[0]) if self.counts else self.plain_sheet
        if is_few:
            found += self.search(first, self.searched, closest=False)
        for count in self.counts:
            if any(one.right.all() and one.size <= count for one in found):
                break
            alone = RuleList((), None)
            found.append(self._candidate(alone, self.sheet(count), [alone] * len(self.trials)))
        if closest := [one for one in found if tree.uses_closest(one.rules)]:
            learned = [
                n
                for n in first.names[len(self.samples.features) :]
                if not excluded(n, self.options.exclude)
            ]
            best = self._smallest_of_best(closest)
            if not best.right.all():
                found += self.search(best.sheet, self.searched + learned, closest=True)
            if is_few and best.size < 2 * self.classes + 2:
                found += self.search(first, self.searched + learned, closest=False)
        if not (found := [one for one in found if one.size <= self.max_size]):
            raise ShapeclfError(f"No model fits in size {self.max_size}. Allow a larger one.")
        return found

    def search(self, sheet: FeatureMatrix, names: Sequence[str], closest: bool) -> list[Candidate]:
        """Evolve lists on all the rows, and again in each trial to see how each size holds up."""
        usual = EXCEPTIONS if closest else max(12, 2 * self.classes, self.options.max_size or 0)
        most = usual if self.options.max_conditions is None else self.options.max_conditions
        most = min(most, self.max_size - (sheet.templates if closest else 0)) if names else 0

        def lists(rows: np.ndarray, most: int) -> dict[int, RuleList]:
            rows = np.sort(np.random.default_rng(self.options.seed).permutation(rows)[:SEARCH_ROWS])
            effort = self.options.effort * (0.3 if closest else 1)
            problem = sheet.problem(rows, names, closest)
            return evolve(
                problem, max_conditions=max(most, 0), seed=self.options.seed, effort=effort
            )

        whole = lists(self.rows, most)
        # A little room above a size helps the search to find the best list of that size.
        trials = [lists(fit, min(max(whole) + 3, most)) for fit, _ in self.trials]
        return [
            self._candidate(rules, sheet, [t[max(n for n in t if n <= count)] for t in trials])
            for count, rules in whole.items()
        ]

    def _candidate(
        self, rules: RuleList, sheet: FeatureMatrix, counterparts: list[RuleList]
    ) -> Candidate:
        pairs = zip(counterparts, self.trials, strict=True)
        answers = np.concatenate([sheet.answers(other, check) for other, (_, check) in pairs])
        right = answers == sheet.labels[self.checked]
        return Candidate(rules, sheet, self._size(rules, sheet), counterparts, right)

    def _size(self, rules: RuleList, sheet: FeatureMatrix) -> int:
        names = tree.feature_names(rules)
        size = len(tree.conditions(rules))
        size += len(self.parts.templates_behind(names)) if self.parts else 0
        if not sheet.templates:
            return size
        if tree.uses_closest(rules):
            return size + sheet.templates
        return size + sum(match_name(label) in names for label in sheet.classes)  # One a class.

    def accuracy(self, candidate: Candidate) -> float:
        """The weighted share of checked rows that a candidate's counterparts got right."""
        return round(float(np.average(candidate.right, weights=self.weights)), 6)

    def _smallest_of_best(self, candidates: list[Candidate]) -> Candidate:
        ordered = sorted(candidates, key=lambda one: (one.size, -self.accuracy(one)))
        best = max(ordered, key=self.accuracy)
        return next(
            one
            for one in ordered
            if advantage(best.right, one.right, self.weights) <= SIGNIFICANT
            and self.accuracy(best) - self.accuracy(one) <= NEGLIGIBLE
        )

    @cached_property
    def pick(self) -> Candidate:
        """The smallest candidate that validation cannot tell from the best, and omits no class."""

        def is_whole(rules: RuleList) -> bool:
            answers = {rules.otherwise, *(rule.label for rule in rules.rules)}
            return None in answers or len(answers) >= self.classes

        whole = [one for one in self.candidates if is_whole(one.rules)]
        return self._smallest_of_best(whole or self.candidates)

    @property
    def front(self) -> list[Candidate]:
        """The pick, and each candidate that validates better than all that are no larger."""
        front: list[Candidate] = []
        for one in sorted(self.candidates, key=lambda one: (one.size, -self.accuracy(one))):
            is_better = not front or self.accuracy(one) > max(map(self.accuracy, front))
            if one is self.pick or (is_better and one.size not in (0, self.pick.size)):
                front.append(one)
        return front

    def answers(self, rows: np.ndarray) -> np.ndarray:
        """The pick's class for rows that played no part in any of this."""
        sheet = self.pick.sheet
        if sheet.templates:
            values = sheet.values.copy()
            matches = self.setup.matches(self.samples, rows, self.learned(sheet.templates))
            values[rows, -len(sheet.classes) :] = matches
            sheet = FeatureMatrix(sheet.features, values, sheet.labels, sheet.classes)
        return sheet.answers(self.pick.rules, rows)
