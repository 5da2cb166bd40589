"""Accuracy on generated shapes: the corner article's experiments, and the default pipeline's.

    python benchmarks/generated.py [--four-shapes FOLDER] [--seeds 3]

Everything goes through the commands. Prints a Markdown table with the worst seed of each row.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

from click.testing import CliRunner
from markdown_table import print_header, print_row

from shapeclf.cli import main as shapeclf

HARDER = {
    "as trained": (),
    "moved up to 45 px, at 50–100% size": ("--shift", 45, "--scale", "0.5,1"),
    "shrunk to half": ("--scale", 0.5),
    "inverted": ("--invert",),
    "noise σ = 20": ("--noise", 20),
    "all at once": ("--shift", 45, "--scale", 0.5, "--invert", "--noise", 20),
}


def command(*arguments):
    result = CliRunner().invoke(shapeclf, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


class Trial:
    """One seed's scratch folder."""

    def __init__(self, folder, seed):
        self.folder, self.seed, self.made = folder, seed, 0

    def path(self, suffix=""):
        self.made += 1
        return self.folder / f"{self.made}{suffix}"

    def generate(self, shapes, count, *options):
        folder = self.path()
        seed = 1000 * self.seed + self.made
        command("generate", folder, "--shapes", shapes, "--count", count, "--seed", seed, *options)
        return folder

    def evolve(self, data, *options):
        command("evolve-rules", data, "-o", model := self.path(), "--seed", self.seed, *options)
        return model


def evaluate(model, data):
    return json.loads(command("evaluate", model, data, "--json"))


def experiments(trial, four_shapes):
    """Yield each experiment's model, its test images and the figures."""
    command("describe", trial.generate("triangle,square", 100), "-o", table := trial.path(".csv"))
    tests = [trial.generate("triangle,square", 100) for _ in range(5)]
    for name, options in (("Nine cells", ()), ("Without the centre cell", ("--exclude", "cell5"))):
        model = trial.evolve(table, *options)
        for test in tests:
            yield name, "5 × 200 triangles and squares", evaluate(model, test)

    shapes = "triangle,square,circle,ring"
    train = trial.generate(shapes, 100)
    tests = {name: trial.generate(shapes, 250, *options) for name, options in HARDER.items()}
    for name, options in (("Default", ()), ("`--features corners`", ("--features", "corners"))):
        model = trial.evolve(train, *options)
        for kind, test in tests.items():
            yield f"{name}, four shapes", f"1,000, {kind}", evaluate(model, test)

    model = trial.evolve(trial.generate("triangle,square,circle", 100))
    yield (
        "Triangles, squares and circles",
        "200 stars",
        evaluate(model, trial.generate("star", 200)),
    )
    if four_shapes:
        model = trial.evolve(trial.generate("triangle,square,circle,star", 100))
        yield "Generated, with stars", "the real `four-shapes`", evaluate(model, four_shapes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--four-shapes", type=Path, help="class folders, or train and test")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    results = defaultdict(list)
    for seed in range(arguments.seeds):
        with tempfile.TemporaryDirectory() as folder:
            for *key, figures in experiments(Trial(Path(folder), seed), arguments.four_shapes):
                results[tuple(key)].append(figures)
    print_header("Model", "Test images", "Conditions", "Templates", "Accuracy", "Declined")
    for key, runs in results.items():
        low, high = (f"{pick(run['declined'] for run in runs):.1%}" for pick in (min, max))
        print_row(
            *key,
            *(max(run[name] for run in runs) for name in ("conditions", "templates")),
            f"{min(run['accuracy'] for run in runs):.1%}",
            low if low == high else f"{low} to {high}",
        )


if __name__ == "__main__":
    main()
