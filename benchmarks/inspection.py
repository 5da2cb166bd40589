"""Inspect real and drawn parts with the defaults. Prints Markdown tables.

DATA holds ``screws`` and ``transistors``, each with ``train/good`` and ``test/KIND``, and perhaps
``masks/KIND``. Models learn from ``train`` alone. In case light gives the test labels away, a
second model learns from four fifths of ``train``, and the rest stand in for the good test parts.
Seconds are of one core.

    python benchmarks/inspection.py DATA [--only real drawn nick]
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from click.testing import CliRunner
from markdown_table import print_header, print_row
from PIL import Image
from sklearn.metrics import roc_auc_score

import shapeclf
from shapeclf.cli import main as command
from shapeclf.synth.parts import FAULTS, PARTS, photograph, write_parts

NEAR = 5  # Pixels from a marked defect.
FRAME = 1944, 2592


def train(data, work, *options):
    """Give the model, the seconds that it took and its megabytes."""
    path, started = work / "parts.model", time.process_time()
    arguments = "evolve-rules", data, "-o", path, "--force", "--jobs", 1, *options
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    seconds = time.process_time() - started
    return shapeclf.load(path), f"{seconds:.0f}", f"{path.stat().st_size / 1e6:.1f}"


def auroc(good, faulty):
    scores = [1e9 if one.deviation is None else one.deviation for one in good + faulty]
    return f"{100 * roc_auc_score([0] * len(good) + [1] * len(faulty), scores):.1f}"


def share(flags):
    return f"{np.mean(flags):.1%} of {len(flags)}" if flags else "-"


def passed(answers):
    return share([one.prediction == "good" for one in answers])


def stopped(answers):
    return share([one.prediction != "good" for one in answers])


def on_defect(answers, masks):
    """The shares of worst places that are on a marked defect, and that are near one."""
    gaps = []
    for one in answers if masks.exists() else ():
        path = Path(one.path)
        clear = np.array(Image.open(masks / path.parent.name / f"{path.stem}.png").convert("L"))
        distances = cv2.distanceTransform((clear < 128).view(np.uint8), cv2.DIST_L2, 0)
        gaps.append(distances[one.deviation_y, one.deviation_x] if one.guess else np.inf)
    return share([gap == 0 for gap in gaps]), share([gap <= NEAR for gap in gaps])


def real(data, work):
    print_header(
        *("Set", "Good parts", "AUROC", "Good passed", "Faulty stopped", "Place on the defect"),
        *(f"Within {NEAR} px", "Training, s", "MB", "ms an image"),
    )
    for root in (data / "screws", data / "transistors"):
        good = sorted((root / "train/good").iterdir())
        faulty = sorted(path for path in root.glob("test/*/*") if path.parent.name != "good")
        fewer = work / root.name / "good"
        fewer.mkdir(parents=True)
        for path in set(good).difference(good[::5]):
            shutil.copy(path, fewer)
        for name, learned, new in (
            ("test", root / "train", root / "test/good"),
            ("a fifth of train", fewer.parent, good[::5]),
        ):
            model, *costs = train(learned, work)
            fine, started = model.predict_many(new), time.process_time()
            flawed = model.predict_many(faulty)
            each = 1000 * (time.process_time() - started) / len(faulty)
            scores = auroc(fine, flawed), passed(fine), stopped(flawed)
            places = on_defect(flawed, root / "masks")
            print_row(root.name, name, *scores, *places, *costs, f"{each:.0f}")


def drawn(_, work):
    print_header("Part", "Trained on", "Good passed", "Faulty stopped", "Training, s", "MB")
    for part, faults in FAULTS.items():
        root = work / part
        for folder in ("good-only", "labelled"):
            write_parts(root / folder / "good", part, "good", 100, 1)
        for fault in faults[:2]:
            write_parts(root / "labelled/bad", part, fault, 5, 1)
        good = write_parts(root / "new", part, "good", 60, 2)
        faulty = [path for one in faults for path in write_parts(root / "new", part, one, 20, 2)]
        for folder, *options in (["good-only"], ["labelled"], ["labelled", "--good", "good"]):
            model, *costs = train(root / folder, work, *options)
            scores = passed(model.predict_many(good)), stopped(model.predict_many(faulty))
            print_row(part, " ".join([folder, *options]), *scores, *costs)


def nick(_, work):
    """A half-round nick, 16 pixels wide and 8 deep, in a ring 1,330 pixels across."""
    print_header("Frame", "Good passed", "16-pixel nicks stopped", "Training, s", "MB")
    random, radius = np.random.default_rng(0), 8 / (0.36 * min(FRAME))

    def nicked(z, fault):
        return np.maximum(PARTS["ring"](z, fault), radius - np.abs(z - 0.95))

    (folder := work / "large/good").mkdir(parents=True)
    for number in range(30):
        cv2.imwrite(str(folder / f"{number}.bmp"), photograph(PARTS["ring"], "good", random, FRAME))
    model, *costs = train(folder.parent, work)
    good, faulty = (
        [model.predict(photograph(outline, "good", random, FRAME)) for _ in range(15)]
        for outline in (PARTS["ring"], nicked)
    )
    print_row("×".join(map(str, FRAME[::-1])), passed(good), stopped(faulty), *costs)


def main():
    tables = {one.__name__: one for one in (real, drawn, nick)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as work:
            tables[name](arguments.data, Path(work))
        print()


if __name__ == "__main__":
    main()
