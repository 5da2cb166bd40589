"""A rule list with its templates, and what was measured about it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from shapeclf.features.base import FeatureKind, match_name
from shapeclf.features.kinds import Kind
from shapeclf.model.checks import Familiarity
from shapeclf.model.columns import Columns, closest_class
from shapeclf.model.confidence import Calibration, Support, confidence_inputs
from shapeclf.model.margin import margins
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.model.record import Share
from shapeclf.rules import tree
from shapeclf.rules.apply import apply
from shapeclf.rules.tree import RuleList


class ModelSize(NamedTuple):
    """What a reader must take in."""

    conditions: int
    templates: int

    @property
    def total(self) -> int:
        return self.conditions + self.templates


def rule_features(rules: RuleList, classes: Sequence[str]) -> list[str]:
    """The features that some rules need; the closest template needs every class's match."""
    matches = map(match_name, classes) if tree.uses_closest(rules) else ()
    return list(dict.fromkeys([*tree.feature_names(rules), *matches]))


def size_of(rules: RuleList, kinds: Iterable[FeatureKind], classes: Sequence[str]) -> ModelSize:
    """Count some rules' conditions, and the learned templates that they read."""
    names = set(rule_features(rules, classes))
    templates = sum(len(kind.templates_behind(names)) for kind in kinds)
    return ModelSize(len(tree.conditions(rules)), templates)


class Decisions(NamedTuple):
    """For each row: the class index, the deciding line from 0, the confidence and strangeness."""

    answers: np.ndarray
    deciders: np.ndarray
    confidences: np.ndarray
    strangers: np.ndarray


class Classifier(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """One size of model.

    ``templates`` gives the ``match`` features, whether or not the rules use them. ``support``,
    ``calibration`` and ``validation`` (an accuracy) are empty for rules that were never measured.
    ``is_guesswork`` says that they could not be told from always naming the commonest class.
    """

    rules: RuleList
    templates: Kind | None
    quantiles: ClassQuantiles
    familiarity: Familiarity
    support: Support = ()
    calibration: Calibration | None = None
    validation: Share | None = None
    is_guesswork: bool = False

    def __post_init__(self) -> None:
        if (self.support or self.calibration) and len(self.support) != len(self.rules.rules) + 1:
            raise ValueError("the rules and their support differ in length")
        if not all(0 <= right <= decided for decided, right in self.support):
            raise ValueError("a rule's support is not a count of right answers among more")

    def decide(self, columns: Columns, classes: Sequence[str], rows: int) -> Decisions:
        """Apply the rules to columns of features. A confidence that is unknown is NaN."""
        answers, deciders = apply(
            self.rules, columns, classes, closest_class(columns, classes), rows
        )
        confidences = np.full(rows, np.nan)
        if self.calibration:
            evidence = confidence_inputs(
                self.rules, self.support, deciders, columns, classes, self.quantiles
            )
            near = margins(self.rules, answers, columns, classes, self.quantiles)
            confidences = self.calibration.apply(evidence, near)
        return Decisions(
            answers, deciders, confidences, self.familiarity.strangers(columns, answers, classes)
        )
