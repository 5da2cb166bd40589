"""The state of a training run, and its file: safetensors, replaced atomically."""

from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from shapeclf._util.output import atomic_file
from shapeclf.errors import ShapeclfError


class Epoch(msgspec.Struct, frozen=True):
    """One finished epoch. ``epochs`` counts passes so far: a fraction if the budget cut it."""

    epochs: float
    loss: float
    validation_loss: float
    validation_accuracy: float
    seconds: float


class Position(msgspec.Struct, frozen=True):
    """How far a run has come. ``run`` fingerprints its data, network and settings."""

    run: str
    step: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    history: tuple[Epoch, ...] = ()


Groups = dict[str, dict[str, Tensor]]


def write_checkpoint(path: Path, position: Position, groups: Groups) -> None:
    """Store named groups of tensors so that a kill leaves the old file or the new one."""
    tensors = {
        f"{group}/{name}": tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    with atomic_file(path) as file:
        file.write(save(tensors, {"position": msgspec.json.encode(position).decode()}))


def read_checkpoint(path: Path, run: str) -> tuple[Position, Groups]:
    """Read a checkpoint, refusing one that another ``run`` wrote."""
    groups: Groups = {}
    try:
        with safe_open(path, "pt") as file:
            position = msgspec.json.decode((file.metadata() or {})["position"], type=Position)
            for key in file.keys():  # noqa: SIM118 (not a dict)
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
    except (OSError, SafetensorError, KeyError, msgspec.DecodeError) as error:
        raise ShapeclfError(
            f"{path} is not a training checkpoint; delete it or choose another name."
        ) from error
    if position.run != run:
        raise ShapeclfError(
            f"The checkpoint {path} comes from other images or settings; "
            "restore those to resume, or delete it to start again."
        )
    return position, groups
