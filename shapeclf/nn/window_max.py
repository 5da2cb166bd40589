"""The one operation under every layer: a hard or soft maximum over sliding windows.

It is registered as torch operators, so autograd and `torch.compile` treat it as a single step
and keep only tensors the size of its input and output.
"""

import os
import shutil
import warnings
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from shapeclf.errors import ShapeclfError
from shapeclf.morphology.kernels import window_layout
from shapeclf.nn.backends import cpu, factorised, portable

LEAST_CAPABILITY = (7, 0)  # Older cards lack the atomic additions of the gradients.

_failed: set[torch.device] = set()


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
        return _hard_step(image, weight, product, list(stride), list(dilation))[0]
    return _soft_step(image, weight, alpha, product, list(stride), list(dilation))[0]


def backend_for(device: torch.device) -> ModuleType:
    """Choose the kernels for tensors on ``device``."""
    if device.type == "cuda" and device not in _failed and _suits_triton(device):
        from shapeclf.nn.backends import cuda

        return cuda
    return cpu if device.type == "cpu" else portable


@cache
def _suits_triton(device: torch.device) -> bool:
    """Triton also needs a C compiler, with which it builds its launcher."""
    compilers = filter(None, (os.environ.get("CC"), "gcc", "clang"))
    if not find_spec("triton") or not any(map(shutil.which, compilers)):
        return False
    return torch.cuda.get_device_capability(device) >= LEAST_CAPABILITY


def _run(name: str, device: torch.device, *arguments: Any) -> Any:
    """Call a function of the backend. Where Triton fails, plain torch takes over for good."""
    backend = backend_for(device)
    try:
        return getattr(backend, name)(*arguments)
    except Exception as error:  # Building a kernel may fail in any of several tools.
        if (
            device.type != "cuda"
            or backend is portable
            or isinstance(error, torch.OutOfMemoryError)
        ):
            raise
        _failed.add(device)
        warnings.warn(f"Triton failed on {device}; using plain torch: {error}", stacklevel=2)
    return getattr(portable, name)(*arguments)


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
    peaks, winners = _run("hard", image.device, *flat, product)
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
    to_image, to_weight = _run("hard_gradient", image.device, *flat, product, *given)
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
        if parts:  # Its gradient needs no peaks, so zeros stand in.
            return parts[0], image.new_zeros(shape), parts[1], parts[2], torch.tensor(True)
    parts = _run("soft", image.device, *_flatten(image, weight, stride, dilation), alpha, product)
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
    to_image, to_weight = _run(
        "soft_gradient",
        image.device,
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


class _LastDerivative(torch.autograd.Function):
    """Runs a gradient operator, and refuses to be differentiated in its turn."""

    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: Any, *inputs: Any) -> Any:
        return gradient(*inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise ShapeclfError("These layers have first derivatives only.")


def _connect(operator: Any, gradient: Any) -> Callable[..., tuple[Tensor, ...]]:
    """Make ``gradient``, given the inputs and spare outputs, the derivative of ``operator``.

    What is returned also serves `torch.func`, and refuses forward-mode derivatives, for which
    the bare operator would give zeros.
    """

    class Step(torch.autograd.Function):
        generate_vmap_rule = True

        @staticmethod
        def forward(*inputs: Any) -> Any:
            return operator(*inputs)

        @staticmethod
        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
            ctx.options = inputs[2:]
            ctx.save_for_backward(*inputs[:2], *output[1:])
            ctx.mark_non_differentiable(*output[1:])
            ctx.set_materialize_grads(False)

        @staticmethod
        def backward(ctx: Any, grad: Tensor | None, *unused: Any) -> tuple[Tensor | None, ...]:
            image, weight, *spare = ctx.saved_tensors
            if grad is None:
                return (None,) * (2 + len(ctx.options))
            given = gradient, image, weight, *ctx.options, *spare, grad
            return *_LastDerivative.apply(*given), *(None for _ in ctx.options)

    def step(*inputs: Any) -> tuple[Tensor, ...]:
        if forward_ad._current_level >= 0:
            raise ShapeclfError("These layers have no forward-mode derivative; use reverse mode.")
        is_transformed = torch._C._are_functorch_transforms_active()
        return Step.apply(*inputs) if is_transformed else operator(*inputs)

    gradient.register_fake(_gradient_shapes)
    operator.register_autograd(Step.backward, setup_context=Step.setup_context)
    return step


_hard_step, _soft_step = _connect(_hard, _hard_gradient), _connect(_soft, _soft_gradient)
