"""The hit-or-miss transform as a layer."""

import math
from typing import Any

import torch
from torch import Tensor

from shapeclf.errors import ShapeclfError
from shapeclf.nn.init import fill, variance_ratio
from shapeclf.nn.sliding import Size, SlidingLayer, check_alpha, check_choice

WEIGHTS = {"dual": ("hit", "miss"), "single": ("weight",), "hit": ("hit",), "miss": ("miss",)}


class HitOrMiss2d(SlidingLayer):
    """``min(window - hit) - max(window + miss)`` over all channels and cells of each window.

    The positional arguments, ``device`` and ``dtype`` are those of `torch.nn.Conv2d`. Elements
    are never flipped. A term with no active cell contributes 0.

    Parameters
    ----------
    bias
        Starts at the value that centres each output, which would otherwise lie far below zero.
        False gives the paper's form, which needs batch normalisation before a ReLU.
    alpha
        None for the hard transform, or the sharpness (0 or more) of the soft one.
    variant
        ``"dual"`` has parameters ``hit`` and ``miss``; ``"hit"`` and ``"miss"`` have that term
        alone. ``"single"`` has ``weight``: cells above 0 are its miss, and the rest, negated,
        its hit.
    non_intersecting
        Give each cell only to the element with the larger weight, and ties to the hit.
    dont_care, threshold
        Drop the cells where no weight exceeds ``threshold``.
    rescale
        Scale a soft output to the variance of the hard one, as the paper does.
    init
        One of `shapeclf.nn.init.INITIALISATIONS`.

    Examples
    --------
    >>> layer = HitOrMiss2d(1, 1, (1, 2), bias=False, non_intersecting=True)
    >>> bright_then_dark = torch.tensor([[[[1.0, 0.0]]]])
    >>> _ = layer.load_state_dict({"hit": bright_then_dark, "miss": 1 - bright_then_dark})
    >>> layer(torch.tensor([[[0.0, 1.0, 0.0, 0.0]]])).tolist()
    [[[-3.0, -1.0, -2.0]]]
    """

    hit: Tensor
    miss: Tensor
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
        alpha: float | None = None,
        variant: str = "dual",
        non_intersecting: bool = False,
        dont_care: bool = False,
        threshold: float = 0.0,
        rescale: bool = True,
        init: str = "paper",
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, padding_mode
        )
        self.alpha, self.variant = check_alpha(alpha), check_choice("variant", variant, (*WEIGHTS,))
        if variant != "dual" and (non_intersecting or dont_care):
            raise ShapeclfError(
                f"non_intersecting and dont_care compare two elements, which variant={variant!r} "
                "does not have; use variant='dual'."
            )
        self.non_intersecting, self.dont_care = non_intersecting, dont_care
        self.threshold, self.rescale, self.init = threshold, rescale, init
        ratio = variance_ratio(None, self.cells) / variance_ratio(self.alpha, self.cells)
        self.gain = math.sqrt(ratio) if rescale else 1.0
        self.create_parameters(WEIGHTS[variant], bias, device=device, dtype=dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new weights and centre the bias on them."""
        variance = 1 / variance_ratio(None, self.cells) - 1
        for name in WEIGHTS[self.variant]:
            fill(getattr(self, name), self.init, variance, signed=self.variant == "single")
        self.centre_bias()

    def elements(self) -> dict[str, Tensor]:
        """Return the ``"hit"`` and ``"miss"`` weights in use, with −∞ at their inactive cells."""
        if self.variant == "single":
            hit, miss = -self.weight, self.weight
            no_hit, no_miss = miss > 0, miss <= 0
        elif self.non_intersecting or self.dont_care:
            hit, miss = self.hit, self.miss
            dropped = (torch.maximum(hit, miss) <= self.threshold) & self.dont_care
            no_hit = dropped | ((hit < miss) & self.non_intersecting)
            no_miss = dropped | ((hit >= miss) & self.non_intersecting)
        else:
            return {name: getattr(self, name) for name in WEIGHTS[self.variant]}
        return {
            "hit": hit.masked_fill(no_hit, -math.inf),
            "miss": miss.masked_fill(no_miss, -math.inf),
        }

    def respond(self, image: Tensor) -> Tensor:
        output = None
        for name, weight in self.elements().items():
            # min(f - h) is -max(-f + h), so both terms are maxima, and both are subtracted.
            signed = -image if name == "hit" else image
            empty = weight.isneginf().flatten(1).all(1)[:, None, None]
            term = self.maximum(signed, weight.masked_fill(empty[:, None], 0), self.alpha, False)
            factor = (~empty).to(term.dtype) * -self.gain
            output = term * factor if output is None else output.addcmul_(term, factor)
        assert output is not None
        return output

    def extra_repr(self) -> str:
        names = "alpha", "variant", "non_intersecting", "dont_care", "threshold", "rescale"
        return ", ".join([super().extra_repr(), *(f"{n}={getattr(self, n)!r}" for n in names)])
