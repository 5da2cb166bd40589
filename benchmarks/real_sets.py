"""Accuracy, size and speed on real sets, beside the peers and beside each part of the method.

    python benchmarks/real_sets.py FOLDER [--sets NAME ...] [--seeds 3] [--quick]

FOLDER holds NAME/train/CLASS/* and NAME/test/CLASS/*. Default models are trained by the real
command on train alone, which also measures held-out accuracy. Prints Markdown tables.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import peers
from markdown_table import print_header, print_row
from processes import run

from shapeclf import load
from shapeclf._util.parallel import single_threaded
from shapeclf.io.collection import find_labelled
from shapeclf.model.predict import predict_images
from shapeclf.train import evaluate as evaluating
from shapeclf.train.fit import fit
from shapeclf.train.options import Options

SETS = ("four-shapes", "fasteners", "blood-cells", "hand-drawn", "digits", "mpeg7", "leaves")
PARTS = {
    "Corners alone": {"features": ("corners",), "fill_holes": False},
    "Measures alone": {"features": ("measures",), "fill_holes": False},
    "Closest template alone": {"features": ("templates",), "max_conditions": 0},
}
TIMED = 400  # Test images.


def evaluate(model, items):
    return evaluating.evaluate(model, predict_images(model, items, jobs=1))


def milliseconds(functions, items):
    """The best of three turns each, for one image on one core."""
    items, times = items[:: -(-len(items) // TIMED)], np.empty((3, len(functions)))
    for turn in times:
        for index, function in enumerate(functions):
            started = time.perf_counter()
            function(items)
            turn[index] = (time.perf_counter() - started) / len(items) * 1000
    return times.min(axis=0)


def part(folder, settings, seed):
    options = Options(**settings, seed=seed)
    model = fit(find_labelled(folder / "train"), options, jobs=1, measure=False).model
    return evaluate(model, find_labelled(folder).test.items).scores().accuracy, model.size.total


def fitted(peer, folder):
    data = find_labelled(folder)
    with single_threaded():
        return peer.fit(data.train.items), peer.accuracy(data.test.items)


def measure(folder, seeds, quick):
    """One row of the accuracy table, and one of the table of costs."""
    test = find_labelled(folder).test.items
    costs, models = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in seeds:
            path = Path(scratch, f"{seed}.model")
            costs.append(run("evolve-rules", folder / "train", "-o", path, "--seed", seed))
            models.append(load(path))
    evaluations = [evaluate(model, test) for model in models]
    accuracies = [one.scores().accuracy for one in evaluations]

    rivals = [
        peers.hog_svm(peers.plain_crop),
        peers.hog_svm(peers.isolated_crop),
        peers.tree(len(models[0].classes)),
    ]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        running = [pool.submit(fitted, peer, folder) for peer in rivals]
        parts = [pool.map(partial(part, folder, one), seeds) for one in PARTS.values() if not quick]
        (svm, plain), (_, isolated), (_, tree) = (one.result() for one in running)
        parts = [np.mean(list(results), axis=0) for results in parts]
    with single_threaded():
        *ours, theirs = milliseconds([*(partial(evaluate, m) for m in models), svm.accuracy], test)

    accuracy = [
        f"**{100 * np.mean(accuracies):.1f}**",
        ", ".join(f"{100 * one:.1f}" for one in accuracies),
        ", ".join(str(model.size.total) for model in models),
        f"{100 * max(plain, isolated):.1f}",
        f"{100 * tree:.1f}",
        *(f"{100 * share:.1f} ({size:.0f})" for share, size in parts),
    ]
    cost = [
        f"{np.mean([one.declined for one in evaluations]):.1%}",
        f"{np.mean([one.calibration_error for one in evaluations]):.3f}",
        *(f"{most:,.0f}" for most in np.max(costs, axis=0)),
        f"{np.mean(ours):.2f}",
        f"{theirs:.2f}",
        f"{theirs / np.mean(ours):.1f}×",
    ]
    return accuracy, cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="leave out the parts alone")
    arguments = parser.parse_args()

    parts = [] if arguments.quick else [f"{name} (size)" for name in PARTS]
    print_header("Set", "shapeclf", "By seed", "Size", "HOG + SVM", "Tree", *parts)
    costs = []
    for name in arguments.sets:
        accuracy, cost = measure(arguments.folder / name, range(arguments.seeds), arguments.quick)
        print_row(f"`{name}`", *accuracy)
        costs.append([f"`{name}`", *cost])
    print()
    print_header(
        "Set",
        "Declined",
        "Calibration error",
        "Training, s",
        "MB",
        "Prediction, ms",
        "HOG + SVM, ms",
        "Speed-up",
    )
    for cost in costs:
        print_row(*cost)


if __name__ == "__main__":
    main()
