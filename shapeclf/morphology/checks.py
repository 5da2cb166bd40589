"""Input checks shared by the binary and grey operators."""

import numpy as np

from shapeclf.errors import ShapeclfError


def check_fits(image: np.ndarray, *elements: np.ndarray) -> None:
    """Require 2-D arrays, with elements of one shape that fits inside the image."""
    shapes = [element.shape for element in elements]
    if image.ndim != 2 or any(len(shape) != 2 or 0 in shape for shape in shapes):
        raise ShapeclfError(
            f"The image has shape {image.shape} and the element {shapes[0]}; give 2-D arrays."
        )
    if len(set(shapes)) > 1:
        raise ShapeclfError(
            f"The hit element has shape {shapes[0]} and the miss {shapes[1]}; "
            "pad the smaller with don't-care cells."
        )
    if np.greater(shapes[0], image.shape).any():
        raise ShapeclfError(
            f"The {shapes[0]} element is larger than the {image.shape} image; pad the image."
        )


def check_apart(overlap: np.ndarray) -> None:
    """Refuse elements that ask for both foreground and background at the ``overlap`` cells."""
    if overlap.any():
        row, column = np.argwhere(overlap)[0]
        raise ShapeclfError(
            f"The hit and miss elements intersect at row {row}, column {column}, so nothing can "
            "fit both. Give that cell to one of them, or pass check=False."
        )
