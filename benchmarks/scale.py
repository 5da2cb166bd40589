"""Measure how the commands scale, as whole processes. Prints a Markdown table.

    python benchmarks/scale.py [--parts stream,cores,pixels] [--images 200000]
    python benchmarks/scale.py --parts train --idx FASHION_MNIST

stream  time and memory of describe, predict and evaluate, against a tenth of the images
cores   the same commands on two cores against one
pixels  the guess for each shape at 50 megapixels
train   evolve-rules on a folder of IDX files, scored on its test part
"""

import argparse
import csv
import filecmp
import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import cv2
from processes import run

from shapeclf.synth.draw import draw_shape
from shapeclf.synth.generate import SHAPES

COMMANDS = ("describe", "predict", "evaluate")


@cache
def trained(work, size):
    """A few small files, and the default model for them."""
    run("generate", work / "few", "--count", 50, "--size", size)
    run("evolve-rules", work / "few", "-o", work / "few.model")
    for command in COMMANDS:  # Compiles the kernels, if that has not been done.
        run(*arguments_of(command, work / "few.model", work / "few", work / "out.csv"))
    return work / "few.model"


@cache
def linked(work, count):
    """Class folders of so many links to the few files."""
    files, folder = sorted(work.glob("few/*/*.png")), work / f"links-{count}"
    for shape in SHAPES:
        (folder / shape).mkdir(parents=True)
    for index in range(count):
        file = files[index * 51 % len(files)]
        os.link(file, folder / file.parent.name / f"{index:07}.png")
    return folder


def arguments_of(command, model, folder, output):
    return {
        "describe": ("describe", folder, "-o", output, "--force"),
        "predict": ("predict", model, folder, "-o", output, "--force"),
        "evaluate": ("evaluate", model, folder, "--json"),
    }[command]


@cache
def measured(work, size, command, count, jobs):
    model, output = trained(work, size), work / f"{command}-{jobs}.csv"
    return run(*arguments_of(command, model, linked(work, count), output), "--jobs", jobs)


def stream(work, options):
    many, few = options.images, options.images // 10
    for command in options.commands:
        short, small = measured(work, options.size, command, few, 2)
        seconds, megabytes = measured(work, options.size, command, many, 2)
        title = f"`{command}`, {many:,} images of {options.size} px against {few:,}"
        yield f"{title}: time", f"{seconds / short:.1f}× ({seconds:.1f} s)"
        yield ("... memory of all processes", f"{megabytes / small:.2f}× ({megabytes:.0f} MB)")


def cores(work, options):
    for command in options.commands:
        two, one = (measured(work, options.size, command, options.images, n)[0] for n in (2, 1))
        if command != "evaluate":
            assert filecmp.cmp(work / f"{command}-1.csv", work / f"{command}-2.csv", shallow=False)
        title = f"`{command}`, {options.images:,} images: two cores against one"
        yield title, f"{one / two:.2f}× ({two:.1f} s against {one:.1f} s)"


def pixels(work, options):
    side, folder = round((options.megapixels * 1e6) ** 0.5), work / "large"
    for shape in SHAPES:
        (folder / shape).mkdir(parents=True)
        large = cv2.resize(draw_shape(shape, 1024, 400, 17), (side, side))
        cv2.imwrite(folder / shape / "bright.png", large)
        cv2.imwrite(folder / shape / "dark.jpg", 255 - large)
    model, table = trained(work, options.size), work / "large.csv"
    seconds, megabytes = run("predict", model, folder, "-o", table, "--jobs", 1)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    right = sum(Path(row["path"]).parent.name == row["guess"] for row in rows)
    title = f"`predict` at {options.megapixels:g} megapixels, PNG and JPEG"
    yield title, f"{right} of {len(rows)} right"
    yield "... on one core", f"{seconds / len(rows):.2f} s an image, {megabytes:.0f} MB"


def train(work, options):
    model = work / "idx.model"
    seconds, megabytes = run("evolve-rules", options.idx, "-o", model)
    yield f"`evolve-rules` on {options.idx.name}: time", f"{seconds:.0f} s"
    yield "... memory of all processes", f"{megabytes:.0f} MB"
    command = [sys.executable, "-c", "from shapeclf.cli import main; main()", "evaluate"]
    scores = json.loads(subprocess.check_output([*command, model, options.idx, "--json"]))
    result = f"{scores['accuracy']:.1%}, at size {scores['size']}"
    yield f"... accuracy on {scores['images']:,} test images", result


PARTS = {part.__name__: part for part in (stream, cores, pixels, train)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    listed = {"type": lambda text: text.split(",")}
    parser.add_argument("--parts", **listed, help="by default all, and train only with --idx")
    parser.add_argument("--commands", **listed, default=COMMANDS)
    parser.add_argument("--images", type=int, default=200_000)
    parser.add_argument("--size", type=int, default=32, help="of the linked images, in pixels")
    parser.add_argument("--megapixels", type=float, default=50)
    parser.add_argument("--idx", type=Path, help="a folder of train and t10k IDX files")
    options = parser.parse_args()
    parts = options.parts or [name for name in PARTS if options.idx or name != "train"]
    if set(parts) - set(PARTS) or ("train" in parts and not options.idx):
        parser.error(f"the parts are {', '.join(PARTS)}, and train needs --idx")
    print("| Measure | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as work:
        for part in parts:
            for row in PARTS[part](Path(work), options):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
