"""Convolution with its sum replaced by soft minima and maxima."""

from typing import Any

import torch
from torch import Tensor

from shapeclf.errors import ShapeclfError
from shapeclf.nn.init import fill, variance_ratio
from shapeclf.nn.sliding import Size, SlidingLayer, check_alpha, check_choice

TERMS = {"gc1": 2, "gc2": 2, "softmin": 1, "softmax": 1}


class GeneralizedConv2d(SlidingLayer):
    """Soft extremes of the ``n`` products ``window * weight``, times ``n``.

    The positional arguments, ``device`` and ``dtype`` are those of `torch.nn.Conv2d`.

    Parameters
    ----------
    alpha
        The sharpness, or a pair with one for each term. At 0 the layer is a convolution (twice
        one, for ``"gc2"``); None takes hard extremes.
    variant
        ``"gc1"`` adds the soft minima over the positive and over the negative part of the
        weight. ``"gc2"`` adds the soft minimum and maximum; ``"softmin"`` and ``"softmax"``
        keep one of them.
    init
        One of `shapeclf.nn.init.INITIALISATIONS`.

    Examples
    --------
    >>> layer = GeneralizedConv2d(1, 1, (1, 3), bias=False, alpha=0, variant="softmax")
    >>> _ = layer.load_state_dict({"weight": torch.ones(1, 1, 1, 3)})
    >>> layer(torch.tensor([[[1.0, 2.0, 3.0]]])).item()
    6.0
    """

    weight: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        alpha: float | tuple[float | None, float | None] | None = 1.0,
        variant: str = "gc2",
        init: str = "paper",
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, padding_mode
        )
        self.variant, self.init = check_choice("variant", variant, (*TERMS,)), init
        alphas = alpha if isinstance(alpha, tuple | list) else [alpha] * TERMS[variant]
        if len(alphas) != TERMS[variant]:
            raise ShapeclfError(
                f"alpha={alpha!r} does not fit the {TERMS[variant]} term(s) of {variant!r}; "
                "give one number."
            )
        self.alphas = tuple(check_alpha(each) for each in alphas)
        self.create_parameters(("weight",), bias, device=device, dtype=dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new weights and centre the bias on them."""
        ratios = sum(variance_ratio(alpha, self.cells) for alpha in self.alphas)
        fill(self.weight, self.init, 2 / (self.cells**2 * ratios))
        self.centre_bias()

    def respond(self, image: Tensor) -> Tensor:
        def softmax(weight: Tensor, term: int) -> Tensor:
            return self.maximum(image, weight, self.alphas[term], True)

        # A soft minimum is minus the soft maximum of the negated products.
        weight = self.weight
        if self.variant == "gc1":
            positive = weight.clamp(min=0)
            return -self.cells * (softmax(-positive, 0) + softmax(positive - weight, 1))
        if self.variant == "gc2":
            return self.cells * (softmax(weight, 1) - softmax(-weight, 0))
        if self.variant == "softmin":
            return -self.cells * softmax(-weight, 0)
        return self.cells * softmax(weight, 0)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, alpha={self.alphas}, variant={self.variant!r}"
