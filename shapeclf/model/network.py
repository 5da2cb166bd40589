"""A mini-VGG network as a kind of feature: the one that needs torch, and cannot be read."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.base import Feature, Invariances, match_name
from shapeclf.features.kinds import register
from shapeclf.features.learning import Encoder, LearnedKind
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

    def __call__(self, shapes: Sequence[Shape]) -> np.ndarray:
        """Stretch whole images to the input's size and channels.

        >>> Architecture((3, 4, 6))([Shape.whole(np.zeros((9, 9), np.uint8))])[0].shape
        (4, 6, 3)
        """
        channels, height, width = self.shape
        images = (shape.image if channels == 3 else shape.cover for shape in shapes)
        small = (cv2.resize(one, (width, height), interpolation=cv2.INTER_AREA) for one in images)
        return np.array([np.dstack([s] * 3) if channels == 3 and s.ndim == 2 else s for s in small])


@register
class Network(LearnedKind, tag="network", frozen=True):
    """A trained network's word on each class, as ``match`` features: 100 is certainty."""

    needs_isolation: ClassVar[bool] = False
    is_family: ClassVar[bool] = False
    is_readable: ClassVar[bool] = False

    classes: tuple[str, ...]
    architecture: Architecture
    weights: dict[str, np.ndarray]

    def __post_init__(self) -> None:
        for array in self.weights.values():
            check_array("weights", array, np.float32, most=1e12)
        if not any(array.shape == (len(self.classes), 512) for array in self.weights.values()):
            raise ValueError("the network's outputs do not match the classes")
        self.module  # noqa: B018 - Checks the weights, and that torch is installed.

    def __str__(self) -> str:
        channels, height, width = self.architecture.shape
        return (
            f"This is {self.architecture}, with {sum(w.size for w in self.weights.values()):,} "
            f"weights and no rules to read. Images are resized to {width}×{height}, in "
            f"{'grey' if channels == 1 else 'colour'}."
        )

    @classmethod
    def of(
        cls, classes: tuple[str, ...], architecture: Architecture, net: "nn.Module"
    ) -> "Network":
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

    @property
    def invariances(self) -> Invariances:
        return Invariances(rotation=0, mirroring=False)

    @property
    def encoder(self) -> Encoder:
        return self.architecture

    def measure(self, encoded: np.ndarray, names: Sequence[str]) -> np.ndarray:
        from shapeclf.nn.training import predict_logits

        logits = predict_logits(self.module, encoded)
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        columns = dict(zip(map(match_name, self.classes), logits.T, strict=True))
        return (100 + POINTS_A_LOGIT * np.array([columns[name] for name in names]).T).round(2)
