"""Train a network on images in memory, and apply it."""

import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.swa_utils import update_bn

from shapeclf.errors import ShapeclfError
from shapeclf.nn.checkpoint import Epoch, Position, read_checkpoint, write_checkpoint
from shapeclf.nn.distributed import Replica, choose_device, process_group
from shapeclf.nn.hit_or_miss import HitOrMiss2d
from shapeclf.nn.recipe import Recipe

GREY_LEVELS_PER_UNIT = 64  # Gives typical images the unit variance that the initialisation assumes.
CHECKPOINT_SECONDS = 60
PREDICTION_BATCH = 64
NORMALISATION_BATCHES = 32


@dataclass(frozen=True)
class TrainingState:
    """Reported after each step: the share of the run that is ``done``, and any epoch it ended."""

    done: float
    loss: float
    epoch: Epoch | None


@dataclass(frozen=True)
class Trained:
    """A network, on the CPU and in evaluation mode, with the weights of its ``best`` epoch."""

    network: nn.Module
    best: Epoch
    history: tuple[Epoch, ...]


def input_shape(images: np.ndarray) -> tuple[int, int, int]:
    """Return ``(channels, height, width)`` for uint8 ``(count, height, width[, channels])``."""
    if images.dtype != np.uint8 or images.ndim not in (3, 4):
        raise ShapeclfError(
            f"The images are {images.dtype} of shape {images.shape}; "
            "give uint8 of shape (count, height, width) or (count, height, width, channels)."
        )
    return images.shape[3] if images.ndim == 4 else 1, images.shape[1], images.shape[2]


def _as_input(images: np.ndarray, network: nn.Module) -> Tensor:
    batch = torch.from_numpy(images.copy()).to(next(network.parameters()))
    batch = batch[:, None] if batch.dim() == 3 else batch.permute(0, 3, 1, 2).contiguous()
    return batch / GREY_LEVELS_PER_UNIT


@torch.no_grad()
def predict_logits(network: nn.Module, images: np.ndarray) -> np.ndarray:
    """Return ``(count, classes)`` logits for uint8 images, leaving the network in eval mode."""
    input_shape(images)
    network.eval()
    batches = np.split(images, range(PREDICTION_BATCH, len(images), PREDICTION_BATCH))
    return torch.cat([network(_as_input(batch, network)).cpu() for batch in batches]).numpy()


def restore(build: Callable[[], nn.Module], weights: dict[str, np.ndarray]) -> nn.Module:
    """Build a network with the floating-point entries of a ``state_dict``, given as arrays."""
    with torch.random.fork_rng([]):
        network = build()
    state = network.state_dict().items()
    shapes = {name: tuple(tensor.shape) for name, tensor in state if tensor.is_floating_point()}
    if shapes != {name: array.shape for name, array in weights.items()}:
        raise ShapeclfError("the weights do not fit the network")
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network.eval()


def train_network(
    build: Callable[[], nn.Module],
    images: np.ndarray,
    labels: np.ndarray,
    validation: np.ndarray,
    recipe: Recipe = Recipe(),  # noqa: B008 (frozen)
    *,
    checkpoint: Path | None = None,
    progress: Callable[[TrainingState], None] | None = None,
    device: str | None = None,
    loop: "type[Run] | None" = None,
) -> Trained:
    """Train a classifier by cross-entropy, and keep the epoch that is best on validation.

    Under ``torchrun``, call this alike in every process: they share each batch, all return the
    same network, and only the first reports progress and writes the checkpoint.

    Parameters
    ----------
    build
        Makes the untrained network; it is called with the recipe's seed in force.
    images, labels
        uint8 ``(count, height, width[, channels])``, and class numbers from 0.
    validation
        Indices of the images to hold out. The rest are trained on.
    checkpoint
        Written every minute and epoch, and resumed from if it exists. Without a budget, a
        resumed run on the CPU ends exactly as an unbroken one.
    loop
        A subclass of `Run` with batches or a loss of its own.
    """
    labels, validation = np.asarray(labels), np.asarray(validation)
    _check_data(images, labels, validation)
    place = choose_device(device)
    gpus = [place] if place.type == "cuda" else []
    with process_group(place) as replica, torch.random.fork_rng(gpus):
        _seed(recipe.seed, place)
        network = build().to(place)
        run = (loop or Run)(network, images, labels.astype(np.int64), validation, recipe, replica)
        return run.train(checkpoint, progress if replica.rank == 0 else None)


def _seed(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` would also seed the GPUs whose state is not put back."""
    if device.type not in ("cpu", "cuda"):
        torch.manual_seed(seed)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)


def _check_data(images: np.ndarray, labels: np.ndarray, validation: np.ndarray) -> None:
    input_shape(images)
    count = len(images)
    if labels.shape != (count,) or labels.dtype.kind not in "iu" or (labels < 0).any():
        raise ShapeclfError(f"Give one label, a whole number from 0, for each of {count} images.")
    indices = validation.ndim == 1 and validation.size and validation.dtype.kind in "iu"
    if not indices or validation.min() < 0 or validation.max() >= count:
        raise ShapeclfError(f"Give one or more validation indices, each from 0 to {count - 1}.")


def _best(history: tuple[Epoch, ...]) -> Epoch:
    return max(history, key=lambda epoch: (epoch.validation_accuracy, -epoch.validation_loss))


class Run:
    """One process's share of a training run. All randomness derives from the seed and step.

    The public methods other than `train` say what is learned, and are there to be overridden.
    """

    def __init__(
        self,
        network: nn.Module,
        images: np.ndarray,
        labels: np.ndarray,
        validation: np.ndarray,
        recipe: Recipe,
        replica: Replica,
    ) -> None:
        self.network, self.recipe, self.replica = network, recipe, replica
        self.images, self.labels, self.validation = images, labels, validation
        self.training = np.setdiff1d(np.arange(len(images)), validation)
        if min(len(self.training), recipe.batch_size) < 2 * replica.size:
            raise ShapeclfError(
                f"There are {len(self.training)} training images, in batches of "
                f"{recipe.batch_size}; training needs {2 * replica.size} or more of both."
            )
        self.steps = len(self.batches(np.random.default_rng(0)))  # In an epoch.
        self.optimiser = self._make_optimiser()
        self.position = Position(self._fingerprint())
        self.best_weights: dict[str, Tensor] = {}

    def elements(self) -> set[Tensor]:
        """The parameters that learn at the recipe's ``element_rate``."""
        layers = [layer for layer in self.network.modules() if isinstance(layer, HitOrMiss2d)]
        return {weight for layer in layers for weight in layer.parameters()}

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        """The image numbers for each step of an epoch."""
        steps = max(1, len(self.training) // self.recipe.batch_size)
        return np.array_split(random.permutation(self.training), steps)

    def loss(self, shared: nn.Module, batch: np.ndarray) -> Tensor:
        """What a step lowers; ``shared`` is the network, wrapped to share its gradients."""
        logits = shared(_as_input(self.images[batch], self.network))
        if logits.shape[1] <= self.labels.max():
            raise ShapeclfError(
                f"The labels reach {self.labels.max()} but the network has {logits.shape[1]} "
                "outputs; build it with one for each class."
            )
        return cross_entropy(logits, torch.from_numpy(self.labels[batch]).to(logits.device))

    def validation_logits(self, rows: np.ndarray, sample: list[np.ndarray]) -> Tensor:
        """Class logits for some images, given some of the epoch's batches."""
        # Running statistics start at 0 and 1 and trail the weights, which in a short epoch leaves
        # them far from a hit-or-miss layer's. Measure them afresh on some training batches.
        update_bn((_as_input(self.images[batch], self.network) for batch in sample), self.network)
        self.replica.share_buffers(self.network)
        return torch.from_numpy(predict_logits(self.network, self.images[rows]))

    def _make_optimiser(self) -> torch.optim.Adam:
        elements = self.elements()
        groups = [
            {"params": [p for p in self.network.parameters() if (p in elements) == is_element]}
            for is_element in (False, True)
        ]
        return torch.optim.Adam(groups, fused=self.replica.device.type in ("cpu", "cuda"))

    def _fingerprint(self) -> str:
        """Leave out the limits, so that a run can be resumed with longer ones."""
        recipe = replace(self.recipe, epochs=1, patience=None, budget=None)
        digest = hashlib.sha256(f"{recipe}{self.network}{self.images.shape}".encode())
        for array in (self.images, self.labels, self.training):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def train(self, path: Path | None, progress: Callable[[TrainingState], None] | None) -> Trained:
        if path is not None and path.exists():
            self._resume(path)
        shared = self.replica.share_gradients(self.network)
        self._save(path)  # An unwritable place should fail now, not after an epoch.
        clock = time.process_time if self.recipe.clock == "cpu" else time.monotonic
        began, saved = clock() - self.position.seconds, time.monotonic()
        batches: list[np.ndarray] = []
        while not self._finished():
            epoch, step = divmod(self.position.step, self.steps)
            if step == 0 or not batches:
                batches = self.batches(np.random.default_rng([self.recipe.seed, epoch]))
            loss = self._learn(shared, batches[step][self.replica.rank :: self.replica.size])
            self._advance(loss, clock() - began)
            ending = step + 1 == self.steps or self._done() >= 1
            ended = self._validate(batches[:NORMALISATION_BATCHES]) if ending else None
            if ended or time.monotonic() - saved > CHECKPOINT_SECONDS:
                self._save(path)
                saved = time.monotonic()
            if progress:
                progress(TrainingState(min(1.0, self._done()), loss, ended))
        self.network.load_state_dict(self.best_weights)
        history = self.position.history
        return Trained(self.network.cpu().eval(), _best(history), history)

    def _done(self, ahead: float = 0.0) -> float:
        by_steps = (self.position.step + ahead) / (self.steps * self.recipe.epochs)
        return max(by_steps, self.position.seconds / (self.recipe.budget or math.inf))

    def _finished(self) -> bool:
        history = self.position.history
        if not history:
            return False
        best = _best(history)
        stale = len(history) - 1 - history.index(best)
        is_enough = best.validation_accuracy == 1 and best.validation_loss < self.recipe.enough
        return is_enough or self._done() >= 1 or stale >= (self.recipe.patience or math.inf)

    def _learn(self, shared: nn.Module, batch: np.ndarray) -> float:
        factor = self.recipe.rate_factor(self._done(ahead=0.5))
        rates = self.recipe.rate, self.recipe.element_rate
        for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * factor
        seeds = np.random.SeedSequence([self.recipe.seed, self.position.step, self.replica.rank])
        _seed(int(seeds.generate_state(1)[0]), self.replica.device)
        loss = self.loss(shared.train(), batch)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.item()

    def _advance(self, loss: float, seconds: float) -> None:
        """Count a step. Averaging the clocks makes every process stop at the same one."""
        loss, seconds = (total / self.replica.size for total in self.replica.add_up(loss, seconds))
        old = self.position
        if not math.isfinite(loss):
            raise ShapeclfError(f"The loss became {loss} at step {old.step + 1}; lower the rates.")
        self.position = replace(
            old, step=old.step + 1, loss_sum=old.loss_sum + loss, seconds=seconds
        )

    def _validate(self, sample: list[np.ndarray]) -> Epoch:
        mine = self.validation[self.replica.rank :: self.replica.size]
        logits = self.validation_logits(mine, sample)
        truth = torch.from_numpy(self.labels[mine])
        totals = self.replica.add_up(
            cross_entropy(logits, truth, reduction="sum").item(),
            (logits.argmax(1) == truth).sum().item(),
        )
        loss, accuracy = (total / len(self.validation) for total in totals)
        old = self.position
        steps = old.step - round(old.history[-1].epochs * self.steps if old.history else 0)
        epoch = Epoch(old.step / self.steps, old.loss_sum / steps, loss, accuracy, old.seconds)
        self.position = replace(old, loss_sum=0.0, history=(*old.history, epoch))
        if _best(self.position.history) is epoch:
            self.best_weights = {k: v.clone() for k, v in self.network.state_dict().items()}
        return epoch

    def _save(self, path: Path | None) -> None:
        if path is not None and self.replica.rank == 0:
            adam = {f"adam{i}": state for i, state in self.optimiser.state_dict()["state"].items()}
            groups = {"network": self.network.state_dict(), "best": self.best_weights, **adam}
            write_checkpoint(path, self.position, groups)

    def _resume(self, path: Path) -> None:
        self.position, groups = read_checkpoint(path, self.position.run)
        self.network.load_state_dict(groups.pop("network"))
        self.best_weights = groups.pop("best", {})
        adam = {int(name.removeprefix("adam")): state for name, state in groups.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": adam})
