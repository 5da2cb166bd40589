"""What a model file holds, and how it decides."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.features.base import FeatureKind
from shapeclf.features.deviation.kind import Deviation
from shapeclf.features.kinds import FeatureSet
from shapeclf.model.checks import RATES, Checks, Sight
from shapeclf.model.classifier import Classifier, ModelSize, rule_features, size_of
from shapeclf.model.prediction import Prediction
from shapeclf.model.record import Record
from shapeclf.rules import tree
from shapeclf.rules.tree import Compare
from shapeclf.segment.shape import Shape

MAX_SIZES = 1000


class BaseModel(msgspec.Struct, frozen=True, dict=True, eq=False, forbid_unknown_fields=True):
    """Rules, the features they read, and the checks on their answer.

    `shapeclf.Model` adds the methods that Python callers use.

    Attributes
    ----------
    fixed
        The features that all sizes share; None when the model takes tables only.
    classifier
        The rules in force. ``sizes`` are the best of each size that training found.
    deviation_limit
        Where rules do not inspect: the deviation past which the good class is ``unfamiliar``.
    """

    classes: tuple[str, ...]
    fixed: FeatureSet | None
    classifier: Classifier
    checks: Checks
    record: Record
    sizes: tuple[Classifier, ...] = ()
    deviation_limit: float | None = None

    def __post_init__(self) -> None:
        if not len(set(self.classes)) == len(self.classes) == len(self.record.counts) >= 2:
            raise ValueError("the classes do not match their counts")
        if len(self.checks.most_contact) not in (0, len(self.classes)):
            raise ValueError("the limits on touching the frame do not match the classes")
        if len(self.sizes) > MAX_SIZES:
            raise ValueError(f"there are more than {MAX_SIZES:,} sizes")
        classes = set(self.classes)
        if (kind := self.deviation) and kind.label not in classes:
            raise ValueError("the good parts are of no class")
        if self.deviation_limit is not None and not kind:
            raise ValueError("there is a limit on deviation, but no good parts")
        for classifier in (self.classifier, *self.sizes):
            self._check(classifier, classes)

    def _check(self, classifier: Classifier, classes: set[str]) -> None:
        if classifier.quantiles.values.shape[1] != len(classes):
            raise ValueError("the quantiles do not match the classes")
        known, templates = set(classifier.quantiles.names), classifier.templates
        if templates and self.fixed is None:
            raise ValueError("the templates are not those of this model")
        if self.fixed and self.features_of(classifier):  # Which checks that the kinds go together.
            learned = {feature.name for feature in templates.features()} if templates else set()
            known = {name for name in known if name in learned or name in self.fixed.catalogue}
        tree.validate(classifier.rules, features=known, classes=classes)
        needed = {*rule_features(classifier.rules, self.classes), *classifier.familiarity.features}
        labels = {limit.label for limit in classifier.familiarity.ranges}
        if needed - known or labels - classes - {None}:
            raise ValueError("the rules or checks name what the model does not have")

    def __repr__(self) -> str:
        about = f"size {self.size.total}" if self.is_readable else "a network"
        return f"<shapeclf.Model: {len(self.classes)} classes, {about}>"

    @cached_property
    def is_readable(self) -> bool:
        """Whether it has rules to read, as every model but a network does."""
        return self.fixed is None or all(kind.is_readable for kind in self.fixed.kinds)

    @cached_property
    def deviation(self) -> Deviation | None:
        """The good parts that it compares each image with, if it holds any."""
        kinds = self.fixed.kinds if self.fixed else ()
        return next((kind for kind in kinds if isinstance(kind, Deviation)), None)

    @property
    def is_inspector(self) -> bool:
        """Whether its rules, and not a check, stop what deviates."""
        return self.deviation is not None and self.deviation_limit is None

    @property
    def stopping_deviation(self) -> float:
        """The least deviation that a rule or check tests for, which costs and edits move from 1."""
        name = self.deviation and self.deviation.name
        tests = (one for one in tree.conditions(self.classifier.rules) if isinstance(one, Compare))
        limits = [one.value for one in tests if one.feature == name] + [self.deviation_limit]
        return min((limit for limit in limits if limit is not None and limit > 0), default=1.0)

    def features_of(self, classifier: Classifier) -> FeatureSet | None:
        """Every feature that one size of this model can compute."""
        if self.fixed is None or classifier.templates is None:
            return self.fixed
        return msgspec.structs.replace(self.fixed, kinds=(*self.fixed.kinds, classifier.templates))

    @cached_property
    def features(self) -> FeatureSet:
        """Every feature that the rules in force may use."""
        if (features := self.features_of(self.classifier)) is None:
            raise ShapeclfError(
                "This model was evolved from a table that describe did not write, so it cannot "
                f"read images. Give a CSV file with the columns {', '.join(self.names)}."
            )
        return features

    @cached_property
    def names(self) -> list[str]:
        """The features that prediction computes: those that the rules and the checks name."""
        named = (
            rule_features(self.classifier.rules, self.classes)
            + self.classifier.familiarity.features
            + ([self.deviation.name] if self.deviation else [])
        )
        return list(dict.fromkeys(named))

    @property
    def reads_frame(self) -> bool:
        """Whether its rules or checks see more of an image than the isolated shape."""
        kinds = (self.features.catalogue[name][1] for name in self.names)
        return self.features.isolation is None or any(kind.reads_frame for kind in kinds)

    def templates_of(self, classifier: Classifier) -> dict[str, FeatureKind]:
        """The learned templates that some rules use, by name, each with its kind."""
        features = self.features_of(classifier)
        return (
            features.templates_behind(rule_features(classifier.rules, self.classes))
            if features
            else {}
        )

    def size_of(self, classifier: Classifier) -> ModelSize:
        features = self.features_of(classifier)
        return size_of(classifier.rules, features.kinds if features else (), self.classes)

    @property
    def size(self) -> ModelSize:
        return self.size_of(self.classifier)

    def is_in_force(self, classifier: Classifier) -> bool:
        """Whether this is the classifier in force, or its twin among the sizes."""
        ours = self.classifier
        alike = (classifier.rules, classifier.validation) == (ours.rules, ours.validation)
        return alike and self.size_of(classifier) == self.size

    def readable(self) -> Self:
        """This model, unless it is a network, which is refused."""
        if not self.is_readable:
            raise ShapeclfError(
                "This model is a network, which has no rules to show, edit or explain. "
                "Train a readable one with evolve-rules, or train-hmt without --network."
            )
        return self

    def with_record(self, **changes: Any) -> Self:
        """The same model, with other values in some fields of its record."""
        return msgspec.structs.replace(self, record=msgspec.structs.replace(self.record, **changes))

    def with_min_confidence(self, least: float) -> Self:
        """The same model, declining answers under another confidence."""
        if self.classifier.calibration is None:
            raise ShapeclfError(
                "These edited rules were never measured, so they have no confidence. "
                "Load them again with labelled data."
            )
        checks = msgspec.structs.replace(self.checks, min_confidence=least)
        return msgspec.structs.replace(self, checks=checks)

    def with_decline_rate(self, rate: float) -> Self:
        """The same model, aiming to decline another share of familiar images as strangers."""
        if not 0 <= rate <= RATES[-1]:
            raise ShapeclfError(f"The decline rate is {rate:g}; give 0 to {RATES[-1]:g}.")
        familiarity, replace = self.classifier.familiarity, msgspec.structs.replace
        if familiarity.tolerance is None:
            raise ShapeclfError(
                "This model's limits on strangers are fixed, so it has no decline rate. "
                "Train one with evolve-rules --features templates --max-conditions 0."
            )
        familiarity = replace(familiarity, tolerance=replace(familiarity.tolerance, rate=rate))
        return replace(self, classifier=replace(self.classifier, familiarity=familiarity))

    def decide(self, values: np.ndarray, shapes: Sequence[Shape] = ()) -> list[Prediction]:
        """Apply the rules and checks to ``(rows, names)`` features, perhaps of known shapes."""
        columns = dict(zip(self.names, values.T, strict=True))
        decisions = self.classifier.decide(columns, self.classes, len(values))
        if (kind := self.deviation) and (limit := self.deviation_limit) is not None:
            is_good = decisions.answers == self.classes.index(kind.label)
            decisions.strangers[is_good & (columns[kind.name] > limit)] = True
        is_guesswork = self.classifier.is_guesswork
        sights = list(map(self.checks.look_at, shapes)) or [Sight()] * len(values)
        return [
            Prediction(
                self.checks.status(sight, answer, confidence, is_strange, is_guesswork),
                self.classes[answer],
                confidence if self.classifier.calibration else None,
                line + 1 if self.is_readable else None,
                row,
                deviation=float(str(row[self.names.index(kind.name)])) if kind else None,
            )
            for row, sight, answer, line, confidence, is_strange in zip(
                values, sights, *(column.tolist() for column in decisions), strict=True
            )
        ]

    def predict_shapes(self, shapes: Sequence[Shape]) -> list[Prediction]:
        """Classify shapes that have been found already."""
        if self.deviation:
            predictions = [self._inspected(shape, self.deviation) for shape in shapes]
        else:
            predictions = self.decide(self.features.compute(shapes, self.names), shapes)
        pairs = zip(predictions, shapes, strict=True)
        return [Prediction("blank") if shape.is_flat else one for one, shape in pairs]

    def _inspected(self, shape: Shape, kind: Deviation) -> Prediction:
        """One matching gives both the deviation and its place."""
        found, others = kind.inspect(shape), [name for name in self.names if name != kind.name]
        values = self.features.compute([shape], others)
        values = np.insert(values, self.names.index(kind.name), found.deviation, axis=1)
        x, y = np.round((found.point + 0.5) * shape.scale - 0.5).astype(int).tolist()
        [one] = self.decide(values, [shape])
        return dataclasses.replace(one, deviation=found.deviation, deviation_x=x, deviation_y=y)
