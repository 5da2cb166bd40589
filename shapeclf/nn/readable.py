"""Learn one layer of hit-or-miss elements that look like the shapes they recognise.

Each element is one signed picture: hit where positive, miss where negative, and don't-care where
faint. It starts as the average of the windows it fits best, and is then trained to tell the
classes apart while a second loss keeps it like those windows. Finally, elements that add nothing
are dropped. Every step uses each element's best pose and place only.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import cast

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from shapeclf.errors import ShapeclfError
from shapeclf.morphology.bank import ElementBank
from shapeclf.morphology.poses import Poses
from shapeclf.nn.recipe import ONE_LAYER, Recipe
from shapeclf.nn.training import Run, TrainingState, train_network
from shapeclf.nn.window_max import window_max

BATCH = 32  # Outside the training steps.
EPOCH_STEPS = 100
SHARPNESS = 20.0  # Turns responses into logits.
WORST = -4.0  # The response for a class that has no element.
AVERAGING_ROUNDS = 3
SAMPLE_BATCHES = 12  # Looked at for each round of averaging.
PRUNING_IMAGES = 2048
PRUNING_LOSS = 0.002  # The share of training images that dropping elements may cost.
MOST_PLACES = 8  # Along a side; beyond this, training looks at every second one.
POSED_BYTES = 1 << 28  # Of posed canvases that are kept for later batches.


class ElementRecipe(msgspec.Struct, frozen=True, kw_only=True):
    """What elements to learn.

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
        Cells whose weight is below this are don't-care.
    """

    per_class: int = 4
    size: int | None = None
    poses: Poses = Poses()
    alpha: float | None = 6.0
    likeness: float = 1.0
    faint: float = 0.15

    def __post_init__(self) -> None:
        for name in ("per_class", "size"):
            value = getattr(self, name)
            if value is not None and value < 1:
                raise ShapeclfError(f"{name} is {value}; give 1 or more.")
        for name in ("alpha", "likeness", "faint"):
            value = getattr(self, name)
            if value is not None and not 0 <= value < math.inf:
                raise ShapeclfError(f"{name} is {value}; give 0 or more.")


def learn_elements(
    canvases: np.ndarray,
    labels: np.ndarray,
    validation: np.ndarray,
    elements: ElementRecipe = ElementRecipe(),  # noqa: B008 (frozen)
    recipe: Recipe = ONE_LAYER,
    *,
    checkpoint: Path | None = None,
    progress: Callable[[TrainingState], None] | None = None,
) -> ElementBank:
    """Learn elements from uint8 ``(count, height, width)`` canvases, bright on dark and centred.

    The other arguments are those of `train_network`, and ``labels`` become the bank's
    ``classes``. It runs on the CPU, and an epoch is `EPOCH_STEPS` batches with even classes.
    """
    labels = np.asarray(labels)

    def build() -> ElementLayer:
        rows = np.setdiff1d(np.arange(len(canvases)), validation)
        return ElementLayer(canvases, labels, rows, elements, recipe.seed)

    trained = train_network(
        build,
        canvases,
        labels,
        validation,
        recipe,
        checkpoint=checkpoint,
        progress=progress,
        device="cpu",
        loop=_ElementRun,
    )
    return cast(ElementLayer, trained.network).bank()


class ElementLayer(nn.Module):
    """The signed elements, and the canvases; it learns from those at ``rows``.

    Its methods take a batch of image numbers.
    """

    def __init__(
        self,
        canvases: np.ndarray,
        labels: np.ndarray,
        rows: np.ndarray,
        recipe: ElementRecipe,
        seed: int,
    ) -> None:
        super().__init__()
        names = np.unique(labels[rows])
        if len(names) < 2:
            raise ShapeclfError(f"There is {len(names)} class to learn; give two or more classes.")
        if recipe.size and recipe.size > min(canvases.shape[1:]):
            raise ShapeclfError(
                f"Elements of size {recipe.size} do not fit the {canvases.shape[1]}×"
                f"{canvases.shape[2]} canvas; choose a smaller size."
            )
        self.recipe, self.random = recipe, np.random.default_rng(seed)
        self.labels, self.rows = torch.from_numpy(labels.astype(np.int64)), rows
        self.posed = lru_cache(POSED_BYTES // (recipe.poses.count * canvases[0].size))(
            lambda row: torch.from_numpy(recipe.poses.apply(canvases[row : row + 1]))
        )
        self.shape = (recipe.size, recipe.size) if recipe.size else canvases.shape[1:]
        self.stride = 2 if min(np.subtract(canvases.shape[1:], self.shape)) >= MOST_PLACES else 1
        self.members = [rows[labels[rows] == name] for name in names]
        self.classes = torch.tensor(names.tolist()).repeat_interleave(recipe.per_class)
        firsts = [self._first_guess(own) for own in self.members for _ in range(recipe.per_class)]
        self.weight = nn.Parameter(torch.stack(firsts))
        self.bias = nn.Parameter(torch.zeros(len(self.classes)))
        for _ in range(AVERAGING_ROUNDS):
            self._average()

    def extra_repr(self) -> str:
        return str(self.recipe)

    def draw(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Draw image numbers, with every class equally likely."""
        labels = random.integers(len(self.members), size=count)
        return np.array([random.choice(self.members[label]) for label in labels])

    def forward(self, batch: np.ndarray) -> Tensor:
        """Return the loss: cross-entropy, and how unlike its window the best own element is."""
        windows = self._best_windows(batch)
        logits = SHARPNESS * self._scores(windows)
        own = self._own(logits, batch)
        confusion = (logits.logsumexp(1) - own.logsumexp(1)).mean()
        best = own.argmax(1)
        seen = 2 * windows[torch.arange(len(batch)), best] - 1
        unlikeness = (self.weight.flatten(1)[best] - seen).square().mean()
        return confusion + self.recipe.likeness * unlikeness

    @torch.no_grad()
    def scores(self, batch: np.ndarray) -> Tensor:
        """Return ``(batch, elements)`` best responses."""
        parts = [batch[start : start + BATCH] for start in range(0, len(batch), BATCH)]
        scores = [self._scores(self._best_windows(part)) for part in parts]
        return torch.cat([torch.empty(0, len(self.bias)), *scores])

    def bank(self) -> ElementBank:
        """Return the elements that are worth keeping."""
        kept, recipe = self._useful(), self.recipe
        arrays = (one.detach()[kept].numpy() for one in (self._signed(), self.bias, self.classes))
        pictures, bias, classes = arrays
        return ElementBank.of_pictures(pictures, bias, classes, recipe.alpha, recipe.poses)

    def _windows(self, posed: Tensor) -> Tensor:
        return posed.unfold(2, self.shape[0], self.stride).unfold(3, self.shape[1], self.stride)

    def _first_guess(self, members: np.ndarray) -> Tensor:
        """Take a window from an image of the class, preferring windows with contrast."""
        windows = self._windows(self.posed(self.random.choice(members)))[0, 0].flatten(0, 1) / 255
        contrast = windows.flatten(1).double().var(1, correction=0).numpy() ** 2 + 1e-12
        return 2 * windows[self.random.choice(len(windows), p=contrast / contrast.sum())] - 1

    def _signed(self) -> Tensor:
        return self.weight.masked_fill(self.weight.abs() < self.recipe.faint, 0)

    def _hit_and_miss(self) -> list[Tensor]:
        signed = self._signed()
        return [side.masked_fill(side <= 0, -math.inf) for side in (signed, -signed)]

    @torch.no_grad()
    def _best_windows(self, batch: np.ndarray) -> Tensor:
        """Return ``(batch, elements, cells)``: the window that each element fits best."""
        self.weight.clamp_(-1, 1)  # The last step may have gone beyond.
        batch, places = np.unique(batch, return_inverse=True)  # A small set repeats in a batch.
        posed = torch.cat([self.posed(row) for row in batch])
        images = posed.flatten(0, 1)[:, None] / 255
        hit, miss = (element[:, None] for element in self._hit_and_miss())
        if self.shape == images.shape[2:]:  # One window a pose: far faster as a 1×1 layer.
            images = images.flatten(1).T[None, :, None]
            hit, miss = hit.flatten(1)[..., None, None], miss.flatten(1)[..., None, None]
        options = self.recipe.alpha, False, (self.stride, self.stride), (1, 1)
        misfit = window_max(-images, hit, *options) + window_max(images, miss, *options)
        best = misfit.transpose(0, 1).reshape(len(hit), len(batch), -1).argmin(2).T
        windows = self._windows(posed)
        pose, y, x = torch.unravel_index(best, windows.shape[1:4])
        return windows[torch.arange(len(batch))[:, None], pose, y, x].flatten(2)[places] / 255

    def _scores(self, windows: Tensor) -> Tensor:
        """No cell is both hit and miss, so ``h − f`` and ``m + f`` share one tensor."""
        signed, alpha = self._signed().flatten(1), self.recipe.alpha
        misfit = torch.addcmul(signed.abs(), -signed.detach().sign(), windows)
        scores: Tensor = self.bias
        for cells in (signed > 0, signed < 0):
            ignored = torch.where(cells, 0, -1e30)
            if alpha is None:
                worst = (misfit + ignored).amax(2)
            else:
                worst = torch.linalg.vecdot(misfit, ignored.add(misfit, alpha=alpha).softmax(2))
            scores = scores - worst * cells.any(1)
        return scores

    def _own(self, scores: Tensor, batch: np.ndarray) -> Tensor:
        """Keep the scores of the elements of each image's class."""
        return scores.masked_fill(self.classes != self.labels[batch][:, None], -math.inf)

    @torch.no_grad()
    def _average(self) -> None:
        """Move each element to the mean of the windows, in its class, that are closest to it."""
        sums, counts = self.weight.flatten(1).clone(), torch.ones(len(self.weight))
        batches = max(SAMPLE_BATCHES, len(self.members))
        drawn = np.sort(self.draw(self.random, batches * BATCH))
        for batch in np.split(drawn, batches):  # Repeats then share a batch.
            signed = 2 * self._best_windows(batch) - 1
            closest = self._own(-(signed - self.weight.flatten(1)).square().sum(2), batch).argmax(1)
            sums.index_add_(0, closest, signed[torch.arange(BATCH), closest])
            counts += closest.bincount(minlength=len(counts))
        self.weight.copy_((sums / counts[:, None]).view_as(self.weight))

    def _useful(self) -> Tensor:
        """Drop the least useful element while that costs next to nothing; a class keeps one."""
        sample = self.random.permutation(self.rows)[:PRUNING_IMAGES]
        scores, kept = self.scores(sample), torch.ones(len(self.classes), dtype=torch.bool)

        def accuracy(kept: Tensor) -> float:
            guesses = self.classes[scores.masked_fill(~kept, -math.inf).argmax(1)]
            return (guesses == self.labels[sample]).double().mean().item()

        floor = accuracy(kept) - PRUNING_LOSS
        uses = self._own(scores, sample).argmax(1).bincount(minlength=len(kept))
        for element in uses.argsort(stable=True):
            without = kept.clone()
            without[element] = False
            if without[self.classes == self.classes[element]].any() and accuracy(without) >= floor:
                kept = without
        return kept


class _ElementRun(Run):
    network: ElementLayer

    def elements(self) -> set[Tensor]:
        return {self.network.weight}

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return [self.network.draw(random, self.recipe.batch_size) for _ in range(EPOCH_STEPS)]

    def loss(self, shared: nn.Module, batch: np.ndarray) -> Tensor:
        return shared(batch)

    def validation_logits(self, rows: np.ndarray, sample: list[np.ndarray]) -> Tensor:
        scores = self.network.scores(rows)
        best = torch.full((len(rows), self.labels.max() + 1), WORST)
        owners = self.network.classes.expand_as(scores)
        return SHARPNESS * best.scatter_reduce(1, owners, scores, "amax", include_self=False)
