"""A mini-VGG network as a model: the one kind that needs torch, and has no rules to read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.base import Feature, FeatureKind, match_name
from shapeclf.features.kinds import FeatureSet
from shapeclf.model.classifier import Classifier
from shapeclf.model.model import Model, Prediction
from shapeclf.rules.tree import RuleList
from shapeclf.segment.shape import Shape

if TYPE_CHECKING:
    from torch import nn

MAX_SIDE = 128
POINTS_A_LOGIT = 5  # The lead in matches that confidence takes for one unit of evidence.
Layer = Literal[
    "dual", "single", "hit", "miss", "gc1", "gc2", "softmin", "softmax", "convolution"
]  # fmt: skip


class Architecture(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Mini-VGG over one kind of layer, for input of ``shape``: channels, height and width."""

    shape: tuple[int, int, int]
    layer: Layer = "dual"
    alpha: float | None = None
    non_intersecting: bool = False
    dont_care: bool = False

    def __post_init__(self) -> None:
        if self.shape[0] not in (1, 3) or not all(4 <= n <= MAX_SIDE for n in self.shape[1:]):
            raise ValueError(f"the network's input has the shape {self.shape}")

    def __str__(self) -> str:
        if self.layer == "convolution":
            return "mini-VGG over convolutions"
        sharpness = "hard" if self.alpha is None else f"soft (alpha {self.alpha:g})"
        family = "hit-or-miss" if self._is_hit_or_miss else "generalised convolution"
        return f"mini-VGG over {sharpness} {self.layer} {family} layers"

    @property
    def _is_hit_or_miss(self) -> bool:
        return self.layer in ("dual", "single", "hit", "miss")

    def build(self, classes: int) -> "nn.Module":
        """An untrained network."""
        from shapeclf.nn import MiniVGG

        if self.layer == "convolution":
            return MiniVGG(self.shape, classes, "convolution")
        options: dict[str, Any] = {"variant": self.layer, "alpha": self.alpha}
        if not self._is_hit_or_miss:
            return MiniVGG(self.shape, classes, "generalized", **options)
        options |= {"non_intersecting": self.non_intersecting, "dont_care": self.dont_care}
        return MiniVGG(self.shape, classes, "hit-or-miss", **options)

    def inputs(self, shapes: Sequence[Shape]) -> list[np.ndarray]:
        """Stretch whole images to the input's size and channels.

        >>> Architecture((3, 4, 6)).inputs([Shape.whole(np.zeros((9, 9), np.uint8))])[0].shape
        (4, 6, 3)
        """
        channels, height, width = self.shape
        images = (shape.image if channels == 3 else shape.cover for shape in shapes)
        small = (cv2.resize(one, (width, height), interpolation=cv2.INTER_AREA) for one in images)
        return [np.dstack([one] * 3) if channels == 3 and one.ndim == 2 else one for one in small]


class Outputs(FeatureKind, tag="network", frozen=True):
    """A trained network's word on each class, as ``match`` features: 100 is certainty."""

    needs_isolation: ClassVar[bool] = False

    classes: tuple[str, ...]
    architecture: Architecture
    weights: dict[str, np.ndarray]

    def __post_init__(self) -> None:
        for array in self.weights.values():
            check_array("weights", array, np.float32, most=1e12)
        if not any(array.shape == (len(self.classes), 512) for array in self.weights.values()):
            raise ValueError("the network's outputs do not match the classes")

    @classmethod
    def of(
        cls, classes: tuple[str, ...], architecture: Architecture, net: "nn.Module"
    ) -> "Outputs":
        """Keep a trained network's weights."""
        state = net.state_dict().items()
        return cls(classes, architecture, {k: v.numpy() for k, v in state if v.is_floating_point()})

    @cached_property
    def module(self) -> "nn.Module":
        """The network itself. Weights that do not fit it raise an error."""
        from shapeclf.nn.training import restore

        return restore(lambda: self.architecture.build(len(self.classes)), self.weights)

    def features(self) -> list[Feature]:
        words = "the network's output for {}"
        return [Feature(match_name(c), words.format(c), unit="match") for c in self.classes]

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        return self.measure(self.architecture.inputs(shapes), names)

    def measure(self, inputs: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
        """`compute`, for images that have the input's size already."""
        from shapeclf.nn.training import predict_logits

        logits = predict_logits(self.module, np.array(inputs))
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        columns = dict(zip(map(match_name, self.classes), logits.T, strict=True))
        return (100 + POINTS_A_LOGIT * np.array([columns[name] for name in names]).T).round(2)


class Network(Model, frozen=True, kw_only=True, tag="network"):
    """A model whose guess is the highest of a network's ``outputs`` for the whole image."""

    is_readable: ClassVar[bool] = False

    outputs: Outputs

    def _check(self, classifier: Classifier, classes: set[str]) -> None:
        is_bare = classifier.rules == RuleList((), None) and not classifier.familiarity.ranges
        if not is_bare or classifier.templates or self.sizes or self.fixed is None:
            raise ValueError("a network has no rules, templates or sizes")
        if self.outputs.classes != self.classes:
            raise ValueError("the network is not that of this model")

    def __repr__(self) -> str:
        return f"<shapeclf.Model: {len(self.classes)} classes, {self.outputs.architecture}>"

    def features_of(self, classifier: Classifier) -> FeatureSet:
        return FeatureSet((self.outputs,))  # type: ignore[arg-type]  # It is never stored.

    def decide(self, values: np.ndarray, shapes: Sequence[Shape] = ()) -> list[Prediction]:
        return [replace(one, rule=None) for one in super().decide(values, shapes)]
