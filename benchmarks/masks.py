"""Score the segmenter against true masks. Prints a Markdown table.

Each set is a folder of ``images/`` and ``masks/`` with the same names. In sorted order, the
even-numbered images teach, with the masks of five, and the others are scored: the share whose
filled mask overlaps the true one by 0.8 (intersection over union), as a mean over seeds.

    python benchmarks/masks.py DATA [--seeds 3] [--half taught]
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from shapeclf._util.parallel import single_threaded
from shapeclf.io.items import Item
from shapeclf.io.read import read_image
from shapeclf.segment.isolate import find_shape
from shapeclf.segment.learn import learn_isolation
from shapeclf.segment.pieces import pieces_of, solid_mask
from shapeclf.segment.settings import Isolation
from shapeclf.segment.windows import mask_over, strongest

FILLED = Isolation(fill_holes=True)


def overlap(shape, truth):
    if shape is None:
        return 0.0
    found = mask_over(shape, (0, 0, *truth.shape[::-1])) > 0
    return (found & truth).sum() / (found | truth).sum()


def score(pairs, isolation):
    """The share that overlaps by 0.8, and the milliseconds that an image takes."""
    started = time.process_time()
    shapes = [find_shape(pixels, isolation) for pixels, _ in pairs]
    seconds = time.process_time() - started
    overlaps = [overlap(shape, truth) for shape, (_, truth) in zip(shapes, pairs, strict=True)]
    return np.mean(np.array(overlaps) >= 0.8), 1000 * seconds / len(pairs)


def measure(folder, options):
    images, masks = (sorted((folder / part).rglob("*.*")) for part in ("images", "masks"))
    pairs = []
    for image, mask in list(zip(images, masks, strict=True))[options.half == "aside" :: 2]:
        truth = strongest(read_image(mask).pixels)
        pairs.append((read_image(image).pixels, solid_mask(pieces_of(truth), truth.shape) > 0))
    items = [Item(str(path), path) for path in images[::2]]
    taught, helped, seconds = [], [], []
    for seed in range(options.seeds):
        started = time.process_time()
        isolation = learn_isolation(items, FILLED, None, seed)
        seconds.append(time.process_time() - started)
        taught.append(score(pairs, isolation))
        with tempfile.TemporaryDirectory() as five:
            # One from each fifth of the sorted list, which spreads them over the classes.
            random = np.random.default_rng(seed)
            for fifth in np.array_split(masks[::2], 5):
                shutil.copy(random.choice(fifth), five)
            helped.append(score(pairs, learn_isolation(items, FILLED, five, seed)))
    (self_taught, each), with_five = np.mean(taught, axis=0), np.mean(helped, axis=0)[0]
    print(
        f"| `{folder.name}` | {len(pairs)} | {score(pairs, FILLED)[0]:.1%} | {self_taught:.1%} "
        f"| {with_five:.1%} | {np.mean(seconds):.1f} s | {each:.2f} ms |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a set, or a folder of sets")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--half", choices=["aside", "taught"], default="aside", help="to score")
    options = parser.parse_args()
    print(
        "| Set | Scored | Each image alone | Self-taught | With five masks | Learning | An image |"
    )
    print("|---|---|---|---|---|---|---|")
    with single_threaded():
        for folder in [options.data, *sorted(options.data.iterdir())]:
            if (folder / "images").is_dir() and (folder / "masks").is_dir():
                measure(folder, options)


if __name__ == "__main__":
    main()
