"""What a user may decide about hit-or-miss training, beside the options of all training."""

from typing import Any, Literal

import msgspec

from shapeclf.model.network import Layer


class HmtOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The settings of a `shapeclf.train.hmt.HmtTrainer`; ``train-hmt --help`` explains each."""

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

    elements: int | None = None
    element_size: int | None = None

    layer: Layer = "dual"
    non_intersecting: bool = False
    dont_care: bool = False
    device: str | None = None

    @property
    def is_one_layer(self) -> bool:
        return self.network == "one-layer"

    @property
    def schedule(self) -> dict[str, Any]:
        """The fields of the training recipe that were given."""
        names = ("epochs", "patience", "batch_size", "rate", "element_rate")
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


ISOLATING = ("isolate", "polarity", "keep", "fill_holes", "rotate", "mirror", "unstretch")
ONE_LAYER = ("elements", "element_size", *ISOLATING)
MINI_VGG = ("layer", "non_intersecting", "dont_care", "device")
