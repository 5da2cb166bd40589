"""What a kind of feature that is learned provides, and what it may learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import msgspec
import numpy as np

from shapeclf.features.base import FeatureKind, match_name
from shapeclf.features.templates.descriptor import View
from shapeclf.segment.shape import Shape

Encoder = Callable[[Sequence[Shape]], np.ndarray]
"""Gives the row that a kind reads of each shape. Training runs equal encoders once an image."""


class Joined(msgspec.Struct, frozen=True):
    """Encoders side by side, each of which training caches by itself."""

    parts: tuple[Encoder, ...]

    def __call__(self, shapes: Sequence[Shape]) -> np.ndarray:
        return np.hstack([part(shapes) for part in self.parts])


class Hyperparameters(NamedTuple):
    """What is chosen on validation before any kind is fitted.

    Templates read the ``outline`` and some ``views`` of markings. With ``jittered``, they also
    learn from a slightly distorted copy of each image. Rules leave the ``avoided`` features alone.
    ``fine_margins`` is how much the outline's bends weigh, from 0 to 2.
    """

    fill_holes: bool = False
    unstretch: bool = False
    rotate: bool = True
    mirror: bool = True
    fine_margins: int = 0
    outline: bool = True
    views: tuple[View, ...] = ()
    jittered: bool = False
    is_trial: bool = False
    avoided: tuple[str, ...] = ()

    @property
    def reads_frame_alone(self) -> bool:
        """Whether nothing needs isolating."""
        return not self.outline and all(view.region == "frame" for view in self.views)


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled images to fit a kind on.

    Attributes
    ----------
    labels
        Each image's index into ``classes``.
    encode
        Gives an encoder's row for each image.
    read
        Gives the shape of one image by its place, which costs reading its file again.
    fingerprints
        A hash of each image.
    stopping
        How many images at the end are only for early stopping.
    run
        0 for the model itself, and from 1 for the runs that measure its accuracy.
    """

    classes: tuple[str, ...]
    labels: np.ndarray
    hyperparameters: Hyperparameters
    seed: int
    encode: Callable[[Encoder], np.ndarray]
    read: Callable[[int], Shape | None]
    fingerprints: np.ndarray
    stopping: int = 0
    run: int = 0


class Learner(Protocol):
    """What fits a kind: the class of a `LearnedKind`, or an object with settings of its own."""

    @property
    def is_supervised(self) -> bool: ...
    @property
    def is_posed(self) -> bool: ...
    def encoders(self, chosen: Hyperparameters) -> Sequence[Encoder]: ...
    def template_counts(self, classes: int, images: int, max_size: int) -> list[int]: ...
    def fit(self, examples: Examples, count: int) -> "LearnedKind": ...


class LearnedKind(FeatureKind, frozen=True):
    """A kind that is fitted to labelled images. A subclass defines `fit`, `encoder` and `measure`.

    Attributes
    ----------
    is_supervised
        Whether its values depend on the labels. If so, rules are evolved on values from fits that
        left each image out, and its features' names may depend on the classes alone.
    is_posed
        Whether `fit` reads the hyperparameters, which are otherwise not worth choosing.
    is_family
        Whether ``--features`` offers it by its tag.
    """

    is_supervised: ClassVar[bool] = True
    is_posed: ClassVar[bool] = False
    is_family: ClassVar[bool] = True

    @classmethod
    def fit(cls, examples: Examples, count: int) -> "LearnedKind":
        """Learn up to ``count`` templates; that is 0 for a kind without `template_counts`."""
        raise NotImplementedError

    @classmethod
    def template_counts(cls, classes: int, images: int, max_size: int) -> list[int]:
        """The sizes that validation chooses among, rising. Such a kind gives ``match`` features."""
        return []

    @classmethod
    def encoders(cls, chosen: Hyperparameters) -> Sequence[Encoder]:
        """The encoders that `fit` will ask for, so that all can run in one pass."""
        return ()

    @classmethod
    def possible_names(cls, classes: Sequence[str]) -> list[str]:
        """The names that its features may get, against which exclusions are checked."""
        return [match_name(label) for label in classes]

    @property
    def encoder(self) -> Encoder:
        raise NotImplementedError

    def measure(self, encoded: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """`compute`, for shapes that have been through `encoder`."""
        raise NotImplementedError

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        return self.measure(self.encoder(shapes), names)

    def with_pictures(self, examples: Examples) -> "LearnedKind":
        """Add what only `picture` needs. This is called just for the fits that are stored."""
        return self


def template_names(classes: Sequence[str], labels: np.ndarray) -> tuple[str, ...]:
    """Name templates after their classes, which are in rising order.

    >>> template_names(["nut", "bolt"], np.array([0, 0, 1]))
    ('nut.1', 'nut.2', 'bolt.1')
    """
    numbers = np.arange(len(labels)) - np.searchsorted(labels, labels) + 1
    return tuple(f"{classes[c]}.{n}" for c, n in zip(labels, numbers, strict=True))
