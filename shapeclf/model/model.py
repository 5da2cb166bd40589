"""A trained model, and its predictions."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import msgspec
import numpy as np

from shapeclf._util.parallel import map_batches, single_threaded
from shapeclf.errors import ShapeclfError
from shapeclf.features.base import FeatureKind
from shapeclf.features.kinds import FeatureSet
from shapeclf.io.inputs import Images, as_item, as_items
from shapeclf.io.items import Item
from shapeclf.io.read import Source
from shapeclf.model.checks import Checks, Status
from shapeclf.model.classifier import Classifier
from shapeclf.model.record import Record, fingerprint
from shapeclf.rules import tree
from shapeclf.segment.batches import process
from shapeclf.segment.shape import Shape

if TYPE_CHECKING:
    from shapeclf.model.explain import Explanation
    from shapeclf.model.scenes import ObjectPrediction

MAX_SIZES = 1000


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's word on one image.

    Attributes
    ----------
    status
        ``ok``, or the reason that there is no ``prediction``.
    guess
        The rules' answer, whenever they could run.
    confidence
        The chance that ``guess`` is right; None for edited rules that were never measured.
    rule
        The line that decided, from 1; None for a network.
    values
        The features that the rules and checks name.
    label
        The true class, where it is known.
    """

    status: Status
    guess: str | None = None
    confidence: float | None = None
    rule: int | None = None
    values: np.ndarray | None = field(default=None, repr=False)
    path: str = ""
    label: str | None = None
    error: str | None = None
    fingerprint: int | None = field(default=None, repr=False)

    @property
    def prediction(self) -> str | None:
        """The guess, unless a check declined it."""
        return self.guess if self.status == "ok" else None


class ModelSize(NamedTuple):
    """What a reader must take in."""

    conditions: int
    templates: int

    @property
    def total(self) -> int:
        return self.conditions + self.templates


class Model(
    msgspec.Struct,
    frozen=True,
    dict=True,
    eq=False,
    forbid_unknown_fields=True,
    tag_field="kind",
    tag="rules",
):
    """Rules, the features they read, and the checks on their answer.

    Attributes
    ----------
    fixed
        The features that all sizes share; None when the model takes tables only.
    classifier
        The rules in force. ``sizes`` are the best of each size that training found.
    """

    is_readable: ClassVar[bool] = True

    classes: tuple[str, ...]
    fixed: FeatureSet | None
    classifier: Classifier
    checks: Checks
    record: Record
    sizes: tuple[Classifier, ...] = ()

    def __post_init__(self) -> None:
        if not len(set(self.classes)) == len(self.classes) == len(self.record.counts) >= 2:
            raise ValueError("the classes do not match their counts")
        if len(self.sizes) > MAX_SIZES:
            raise ValueError(f"there are more than {MAX_SIZES:,} sizes")
        classes = set(self.classes)
        for classifier in (self.classifier, *self.sizes):
            self._check(classifier, classes)

    def _check(self, classifier: Classifier, classes: set[str]) -> None:
        if classifier.spread.quantiles.shape[1] != len(classes):
            raise ValueError("the quantiles do not match the classes")
        known, templates = set(classifier.spread.names), classifier.templates
        if templates and (self.fixed is None or templates.classes != self.classes):
            raise ValueError("the templates are not those of this model")
        if self.fixed and self.features_of(classifier):  # Which checks that the kinds go together.
            learned = {feature.name for feature in templates.features()} if templates else set()
            known = {name for name in known if name in learned or name in self.fixed.catalogue}
        tree.validate(classifier.rules, features=known, classes=classes)
        needed = {*classifier.rule_features(self.classes), *classifier.familiarity.features}
        labels = {limit.label for limit in classifier.familiarity.ranges}
        if needed - known or labels - classes - {None}:
            raise ValueError("the rules or checks name what the model does not have")

    def __repr__(self) -> str:
        return f"<shapeclf.Model: {len(self.classes)} classes, size {self.size.total}>"

    def features_of(self, classifier: Classifier) -> FeatureSet | None:
        """Every feature that one size of this model can compute."""
        if self.fixed is None or classifier.templates is None:
            return self.fixed
        return FeatureSet((*self.fixed.kinds, classifier.templates), self.fixed.isolation)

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
        named = self.classifier.rule_features(self.classes) + self.classifier.familiarity.features
        return list(dict.fromkeys(named))

    def templates_of(self, classifier: Classifier) -> dict[str, FeatureKind]:
        """The learned templates that some rules use, by name, each with its kind."""
        features = self.features_of(classifier)
        return features.templates_behind(classifier.rule_features(self.classes)) if features else {}

    def size_of(self, classifier: Classifier) -> ModelSize:
        return ModelSize(len(tree.conditions(classifier.rules)), len(self.templates_of(classifier)))

    @property
    def size(self) -> ModelSize:
        return self.size_of(self.classifier)

    def is_in_force(self, classifier: Classifier) -> bool:
        """Whether this is the classifier in force, or its twin among the sizes."""
        ours = self.classifier
        alike = (classifier.rules, classifier.validation) == (ours.rules, ours.validation)
        return alike and self.size_of(classifier) == self.size

    def readable(self) -> "Model":
        """This model, unless it is a network, which is refused."""
        if not self.is_readable:
            raise ShapeclfError(
                "This model is a network, which has no rules to show, edit or explain. "
                "Train a readable one with evolve-rules, or train-hmt without --network."
            )
        return self

    def with_min_confidence(self, least: float) -> "Model":
        """The same model, declining answers under another confidence."""
        if self.classifier.calibration is None:
            raise ShapeclfError(
                "These edited rules were never measured, so they have no confidence. "
                "Load them again with labelled data."
            )
        checks = msgspec.structs.replace(self.checks, min_confidence=least)
        return msgspec.structs.replace(self, checks=checks)

    def decide(self, values: np.ndarray, shapes: Sequence[Shape] = ()) -> list[Prediction]:
        """Apply the rules and checks to ``(rows, names)`` features, perhaps of known shapes."""
        columns = dict(zip(self.names, values.T, strict=True))
        decisions = self.classifier.decide(columns, self.classes, len(values))
        facts = [(shape.span, shape.objects) for shape in shapes] or [(np.inf, 1)] * len(values)
        return [
            Prediction(
                self.checks.status(confidence, is_strange, *fact),
                self.classes[answer],
                confidence if self.classifier.calibration else None,
                line + 1,
                row,
            )
            for row, fact, answer, line, confidence, is_strange in zip(
                values, facts, *(column.tolist() for column in decisions), strict=True
            )
        ]

    def predict_shapes(self, shapes: Sequence[Shape]) -> list[Prediction]:
        """Classify shapes that have been found already."""
        predictions = self.decide(self.features.compute(shapes, self.names), shapes)
        pairs = zip(predictions, shapes, strict=True)
        return [Prediction("blank") if shape.is_flat else one for one, shape in pairs]

    def predict_items(self, items: Iterable[Item], fingerprints: bool = False) -> list[Prediction]:
        """Read and classify a batch; an image that cannot be read gets the status ``error``."""

        def classify(shapes: list[Shape]) -> list[Prediction]:
            predictions = self.predict_shapes(shapes)
            if not fingerprints:
                return predictions
            pairs = zip(predictions, shapes, strict=True)
            return [replace(one, fingerprint=fingerprint(shape.image)) for one, shape in pairs]

        return [
            replace(
                outcome.result or Prediction("error" if outcome.error else "blank"),
                path=outcome.item.path,
                label=outcome.item.label,
                error=outcome.error,
            )
            for outcome in process(items, self.features.isolation, classify)
        ]

    def predict(self, image: Source) -> Prediction:
        """Classify a file, or an array: ``(height, width)``, or with RGB or RGBA channels last.

        An image that cannot be read gets the status ``error``, and raises nothing.
        """
        with single_threaded():
            return self.predict_items([as_item(image)])[0]

    def predict_many(self, images: Images, jobs: int | None = 1) -> list[Prediction]:
        """`predict` files and arrays, a stacked array or a folder; ``jobs=None`` uses all cores."""
        batches = map_batches(self.predict_items, as_items(images), jobs=jobs)
        return list(chain.from_iterable(batches))

    def explain(self, image: Source) -> "Explanation":
        """Why a file or an array gets its answer."""
        from shapeclf.model.explain import explain

        with single_threaded():
            return explain(self.readable(), image)

    def objects(
        self,
        image: Source,
        *,
        min_size: float | None = None,
        split: bool = False,
        gap: float | None = None,
        labels: bool | None = None,
    ) -> "list[ObjectPrediction]":
        """Find and classify each object in a file or an array; see `scenes.predict_objects`."""
        from shapeclf.model.scenes import predict_objects

        with single_threaded():
            return predict_objects(
                self, image, min_size=min_size, split=split, gap=gap, labels=labels
            )

    def rules(self, size: int | None = None) -> str:
        """The rules and templates as editable text: those in force, or of another of the sizes."""
        from shapeclf.train.edit_text import model_text

        return model_text(self.readable(), size)

    def edit(self, text: str, data: str | os.PathLike[str] | None = None) -> "Model":
        """A model with the rules of some text, measured on a labelled folder or table if given."""
        from shapeclf.train.edit_text import edit
        from shapeclf.train.remeasure import remeasure

        edited = edit(self.readable(), text)
        return edited if data is None else remeasure(edited, edited, data, jobs=1).model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, atomically."""
        from shapeclf.model.storage import save

        save(self, path)
