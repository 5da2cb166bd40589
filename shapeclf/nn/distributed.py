"""The processes that train together: one, or as many as ``torchrun`` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn

from shapeclf.errors import ShapeclfError


def is_leader() -> bool:
    """Say whether this process is the one that should print and write results."""
    return int(os.environ.get("RANK", "0")) == 0


def choose_device(name: str | None = None) -> torch.device:
    """Return the named device. None and "cuda" mean this process's GPU; None, else the CPU."""
    if name in (None, "cuda") and torch.cuda.is_available():
        name = f"cuda:{os.environ.get('LOCAL_RANK', '0')}"
    try:
        device = torch.device(name or "cpu")
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ShapeclfError(f"The device {name!r} cannot be used here; try cpu.") from error
    return device


@dataclass(frozen=True)
class Replica:
    """This process's place among ``size`` of them."""

    device: torch.device
    rank: int = 0
    size: int = 1

    def add_up(self, *numbers: float) -> list[float]:
        """Sum each number over all processes."""
        if self.size == 1:
            return list(numbers)
        totals = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        distributed.all_reduce(totals)
        return totals.tolist()

    def share_gradients(self, network: nn.Module) -> nn.Module:
        """Wrap ``network`` so that its gradients are averaged over the processes."""
        return network if self.size == 1 else nn.parallel.DistributedDataParallel(network)

    def share_buffers(self, network: nn.Module) -> None:
        """Give every process the leader's batch-normalisation statistics."""
        if self.size > 1:
            for buffer in network.buffers():
                distributed.broadcast(buffer, 0)


@contextmanager
def process_group(device: torch.device) -> Iterator[Replica]:
    """Connect to the other processes, if any. Nest calls to keep one connection for many runs."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Replica(device)
        return
    connect = not distributed.is_initialized()
    if connect:
        if device.type == "cuda" and device.index is not None:
            torch.cuda.set_device(device)
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Replica(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        if connect:
            distributed.destroy_process_group()
