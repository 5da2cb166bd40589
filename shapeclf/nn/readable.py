"""Learn one layer of hit-or-miss elements that look like the shapes they recognise.

Each element is one signed picture: hit where positive, miss where negative. It starts as the
average of the windows it fits best, and is then trained to tell the classes apart while a second
loss keeps it like those windows. Finally its faint cells become don't-care, and elements that
add nothing are dropped. Every step uses each element's best pose and place only.
"""

import math
from collections.abc import Callable

import msgspec
import numpy as np
import torch
from torch import Tensor

from shapeclf.errors import ShapeclfError
from shapeclf.morphology.bank import ElementBank
from shapeclf.morphology.poses import Poses
from shapeclf.nn.window_max import window_max

BATCH = 32
RATE = 0.03
SHARPNESS = 20.0  # Turns responses into logits.
AVERAGING_ROUNDS = 3
SAMPLE_BATCHES = 12  # Looked at for each round of averaging.
PRUNING_BATCHES = 32
PRUNING_LOSS = 0.002  # The share of training images that dropping elements may cost.
EASY_LOSS, EASY_STEPS = 0.01, 30
MOST_PLACES = 8  # Along a side; beyond this, training looks at every second one.
SETTLE = 0.7  # The share of the steps after which cells and elements are dropped.


class ElementRecipe(msgspec.Struct, frozen=True, kw_only=True):
    """How to learn elements.

    Attributes
    ----------
    per_class
        The most elements a class may keep.
    size
        The side of elements that are matched anywhere; None makes them as large as the canvas.
    alpha
        Sharpness of the soft transform; None is the hard one, which one stray pixel decides.
    likeness
        Weight of the loss that keeps elements looking like their class.
    faint
        Cells whose weight ends below this become don't-care.
    steps
        The most batches to learn from; an easy task ends sooner. None is 1,000, or 400 for
        the slower elements of a given ``size``.
    """

    per_class: int = 4
    size: int | None = None
    poses: Poses = Poses()
    alpha: float | None = 4.0
    likeness: float = 1.0
    faint: float = 0.15
    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("per_class", "size", "steps"):
            value = getattr(self, name)
            if value is not None and value < 1:
                raise ShapeclfError(f"{name} is {value}; give 1 or more.")
        for name in ("alpha", "likeness", "faint", "seed"):
            value = getattr(self, name)
            if value is not None and not 0 <= value < math.inf:
                raise ShapeclfError(f"{name} is {value}; give 0 or more.")


def learn_elements(
    canvases: np.ndarray,
    labels: np.ndarray,
    recipe: ElementRecipe = ElementRecipe(),  # noqa: B008 (frozen)
    progress: Callable[[float], None] | None = None,
) -> ElementBank:
    """Learn elements from uint8 ``(count, height, width)`` canvases, bright on dark and centred.

    ``labels`` are whole numbers, and become the bank's ``classes``. ``progress`` is told the
    share of the work done.
    """
    posed = recipe.poses.apply(canvases)
    names, numbers = np.unique(labels, return_inverse=True)
    if np.shape(labels) != (len(canvases),) or len(names) < 2:
        raise ShapeclfError(
            f"There are {len(canvases)} canvases and {np.size(labels)} labels of {len(names)} "
            "class(es); give one label a canvas, and two or more classes."
        )
    if recipe.size and recipe.size > min(canvases.shape[1:]):
        raise ShapeclfError(
            f"Elements of size {recipe.size} do not fit the {canvases.shape[1]}×"
            f"{canvases.shape[2]} canvas; choose a smaller size."
        )
    learner = _Learner(torch.from_numpy(posed), torch.from_numpy(numbers), recipe)
    for _ in range(AVERAGING_ROUNDS):
        learner.average()
    learner.discriminate(progress or (lambda done: None))
    kept = learner.kept
    hit, miss = (element[kept].detach().numpy() for element in learner.elements())
    bias, classes = learner.bias[kept].detach().numpy(), names[learner.classes[kept].numpy()]
    return ElementBank(hit, miss, bias, classes, recipe.alpha, recipe.poses)


def _soft_max(z: Tensor, alpha: float | None) -> Tensor:
    """Reduce the last axis, where −∞ is don't-care."""
    if alpha is None:
        return z.amax(-1)
    ignored = z.isneginf()
    z = z.masked_fill(ignored, 0)
    return (z * (alpha * z).masked_fill(ignored, -math.inf).softmax(-1)).sum(-1)


class _Learner:
    """The signed elements, and the posed canvases that they learn from."""

    def __init__(self, posed: Tensor, labels: Tensor, recipe: ElementRecipe) -> None:
        self.labels, self.recipe, self.posed = labels, recipe, posed
        self.random = np.random.default_rng(recipe.seed)
        self.shape = (recipe.size, recipe.size) if recipe.size else tuple(posed.shape[2:])
        self.windows = posed.unfold(2, self.shape[0], 1).unfold(3, self.shape[1], 1)
        self.stride = 2 if min(self.windows.shape[2:4]) > MOST_PLACES else 1
        self.windows = self.windows[:, :, :: self.stride, :: self.stride]
        self.members = [np.flatnonzero(labels == label) for label in labels.unique()]
        self.classes = labels.unique().repeat_interleave(recipe.per_class)
        self.weight = torch.stack([self._first_guess(label) for label in self.classes])
        self.bias = torch.zeros(len(self.classes))
        self.kept = torch.ones(len(self.classes), dtype=torch.bool)
        self.faint = torch.zeros_like(self.weight, dtype=torch.bool)

    def _first_guess(self, label: Tensor) -> Tensor:
        """Take a window from an image of the class, preferring windows with contrast."""
        windows = self.windows[self.random.choice(self.members[label]), 0].flatten(0, 1) / 255
        contrast = windows.flatten(1).double().var(1, correction=0).numpy() ** 2 + 1e-12
        return 2 * windows[self.random.choice(len(windows), p=contrast / contrast.sum())] - 1

    def _draw(self, count: int = BATCH) -> Tensor:
        """Draw image numbers, with every class equally likely."""
        labels = self.random.integers(len(self.members), size=count)
        return torch.tensor([self.random.choice(self.members[label]) for label in labels])

    def elements(self) -> tuple[Tensor, Tensor]:
        """Return the hit and miss weights. Each keeps its strongest cell, so is never empty."""

        def active(weight: Tensor) -> Tensor:
            strongest = weight == weight.amax((1, 2), keepdim=True)
            return weight.masked_fill(((weight <= 0) | self.faint) & ~strongest, -math.inf)

        return active(self.weight), active(-self.weight)

    @torch.no_grad()
    def _best_windows(self, batch: Tensor) -> Tensor:
        """Return ``(batch, elements, cells)``: the window that each element fits best."""
        images = self.posed[batch].flatten(0, 1)[:, None] / 255
        hit, miss = (element[:, None] for element in self.elements())
        if self.shape == images.shape[2:]:  # One window a pose: far faster as a 1×1 layer.
            images = images.flatten(1).T[None, :, None]
            hit, miss = hit.flatten(1)[..., None, None], miss.flatten(1)[..., None, None]
        options = self.recipe.alpha, False, (self.stride, self.stride), (1, 1)
        misfit = window_max(-images, hit, *options) + window_max(images, miss, *options)
        best = misfit.transpose(0, 1).reshape(len(hit), len(batch), -1).argmin(2).T
        pose, y, x = torch.unravel_index(best, self.windows.shape[1:4])
        return self.windows[batch[:, None], pose, y, x].flatten(2) / 255

    def _scores(self, windows: Tensor) -> Tensor:
        hit, miss = (element.flatten(1) for element in self.elements())
        alpha = self.recipe.alpha
        scores = self.bias - _soft_max(hit - windows, alpha) - _soft_max(miss + windows, alpha)
        return scores.masked_fill(~self.kept, -math.inf)

    def _own(self, scores: Tensor, batch: Tensor) -> Tensor:
        """Keep the scores of the elements of each image's class."""
        return scores.masked_fill(self.classes != self.labels[batch, None], -math.inf)

    def average(self) -> None:
        """Move each element to the mean of the windows, in its class, that are closest to it."""
        sums, counts = self.weight.flatten(1).clone(), torch.ones(len(self.weight))
        for _ in range(max(SAMPLE_BATCHES, len(self.members))):
            batch = self._draw()
            signed = 2 * self._best_windows(batch) - 1
            closest = self._own(-(signed - self.weight.flatten(1)).square().sum(2), batch).argmax(1)
            sums.index_add_(0, closest, signed[torch.arange(BATCH), closest])
            counts += closest.bincount(minlength=len(counts))
        self.weight = (sums / counts[:, None]).view_as(self.weight)

    def discriminate(self, progress: Callable[[float], None]) -> None:
        """Train by gradient descent, dropping faint cells and idle elements on the way."""
        steps, easy = self.recipe.steps or (400 if self.recipe.size else 1000), 0
        parameters = [self.weight.requires_grad_(), self.bias.requires_grad_()]
        optimiser = torch.optim.Adam([{"params": [parameter]} for parameter in parameters])
        step, settle = 0, int(SETTLE * steps)
        while step < steps:
            if step == settle:
                self.faint = self.weight.abs() < self.recipe.faint
                self._prune()
            for group, rate in zip(optimiser.param_groups, (RATE, RATE / 5), strict=True):
                group["lr"] = rate * (1 - step / steps)
            optimiser.zero_grad()
            confusion, unlikeness = self._losses(self._draw())
            (confusion + self.recipe.likeness * unlikeness).backward()
            optimiser.step()
            self.weight.detach().clamp_(-1, 1)
            step, easy = step + 1, easy + 1 if confusion < EASY_LOSS else 0
            if easy == EASY_STEPS and step < settle:  # Nothing is left to learn: wind down.
                steps, settle = step + EASY_STEPS, step
            progress(step / steps)

    def _losses(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        windows = self._best_windows(batch)
        logits = SHARPNESS * self._scores(windows)
        own = self._own(logits, batch)
        confusion = (logits.logsumexp(1) - own.logsumexp(1)).mean()
        best = own.argmax(1)
        seen = 2 * windows[torch.arange(len(batch)), best] - 1
        return confusion, (self.weight.flatten(1)[best] - seen).square().mean()

    @torch.no_grad()
    def _prune(self) -> None:
        """Drop the least useful element while that costs next to nothing; a class keeps one."""
        count = PRUNING_BATCHES * BATCH
        sample = torch.from_numpy(self.random.permutation(len(self.labels))[:count])
        scores = torch.cat([self._scores(self._best_windows(part)) for part in sample.split(BATCH)])

        def accuracy(kept: Tensor) -> float:
            guesses = self.classes[scores.masked_fill(~kept, -math.inf).argmax(1)]
            return (guesses == self.labels[sample]).double().mean().item()

        floor = accuracy(self.kept) - PRUNING_LOSS
        uses = self._own(scores, sample).argmax(1).bincount(minlength=len(self.kept))
        for element in uses.argsort(stable=True):
            without = self.kept.clone()
            without[element] = False
            if without[self.classes == self.classes[element]].any() and accuracy(without) >= floor:
                self.kept = without
