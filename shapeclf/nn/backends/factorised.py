"""The soft maximum of window plus weight as convolutions, since exp(f + w) = exp(f)·exp(w).

Both factors are shifted to peak at 1, so nothing overflows. Where the best cell of some window
lies so far below those peaks that its term would underflow, `soft` declines.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn.functional import conv2d

SMALLEST_TOTAL = 1e-22  # Terms lost to float32 underflow stay far below its rounding of this.
WIDEST_RANGE = 5000.0  # Of alpha times the input: the gradient's tilt must not underflow.


@contextmanager
def _exact_convolutions() -> Iterator[None]:
    """Half precision, and NNPACK's Winograd transform, would drown the small totals."""
    with torch.autocast("cpu", enabled=False), torch.backends.nnpack.flags(enabled=False):
        yield


def _from_top(values: Tensor) -> tuple[Tensor, Tensor]:
    top = values.amax((1, 2, 3), keepdim=True)
    return values - top, top


def _weight_factor(weight: Tensor, alpha: float) -> tuple[Tensor, Tensor, Tensor]:
    """Return the shifted weight and its exponential (both 0 where don't-care), and the shift."""
    ignored = weight.isneginf()
    w, top = _from_top(weight)
    w.masked_fill_(ignored, 0)
    return w, (alpha * w).exp_().masked_fill_(ignored, 0), top


def soft(
    image: Tensor, weight: Tensor, alpha: float, stride: list[int], dilation: list[int]
) -> list[Tensor] | None:
    """Return bounds (in place of peaks), totals and gaps, or None if they would be inaccurate."""
    x, x_top = _from_top(image)
    w, exp_w, w_top = _weight_factor(weight, alpha)
    if not x.numel() or not alpha * -min(x.min(), w.min()) < WIDEST_RANGE:
        return None
    exp_x = (alpha * x).exp_()
    with _exact_convolutions():
        totals = conv2d(exp_x, exp_w, None, stride, 0, dilation)
        if not totals.min() > SMALLEST_TOTAL:
            return None
        gaps = conv2d(exp_x, w * exp_w, None, stride, 0, dilation)
        gaps += conv2d(x.mul_(exp_x), exp_w, None, stride, 0, dilation)
    return [(x_top + w_top.transpose(0, 1)).expand_as(totals), totals, gaps.div_(totals)]


def soft_gradient(
    image: Tensor,
    weight: Tensor,
    alpha: float,
    stride: list[int],
    dilation: list[int],
    totals: Tensor,
    gaps: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `soft` for the image and the weight.

    The derivative at a cell is its share times ``1 + u``, where ``u = alpha * (z - result)``.
    Expanding ``u`` takes three backward convolutions; ``cosh(t u) + sinh(t u) / t`` takes two,
    because it is a sum of two exponentials that factorise. The tilt ``t`` balances that
    approximation against rounding: errors are about 1e-4 in float32 and 1e-9 in float64.
    """
    tilt = torch.finfo(image.dtype).eps ** (1 / 3)
    x, _ = _from_top(image)
    w, exp_w, _ = _weight_factor(weight, alpha)
    tilts = (tilt * alpha * x).exp_(), (tilt * alpha * w).exp_(), (-tilt * alpha * gaps).exp_()
    plain = x.mul_(alpha).exp_(), exp_w, grad / totals
    up = [factor * by for factor, by in zip(plain, tilts, strict=True)]
    down = [factor.div_(by) for factor, by in zip(plain, tilts, strict=True)]

    def backward(x: Tensor, w: Tensor, g: Tensor, part: float) -> tuple[Tensor, Tensor]:
        w = w * part
        to_x, to_w, _ = torch.ops.aten.convolution_backward(
            g, x, w, None, stride, [0, 0], dilation, False, [0, 0], 1, [True, True, False]
        )
        return to_x, to_w * w

    with _exact_convolutions():
        up_x, up_w = backward(up[0], up[1], up[2], 0.5 + 0.5 / tilt)
        down_x, down_w = backward(down[0], down[1], down[2], 0.5 - 0.5 / tilt)
    return up_x.mul_(up[0]).addcmul_(down_x, down[0]), up_w + down_w
