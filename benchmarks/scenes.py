"""Find and label the objects in whole scenes with ``shapeclf predict --objects``.

Generated scenes hold 200 shapes in 12 megapixels. With a dataset of photos in ``train/`` and
``test/``, a model is trained on the first, and scenes are pasted together from the second.
Times are of the whole process. Prints a Markdown table.

    python benchmarks/scenes.py [--photos FASTENERS] [--scenes 3] [--keep DIR]
"""

import argparse
import csv
import io
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from shapeclf.io.collection import find_images
from shapeclf.segment.isolate import Isolation, read_shape
from shapeclf.synth.draw import draw_shape
from shapeclf.synth.generate import SHAPES

WIDTH, HEIGHT, COUNT = 4000, 3000, 200


def run(*arguments):
    """Give a command's rows and its seconds."""
    command = [sys.executable, "-c", "from shapeclf.cli import main; main()", *map(str, arguments)]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return list(csv.DictReader(io.StringIO(done.stdout))), time.perf_counter() - started


def scatter(random, radii, spacing):
    """Centres for circles that keep inside the scene, ``spacing`` apart."""
    centres = np.empty((0, 2))
    while (done := len(centres)) < len(radii):
        edge = radii[done] + 8
        centre = random.uniform(edge, (WIDTH - edge, HEIGHT - edge))
        if (np.hypot(*(centres - centre).T) > radii[:done] + radii[done] + spacing).all():
            centres = np.vstack([centres, centre])
    return centres.round().astype(int)


def generated(random, uneven=False, touching=False):
    """A scene, and the class and box of each shape in it."""
    radii = np.sort(random.uniform(30, 90, COUNT))[::-1]
    labels = random.choice(SHAPES, COUNT)
    if touching:  # Pairs, each the length of a small overlap closer than touching.
        radii, labels = radii * 0.7, random.choice(["circle", "ring"], COUNT)
        middles = scatter(random, radii[::2] + radii[1::2], 6).repeat(2, axis=0)
        turn = random.uniform(0, np.pi, COUNT // 2).repeat(2)
        reach = 0.95 * radii * np.tile([1, -1], COUNT // 2)
        centres = (middles + (reach * [np.cos(turn), np.sin(turn)]).T).round().astype(int)
    else:
        centres = scatter(random, radii, 6)
    scene, truth = np.zeros((HEIGHT, WIDTH), np.float32), []
    for label, radius, (x, y) in zip(labels, radii, centres, strict=True):
        half = int(radius) + 2
        shape = draw_shape(label, 2 * half + 1, radius, random.uniform(0, 360))
        place = scene[y - half : y + half + 1, x - half : x + half + 1]
        np.maximum(place, shape * (random.uniform(0.2, 0.75) if uneven else 1), out=place)
        left, top, *size = cv2.boundingRect((shape > 127).astype(np.uint8))
        truth.append((label, (x - half + left, y - half + top, *size)))
    if uneven:
        light = cv2.resize(random.uniform(0.45, 1, (3, 4)), (WIDTH, HEIGHT), interpolation=2)
        tint = np.float32([1, 0.95, 0.85])
        scene = ((scene + 60) * light + random.normal(0, 4, scene.shape))[..., None] * tint
    return scene.clip(0, 255).astype(np.uint8), truth


def cuttings(folder):
    """Each photo with its class, and the box of the object that isolation finds in it alone."""
    found = [(item, read_shape(item, Isolation())) for item in find_images(folder)]
    return [(item.read().pixels, item.label, shape.original_box) for item, shape in found if shape]


def pasted(random, photos, blend):
    """A scene of 12 whole photos side by side, or of 40 objects blended into one background."""
    across, down = (8, 5) if blend else (4, 3)
    width, height = WIDTH // across, HEIGHT // down
    scene, truth = np.zeros((HEIGHT, WIDTH, 3), np.float32), []
    floor = np.median([np.median(pixels[::8, ::8], axis=(0, 1)) for pixels, *_ in photos], axis=0)
    fade = [
        np.clip(np.minimum(np.arange(n), np.arange(n)[::-1]) / 50, 0, 1) for n in (height, width)
    ]
    weight = np.outer(*fade)[..., None] if blend else 1
    for cell, index in enumerate(np.resize(random.permutation(len(photos)), across * down)):
        pixels, label, (x, y, w, h) = photos[index]
        zoom = min(0.6 if blend else 1, (width - 120) / w, (height - 120) / h)
        left, top = (width - zoom * w) / 2, (height - zoom * h) / 2
        small = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        move = np.array([[1, 0, round(left - zoom * x)], [0, 1, round(top - zoom * y)]], float)
        tile = cv2.warpAffine(small, move, (width, height), borderMode=cv2.BORDER_REPLICATE)
        x, y = cell % across * width, cell // across * height
        scene[y : y + height, x : x + width] = weight * tile + (1 - weight) * floor
        truth.append((label, (x + left, y + top, zoom * w, zoom * h)))
    return scene.round().astype(np.uint8), truth


def shared(a, b):
    """The intersection of two boxes over their union."""
    sides = [min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) for i in (0, 1)]
    common = max(sides[0], 0) * max(sides[1], 0)
    return common / (a[2] * a[3] + b[2] * b[3] - common)


def measure(title, model, scenes, path, *options):
    total = found = right = extra = accepted = 0
    times = []
    for pixels, truth in scenes:
        Image.fromarray(pixels).save(path, quality=92, compress_level=3)
        rows, seconds = run("predict", model, path, "--objects", *options)
        times.append(seconds)
        boxes = {tuple(int(r[k]) for k in ("x", "y", "width", "height")): r for r in rows if r["x"]}
        for label, box in truth:
            best = max(boxes, key=lambda other: shared(box, other), default=None)
            if best and shared(box, best) > 0.6:
                found += 1
                right += boxes.pop(best)["guess"] == label
        total, extra = total + len(truth), extra + len(boxes)
        accepted += sum(row["status"] == "ok" for row in boxes.values())
    print(
        f"| {title} | {total} | {found / total:.1%} | {right / total:.1%} | {extra} ({accepted}) "
        f"| {statistics.median(times):.2f} s |",
        flush=True,
    )


def shapes(work, options):
    model = work / "shapes.model"
    if not model.exists():
        run("generate", work / "shapes", "--count", 50, "--force")
        run("evolve-rules", work / "shapes", "-o", model)
    for title, name, style, flags in [
        ("Generated, white on black, PNG", "plain.png", {}, ()),
        ("Generated, mixed brightness, uneven light, JPEG", "uneven.jpg", {"uneven": True}, ()),
        ("Generated, touching pairs, `--split`", "pairs.png", {"touching": True}, ("--split",)),
    ]:
        scenes = (generated(np.random.default_rng(n), **style) for n in range(options.scenes))
        measure(title, model, scenes, work / name, *flags)


def photos(work, options):
    model, folder = work / "photos.model", options.photos / options.part
    if not model.exists():
        run("evolve-rules", options.photos / "train", "-o", model)
    rows, _ = run("predict", model, folder)
    right = statistics.mean(Path(row["path"]).parent.name == row["guess"] for row in rows)
    print(f"| Photos, one at a time | {len(rows)} | | {right:.1%} | | |")
    sources = cuttings(folder)
    for title, blend in [("Photos, blended into one tray", True), ("Photos, side by side", False)]:
        scenes = (pasted(np.random.default_rng(n), sources, blend) for n in range(options.scenes))
        measure(title, model, scenes, work / f"{'tray' if blend else 'tiles'}.jpg")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--photos", type=Path, help="a folder that holds train/ and test/")
    parser.add_argument("--part", default="test", help="the photos to paste together")
    parser.add_argument("--scenes", type=int, default=3, help="of each kind")
    parser.add_argument("--only", choices=["shapes", "photos"])
    parser.add_argument("--keep", type=Path, help="keep scenes here, and reuse its models")
    options = parser.parse_args()
    print("| Scenes of 12 megapixels | Objects | Found | Found and right | Extra (`ok`) | Time |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        work = options.keep or Path(scratch)
        work.mkdir(exist_ok=True)
        if options.only != "photos":
            shapes(work, options)
        if options.photos and options.only != "shapes":
            photos(work, options)


if __name__ == "__main__":
    main()
