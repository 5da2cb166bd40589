"""The layers' formulas written out for one output channel at a time, differentiated by torch."""

import torch
from torch.nn import functional


def extreme(values, sign, alpha):
    """The (soft) maximum or minimum along the last axis; 0 for an empty set."""
    if values.shape[-1] == 0:
        return values.sum(-1)
    if alpha is None:
        return values.max(-1).values if sign > 0 else values.min(-1).values
    return (values * torch.softmax(sign * alpha * values, -1)).sum(-1)


def hit_or_miss(
    f, hit=None, miss=None, weight=None, *,
    alpha=None, variant="dual", non_intersecting=False, dont_care=False, threshold=0.0,
):  # fmt: skip
    if variant == "single":
        z = f + weight
        return extreme(z[..., weight <= 0], -1, alpha) - extreme(z[..., weight > 0], 1, alpha)
    if variant == "hit":
        return extreme(f - hit, -1, alpha)
    if variant == "miss":
        return -extreme(f + miss, 1, alpha)
    hits, misses = [], []
    for cell, (h, m) in enumerate(zip(hit.tolist(), miss.tolist(), strict=True)):
        if dont_care and max(h, m) <= threshold:
            continue
        if not non_intersecting or h >= m:
            hits.append(cell)
        if not non_intersecting or m > h:
            misses.append(cell)
    return extreme((f - hit)[..., hits], -1, alpha) - extreme((f + miss)[..., misses], 1, alpha)


def generalized(f, weight, *, alpha=1.0, variant="gc2"):
    first, second = alpha if isinstance(alpha, tuple) else (alpha, alpha)
    if variant == "gc1":
        positive, negative = weight * (weight > 0), weight * (weight < 0)
        total = extreme(f * positive, -1, first) + extreme(f * negative, -1, second)
    elif variant == "gc2":
        total = extreme(f * weight, -1, first) + extreme(f * weight, 1, second)
    else:
        total = extreme(f * weight, 1 if variant == "softmax" else -1, first)
    return len(weight) * total


def apply(formula, image, weights, options, stride=1, padding=0, dilation=1, groups=1):
    """Return ``(batch, out_channels, places)``. ``weights`` are by name, perhaps with a bias."""
    elements = {name: weight for name, weight in weights.items() if name != "bias"}
    outputs, inputs, *size = next(iter(elements.values())).shape
    channels = []
    for o in range(outputs):
        group = o // (outputs // groups)
        part = image[:, group * inputs : (group + 1) * inputs]
        windows = functional.unfold(part, size, dilation, padding, stride).transpose(1, 2)
        own = {name: weight[o].flatten() for name, weight in elements.items()}
        bias = weights["bias"][o] if "bias" in weights else 0
        channels.append(formula(windows, **own, **options) + bias)
    return torch.stack(channels, 1)
