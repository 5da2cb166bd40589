"""Learned hit-or-miss elements, and rules evolved over them, beside SSD templates.

    python benchmarks/elements.py FOLDER [--sets NAME ...] [--seed 0]

FOLDER holds NAME/train/CLASS/* and NAME/test/CLASS/*. Each model is trained by the real command,
which learns and chooses on train alone and then scores test. Prints a Markdown table.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from markdown_table import print_header, print_row
from processes import run
from real_sets import evaluate, milliseconds

from shapeclf import load
from shapeclf._util.parallel import single_threaded
from shapeclf.io.collection import find_labelled


def measure(folder, seed, scratch):
    layer = scratch / "layer.model"
    ways = {
        "One layer (`train-hmt`)": (layer, "train-hmt"),
        "Rules over its elements (`--bank`)": (scratch / "bank", "evolve-rules", "--bank", layer),
        "Default `evolve-rules`": (scratch / "default", "evolve-rules"),
    }
    test = find_labelled(folder).test.items
    for name, (path, *command) in ways.items():
        seconds, _ = run(*command, folder, "-o", path, "--seed", seed, "--force")
        model = load(path)
        with single_threaded():
            [each] = milliseconds([partial(evaluate, model)], test)
        accuracy = f"{100 * model.record.held_out.accuracy:.1f}"
        print_row(f"`{folder.name}`", name, accuracy, *model.size, f"{seconds:.0f}", f"{each:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=("hand-drawn", "four-shapes"))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    print_header(
        "Set", "Model", "Test accuracy", "Conditions", "Templates", "Training, s", "Prediction, ms"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sets:
            measure(arguments.folder / name, arguments.seed, Path(scratch))


if __name__ == "__main__":
    main()
