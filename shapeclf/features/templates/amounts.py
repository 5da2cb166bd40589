"""How much of each learned marking there is, as features that rules may name."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from shapeclf.features.base import Feature, Invariances, Mark
from shapeclf.features.learning import Encoder, Examples, LearnedKind
from shapeclf.features.templates.canvas import canvas
from shapeclf.features.templates.descriptor import Descriptor, View
from shapeclf.features.templates.encoders import in_parts
from shapeclf.features.templates.markings import enlarged
from shapeclf.features.templates.metric import unit
from shapeclf.segment.shape import Shape

CIRCLE = np.exp(2j * np.pi * np.arange(13) / 12)
MARKED = 25  # The most places that are drawn as evidence.


class MarkingAmounts(LearnedKind, tag="amounts", frozen=True):
    """A bag of visual words: each fine marking's share of all that are found, in per cent."""

    needs_isolation: ClassVar[bool] = False
    source: ClassVar[str] = "markings"
    is_supervised: ClassVar[bool] = False
    is_family: ClassVar[bool] = False

    views: tuple[View, ...]
    unstretch: bool

    def __post_init__(self) -> None:
        if self.views:
            Descriptor(False, self.unstretch, self.views)  # Checks that the views go together.

    @classmethod
    def fit(cls, examples: Examples, count: int) -> "MarkingAmounts":
        """The markings were learned with their views, so nothing is left to fit."""
        return cls(examples.hyperparameters.views, examples.hyperparameters.unstretch)

    @classmethod
    def possible_names(cls, classes: Sequence[str]) -> list[str]:
        return [f"marking.{number}" for number in range(1, 257)]

    @cached_property
    def _markings(self) -> dict[str, tuple[View, int]]:
        pairs = [(view, index) for view in self.views for index in range(view.texture.count)]
        return {f"marking.{number}": pair for number, pair in enumerate(pairs, 1)}

    @property
    def invariances(self) -> Invariances:
        return Invariances(stretch=self.unstretch)

    @property
    def reads_frame(self) -> bool:
        return any(view.region == "frame" for view in self.views)

    def features(self) -> list[Feature]:
        words = "how much of this learned marking there is {} (per cent)"
        return [
            Feature(name, words.format(view.place), 1, suffix="%", grain=0.5)
            for name, (view, _) in self._markings.items()
        ]

    @property
    def encoder(self) -> Encoder:
        return in_parts(Descriptor(False, self.unstretch, self.views))

    def measure(self, encoded: np.ndarray, names: Sequence[str]) -> np.ndarray:
        amounts = Descriptor(False, self.unstretch, self.views).amounts(encoded)
        wanted = (self._markings[name] for name in names)
        return np.array([amounts[view.name][:, index] for view, index in wanted]).T

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        """`measure`, without matching any bank that the names do not need."""
        wanted, amounts = [self._markings[name] for name in names], {}
        for view in {view for view, _ in wanted}:
            seen = (canvas(shape, view.region, self.unstretch, view.is_colour) for shape in shapes)
            sums = np.array([view.texture.pool(one) for one in seen]).sum(axis=(1, 2, 3))
            amounts[view] = 100 * unit(np.sqrt(sums)) ** 2
        return np.array([amounts[view][:, index] for view, index in wanted], np.float32).T

    def templates_behind(self, names: Collection[str]) -> list[str]:
        return [name for name in self._markings if name in names]

    def picture(self, template: str) -> np.ndarray:
        view, index = self._markings[template]
        return enlarged(view.texture.picture(index))

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        """Circles on the places that vote most for the marking."""
        view, index = self._markings[name]
        seen, layer = canvas(shape, view.region, self.unstretch, view.is_colour), view.texture.layer
        votes = view.texture.votes(seen)[..., index].sum(axis=1)
        best = np.argsort(-votes)[:MARKED]
        rim = np.column_stack([CIRCLE.real, CIRCLE.imag]) * layer.reach
        places = layer.sites.points[best[votes[best] > votes.max() / 3]]
        return [Mark([seen.to_image(place + rim) for place in places])]
