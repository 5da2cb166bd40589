"""Triton kernels. A program takes one image, a block of elements and a block of places.

It walks through the cells with its running results in registers, so no intermediate reaches
memory. Gradients are added atomically, so their last digits can vary between runs.
"""

from contextlib import nullcontext
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

ELEMENT_BLOCK, PLACE_BLOCK = 16, 128

# Triton reads annotations as types, so only the compile-time constants carry them.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs


@triton.jit
def _locate(
    starts, pixels, places, elements, CELLS: tl.constexpr, E: tl.constexpr, P: tl.constexpr
):
    """Give this program's window starts, weight rows, result indices and which of them exist.

    Lanes past the end repeat the last element or place, so that loads need no mask.
    """
    blocks = tl.cdiv(places, P)
    image = (tl.program_id(0) // blocks).to(tl.int64)
    place = tl.program_id(0) % blocks * P + tl.arange(0, P)
    element = tl.program_id(1) * E + tl.arange(0, E)
    real = (element < elements)[:, None] & (place < places)[None, :]
    place, element = tl.minimum(place, places - 1), tl.minimum(element, elements - 1)
    results = (image * elements + element[:, None]) * places + place[None, :]
    return image * pixels + tl.load(starts + place), element * CELLS, results, real


@triton.jit
def _combine(x, w, PRODUCT: tl.constexpr):
    return x[None, :] * w[:, None] if PRODUCT else x[None, :] + w[:, None]


@triton.jit
def _share(z, peak, alpha):
    """Give ``z - peak`` and its exponential, both 0 at don't-care cells."""
    ignored = z == float("-inf")
    below = tl.where(ignored, 0.0, z - peak)
    return below, tl.where(ignored, 0.0, tl.exp(alpha * below))


@triton.jit
def _hard(
    images, starts, offsets, weight, peaks, winners, pixels, places, elements,
    CELLS: tl.constexpr, E: tl.constexpr, P: tl.constexpr, PRODUCT: tl.constexpr,
):  # fmt: skip
    windows, rows, results, real = _locate(starts, pixels, places, elements, CELLS, E, P)
    peak = tl.full((E, P), float("-inf"), images.dtype.element_ty)
    winner = tl.zeros((E, P), tl.int32)
    for j in range(CELLS):
        x = tl.load(images + windows + tl.load(offsets + j))
        z = _combine(x, tl.load(weight + rows + j), PRODUCT)
        ahead = (z > peak) | (z != z)
        peak, winner = tl.where(ahead, z, peak), tl.where(ahead, j, winner)
    tl.store(peaks + results, peak, real)
    tl.store(winners + results, winner, real)


@triton.jit
def _hard_gradient(
    images, starts, offsets, weight, winners, grad, to_images, to_weight, pixels, places, elements,
    CELLS: tl.constexpr, E: tl.constexpr, P: tl.constexpr, PRODUCT: tl.constexpr,
):  # fmt: skip
    windows, rows, results, real = _locate(starts, pixels, places, elements, CELLS, E, P)
    winner, given = tl.load(winners + results), tl.load(grad + results)
    pixel, cell = windows[None, :] + tl.load(offsets + winner), rows[:, None] + winner
    tl.atomic_add(to_images + pixel, given * tl.load(weight + cell) if PRODUCT else given, real)
    tl.atomic_add(to_weight + cell, given * tl.load(images + pixel) if PRODUCT else given, real)


@triton.jit
def _soft(
    images, starts, offsets, weight, sharpness, peaks, totals, gaps, pixels, places, elements,
    CELLS: tl.constexpr, E: tl.constexpr, P: tl.constexpr, PRODUCT: tl.constexpr,
):  # fmt: skip
    windows, rows, results, real = _locate(starts, pixels, places, elements, CELLS, E, P)
    alpha, peak = tl.load(sharpness), tl.load(peaks + results)
    total, moment = tl.zeros_like(peak), tl.zeros_like(peak)
    for j in range(CELLS):
        x = tl.load(images + windows + tl.load(offsets + j))
        below, share = _share(_combine(x, tl.load(weight + rows + j), PRODUCT), peak, alpha)
        total += share
        moment += share * below
    tl.store(totals + results, total, real)
    tl.store(gaps + results, moment / total, real)


@triton.jit
def _soft_gradient(
    images, starts, offsets, weight, sharpness, peaks, levels, slopes, to_images, to_weight,
    pixels, places, elements,
    CELLS: tl.constexpr, E: tl.constexpr, P: tl.constexpr, PRODUCT: tl.constexpr,
):  # fmt: skip
    windows, rows, results, real = _locate(starts, pixels, places, elements, CELLS, E, P)
    alpha, peak = tl.load(sharpness), tl.load(peaks + results)
    level, slope = tl.load(levels + results, real, 0.0), tl.load(slopes + results, real, 0.0)
    for j in range(CELLS):
        pixel = windows + tl.load(offsets + j)
        x, w = tl.load(images + pixel), tl.load(weight + rows + j)
        below, share = _share(_combine(x, w, PRODUCT), peak, alpha)
        to_z = share * (level + slope * below)
        tl.atomic_add(to_images + pixel, tl.sum(to_z * w[:, None] if PRODUCT else to_z, 0))
        tl.atomic_add(to_weight + rows + j, tl.sum(to_z * x[None, :] if PRODUCT else to_z, 1))


def _launch(kernel: Any, product: bool, *tensors: Tensor) -> None:
    images, starts, _, weight = tensors[:4]
    blocks = len(images) * triton.cdiv(len(starts), PLACE_BLOCK)
    with torch.cuda.device(images.device) if images.is_cuda else nullcontext():
        kernel[blocks, triton.cdiv(len(weight), ELEMENT_BLOCK)](
            *tensors,
            images.shape[1],
            len(starts),
            *weight.shape,
            ELEMENT_BLOCK,
            PLACE_BLOCK,
            product,
            enable_fp_fusion=False,  # The winning cell must equal its rounded peak exactly.
        )


def hard(
    images: Tensor, starts: Tensor, offsets: Tensor, weight: Tensor, product: bool
) -> tuple[Tensor, Tensor]:
    """Return the maximum of window plus (or times) weight, and the first cell that reaches it."""
    peaks = images.new_empty(len(images), len(weight), len(starts))
    winners = torch.empty_like(peaks, dtype=torch.int32)
    _launch(_hard, product, images, starts, offsets, weight, peaks, winners)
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
    results = torch.zeros_like(images), torch.zeros_like(weight)
    _launch(_hard_gradient, product, images, starts, offsets, weight, winners, grad, *results)
    return results


def soft(
    images: Tensor, starts: Tensor, offsets: Tensor, weight: Tensor, alpha: float, product: bool
) -> list[Tensor]:
    """Return the peaks, totals and gaps of the soft maximum of window plus (or times) weight."""
    peaks, _ = hard(images, starts, offsets, weight, product)
    results = [peaks, torch.empty_like(peaks), torch.empty_like(peaks)]
    sharpness = images.new_full((1,), alpha)  # Triton would round a plain number to float32.
    _launch(_soft, product, images, starts, offsets, weight, sharpness, *results)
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
    results = torch.zeros_like(images), torch.zeros_like(weight)
    given = images.new_full((1,), alpha), peaks, levels, slopes
    _launch(_soft_gradient, product, images, starts, offsets, weight, *given, *results)
    return results
