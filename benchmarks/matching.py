"""Time the default corner bank against a loop of cv2.matchTemplate, on one core.

Usage: python benchmarks/matching.py [FOLDER OF PHOTOS]
"""

import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from shapeclf.features.corners import Corners
from shapeclf.features.grid import Grid
from shapeclf.io.read import read_image
from shapeclf.segment.isolate import Isolation, isolate
from shapeclf.segment.shape import Shape
from shapeclf.synth.generate import Style, generate_shapes

FILLED = ["triangle", "square", "circle", "ring", "star", "pentagon", "hexagon", "ellipse"]
OUTLINES = [f"{name}-outline" for name in FILLED[:5]]
COUNT = 50
ROUNDS = 3
GRID = Grid()
CELLS = [feature.name for feature in GRID.features()]


def drawn(labels, count=COUNT, **style):
    return [image for image, _, _ in generate_shapes(labels, count, 11, Style(**style))]


def photos():
    if len(sys.argv) < 2:
        return [skimage.data.camera(), skimage.data.coins()]
    paths = sorted(Path(sys.argv[1]).rglob("*.jpg"))
    return [
        Shape.whole(read_image(path, 1024).pixels).cover for path in paths[:: len(paths) // 20 + 1]
    ]


def inputs():
    for label in FILLED + OUTLINES:
        yield label, drawn([label])
    yield "four shapes, blurred, σ = 1", drawn(FILLED[:4], COUNT // 4, blur=1)
    yield "outlines, blurred, σ = 1", drawn(OUTLINES, COUNT // 5, blur=1)
    yield "four shapes, black on white", drawn(FILLED[:4], COUNT // 4, invert=True)
    for label in FILLED[:5]:
        yield f"{label}, noise σ = 8", drawn([label], noise=8)
    yield "pure noise", np.random.default_rng(0).integers(0, 256, (COUNT, 210, 210), np.uint8)
    yield "photos", [cv2.resize(p, (210, 210), interpolation=cv2.INTER_AREA) for p in photos()]


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def opencv_loop(image):
    """Only the calls themselves: no minimum over rotations, score or pooling."""
    for template in GRID.banks["corner60"].templates:
        cv2.matchTemplate(image, template, cv2.TM_SQDIFF)


def compare(name, images):
    shapes = [Shape.whole(image) for image in images]
    checked = shapes[:: len(shapes) - 1]
    gap = abs(GRID.compute(checked, CELLS) - Grid(engine="opencv").compute(checked, CELLS)).max()
    work = partial(opencv_loop, images[0]), partial(GRID.compute, shapes, CELLS)
    loop, ours = np.median([[seconds(job) for job in work] for _ in range(ROUNDS)], axis=0)
    ours /= len(shapes)
    print(f"| {name} | {loop * 1e3:.0f} | {ours * 1e3:.3f} | {loop / ours:.0f}× | {gap:.4f} |")


def huge_image():
    shape = Shape.whole(cv2.resize(photos()[0], (8660, 5774)))
    tracemalloc.start()
    taken = seconds(partial(GRID.compute, [shape], CELLS))
    extra = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"\nA 50-megapixel photo: {taken:.2f} s, and {extra:.1f} MB beside the image.")


def corner_features():
    corners = Corners()
    names = [feature.name for feature in corners.features()]
    shapes = [isolate(image, Isolation()) for image in drawn(FILLED + OUTLINES, 20)]
    corners.compute(shapes[:1], names)
    first, again = (seconds(partial(corners.compute, shapes, names)) / len(shapes) for _ in "12")
    print(
        f"All {len(names)} corner features of an isolated shape: {first * 1e3:.2f} ms, "
        f"of which {again * 1e3:.2f} ms is matching and the rest is scaling the shape."
    )


def main():
    cv2.setNumThreads(1)
    print("| 210×210 images | OpenCV loop, ms | `auto`, ms | Speed-up | Largest difference |")
    print("|---|--:|--:|--:|--:|")
    for name, images in inputs():
        compare(name, images)
    huge_image()
    corner_features()


if __name__ == "__main__":
    main()
