"""Train mini-VGG for the rows of the paper's Tables III to V, and print them as Markdown.

    python benchmarks/paper_tables.py FASHION_MNIST CIFAR_10       every row, the paper's settings
    python benchmarks/paper_tables.py FASHION_MNIST --rows hard-dual gc2-1 --minutes 20
    torchrun --nproc-per-node 4 benchmarks/paper_tables.py CIFAR_10 --rows V --checkpoints runs

A dataset is a folder of IDX files, or of train/ and test/ class folders. The epoch is chosen on
a validation share of the training images, and the test images are scored once.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from sklearn.model_selection import train_test_split

from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import find_labelled
from shapeclf.nn import MiniVGG
from shapeclf.nn.distributed import choose_device, is_leader, process_group
from shapeclf.nn.recipe import PAPER, Recipe
from shapeclf.nn.training import input_shape, predict_logits, train_network

VALIDATION_SHARE = 0.05
QUICK = Recipe(epochs=150, batch_size=32, clock="cpu")
QUICK_DROPOUT = 0.2


class Row(NamedTuple):
    """A network, and its published accuracy on Fashion-MNIST and CIFAR-10."""

    table: str
    options: dict
    fashion: float
    cifar: float

    @property
    def epochs(self):
        return 70 if self.table == "III" else 150


def generalized(variant, alpha):
    return {"layer": "generalized", "variant": variant, "alpha": alpha}


APART, DONT_CARE, SOFT = {"non_intersecting": True}, {"dont_care": True}, {"alpha": 1.0}
ROWS = {
    "init-uniform-0.01": Row("III", {"init": "uniform-0.01"}, 89.33, 32.54),
    "init-uniform-1": Row("III", {"init": "uniform-1"}, 90.26, 44.83),
    "init-normal-0.1": Row("III", {"init": "normal-0.1"}, 89.13, 57.12),
    "init-normal-1": Row("III", {"init": "normal-1"}, 91.56, 64.15),
    "init-half-normal": Row("III", {"init": "half-normal"}, 92.40, 67.76),
    "init-paper": Row("III", {}, 92.48, 69.57),
    "hard-hit": Row("V", {"variant": "hit"}, 90.97, 56.33),
    "hard-miss": Row("V", {"variant": "miss"}, 88.33, 53.10),
    "hard-dual": Row("V", {}, 93.31, 72.49),
    "hard-non-intersecting": Row("V", APART, 93.25, 72.72),
    "hard-dont-care": Row("V", DONT_CARE, 93.25, 72.91),
    "hard-both": Row("V", APART | DONT_CARE, 93.25, 72.72),
    "hard-single": Row("V", {"variant": "single"}, 93.09, 72.90),
    "soft-dual": Row("V", SOFT, 93.74, 77.57),
    "soft-non-intersecting": Row("V", SOFT | APART, 93.75, 77.39),
    "soft-dont-care": Row("V", SOFT | DONT_CARE, 93.64, 77.32),
    "soft-both": Row("V", SOFT | APART | DONT_CARE, 93.78, 77.70),
    "soft-single": Row("V", SOFT | {"variant": "single"}, 93.46, 76.95),
    "gc1-0.5": Row("IV", generalized("gc1", 0.5), 94.28, 87.28),
    "gc1-1": Row("IV", generalized("gc1", 1.0), 94.32, 87.76),
    "gc2-0.5": Row("IV", generalized("gc2", 0.5), 94.58, 88.29),
    "gc2-1": Row("IV", generalized("gc2", 1.0), 94.66, 87.71),
    "softmin-0.5": Row("IV", generalized("softmin", 0.5), 94.36, 87.59),
    "softmax-0.5": Row("IV", generalized("softmax", 0.5), 94.44, 86.49),
    "convolution": Row("IV", {"layer": "convolution"}, 94.60, 87.59),
}


def load(folder, limit):
    """Return ``(images, labels)`` for training and for testing, at most ``limit`` of each."""
    data = find_labelled(folder)
    if data.test is None:
        raise ShapeclfError(f"{folder} has no test images; give train and test parts.")
    classes = sorted({item.label for item in data.train.items + data.test.items})

    def arrays(items):
        chosen = [items[i] for i in np.random.default_rng(0).permutation(len(items))[:limit]]
        images = np.stack([item.read().pixels for item in chosen])
        return images, np.array([classes.index(item.label) for item in chosen])

    return arrays(data.train.items), arrays(data.test.items)


def run_row(name, folder, train, test, options):
    """Train one network and return its table cells."""
    row, (images, labels) = ROWS[name], train
    if options.minutes:
        recipe, dropout = replace(QUICK, budget=60 * options.minutes), QUICK_DROPOUT
    else:
        recipe, dropout = replace(PAPER, epochs=row.epochs), 0.5
    recipe = replace(recipe, epochs=options.epochs or recipe.epochs, seed=options.seed)
    _, validation = train_test_split(
        np.arange(len(labels)), test_size=VALIDATION_SHARE, stratify=labels, random_state=0
    )

    def log(progress):
        if epoch := progress.epoch:
            print(
                f"{name}: epoch {epoch.epochs:.2f}, loss {epoch.loss:.4f}, validation "
                f"{epoch.validation_accuracy:.2%}, {epoch.seconds / 60:.1f} min",
                file=sys.stderr,
                flush=True,
            )

    shape, began = input_shape(images), time.process_time()
    trained = train_network(
        lambda: MiniVGG(shape, int(labels.max()) + 1, dropout=dropout, **row.options),
        images,
        labels,
        validation,
        recipe,
        checkpoint=options.checkpoints
        and options.checkpoints / f"{folder.name}-{name}.safetensors",
        progress=log,
        device=options.device,
    )
    minutes = (time.process_time() - began) / 60
    logits = predict_logits(trained.network.to(choose_device(options.device)), test[0])
    return [
        folder.name,
        name,
        f"{trained.best.epochs:.1f} of {trained.history[-1].epochs:.1f}",
        f"{minutes:.1f}",
        f"{trained.best.validation_accuracy:.2%}",
        f"{np.mean(logits.argmax(1) == test[1]):.2%}",
        f"{row.fashion:.2f}% / {row.cifar:.2f}% ({row.epochs})",
    ]


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    tables = ["III", "IV", "V"]
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--rows", nargs="+", choices=[*tables, *ROWS], default=tables)
    parser.add_argument(
        "--minutes", type=float, help="CPU minutes a row, with a one-cycle schedule fitted to them"
    )
    parser.add_argument("--epochs", type=int, help="stop sooner than the paper")
    parser.add_argument("--limit", type=int, help="use at most this many train and test images")
    parser.add_argument("--checkpoints", type=Path, help="a folder to resume from")
    parser.add_argument("--device")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main():
    options = parse_options()
    names = [name for name, row in ROWS.items() if {name, row.table} & {*options.rows}]
    if options.checkpoints:
        options.checkpoints.mkdir(parents=True, exist_ok=True)

    def show(cells):
        if is_leader():
            print("|", " | ".join(cells), "|", flush=True)

    heads = ["Data", "Row", "Epoch chosen", "CPU minutes", "Validation", "Test"]
    show([*heads, "Paper: Fashion-MNIST / CIFAR-10 (epochs)"])
    show(["---"] * 7)
    with process_group(choose_device(options.device)):
        for folder in options.datasets:
            train, test = load(folder, options.limit)
            for name in names:
                show(run_row(name, folder, train, test, options))


if __name__ == "__main__":
    try:
        main()
    except ShapeclfError as error:
        sys.exit(f"Error: {error}")
