"""Plain torch for any device, a bounded block of windows at a time."""

from collections.abc import Iterator

import torch
from torch import Tensor

BLOCK = 2**21  # Most numbers in an intermediate, unless a single window needs more.

Block = tuple[slice, slice, slice]


def _blocks(
    images: Tensor, starts: Tensor, offsets: Tensor, weight: Tensor
) -> Iterator[tuple[Block, Tensor]]:
    """Yield a block of the results, and the ``(places, cells)`` pixels that it reads."""
    windows = max(1, BLOCK // weight.numel())
    batch = max(1, windows // len(starts))
    for p in range(0, len(starts), windows):
        places = slice(p, p + windows)
        pixels = starts[places, None] + offsets
        for b in range(0, len(images), batch):
            yield (slice(b, b + batch), slice(None), places), pixels


def _combine(windows: Tensor, weight: Tensor, product: bool) -> Tensor:
    """Give ``(batch, elements, places, cells)``."""
    return windows[:, None] * weight[:, None] if product else windows[:, None] + weight[:, None]


def hard(
    images: Tensor, starts: Tensor, offsets: Tensor, weight: Tensor, product: bool
) -> tuple[Tensor, Tensor]:
    """Return the maximum of window plus (or times) weight, and a cell that reaches it."""
    peaks = images.new_empty(len(images), len(weight), len(starts))
    winners = torch.empty_like(peaks, dtype=torch.int32)
    for block, pixels in _blocks(images, starts, offsets, weight):
        peaks[block], winners[block] = _combine(images[block[0], pixels], weight, product).max(-1)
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
    cells = winners.long()
    pixels = (starts + offsets[cells]).flatten(1)
    by_pixel = by_cell = grad
    if product:
        by_pixel = grad * weight.expand(len(images), -1, -1).gather(2, cells)
        by_cell = grad * images.gather(1, pixels).view_as(grad)
    to_images = torch.zeros_like(images).scatter_add_(1, pixels, by_pixel.flatten(1))
    cells, by_cell = cells.transpose(0, 1).flatten(1), by_cell.transpose(0, 1).flatten(1)
    return to_images, torch.zeros_like(weight).scatter_add_(1, cells, by_cell)


def _below(z: Tensor, peaks: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Return ``z - peaks`` and its exponential, both 0 at don't-care cells."""
    ignored = z.isneginf()
    below = (z - peaks[..., None]).masked_fill_(ignored, 0)
    return below, (alpha * below).exp_().masked_fill_(ignored, 0)


def soft(
    images: Tensor, starts: Tensor, offsets: Tensor, weight: Tensor, alpha: float, product: bool
) -> list[Tensor]:
    """Return the peaks, totals and gaps of the soft maximum of window plus (or times) weight."""
    peaks, totals, gaps = (
        images.new_empty(len(images), len(weight), len(starts)) for _ in range(3)
    )
    for block, pixels in _blocks(images, starts, offsets, weight):
        z = _combine(images[block[0], pixels], weight, product)
        peaks[block] = z.amax(-1)
        below, shares = _below(z, peaks[block], alpha)
        totals[block] = shares.sum(-1)
        gaps[block] = (shares * below).sum(-1) / totals[block]
    return [peaks, totals, gaps]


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
    to_images, to_weight = torch.zeros_like(images), torch.zeros_like(weight)
    for block, pixels in _blocks(images, starts, offsets, weight):
        windows = images[block[0], pixels]
        below, shares = _below(_combine(windows, weight, product), peaks[block], alpha)
        to_z = shares * (levels[block][..., None] + slopes[block][..., None] * below)
        to_windows = (to_z * weight[:, None] if product else to_z).sum(1)
        to_images[block[0]].index_add_(1, pixels.flatten(), to_windows.flatten(1))
        to_weight += (to_z * windows[:, None] if product else to_z).sum((0, 2))
    return to_images, to_weight
