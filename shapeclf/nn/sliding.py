"""What every layer shares with `torch.nn.Conv2d`: geometry, padding, groups, bias and types."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from shapeclf.errors import ShapeclfError
from shapeclf.nn.window_max import window_max

Size = int | tuple[int, int]
PADDING_MODES = ("zeros", "replicate", "reflect", "circular")
BIAS_PROBES = 64


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    """Return ``value`` if it is one of ``choices``."""
    if value not in choices:
        raise ShapeclfError(f"{name}={value!r} is unknown; use one of {', '.join(choices)}.")
    return value


def check_alpha(alpha: float | None) -> float | None:
    """Return ``alpha`` as a float, or None for the hard maximum."""
    if alpha is None or alpha == math.inf:
        return None
    if not alpha >= 0:
        raise ShapeclfError(f"alpha={alpha!r} must be 0 or more, or None for the hard form.")
    return float(alpha)


def _pair(name: str, value: Size, least: int = 1) -> tuple[int, int]:
    pair = tuple(value) if isinstance(value, tuple | list) else (value, value)
    if len(pair) != 2 or any(side != int(side) or side < least for side in pair):
        raise ShapeclfError(f"{name}={value!r} must be one or two whole numbers, {least} or more.")
    return int(pair[0]), int(pair[1])


class SlidingLayer(nn.Module):
    """Base of the layers. A subclass makes its weights and defines `respond`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size,
        padding: Size | str,
        dilation: Size,
        groups: int,
        padding_mode: str,
    ) -> None:
        super().__init__()
        if (
            min(in_channels, out_channels, groups) < 1
            or in_channels % groups + out_channels % groups
        ):
            raise ShapeclfError(
                f"in_channels={in_channels} and out_channels={out_channels} must be positive "
                f"multiples of groups={groups}."
            )
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = _pair("kernel_size", kernel_size)
        self.stride, self.dilation = _pair("stride", stride), _pair("dilation", dilation)
        self.padding = padding if isinstance(padding, str) else _pair("padding", padding, 0)
        self.padding_mode = check_choice("padding_mode", padding_mode, PADDING_MODES)
        self.cells = in_channels // groups * math.prod(self.kernel_size)
        self.span = [self.dilation[axis] * (self.kernel_size[axis] - 1) + 1 for axis in (0, 1)]
        self.margins = self._margins()

    def _margins(self) -> list[int]:
        """Padding on the left, right, top and bottom."""
        if not isinstance(self.padding, str):
            return [self.padding[1]] * 2 + [self.padding[0]] * 2
        if check_choice("padding", self.padding, ("valid", "same")) == "valid":
            return [0] * 4
        if self.stride != (1, 1):
            raise ShapeclfError(f"padding='same' needs stride 1, not {self.stride}; give a number.")
        return [margin for side in self.span[::-1] for margin in ((side - 1) // 2, side // 2)]

    def create_parameters(self, names: tuple[str, ...], bias: bool, **placement: Any) -> None:
        """Register unfilled weights called ``names``, shaped like a convolution's, and the bias."""
        shape = self.out_channels, self.in_channels // self.groups, *self.kernel_size
        self.weight_names = names  # A replica in DataParallel lists no parameters.
        for name in names:
            self.register_parameter(name, nn.Parameter(torch.empty(shape, **placement)))
        self.bias = nn.Parameter(torch.empty(self.out_channels, **placement)) if bias else None

    @torch.no_grad()
    def centre_bias(self) -> None:
        """Set the bias so that each output averages zero on standard normal input."""
        if self.bias is not None:
            kind = torch.promote_types(self.bias.dtype, torch.float32)
            shape = BIAS_PROBES, self.in_channels, *self.span
            probes = torch.randn(shape, dtype=kind, device=self.bias.device)
            self.bias.copy_(-self.respond(probes).mean((0, 2, 3)))

    def respond(self, image: Tensor) -> Tensor:
        """Apply the layer, without bias, to a padded float32 or float64 batch."""
        raise NotImplementedError

    def maximum(self, image: Tensor, weight: Tensor, alpha: float | None, product: bool) -> Tensor:
        """Apply `window_max` to each group of channels."""
        options = alpha, product, self.stride, self.dilation
        weight = weight.to(image.dtype)
        if self.groups == 1:
            return window_max(image, weight, *options)
        groups = zip(image.chunk(self.groups, 1), weight.chunk(self.groups), strict=True)
        return torch.cat([window_max(part, its, *options) for part, its in groups], 1)

    def forward(self, input: Tensor) -> Tensor:
        """Map ``([batch,] in_channels, height, width)`` to ``([batch,] out_channels, ...)``."""
        self._check_input(input)
        kind = torch.promote_types(input.dtype, getattr(self, self.weight_names[0]).dtype)
        image = input.to(torch.promote_types(kind, torch.float32))  # Half precision overflows.
        image = image if input.dim() == 4 else image[None]
        if any(self.margins):
            mode = "constant" if self.padding_mode == "zeros" else self.padding_mode
            image = pad(image, self.margins, mode)
        output = self.respond(image)
        if self.bias is not None:
            output += self.bias[:, None, None]
        return (output if input.dim() == 4 else output[0]).to(kind)

    def _check_input(self, input: Tensor) -> None:
        if input.dim() not in (3, 4) or input.shape[-3] != self.in_channels:
            raise ShapeclfError(
                f"The input has shape {tuple(input.shape)}; this layer takes "
                f"([batch,] {self.in_channels}, height, width)."
            )
        height, width = input.shape[-2:]
        if height + sum(self.margins[2:]) < self.span[0] or (
            width + sum(self.margins[:2]) < self.span[1]
        ):
            raise ShapeclfError(
                f"The {height}×{width} input is smaller than the {self.span[0]}×{self.span[1]} "
                "window; add padding or use a smaller kernel."
            )

    def extra_repr(self) -> str:
        names = "kernel_size", "stride", "padding", "dilation", "groups", "padding_mode"
        options = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{self.in_channels}, {self.out_channels}, {options}, bias={self.bias is not None}"
