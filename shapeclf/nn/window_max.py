"""The one operation under every layer: a hard or soft maximum over sliding windows.

It is registered as torch operators, so autograd and `torch.compile` treat it as a single step
and keep only tensors the size of its input and output.
"""

from functools import lru_cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from shapeclf.morphology.kernels import window_layout
from shapeclf.nn.backends import cpu, factorised, portable


def window_max(
    image: Tensor,
    weight: Tensor,
    alpha: float | None,
    product: bool,
    stride: tuple[int, int],
    dilation: tuple[int, int],
) -> Tensor:
    """Take the maximum of window plus weight, or window times weight if ``product``.

    Shapes are those of an unpadded `torch.nn.functional.conv2d`. A number ``alpha >= 0`` makes
    it the soft maximum. In a sum, −∞ weights are left out; each element needs one that is not.

    >>> row, zeros = torch.tensor([[[[1.0, 2.0, 3.0]]]]), torch.zeros(1, 1, 1, 3)
    >>> round(window_max(row, zeros, 1.0, False, (1, 1), (1, 1)).item(), 4)
    2.5752
    """
    image, weight = image.contiguous(), weight.contiguous()
    if alpha is None:
        return _hard(image, weight, product, list(stride), list(dilation))[0]
    return _soft(image, weight, alpha, product, list(stride), list(dilation))[0]


def backend_for(device: torch.device) -> ModuleType:
    """Choose the kernels for tensors on ``device``."""
    if device.type == "cuda" and find_spec("triton"):
        from shapeclf.nn.backends import cuda

        return cuda
    return cpu if device.type == "cpu" else portable


@lru_cache(maxsize=64)
def _layout(device: torch.device, *geometry: tuple[int, ...]) -> list[Tensor]:
    return [torch.from_numpy(part.ravel()).to(device) for part in window_layout(*geometry)]


def _flatten(image: Tensor, weight: Tensor, stride: list[int], dilation: list[int]) -> list[Tensor]:
    """Give the images, starts, offsets and weight that the backends take."""
    layout = _layout(image.device, image.shape[1:], weight.shape[2:], (*stride,), (*dilation,))
    return [image.contiguous().flatten(1), *layout, weight.contiguous().flatten(1)]


def _result_shape(image: Tensor, weight: Tensor, stride: list[int], dilation: list[int]) -> Any:
    spans = [dilation[axis] * (weight.shape[axis + 2] - 1) + 1 for axis in (0, 1)]
    sides = [(image.shape[axis + 2] - spans[axis]) // stride[axis] + 1 for axis in (0, 1)]
    return image.shape[0], weight.shape[0], *sides


@torch.library.custom_op("shapeclf::hard_max", mutates_args=())
def _hard(
    image: Tensor, weight: Tensor, product: bool, stride: list[int], dilation: list[int]
) -> tuple[Tensor, Tensor]:
    flat = _flatten(image, weight, stride, dilation)
    peaks, winners = backend_for(image.device).hard(*flat, product)
    shape = _result_shape(image, weight, stride, dilation)
    return peaks.view(shape), winners.view(shape)


@torch.library.custom_op("shapeclf::hard_max_gradient", mutates_args=())
def _hard_gradient(
    image: Tensor,
    weight: Tensor,
    product: bool,
    stride: list[int],
    dilation: list[int],
    winners: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    flat = _flatten(image, weight, stride, dilation)
    given = winners.contiguous().flatten(2), grad.contiguous().flatten(2)
    to_image, to_weight = backend_for(image.device).hard_gradient(*flat, product, *given)
    return to_image.view(image.shape), to_weight.view(weight.shape)


@torch.library.custom_op("shapeclf::soft_max", mutates_args=())
def _soft(
    image: Tensor,
    weight: Tensor,
    alpha: float,
    product: bool,
    stride: list[int],
    dilation: list[int],
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Return the result, its peaks, totals and gaps, and whether convolutions gave it."""
    backend, shape = backend_for(image.device), _result_shape(image, weight, stride, dilation)
    if backend is cpu and not product:
        parts = factorised.soft(image, weight, alpha, stride, dilation, shape)
        if parts:  # Its gradient needs no peaks, so they are left unwritten.
            return parts[0], image.new_empty(shape), parts[1], parts[2], torch.tensor(True)
    parts = backend.soft(*_flatten(image, weight, stride, dilation), alpha, product)
    peaks, totals, gaps = (part.view(shape) for part in parts)
    return peaks + gaps, peaks, totals, gaps, torch.tensor(False)


@torch.library.custom_op("shapeclf::soft_max_gradient", mutates_args=())
def _soft_gradient(
    image: Tensor,
    weight: Tensor,
    alpha: float,
    product: bool,
    stride: list[int],
    dilation: list[int],
    peaks: Tensor,
    totals: Tensor,
    gaps: Tensor,
    by_convolution: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    if by_convolution:
        return factorised.soft_gradient(
            image, weight, alpha, stride, dilation, totals, gaps, grad.contiguous()
        )
    shared = grad / totals
    given = peaks, shared * (1 - alpha * gaps), shared * alpha
    to_image, to_weight = backend_for(image.device).soft_gradient(
        *_flatten(image, weight, stride, dilation),
        alpha,
        product,
        *(part.contiguous().flatten(2) for part in given),
    )
    return to_image.view(image.shape), to_weight.view(weight.shape)


@_hard.register_fake
def _hard_shapes(image: Tensor, weight: Tensor, *options: Any) -> tuple[Tensor, ...]:
    shape = _result_shape(image, weight, *options[-2:])
    return image.new_empty(shape), image.new_empty(shape, dtype=torch.int32)


@_soft.register_fake
def _soft_shapes(image: Tensor, weight: Tensor, *options: Any) -> tuple[Tensor, ...]:
    shape = _result_shape(image, weight, *options[-2:])
    flag = torch.empty((), dtype=torch.bool, device="cpu")
    return *(image.new_empty(shape) for _ in range(4)), flag


def _gradient_shapes(image: Tensor, weight: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    return image.new_empty(image.shape), weight.new_empty(weight.shape)


def _connect(operator: Any, gradient: Any) -> None:
    """Make ``gradient``, given the inputs and spare outputs, the derivative of ``operator``."""

    def remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.options = inputs[2:]
        ctx.save_for_backward(*inputs[:2], *output[1:])
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)

    def backward(ctx: Any, grad: Tensor | None, *unused: Any) -> tuple[Tensor | None, ...]:
        image, weight, *spare = ctx.saved_tensors
        if grad is None:
            return (None,) * (2 + len(ctx.options))
        return *gradient(image, weight, *ctx.options, *spare, grad), *(None for _ in ctx.options)

    gradient.register_fake(_gradient_shapes)
    operator.register_autograd(backward, setup_context=remember)


_connect(_hard, _hard_gradient)
_connect(_soft, _soft_gradient)
