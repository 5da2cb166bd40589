"""What may be wrong with an image of any class: the frame cuts the shape, or it is blurred."""

import numpy as np

from shapeclf.segment.shape import Shape

LINES = 12  # Rows, and columns, along which edges are measured.
SHARP = 2.0  # Pixels; the width of an edge that is as sharp as its pixels allow.


def contact(shape: Shape) -> float:
    """The longest stretch of one side of the frame that a shape covers, as a share of its span.

    >>> image = np.zeros((9, 9), np.uint8)
    >>> contact(Shape(image, np.full((4, 8), 255, np.uint8), (0, 3), box=(0, 3, 8, 4)))
    0.5
    """
    if shape.box is None:
        return 0.0
    x, y, width, height = shape.box
    left, top, wide, high = shape.roi or (0, 0, *shape.image.shape[1::-1])
    sides = [(0, x)] * (x <= left) + [(0, x + width - 1)] * (x + width >= left + wide)
    sides += [(1, y)] * (y <= top) + [(1, y + height - 1)] * (y + height >= top + high)
    longest = 0.0
    for axis, place in sides:
        index = round((place - shape.origin[axis]) / shape.step)
        line = shape.cover.take(index, axis=1 - axis, mode="clip")
        longest = max(longest, np.count_nonzero(line > 127) * shape.step, 1)
    return float(longest / max(width, height))


def blur(shape: Shape) -> float:
    """How much wider than sharp ones the edges in a shape's box are, as a share of its span.

    An edge's width is its height over its steepest slope.

    >>> bar = np.tile(np.uint8([0, 0, 0, 0, 50, 100, 150, 200, 200, 200]), (10, 1))
    >>> blur(Shape.whole(bar))
    0.2
    """
    x, y, width, height = shape.box or (0, 0, *shape.image.shape[1::-1])
    span = max(width, height)
    room = span // 8 + 2
    crop = shape.image[max(y - room, 0) : y + height + room, max(x - room, 0) : x + width + room]
    heights = slopes = 0
    for lines in (crop, crop.swapaxes(0, 1)):
        step = max(len(lines) // LINES, 1)
        some = lines[step // 2 :: step].swapaxes(1, -1).astype(np.int16, order="C")
        heights += int((some.max(axis=-1) - some.min(axis=-1)).sum())
        slopes += int(np.abs(some[..., 1:] - some[..., :-1]).max(axis=-1, initial=0).sum())
    return max(heights / max(slopes, 1) - SHARP, 0.0) / span
