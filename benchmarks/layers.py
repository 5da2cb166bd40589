"""Time each layer against Conv2d on mini-VGG's shapes, and measure a training step's memory.

python benchmarks/layers.py [--threads 1] [--device cuda]
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from functools import partial

import torch

from shapeclf.nn import GeneralizedConv2d, HitOrMiss2d, MiniVGG

BATCH = 16
SHAPES = [(32, 32, 28), (32, 64, 14), (64, 64, 14), (32, 32, 32), (32, 64, 16), (64, 64, 16)]
LAYERS = {
    "Conv2d": torch.nn.Conv2d,
    "Hard": HitOrMiss2d,
    "Soft": partial(HitOrMiss2d, alpha=1.0),
    "GC1": partial(GeneralizedConv2d, variant="gc1"),
    "GC2": partial(GeneralizedConv2d, variant="gc2"),
}
NETWORKS = {
    "Conv2d": {"layer": "convolution"},
    "Hard": {},
    "Soft": {"alpha": 1.0},
    "GC2": {"layer": "generalized"},
}


def time_shape(inputs, outputs, side, options):
    """Return median milliseconds for forward plus backward, taking the layers in turn."""
    on_cpu = options.device == "cpu"
    clock = time.process_time if on_cpu and options.threads == 1 else time.perf_counter
    image = torch.randn(BATCH, inputs, side, side, device=options.device, requires_grad=True)
    grad = torch.randn(BATCH, outputs, side, side, device=options.device)
    layers = {
        name: make(inputs, outputs, 3, padding=1, device=options.device)
        for name, make in LAYERS.items()
    }
    times = {name: [] for name in layers}
    for _ in range(options.repeats + 1):
        for name, layer in layers.items():
            for _ in range(1 if name.startswith("GC") else 2):  # Keep a run with warm caches.
                began = clock()
                torch.autograd.grad(layer(image), [image, *layer.parameters()], grad)
                if not on_cpu:
                    torch.accelerator.synchronize()
                elapsed = clock() - began
            times[name].append(1000 * elapsed)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def peak_megabytes(name):
    """Return the peak resident memory of a process that trains mini-VGG at batch 64."""
    torch.set_num_threads(1)
    network = MiniVGG((3, 32, 32), 10, **NETWORKS[name])
    optimiser = torch.optim.Adam(network.parameters())
    for _ in range(2):
        optimiser.zero_grad()
        network(torch.randn(64, 3, 32, 32)).square().mean().backward()
        optimiser.step()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes.


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--no-memory", action="store_true", help="skip the memory table")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)

    print(f"Forward plus backward, batch {BATCH}, 3×3, {options.device}, ", end="")
    print(f"{options.threads} thread(s): median ms (times Conv2d).\n")
    print("| Layer shape |", " | ".join(LAYERS), "|\n|---|" + "---|" * len(LAYERS))
    for inputs, outputs, side in SHAPES:
        times = time_shape(inputs, outputs, side, options)
        cells = [f"{ms:.1f} ({ms / times['Conv2d']:.1f}×)" for ms in times.values()]
        print(f"| {inputs}→{outputs}, {side}×{side} |", " | ".join(cells), "|", flush=True)
    if not options.no_memory:
        print(
            "\n| Mini-VGG on 32×32 colour, batch 64, CPU | Peak memory of the process |\n|---|---|"
        )
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            for name in NETWORKS:
                print(f"| {name} | {pool.apply(peak_megabytes, [name]):.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
