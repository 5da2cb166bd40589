"""Repeat the hit-or-miss paper's experiment on discs and rings, and draw the learned elements.

    python benchmarks/discs_and_rings.py [--picture docs/discs-and-rings.png]

Each layer has two elements as large as the 28×28 images, and learns from 200 noisy images of each
class by full-batch descent on the squared error. Accuracy is on 400 fresh images. Likeness is the
least correlation, in magnitude, of a learned element with the mean image of its class.
"""

import argparse
from typing import NamedTuple

import numpy as np
import torch
from markdown_table import print_header, print_row
from matplotlib.figure import Figure

from shapeclf.nn import GeneralizedConv2d, HitOrMiss2d
from shapeclf.synth.generate import Style, generate_shapes

CLASSES, SIDE, COUNT, NOISE = ("disc", "ring"), 28, 200, 0.03


class Setup(NamedTuple):
    """The options of a layer, and how it is trained. The paper's rate is 0.01."""

    options: dict
    rate: float = 0.01
    softmax: bool = True


APART, DONT_CARE, SOFT = {"non_intersecting": True}, {"dont_care": True}, {"alpha": 1.0}
SETUPS = {
    "Dual, raw outputs, rate 1": Setup({}, 1.0, softmax=False),
    "Dual, raw outputs": Setup({}, softmax=False),
    "Dual": Setup({}),
    "Dual, non-intersecting": Setup(APART),
    "Dual, don't-care": Setup(DONT_CARE),
    "Dual, both": Setup(APART | DONT_CARE),
    "Single": Setup({"variant": "single"}),
    "Soft dual": Setup(SOFT),
    "Soft non-intersecting, rate 0.1": Setup(SOFT | APART, 0.1),
    "Soft single": Setup(SOFT | {"variant": "single"}),
    "Convolution": Setup({"variant": "softmax", "alpha": 0.0}),
    "GC2": Setup({"variant": "gc2", "alpha": 1.0}),
}


def draw(seed):
    """Images from 0 to 1, with noise that is not clipped, and their class numbers."""
    style = Style(size=SIDE, radius=10, jitter=0)
    clean = np.array([image for image, _, _ in generate_shapes(CLASSES, COUNT, seed, style)]) / 255
    noisy = np.random.default_rng(seed).normal(clean, NOISE)
    return torch.tensor(noisy[:, None], dtype=torch.float32), torch.arange(2 * COUNT) // COUNT


def train(setup, images, labels, epochs):
    torch.manual_seed(0)
    variant = setup.options.get("variant", "dual")
    options = {"bias": False, "init": "constant-0.01" if variant == "dual" else "uniform-0.01"}
    if variant in ("dual", "single"):
        layer = HitOrMiss2d(1, 2, SIDE, rescale=False, **options, **setup.options)
    else:
        layer = GeneralizedConv2d(1, 2, SIDE, **options, **setup.options)
    optimiser = torch.optim.SGD(layer.parameters(), setup.rate, momentum=0.9)
    targets = torch.eye(2)[labels]
    for _ in range(epochs):
        outputs = layer(images).flatten(1)
        optimiser.zero_grad()
        ((outputs.softmax(1) if setup.softmax else outputs) - targets).square().mean().backward()
        optimiser.step()
    return layer.requires_grad_(False)


def elements_of(layer):
    """Each element by its class and role; cells that are not in use are NaN."""
    is_dual = isinstance(layer, HitOrMiss2d) and layer.variant == "dual"
    weights = layer.elements() if is_dual else {"weight": layer.weight}
    return {
        (number, role): weight[number, 0].nan_to_num(neginf=np.nan).numpy()
        for number in range(2)
        for role, weight in weights.items()
    }


def likeness(element, mean):
    filled = np.nan_to_num(element).ravel()
    return abs(np.corrcoef(filled, mean.ravel())[0, 1]) if np.ptp(filled) else 0.0


def save_picture(rows, path):
    """A column for each setup, and a row for each of its elements."""
    figure = Figure((1.15 * len(rows), 5.6), layout="constrained")
    for axes, (title, pictures) in zip(figure.subplots(4, len(rows)).T, rows.items(), strict=True):
        for (number, role), picture in pictures.items():
            own = axes[2 * number + (role == "miss")]
            own.imshow(np.ones((SIDE, SIDE, 3)) * (0.65, 0.8, 0.95))
            own.imshow(picture, "gray")
            own.text(
                0.5,
                -0.04,
                f"{CLASSES[number]} {role}",
                size=7,
                ha="center",
                va="top",
                transform=own.transAxes,
            )
        for own in axes:
            own.set_axis_off()
        axes[0].set_title(title.replace(", ", "\n").replace(" non", "\nnon"), size=8)
    figure.supxlabel(
        "Each runs from its lowest weight, black, to its highest. Blue cells are not in use.",
        size=8,
    )
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--picture", default="discs-and-rings.png")
    parser.add_argument("--epochs", type=int, default=1000)
    arguments = parser.parse_args()
    (images, labels), (fresh, truth) = draw(0), draw(1)
    means = [images[labels == number].mean(0).numpy() for number in range(2)]
    rows = {"Images": {(number, "image"): images[number * COUNT, 0] for number in range(2)}}
    print_header("Layer", "Rate", "Error on", "Accuracy", "Likeness")
    for name, setup in SETUPS.items():
        layer = train(setup, images, labels, arguments.epochs)
        accuracy = (layer(fresh).flatten(1).argmax(1) == truth).float().mean()
        rows[name] = elements = elements_of(layer)
        least = min(likeness(element, means[number]) for (number, _), element in elements.items())
        outputs = "softmax" if setup.softmax else "outputs"
        print_row(name, setup.rate, outputs, f"{accuracy:.1%}", f"{least:.2f}")
    save_picture(rows, arguments.picture)


if __name__ == "__main__":
    main()
