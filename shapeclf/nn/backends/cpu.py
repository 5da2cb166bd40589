"""The Numba kernels, run on as many threads as torch uses."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch
from torch import Tensor

from shapeclf.morphology import kernels
from shapeclf.nn.backends import portable


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Keyed by process because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, "shapeclf")


def share_batch(work: Callable[[slice], Any], batch: int) -> list[Any]:
    """Call ``work`` on one slice of the batch for each thread."""
    threads = torch.get_num_threads()
    count = max(1, min(threads, batch))
    parts = [slice(batch * i // count, batch * (i + 1) // count) for i in range(count)]
    others = [_pool(os.getpid(), threads).submit(work, part) for part in parts[1:]]
    return [work(parts[0]), *(other.result() for other in others)]


def run_kernel(kernel: Callable[..., None], *arguments: Any) -> None:
    """Call a Numba kernel on the memory of any tensors among ``arguments``."""
    kernel(*(a.detach().numpy() if isinstance(a, Tensor) else a for a in arguments))


def _factors(weight: Tensor, product: bool) -> tuple[Tensor, Tensor]:
    return (weight, torch.zeros_like(weight)) if product else (torch.ones_like(weight), weight)


def hard(
    images: Tensor, starts: Tensor, offsets: Tensor, weight: Tensor, product: bool
) -> tuple[Tensor, Tensor]:
    """Return the maximum of window plus (or times) weight, and the first cell that reaches it."""
    if product:  # A limit that the paper never trains; it has no kernel of its own.
        return portable.hard(images, starts, offsets, weight, product)
    peaks = images.new_empty(len(images), len(weight), len(starts))
    winners = torch.empty_like(peaks, dtype=torch.int32)

    def work(part: slice) -> None:
        run_kernel(
            kernels.hard_max, images[part], starts, offsets, weight, peaks[part], winners[part]
        )

    share_batch(work, len(images))
    if images.sum().isnan():  # The kernel passes over NaN, which would hide a diverged network.
        spoilt = images.isnan()
        for offset in offsets:
            peaks.masked_fill_(spoilt[:, None, starts + offset], torch.nan)
    if (spoilt := weight.isnan().any(1)).any():
        peaks[:, spoilt] = torch.nan
    return peaks, winners


def hard_gradient(
    images: Tensor,
    starts: Tensor,
    offsets: Tensor,
    weight: Tensor,
    product: bool,
    winners: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `hard` for the images and the weight."""
    if product:
        return portable.hard_gradient(images, starts, offsets, weight, product, winners, grad)
    to_images = torch.zeros_like(images)

    def work(part: slice) -> Tensor:
        to_weight = torch.zeros_like(weight)
        sliced = winners[part], grad[part], to_images[part]
        run_kernel(kernels.hard_max_gradient, starts, offsets, *sliced, to_weight)
        return to_weight

    return to_images, torch.stack(share_batch(work, len(images))).sum(0)


def soft(
    images: Tensor, starts: Tensor, offsets: Tensor, weight: Tensor, alpha: float, product: bool
) -> list[Tensor]:
    """Return the peaks, totals and gaps of the soft maximum of window plus (or times) weight."""
    results = [images.new_empty(len(images), len(weight), len(starts)) for _ in range(3)]
    shared = starts, offsets, *_factors(weight, product), alpha

    def work(part: slice) -> None:
        run_kernel(kernels.soft_max, images[part], *shared, *(result[part] for result in results))

    share_batch(work, len(images))
    return results


def soft_gradient(
    images: Tensor,
    starts: Tensor,
    offsets: Tensor,
    weight: Tensor,
    alpha: float,
    product: bool,
    peaks: Tensor,
    levels: Tensor,
    slopes: Tensor,
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `soft` for the images and the weight."""
    to_images = torch.zeros_like(images)
    shared = starts, offsets, *_factors(weight, product), alpha, product

    def work(part: slice) -> Tensor:
        to_weight = torch.zeros_like(weight)
        sliced = peaks[part], levels[part], slopes[part], to_images[part]
        run_kernel(kernels.soft_max_gradient, images[part], *shared, *sliced, to_weight)
        return to_weight

    return to_images, torch.stack(share_batch(work, len(images))).sum(0)
