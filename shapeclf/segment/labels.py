"""Tell a label mask, whose pixels are object numbers, from a picture, whose pixels are light."""

import cv2
import numpy as np

from shapeclf.errors import ShapeclfError

UNSEEN = 16  # Nobody paints a shape this faintly, so such a value is a number.
SAMPLED_ROWS = 16


def count_ids(values: np.ndarray, colours: bool = False) -> int:
    """Count the ids in decoded pixels that look like a label mask; a picture has none.

    A mask has flat patches with hard edges, zero between them, and values that make no sense as
    brightness. A mask of 0 and 1 is a picture. With ``colours``, three or more flat colours on
    black count as ids too.

    >>> patches = np.kron([[1, 0, 2]], np.ones((9, 9), int))
    >>> count_ids(patches), count_ids(100 * patches), count_ids(patches > 0)
    (2, 0, 0)
    """
    is_plain_grey = values.dtype == np.uint8 and values.ndim == 2
    if is_plain_grey and (values - 1).min() >= UNSEEN:  # 0 wraps round to 255.
        return 0
    rows = values[:: len(values) // SAMPLED_ROWS + 1]
    if values.dtype.kind == "b" or not _has_hard_edges(rows if rows.ndim == 2 else rows[..., 0]):
        return 0
    coloured = values.ndim == 3 and bool((rows[..., 1:3] != rows[..., :1]).any())
    if coloured and not (colours and values.dtype == np.uint8 and values.shape[2] > 2):
        return 0
    if values.ndim == 3:
        values = values[..., :3] @ np.array([1 << 16, 1 << 8, 1]) if coloured else values[..., 0]
    top = values.max()
    if values.min() != 0 or not 1 < top < 2**24:
        return 0
    if not coloured and not 255 < top < 65535 and not ((values > 0) & (values <= UNSEEN)).any():
        return 0
    count = _count_patches(values.astype(np.float32))
    return count if count > (2 if coloured else 1) or top <= UNSEEN else 0


def refuse_labels(values: np.ndarray, name: str) -> None:
    """Keep a mask of several ids from being read as a picture of one shape."""
    if (count := count_ids(values)) > 1:
        raise ShapeclfError(
            f"{name} looks like a label mask: its values are ids ({count:,} of them), not "
            "brightness. Use predict or isolate with --objects, or save it as 0 and 255."
        )


def _has_hard_edges(rows: np.ndarray) -> bool:
    """Noise and soft edges change from one pixel to the next, and then again."""
    change = rows[:, 1:] != rows[:, :-1]
    return bool(4 * np.count_nonzero(change[:, 1:] & change[:, :-1]) <= np.count_nonzero(change))


def _count_patches(values: np.ndarray) -> int:
    """Count the values above 0, provided that they are whole, flat and no steps of one slope."""
    edge = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    ids = np.unique(values[edge])[1:]
    flat = np.unique(values[cv2.dilate(edge.view(np.uint8), np.ones((3, 3), np.uint8)) > edge])
    if (ids % 1).any() or np.count_nonzero(flat) < 0.7 * len(ids):
        return 0
    change = values[:, 1:] != values[:, :-1]
    left, right = values[:, :-1][change], values[:, 1:][change]
    steps = (np.abs(left - right) == 1) & (left > 0) & (right > 0)
    return 0 if 2 * np.count_nonzero(steps) > len(steps) else len(ids)


def boxes_of(ids: np.ndarray) -> dict[int, tuple[int, int, int, int]]:
    """Give the left, top, width and height of each id above 0, in order.

    >>> boxes_of(np.array([[7, 7, 0], [0, 7, 2]]))
    {2: (2, 1, 1, 1), 7: (0, 0, 2, 2)}
    """
    ends = np.ones(ids.shape, bool)  # Of runs along rows.
    ends[:, 1:-1] = (ids[:, 1:-1] != ids[:, :-2]) | (ids[:, 1:-1] != ids[:, 2:])
    y, x = np.nonzero(ends & (ids > 0))
    order = np.argsort(ids[y, x], kind="stable")
    numbers, starts = np.unique(ids[y, x][order], return_index=True)
    points = np.column_stack([x, y])[order]
    low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    boxes = np.hstack([low, high - low + 1]).tolist()
    return dict(zip(numbers.tolist(), map(tuple, boxes), strict=True))
