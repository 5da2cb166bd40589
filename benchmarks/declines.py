"""What a model declines: strangers, spoilt images, and as few familiar ones as it can.

    python benchmarks/declines.py FOLDER [--sets NAME ...] [--seed 0] [--most 6000] [--within-train]

FOLDER holds NAME/train/CLASS/* and NAME/test/CLASS/*. Models are trained on train, on one core,
and scored on test, or with --within-train, which is the one to design by, on a part of train that
is set aside. Prints Markdown tables; `measure` gives the same figures as a dictionary.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from markdown_table import print_header, print_row

from shapeclf import Model
from shapeclf._util.parallel import single_threaded
from shapeclf.io.collection import Dataset, Subset, find_labelled
from shapeclf.io.items import Item
from shapeclf.segment.isolate import read_shape
from shapeclf.synth import perturb
from shapeclf.synth.draw import draw_shape
from shapeclf.train.fit import fit
from shapeclf.train.options import Options

SETS = ("hand-drawn", "digits", "mpeg7", "leaves")
FILMED = "four-shapes"  # Which conditions alone classify.
CATCH_ALL = "other"  # A class of this name is withheld alone; otherwise every second class is.
SPOILT = 300  # Test images of each set.
OUTLINE = ("corners", "measures", "templates")  # These sets are silhouettes and line drawings.


def cut(photo, random, share):
    """Crop the image, so that a share of the shape's box is lost on one side."""
    axis, (low, high) = random.integers(2), (photo.outline.min(axis=0), photo.outline.max(axis=0))
    depth = share * (high - low)[axis]
    kept = [slice(round(low[axis] + depth + 0.5), None), slice(round(high[axis] - depth + 0.5))]
    return photo.pixels[(slice(None),) * (1 - axis) + (kept[random.integers(2)],)]


SPOILERS = {
    "As they are": lambda photo, random: photo.pixels,
    "10% cut off": lambda photo, random: cut(photo, random, 0.1),
    "40% cut off": lambda photo, random: cut(photo, random, 0.4),
    "Blur, σ 1%": lambda photo, random: perturb.blur(photo, 0.01),
    "Blur, σ 2%": lambda photo, random: perturb.blur(photo, 0.02),
    "Blur, σ 5%": lambda photo, random: perturb.blur(photo, 0.05),
    "15% hidden": lambda photo, random: perturb.occlude(photo, random, 0.15),
    "30% hidden": lambda photo, random: perturb.occlude(photo, random, 0.3),
}


def sample(items, most, seed):
    return [items[i] for i in np.sort(np.random.default_rng(seed).permutation(len(items))[:most])]


def train(items, seed, **settings):
    options = Options(**{"features": OUTLINE, "seed": seed} | settings)
    return Model.of(fit(Dataset(Subset(items), None, None, ""), options, jobs=1, measure=False)[0])


def declined(model, images):
    return float(np.mean([one.status != "ok" for one in model.predict_many(images)]))


def known_classes(items):
    labels = sorted({item.label for item in items})
    return set(labels) - {CATCH_ALL} if CATCH_ALL in labels else set(labels[::2])


def strangers(model, test):
    """The shares declined of the images of other classes, and of the model's own.

    The last is of strangers again, at the strangeness that 5% of these familiar images pass. It
    tells a poor score from a limit that these images do not suit.
    """
    sides = ([i.source for i in test if (i.label in model.classes) == own] for own in (False, True))
    answers = [model.predict_many(side) for side in sides]
    shares = [float(np.mean([one.status != "ok" for one in side])) for side in answers]
    figures = dict(zip(("strangers", "familiar"), shares, strict=True))
    if "strangeness" in model.names:
        at = model.names.index("strangeness")
        foreign, own = ([one.values[at] for one in side if one.guess] for side in answers)
        figures["at_5"] = float(np.mean(foreign > np.quantile(own, 0.95)))
    return figures


def parts(folder, within_train):
    """Items to train on and to score. The end of each class keeps neighbouring files together."""
    data, classes = find_labelled(folder), {}
    if not within_train:
        return data.train.items, data.test.items
    for item in data.train.items:
        classes.setdefault(item.label, []).append(item)
    cuts = [(own, round(0.7 * len(own))) for own in classes.values()]
    return [i for own, at in cuts for i in own[:at]], [i for own, at in cuts for i in own[at:]]


def wrong_and_ok(model, items, seed):
    """For each way of spoiling, the shares of all answers: wrong, and wrong with the status ok."""
    shapes = [(i.label, s) for i in items if (s := read_shape(i, model.features.isolation))]
    photos = [perturb.Photo(shape.image, shape.to_image(shape.hull)) for _, shape in shapes]
    random, figures = np.random.default_rng(seed), {}
    for name, spoil in SPOILERS.items():
        answers = model.predict_many([spoil(photo, random) for photo in photos])
        wrong = np.array([a.guess != label for a, (label, _) in zip(answers, shapes, strict=True)])
        is_ok = np.array([answer.status == "ok" for answer in answers])
        figures[name] = {"wrong": float(wrong.mean()), "wrong_ok": float((wrong & is_ok).mean())}
    return figures


def drawn(name, random):
    """A generated shape, an octagon, a scribble or a letter, bright on dark."""
    radius, turn = random.uniform(24, 50), random.uniform(0, 360)
    image = np.zeros((512, 512), np.uint8)
    if name == "octagon":
        angles = np.radians(turn + 45 * np.arange(8))
        corners = 256 + 4 * radius * np.column_stack([np.cos(angles), np.sin(angles)])
        cv2.fillPoly(image, [corners.round().astype(np.int32)], 255)
    elif name == "scribble":
        knots = random.uniform(80, 432, (random.integers(6, 12), 1, 2)).astype(np.float32)
        line = cv2.resize(knots, (1, 200), interpolation=cv2.INTER_CUBIC)
        cv2.polylines(image, [line.astype(np.int32)], False, 255, 16)
    elif name == "letter":
        letter = str(random.choice(list("BEFGHKMNRSTWXYZ")))
        cv2.putText(image, letter, (110, 400), cv2.FONT_HERSHEY_SIMPLEX, 14, 255, 16)
    else:
        return draw_shape(name, 128, radius, turn)
    return cv2.resize(image, (128, 128), interpolation=cv2.INTER_AREA)


def generated(seed):
    """The shares declined of each kind of image, by models of triangles, squares and circles."""
    random, classes = np.random.default_rng(seed), ("triangle", "square", "circle")
    items = [Item(f"{c}{n}", drawn(c, random), c) for c in classes for n in range(50)]
    shown = {"familiar": [drawn(c, random) for c in classes for _ in range(100)]}
    shown |= {n: [drawn(n, random) for _ in range(100)] for n in ("octagon", "scribble", "letter")}
    models = {
        "Conditions": train(items, seed),
        "Templates": train(items, seed, features=("templates",), max_conditions=0),
    }
    return {k: {n: declined(m, images) for n, images in shown.items()} for k, m in models.items()}


def on_paper(model, test, seed):
    """The shares declined of a real set's own images, and of generated ones in dark on bright."""
    random, own = np.random.default_rng(seed), [i.source for i in test if i.label in model.classes]
    return {"familiar": declined(model, own)} | {
        kind: declined(model, [255 - drawn(kind, random) for _ in range(100)])
        for kind in ("octagon", "scribble", "letter")
    }


def measure(folder, sets=SETS, seed=0, most=6000, within_train=False):
    """Every figure, as shares from 0 to 1. ``most`` caps the training images of a set.

    Strangers are shown to a model of half the classes, and spoilt images to one of them all. For a
    set with a catch-all class, the model without that class serves for both.
    """
    figures = {"strangers": {}, "spoilt": {}, "drawn": generated(seed)}
    if Path(folder, FILMED).is_dir():
        items, test = parts(Path(folder, FILMED), within_train)
        figures["drawn"][f"`{FILMED}`"] = on_paper(train(items, seed), test, seed)
    for name in sets:
        items, test = parts(Path(folder, name), within_train)
        items = sample(items, most, seed)
        known = known_classes(items)
        model = train([item for item in items if item.label in known], seed)
        figures["strangers"][name] = strangers(model, test)
        if any(item.label == CATCH_ALL for item in items):
            figures["drawn"][f"`{name}`"] = on_paper(model, test, seed)
        else:
            model = train(items, seed)
        familiar = sample([item for item in test if item.label in model.classes], SPOILT, seed)
        with single_threaded():
            figures["spoilt"][name] = wrong_and_ok(model, familiar, seed)
    return figures


def print_tables(figures):
    print_header("Set", "Strangers declined", "Familiar images declined", "Strangers, at 5%")
    for name, row in figures["strangers"].items():
        print_row(f"`{name}`", *(f"{share:.1%}" for share in row.values()))
    print()
    print_header("Wrong and `ok` (wrong)", *(f"`{name}`" for name in figures["spoilt"]))
    for way in SPOILERS:
        cells = (row[way] for row in figures["spoilt"].values())
        print_row(way, *(f"{one['wrong_ok']:.1%} ({one['wrong']:.0%})" for one in cells))
    print()
    print_header("Model", "Familiar declined", "Octagons", "Scribbles", "Letters")
    for name, row in figures["drawn"].items():
        print_row(name, *(f"{share:.1%}" for share in row.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="*", default=SETS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--most", type=int, default=6000, help="training images of a set")
    parser.add_argument("--within-train", action="store_true")
    print_tables(measure(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
