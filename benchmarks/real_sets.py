"""Accuracy, size and speed on real sets, beside HOG + SVM and beside each part of the method.

    python benchmarks/real_sets.py FOLDER [--sets NAME ...] [--seeds 3] [--quick] [--keep DIR]

FOLDER holds NAME/train/CLASS/* and NAME/test/CLASS/*. Default models are trained by the real
command on train alone, which also measures held-out accuracy. Prints Markdown tables.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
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

SHAPES = ("four-shapes", "fasteners", "blood-cells", "hand-drawn", "digits", "mpeg7", "leaves")
PHOTOS = ("plankton", "gtsrb", "white-cells", "wafer-maps", "sign-digits", "eth80")
ABLATIONS = {
    "Outline alone": ("templates",),
    "Markings alone": ("markings",),
    "Colour alone": ("colour",),
}
"""Each is the closest template over one family, with the first seed."""
TIMED = 400  # Test images.


def evaluate(model, items):
    return evaluating.evaluate(model, predict_images(model, items, jobs=1))


def accuracy(model, items):
    return evaluate(model, items).scores().accuracy


def milliseconds(functions, items):
    """The best of three turns each, for one image on one core."""
    items, times = items[:: -(-len(items) // TIMED)], np.empty((3, len(functions)))
    for turn in times:
        for index, function in enumerate(functions):
            started = time.perf_counter()
            function(items)
            turn[index] = (time.perf_counter() - started) / len(items) * 1000
    return times.min(axis=0)


def ablated(folder, families):
    options = Options(families, max_conditions=0)
    model = fit(find_labelled(folder / "train"), options, jobs=1, measure=False).model
    return accuracy(model, find_labelled(folder).test.items)


def exposed(folder, path, gain):
    """A model's accuracy once the test images are exposed more or less."""
    items = find_labelled(folder).test.items
    changed = (replace(i, source=cv2.convertScaleAbs(i.read().pixels, alpha=gain)) for i in items)
    return accuracy(load(path), changed)


def fitted(peer, folder):
    data = find_labelled(folder)
    with single_threaded():
        return peer.fit(data.train.items), peer.accuracy(data.test.items)


def reads(model):
    """What a model's rules consult, in a few words."""
    kinds = {model.features.catalogue[name][1] for name in model.names}
    views = {name for kind in kinds if kind.tag == "templates" for name in kind.descriptor.names}
    return ", ".join(sorted(views)) or "conditions"


def measure(folder, seeds, quick, scratch):
    """One row of each table: accuracy, costs and, for photos, the ablation."""
    test, is_photo = find_labelled(folder).test.items, folder.name not in SHAPES
    paths = [Path(scratch, f"{folder.name}{f'-{seed}' * bool(seed)}.model") for seed in seeds]
    costs = [
        run("evolve-rules", folder / "train", "-o", path, "--seed", seed, "--force")
        for seed, path in zip(seeds, paths, strict=True)
    ]
    models = [load(path) for path in paths]
    evaluations = [evaluate(model, test) for model in models]
    accuracies = [one.scores().accuracy for one in evaluations]

    crops = [peers.whole_frame if is_photo else peers.plain_crop, peers.isolated_crop]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        rivals = [pool.submit(fitted, peers.hog_svm(crop), folder) for crop in crops]
        parts = []
        if is_photo and not quick:
            parts += [pool.submit(ablated, folder, families) for families in ABLATIONS.values()]
            parts += [pool.submit(exposed, folder, paths[0], gain) for gain in (0.8, 1.2)]
        (svm, plain), (_, isolated) = (one.result() for one in rivals)
        parts = [one.result() for one in parts]
    with single_threaded():
        *ours, theirs = milliseconds([*(partial(evaluate, m) for m in models), svm.accuracy], test)

    scores = [
        f"**{100 * np.mean(accuracies):.1f}**",
        ", ".join(f"{100 * one:.1f}" for one in accuracies),
        f"{100 * np.mean([model.record.held_out.accuracy for model in models]):.1f}",
        ", ".join(str(model.size.total) for model in models),
        f"{100 * max(plain, isolated):.1f}",
        reads(models[0]),
    ]
    cost = [
        f"{np.mean([one.declined for one in evaluations]):.1%}",
        f"{np.mean([one.calibration_error for one in evaluations]):.3f}",
        *(f"{most:,.0f}" for most in np.max(costs, axis=0)),
        f"{np.mean(ours):.2f}",
        f"{theirs:.2f}",
        f"{theirs / np.mean(ours):.1f}×",
    ]
    if parts:
        no_rules = accuracy(models[0].edit("closest template otherwise"), test)
        parts = [accuracies[0], no_rules, *parts]
    return scores, cost, [f"{100 * share:.1f}" for share in parts]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=SHAPES + PHOTOS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="leave out the ablation")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the models in this folder")
    given = parser.parse_args()

    print_header("Set", "shapeclf", "By seed", "Held out", "Size", "HOG + SVM", "Reads")
    costs, ablations = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.sets:
            scores, cost, parts = measure(
                given.folder / name, range(given.seeds), given.quick, given.keep or scratch
            )
            print_row(f"`{name}`", *scores)
            costs.append([f"`{name}`", *cost])
            ablations += [[f"`{name}`", *parts]] * bool(parts)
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
    for row in costs:
        print_row(*row)
    if ablations:
        print()
        print_header("Set", "Default", "Without rules", *ABLATIONS, "Exposed × 0.8", "× 1.2")
    for row in ablations:
        print_row(*row)


if __name__ == "__main__":
    main()
