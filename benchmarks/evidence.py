"""Whether the evidence of `explain` is what decides: a deletion test on real sets.

    python benchmarks/evidence.py FOLDER [--models FOLDER] [--sets NAME ...] [--images 50]

FOLDER holds NAME/train/CLASS/*. A model is read from NAME.model in the folder of models, or else
trained with the defaults. An image is cut into 10×10 tiles. The ten with most points are spoilt,
and so are a random ten; each costs some of the lead over the same runner-up. Prints Markdown.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from markdown_table import print_header, print_row

from shapeclf import Model, load
from shapeclf.features.base import match_name
from shapeclf.io.collection import find_labelled
from shapeclf.train.fit import fit
from shapeclf.train.options import Options

SETS = (
    *("blood-cells", "hand-drawn", "digits", "mpeg7", "leaves"),
    *("eth80", "sign-digits", "plankton", "gtsrb", "white-cells", "wafer-maps"),
)
TILES = 10  # Each way.
SIDE = 512  # Larger images are reduced.
DRAWS = 3  # Random tenths an image.


class Deletion(NamedTuple):
    """Means over the images that templates decided, in points, and the largest error of a sum."""

    images: int
    lead: float
    top: float
    random: float
    error: float

    @property
    def ratio(self):
        """How many times as much the top tenth costs."""
        return self.top / self.random if self.random > 0 else np.inf


def blurred(image, side):
    return cv2.GaussianBlur(image, (0, 0), side / 4)


def erased(image, side):
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    return np.full_like(image, np.median(border, axis=0))


SPOILERS = {"blurred": blurred, "erased": erased}


def spoil(image, spoilt, mask, side):
    """Take some tiles from the spoilt image, with soft edges."""
    share = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), side / 8)
    return cv2.blendLinear(spoilt, image, share, 1 - share)


def lead_of(model, image, pair):
    values = model.predict(image).values
    return 0.0 if values is None else float(values[pair[0]] - values[pair[1]])


def deletion(model, items, images=50, seed=0):
    """A `Deletion` for each way of spoiling, from a sample of items; none if conditions decide."""
    random, rows = np.random.default_rng(seed), {name: [] for name in SPOILERS}
    for index in random.permutation(len(items))[:images]:
        image = items[index].read(SIDE).pixels
        why = model.explain(image)
        if why.lead is None or why.lead.basis != "templates":
            continue
        pair = [model.names.index(match_name(label)) for label in (why.guess, why.runner_up)]
        height, width = image.shape[:2]
        tiles = (np.arange(height) * TILES // height * TILES)[:, None]
        tiles, side = tiles + np.arange(width) * TILES // width, max(height, width) / TILES
        x, y, points = np.transpose(why.evidence)
        held = np.bincount(tiles[np.rint(y).astype(int), np.rint(x).astype(int)], points, TILES**2)
        orders = [np.argsort(-held), *(random.permutation(TILES**2) for _ in range(DRAWS))]
        masks = [np.isin(tiles, order[: TILES**2 // 10]) for order in orders]
        error = abs(points.sum() - lead_of(model, image, pair))
        for name, spoiler in SPOILERS.items():
            spoilt = spoiler(image, side)
            copies = (spoil(image, spoilt, mask, side) for mask in masks)
            top, *others = (why.lead.points - lead_of(model, copy, pair) for copy in copies)
            rows[name].append((why.lead.points, top, np.mean(others), error))
    return {
        name: Deletion(len(own), *np.mean(own, axis=0)[:3], np.max(own, axis=0)[3])
        for name, own in rows.items()
        if own
    }


def print_deletions(folder, models=None, sets=SETS, images=50):
    costs = (f"{name.title()}: {one}" for name in SPOILERS for one in ("top", "random", "ratio"))
    print_header("Set", "Reads", "Images", "Lead", *costs)
    for name in sets:
        data = find_labelled(folder / name / "train")
        if models and (path := models / f"{name}.model").exists():
            model = load(path)
        else:
            model = Model.of(fit(data, Options(), jobs=1, measure=False).model)
        if found := list(deletion(model, data.train.items, images).values()):
            assert found[0].error < 1e-3, "The evidence does not sum to the lead."
            figures = (n for one in found for n in (one.top, one.random, one.ratio))
            cells = (f"{n:.1f}" if np.isfinite(n) else "–" for n in figures)
            reads = ", ".join(model.classifier.templates.descriptor.names)
            print_row(f"`{name}`", reads, found[0].images, f"{found[0].lead:.1f}", *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--images", type=int, default=50)
    print_deletions(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
