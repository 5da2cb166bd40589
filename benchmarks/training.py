"""Training time as whole processes, beside HOG + SVM and beside fine-tuning ResNet-18.

    python benchmarks/training.py FOLDER [--sets NAME ...]

FOLDER holds NAME/train/CLASS/*. The SVM is fitted once and scored in five folds, on all cores,
since `evolve-rules` gives a held-out figure too. Prints Markdown tables.
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import resnet
from markdown_table import print_header, print_row
from processes import best_of, run
from real_sets import PHOTOS, evaluate, milliseconds

from shapeclf import load
from shapeclf._util.parallel import single_threaded
from shapeclf.io.collection import find_labelled

SHAPES = ("blood-cells", "leaves", "mpeg7", "digits", "hand-drawn")
PEER = f"""
import pathlib, sys
sys.path.append({str(Path(__file__).resolve().parent)!r})
import joblib, numpy, peers
from sklearn.model_selection import cross_val_score
paths = sorted(pathlib.Path(sys.argv[1]).glob("*/*"))
table = numpy.array([peers.hog_features(peers.plain_crop(str(path))) for path in paths])
labels, svm = [path.parent.name for path in paths], peers.SVC(C=10)
with joblib.parallel_config("threading"):
    cross_val_score(svm, table, labels, n_jobs=-1)
svm.fit(table, labels)
"""


def train(folder, model, *more):
    return "evolve-rules", folder / "train", "-o", model, "--force", *more


def beside_svm(folders, model):
    print_header("Set", "shapeclf, s", "HOG + SVM, s", "Speed-up")
    for folder in folders:
        repeats = 2 if len(list(folder.glob("train/*/*"))) < 1000 else 1
        ours = best_of(repeats, *train(folder, model))[0]
        theirs = best_of(repeats, folder / "train", code=PEER)[0]
        print_row(f"`{folder.name}`", f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}×")


def beside_resnet(folders, model):
    theirs = resnet.training_seconds()
    print_header(
        "Set",
        "CPU s",
        f"ResNet-18's {theirs:.0f} ÷ ours",
        "Prediction, ms",
        "ResNet-18, ms",
        "Speed-up",
    )
    for folder in folders:
        before = sum(os.times()[2:4])
        run(*train(folder, model, "--jobs", 1))
        ours = sum(os.times()[2:4]) - before
        with single_threaded():
            rivals = [partial(evaluate, load(model)), resnet.predictor()]
            own, other = milliseconds(rivals, find_labelled(folder / "train").train.items)
        speeds = f"{own:.2f}", f"{other:.2f}", f"{other / own:.1f}×"
        print_row(f"`{folder.name}`", f"{ours:.0f}", f"{theirs / ours:.1f}×", *speeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=SHAPES + PHOTOS)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for compare, is_photo in ((beside_svm, False), (beside_resnet, True)):
            if names := [name for name in given.sets if (name in PHOTOS) == is_photo]:
                compare([given.folder / name for name in names], Path(scratch, "model"))
                print()


if __name__ == "__main__":
    main()
