"""The paper's small VGG network, over any of the layers."""

from typing import Any

from torch import nn

from shapeclf.errors import ShapeclfError
from shapeclf.nn.generalized import GeneralizedConv2d
from shapeclf.nn.hit_or_miss import HitOrMiss2d
from shapeclf.nn.sliding import check_choice


def _convolution(*arguments: Any, **options: Any) -> nn.Module:
    layer = nn.Conv2d(*arguments, **options)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return layer


LAYERS: dict[str, Any] = {
    "hit-or-miss": HitOrMiss2d,
    "generalized": GeneralizedConv2d,
    "convolution": _convolution,
}


class MiniVGG(nn.Sequential):
    """Two pairs of 3×3 blocks, each pair pooled, then two dense layers. It returns logits.

    Parameters
    ----------
    shape
        ``(channels, height, width)`` of the input.
    classes
        How many logits to give.
    layer, **options
        A name in `LAYERS`, and that layer's keyword options.
    dropout
        The rate before the last layer; half of it follows each pooling.

    Examples
    --------
    >>> import torch
    >>> network = MiniVGG((1, 8, 8), 3, "hit-or-miss", alpha=1.0)
    >>> network(torch.rand(2, 1, 8, 8)).shape
    torch.Size([2, 3])
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        classes: int,
        layer: str = "hit-or-miss",
        *,
        dropout: float = 0.5,
        **options: Any,
    ) -> None:
        make = LAYERS[check_choice("layer", layer, (*LAYERS,))]
        channels, height, width = shape
        if min(height, width) < 4:
            raise ShapeclfError(
                f"Mini-VGG pools twice, so needs 4×4 or more, not {height}×{width}."
            )

        def block(inputs: int, outputs: int) -> list[nn.Module]:
            operator = make(inputs, outputs, 3, padding=1, bias=False, **options)
            return [operator, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]

        def stage(inputs: int, outputs: int) -> list[nn.Module]:
            blocks = block(inputs, outputs) + block(outputs, outputs)
            return [*blocks, nn.MaxPool2d(2), nn.Dropout(dropout / 2)]

        super().__init__(
            *stage(channels, 32),
            *stage(32, 64),
            nn.Flatten(),
            nn.Linear(64 * (height // 4) * (width // 4), 512),
            nn.BatchNorm1d(512),
            nn.ReLU(inplace=True),
            nn.Dropout(dropout),
            nn.Linear(512, classes),
        )
