"""What a user may decide about hit-or-miss training. Whatever is None is chosen for them."""

from typing import Any, Literal

import msgspec

from shapeclf.model.network import Layer
from shapeclf.segment.foreground import Polarity
from shapeclf.train.options import Options


class HmtOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The settings of `shapeclf.train.train_hmt.train_hmt`; ``train-hmt --help`` explains each."""

    network: Literal["one-layer", "mini-vgg"] = "one-layer"
    alpha: float | None = None
    hard: bool = False
    image_size: int | None = None
    epochs: int | None = None
    patience: int | None = None
    batch_size: int | None = None
    rate: float | None = None
    element_rate: float | None = None
    minutes: float | None = None
    min_confidence: float = 0.5
    seed: int = 0

    elements: int | None = None
    element_size: int | None = None
    isolate: bool = True
    polarity: Polarity = "auto"
    keep: Literal["auto", "main", "all"] = "auto"
    fill_holes: bool | None = None
    rotate: bool | None = None
    mirror: bool | None = None
    unstretch: bool | None = None

    layer: Layer = "dual"
    non_intersecting: bool = False
    dont_care: bool = False
    device: str | None = None

    @property
    def is_one_layer(self) -> bool:
        return self.network == "one-layer"

    @property
    def seeing(self) -> Options:
        """The settings that it shares with evolving rules: how shapes are found and posed."""
        shared = {name: getattr(self, name) for name in SEEING if name != "isolate"}
        isolate = self.isolate and self.is_one_layer
        return Options(("templates",), isolate, seed=self.seed, **shared)

    @property
    def schedule(self) -> dict[str, Any]:
        """The fields of the training recipe that were given."""
        names = ("epochs", "patience", "batch_size", "rate", "element_rate", "seed")
        given = {name: getattr(self, name) for name in names}
        given["budget"] = self.minutes and 60 * self.minutes
        return {name: value for name, value in given.items() if value is not None}

    @property
    def foreign(self) -> tuple[str, ...]:
        """The settings that belong to the other kind of network."""
        return MINI_VGG if self.is_one_layer else ONE_LAYER

    def sharpness(self, usual: float) -> float | None:
        """The layer's alpha."""
        return None if self.hard else usual if self.alpha is None else self.alpha


SEEING = ("isolate", "polarity", "keep", "fill_holes", "rotate", "mirror", "unstretch")
ONE_LAYER = ("elements", "element_size", *SEEING)
MINI_VGG = ("layer", "non_intersecting", "dont_care", "device")
