"""Time ``shapeclf generate`` and ``shapeclf describe`` as whole processes.

``describe`` is set against the ``cv2.matchTemplate`` loop on the same cores, and against itself on
one core. Prints a Markdown table.

    python benchmarks/describe.py [--images 10000]
"""

import argparse
import filecmp
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from processes import best_of, run

from shapeclf._util.parallel import count_jobs
from shapeclf.features.grid import Grid

SAMPLE = 24  # Images on which each core times the loop.


def loop_rate(files):
    """Images a second of the plain loop on one core, without start-up, decoding or pooling."""
    cv2.setNumThreads(1)
    templates = Grid().banks["corner60"].templates
    images = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
    started = time.perf_counter()
    for image in images:
        best = cv2.matchTemplate(image, templates[0], cv2.TM_SQDIFF)
        for template in templates[1:]:
            np.minimum(best, cv2.matchTemplate(image, template, cv2.TM_SQDIFF), out=best)
    return len(images) / (time.perf_counter() - started)


def speed(work, images):
    cores, shapes = count_jobs(None), work / "shapes"
    seconds, _ = run("generate", shapes, "--count", images // 4)
    yield f"`generate`, {images:,} images", f"{images / seconds:,.0f} a second"
    files = sorted(shapes.glob("*/*.png"))
    run("describe", files[0])  # Compiles the kernels, if that has not been done.

    with ProcessPoolExecutor(cores) as pool:
        loop = sum(pool.map(loop_rate, [files[:: len(files) // SAMPLE]] * cores))
    yield f"`cv2.matchTemplate` loop on {cores} cores", f"{loop:.1f} images a second"
    seconds, megabytes = best_of(3, "describe", shapes, "-o", work / "all.csv", "--force")
    yield f"`describe`, {images:,} PNG files on {cores} cores", f"{seconds:.2f} s"
    yield "... against the loop", f"{images / seconds / loop:.0f}×"
    yield "... memory of all its processes", f"{megabytes:.0f} MB"
    alone, _ = best_of(2, "describe", shapes, "-o", work / "one.csv", "--force", "--jobs", 1)
    assert filecmp.cmp(work / "all.csv", work / "one.csv", shallow=False)
    yield "... against `--jobs 1`", f"{alone / seconds:.2f}×"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=10_000, help="files of the default size")
    options = parser.parse_args()
    print("| Measure | Result |\n|---|---|")
    print(f"| `shapeclf --help` | {best_of(5, '--help')[0]:.2f} s |")
    with tempfile.TemporaryDirectory() as work:
        for row in speed(Path(work), options.images):
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
