"""Lopsided shapes, which ``generate`` does not draw, and folders of them."""

import cv2
import numpy as np
from PIL import Image

HOOK = np.array([-0.5 - 1j, 0.7 - 1j, 0.7 - 0.5j, -0.1 - 0.5j, -0.1 + 1j, -0.5 + 1j])
"""Like no turn or mirror image of itself."""


def polygon(corners, random=None, *, size=96, wobble=0.04, turn=0):
    """Fill complex corners; with a generator, each moves a little and all turn up to ``turn``."""
    if random is not None:
        corners = corners + wobble * (random.standard_normal((len(corners), 2)) @ (1, 1j))
        corners = corners * np.exp(1j * np.radians(random.uniform(-turn, turn)))
    points = 16 * (size * 0.3 * corners + (size - 1) * (0.5 + 0.5j))
    image = np.zeros((size, size), np.uint8)
    cv2.fillPoly(
        image, [np.column_stack([points.real, points.imag]).astype(np.int32)], 255, cv2.LINE_AA, 4
    )
    return image


def write_classes(folder, classes):
    """Write ``{label: images}`` as class folders."""
    for label, images in classes.items():
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number, image in enumerate(images):
            Image.fromarray(image).save(folder / label / f"{number}.png", compress_level=1)
    return folder
