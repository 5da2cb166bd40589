"""The soft maximum of window plus weight as convolutions, since exp(f + w) = exp(f)·exp(w).

Both factors are shifted to peak at 1, so nothing overflows. Where the best cell of some window
lies so far below those peaks that its term would underflow, `soft` declines.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d

from shapeclf._util.jit import kernel
from shapeclf.morphology.kernels import LOG2_E, Array
from shapeclf.morphology.simd import exp2
from shapeclf.nn.backends.cpu import run_kernel, share_batch

SMALLEST_TOTAL = 1e-22  # Terms lost to float32 underflow stay far below its rounding of this.
PART = 2**18  # Input numbers for a thread at a time; larger temporaries cost page faults.
WIDEST_RANGE = 5000.0  # Of alpha times the input: the gradient's tilt must not underflow.

_nnpack_flag = threading.Lock()  # All threads share it.


@contextmanager
def _exact_convolutions() -> Iterator[None]:
    """Half precision, and NNPACK's Winograd transform, would drown the small totals."""
    with (
        _nnpack_flag,
        torch.autocast("cpu", enabled=False),
        torch.backends.nnpack.flags(enabled=False),
    ):
        yield


@kernel()
def _image_factors(x: Array, top: Array, rate: float, exp_x: Array, x_exp_x: Array) -> None:
    rate = x.dtype.type(rate)
    for b in range(len(x)):
        for i in range(x.shape[1]):
            below = x[b, i] - top[b, 0]
            factor = exp2(below * rate)
            exp_x[b, i], x_exp_x[b, i] = factor, below * factor


@kernel()
def _tilt_image(x: Array, top: Array, rate: float, tilt: float, up: Array, down: Array) -> None:
    rate, tilt = x.dtype.type(rate), x.dtype.type(tilt)
    for b in range(len(x)):
        for i in range(x.shape[1]):
            power = (x[b, i] - top[b, 0]) * rate
            plain, by = exp2(power), exp2(power * tilt)
            up[b, i], down[b, i] = plain * by, plain / by


@kernel()
def _tilt_grad(
    grad: Array, totals: Array, gaps: Array, rate: float, up: Array, down: Array
) -> None:
    rate = grad.dtype.type(rate)
    for b in range(len(grad)):
        for i in range(grad.shape[1]):
            plain, by = grad[b, i] / totals[b, i], exp2(gaps[b, i] * rate)
            up[b, i], down[b, i] = plain / by, plain * by


def _make_pair(fill: Callable[..., None], *given: Any) -> tuple[Tensor, Tensor]:
    """Run one of the kernels above: one pass over memory where torch would make several."""
    pair = torch.empty_like(given[0]), torch.empty_like(given[0])

    def work(part: slice) -> None:
        run_kernel(fill, *(a[part].flatten(1) if torch.is_tensor(a) else a for a in given + pair))

    share_batch(work, len(given[0]))
    return pair


def _top(values: Tensor) -> Tensor:
    return values.amax((1, 2, 3), keepdim=True)


def _weight_factor(weight: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Return the shifted weight and its exponential, both 0 where don't-care."""
    ignored = weight.isneginf()
    w = (weight - _top(weight)).masked_fill_(ignored, 0)
    return w, (alpha * w).exp_().masked_fill_(ignored, 0)


def _parts(image: Tensor, weight: Tensor) -> list[slice]:
    count = torch.get_num_threads() * max(1, max(PART, weight.numel()) // image[0].numel())
    return [slice(start, start + count) for start in range(0, len(image), count)]


def soft(
    image: Tensor,
    weight: Tensor,
    alpha: float,
    stride: list[int],
    dilation: list[int],
    shape: tuple[int, ...],
) -> list[Tensor] | None:
    """Return the soft maximum and its totals and gaps, or None if they would be inaccurate."""
    w, exp_w = _weight_factor(weight, alpha)
    if not len(image):
        return None
    top = _top(image)
    if not alpha * torch.maximum(top.max() - image.amin(), -w.amin()) < WIDEST_RANGE:
        return None
    w_exp_w, totals, gaps = w * exp_w, image.new_empty(shape), image.new_empty(shape)
    options = None, stride, 0, dilation
    with _exact_convolutions():
        for part in _parts(image, weight):
            exp_x, x_exp_x = _make_pair(_image_factors, image[part], top[part], alpha * LOG2_E)
            totals[part] = conv2d(exp_x, exp_w, *options)
            if not totals[part].amin() > SMALLEST_TOTAL:
                return None
            moments = conv2d(exp_x, w_exp_w, *options).add_(conv2d(x_exp_x, exp_w, *options))
            torch.div(moments, totals[part], out=gaps[part])
    return [gaps + (top + _top(weight).transpose(0, 1)), totals, gaps]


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
    tilt, rate = torch.finfo(image.dtype).eps ** (1 / 3), alpha * LOG2_E
    w, exp_w = _weight_factor(weight, alpha)
    by = (tilt * alpha * w).exp_()
    w_up, w_down = exp_w * by * (0.5 + 0.5 / tilt), exp_w / by * (0.5 - 0.5 / tilt)
    to_image, to_weight = torch.empty_like(image), torch.zeros_like(weight)
    options = None, stride, [0, 0], dilation, False, [0, 0], 1, [True, True, False]
    with _exact_convolutions():
        for part in _parts(image, weight):
            x_up, x_down = _make_pair(_tilt_image, image[part], _top(image[part]), rate, tilt)
            g_up, g_down = _make_pair(_tilt_grad, grad[part], totals[part], gaps[part], rate * tilt)
            up = torch.ops.aten.convolution_backward(g_up, x_up, w_up, *options)
            down = torch.ops.aten.convolution_backward(g_down, x_down, w_down, *options)
            torch.addcmul(up[0].mul_(x_up), down[0], x_down, out=to_image[part])
            to_weight += up[1].mul_(w_up).addcmul_(down[1], w_down)
    return to_image, to_weight
