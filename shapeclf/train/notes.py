"""Advice and facts that training leaves for the report."""

from collections.abc import Sequence
from importlib.metadata import version

import cv2
import numpy as np

from shapeclf._util.output import say
from shapeclf.errors import ShapeclfError
from shapeclf.features.learning import Hyperparameters
from shapeclf.features.size import Size
from shapeclf.segment.batches import Outcome
from shapeclf.train.samples import Samples
from shapeclf.train.selection import Selection

LIBRARIES = ("shapeclf", "numpy", "numba", "pillow", "deap")


def versions(further: Sequence[str] = ()) -> dict[str, str]:
    """The libraries that training used. OpenCV is packaged under many names, so it is asked."""
    return {name: version(name) for name in (*LIBRARIES, *further)} | {"opencv": cv2.__version__}


def on_size(selection: Selection) -> list[str]:
    """Say so if absolute size, which rules may not use unasked, would have helped."""
    pick, search = selection.pick, selection.search
    sizes = [feature.name for feature in Size().features()]
    is_spare = set(sizes) <= set(search.spare) & set(pick.matrix.names)
    if not (found := search.gains_from(sizes, [pick]) if is_spare else []):
        return []
    best = max(found, key=lambda one: one.accuracy)
    return [
        f"Absolute size would have raised validation accuracy from {pick.right.mean():.1%} to "
        f"{best.right.mean():.1%}. If the camera's scale is fixed, train with --pixel-size."
    ]


def on_blanks(samples: Samples, chosen: Hyperparameters) -> list[str]:
    """Name each image that the model cannot answer, and count them."""
    is_usable = samples.is_usable(chosen)
    for row in np.flatnonzero(~is_usable):
        say(Outcome[None](samples.items[row]).fault)
    present = np.unique(samples.labels[samples.train[is_usable[samples.train]]])
    if len(present) < 2:
        raise ShapeclfError(
            f"A shape stands out in {'only one class' if len(present) else 'no image'}; rules need "
            "two or more classes. Look at what isolate finds, or train with --no-isolate."
        )
    lost = [name for label, name in enumerate(samples.classes) if label not in present]
    return [
        f"Blank images, which teach nothing and count as wrong: {np.count_nonzero(~is_usable):,}."
    ] * (not is_usable.all()) + [f"No usable image was left of: {', '.join(lost)}."] * bool(lost)
