"""How near-copies are found, and what that does to held-out accuracy.

python benchmarks/copies.py DATA

DATA holds the unpacked sets, as NAME/train/CLASS/*. Only the training parts are read.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from markdown_table import print_header, print_row

from shapeclf.io.collection import Dataset, Subset, find_labelled
from shapeclf.io.items import Item
from shapeclf.model.seen import fingerprint
from shapeclf.model.signature import hashes, signature
from shapeclf.segment.isolate import WORKING_SIDE
from shapeclf.train.copies import find_copies
from shapeclf.train.fit import fit
from shapeclf.train.options import Options

PLAIN = ("digits", "leaves", "hand-drawn", "blood-cells", "plankton", "four-shapes")


def blobs(random):
    """Random blobs whose labels mean nothing, each also flipped and turned, as JPEG."""
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    for number in range(48):
        waves = sum(
            random.normal(0, 0.09) * np.cos(n * angles + random.uniform(0, 7)) for n in range(2, 8)
        )
        points = 64 + 36 * (1 + waves)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        mask = cv2.fillPoly(np.zeros((128, 128), np.uint8), [points.astype(np.int32)], 255)
        for copy in (mask, np.fliplr(mask), np.rot90(mask)):
            pixels = cv2.imdecode(cv2.imencode(".jpg", copy)[1], cv2.IMREAD_GRAYSCALE)
            yield Item(str(number), pixels, "ab"[number % 2])


def augmented(digits, random):
    """Ten small turns, shifts and zooms of each digit."""
    for item in digits:
        for _ in range(10):
            matrix = cv2.getRotationMatrix2D(
                (13.5, 13.5), random.uniform(-15, 15), random.uniform(0.9, 1.1)
            )
            matrix[:, 2] += random.uniform(-2, 2, 2)
            yield Item(item.path, cv2.warpAffine(item.read().pixels, matrix, (28, 28)), item.label)


def held_out(items):
    model, _ = fit(Dataset(Subset(items), None, None, ""), Options(), jobs=1)
    return f"{model.record.held_out.accuracy:.1%}"


def print_set(name, items, sources=None, train=False):
    """``sources`` says which images truly belong together."""
    marks, signatures, seconds = [], [], 0.0
    for pixels in (item.read(WORKING_SIDE).pixels for item in items):
        marks.append(fingerprint(pixels))
        started = time.process_time()
        signatures.append(signature(pixels))
        seconds += time.process_time() - started
    marks, signatures = np.array(marks), np.array(signatures)
    labels = np.unique([item.label for item in items], return_inverse=True)[1]
    started = time.process_time()
    groups = find_copies(marks, signatures, labels).groups
    seconds += time.process_time() - started

    sizes, together = np.bincount(groups), ""
    if sources:
        truth = np.unique(sources, return_inverse=True)[1]
        both = np.unique(np.c_[truth, groups], axis=0, return_counts=True)[1]
        found, wanted = ((n * (n - 1)).sum() for n in (both, np.bincount(truth)))
        together = f"{found / wanted:.0%}"

    is_new = np.random.default_rng(0).random(len(items)) < 0.25
    old = find_copies(marks[~is_new], signatures[~is_new], labels[~is_new])
    seen = old.seen(marks[~is_new], np.arange(len(old.groups)))
    noted = np.mean([seen.likeness(None, one) is not None for one in hashes(signatures[is_new])])
    print_row(
        name,
        f"{len(items):,}",
        f"{(sizes[groups] > 1).mean():.1%}",
        together,
        sizes.max(),
        f"{noted:.1%}",
        f"{seconds:.2f}",
        held_out(items) if train else "",
    )


def print_copies(folder):
    """Print the table. "Noted" is the share of a random quarter that the rest would recognise."""
    random, folder = np.random.default_rng(0), Path(folder)
    print_header(
        "Set",
        "Images",
        "Linked",
        "True pairs together",
        "Largest group",
        "Noted",
        "CPU s",
        "Held out",
    )

    def items_of(name):
        return find_labelled(folder / name / "train").train.items

    items = list(blobs(random))
    print_set("blobs with meaningless labels, each 3 times", items, [i.path for i in items], True)
    digits = items_of("digits")[::25]
    print_set("some digits", digits, train=True)
    items = list(augmented(digits, random))
    print_set("the same, each 10 times", items, [item.path for item in items], True)
    grouped = [replace(item, group=item.path) for item in items]
    print_row("the same, with their true groups given", *[""] * 6, held_out(grouped))
    items = items_of("gtsrb")
    print_set("gtsrb", items, [f"{i.label} {Path(i.path).name.split('_')[0]}" for i in items])
    for name in PLAIN:
        print_set(name, items_of(name))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print_copies(sys.argv[1])
