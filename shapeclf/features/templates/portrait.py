"""Pictures of templates: the average of the shapes that each one matches best."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from shapeclf.features.templates import canvas as canvases
from shapeclf.features.templates.canvas import OPPONENTS, Region, canvas
from shapeclf.features.templates.descriptor import Descriptor
from shapeclf.features.templates.sketch import SIDE, placement
from shapeclf.segment.shape import Shape

ZOOM = 1.25  # Portrait pixels for each pixel of the canvas.
PORTRAIT = 96
PICTURE = 192
FADE = 0.7  # What each shape weighs in a portrait, beside the next more typical one.
INK, PALE_INK = np.array([24, 50, 92]), np.array([168, 180, 200])


def about_centres(linear: np.ndarray, source: int, target: int) -> np.ndarray:
    """The 2×3 matrix that applies ``linear`` between the centres of two squares."""
    return np.column_stack([linear, (target - 1) / 2 - linear.sum(axis=1) * (source - 1) / 2])


def chain(second: np.ndarray, first: np.ndarray) -> np.ndarray:
    """One 2×3 matrix after another."""
    return second @ np.vstack([first, (0, 0, 1)])


def paint(
    shapes: Sequence[Shape], poses: np.ndarray, unstretch: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Average shapes, each turned by its 2×2 pose; the most typical weigh most.

    Returns
    -------
    portrait : uint8, (PORTRAIT, PORTRAIT)
    stretch : float32, (2, 2)
        What gives the portrait back the proportions that its shapes have on average.
    """
    if not shapes:
        return np.zeros((PORTRAIT, PORTRAIT), np.uint8), np.eye(2, dtype=np.float32)
    views, stretches = [], []
    for shape, pose in zip(shapes, poses, strict=True):
        matrix, zoom = placement(shape, unstretch)
        posed = chain(about_centres(ZOOM * pose, SIDE, PORTRAIT), matrix)
        views.append(shape.warp(posed, PORTRAIT, zoom * ZOOM))
        undone = pose @ np.linalg.inv(matrix[:, :2]) @ pose.T
        stretches.append(undone / np.linalg.norm(undone, 2))
    # A plain average of varied shapes is a blur, in which nobody would know the class.
    weights = FADE ** np.argsort(by_typicality(np.reshape(views, (len(views), -1))))
    total, stretch = (np.average(each, 0, weights) for each in (views, stretches))
    return np.rint(total * 255 / max(total.max(), 1)).astype(np.uint8), stretch.astype(np.float32)


def pictured_region(descriptor: Descriptor) -> Region:
    """The region that a template's photo shows: the frame, only if nothing else is read."""
    is_frame = {view.region for view in descriptor.views} == {"frame"} and not descriptor.outline
    return "frame" if is_frame else "inside"


def paint_photo(shapes: Sequence[Shape], poses: np.ndarray, descriptor: Descriptor) -> np.ndarray:
    """Average what a descriptor's views see of some shapes, each turned by its 2×2 pose.

    As in `paint`, the most typical weigh most.

    Returns
    -------
    uint8, (PORTRAIT, PORTRAIT, 3)
        In colour if a view reads colour, and else in grey; white where no shape reaches.
    """
    region = pictured_region(descriptor)
    colour = any(view.is_colour for view in descriptor.views)
    if not shapes:
        return np.full((PORTRAIT, PORTRAIT, 3), 255, np.uint8)
    views, covers = [], []
    for shape, pose in zip(shapes, poses, strict=True):
        seen = canvas(shape, region, descriptor.unstretch, colour)
        turn = partial(
            cv2.warpAffine,
            M=about_centres(pose, canvases.SIDE, PORTRAIT),
            dsize=(PORTRAIT, PORTRAIT),
        )
        pixels = seen.pixels @ np.linalg.inv(OPPONENTS).T if colour else seen.pixels
        covers.append(turn(np.ones(pixels.shape[:2]) if seen.cover is None else seen.cover))
        views.append(np.atleast_3d(turn(pixels, borderMode=cv2.BORDER_REPLICATE)) * np.ones(3))
    fades = FADE ** np.argsort(by_typicality(np.array(views)[:, ::3, ::3].reshape(len(views), -1)))
    shares = np.array(covers)[..., None] * fades[:, None, None, None]
    total, weight = (shares * views).sum(axis=0), shares.sum(axis=0) + 1e-6
    mean, shown = total / weight, (2 * weight / weight.max()).clip(0, 1)
    brightest = np.quantile(mean[shown[..., 0] == 1], 0.99) + 1e-6
    return np.rint(255 + shown * ((235 * mean / brightest).clip(0, 255) - 255)).astype(np.uint8)


def by_typicality(rows: np.ndarray) -> np.ndarray:
    """Indices of rows: first the one nearest all others, then the rest by nearness to it.

    >>> by_typicality(np.array([[0], [9], [5]]))
    array([2, 1, 0])
    """
    products = (rows * 1.0) @ rows.T
    gaps = np.sqrt((products.diagonal()[:, None] + products.diagonal() - 2 * products).clip(0))
    return np.argsort(gaps[gaps.sum(axis=1).argmin()], kind="stable")


def framing(portrait: np.ndarray, stretch: np.ndarray, fill: float = 0.88) -> np.ndarray:
    """The 2×3 matrix that gives a portrait its own proportions, and fills a picture with it."""
    linear, middle = stretch.astype(float) * PICTURE / PORTRAIT, np.zeros(2)
    if len(inked := (np.argwhere(portrait > 40)[:, ::-1] - (PORTRAIT - 1) / 2) @ linear.T):
        zoom = fill * PICTURE / (np.ptp(inked, axis=0).max() + 4)
        linear, middle = linear * zoom, zoom * (inked.min(axis=0) + inked.max(axis=0)) / 2
    matrix = about_centres(linear, PORTRAIT, PICTURE)
    matrix[:, 2] -= middle
    return matrix


def photo_framing(stretch: np.ndarray) -> np.ndarray:
    """The 2×3 matrix that gives a photo its own proportions, at the size of a picture."""
    return about_centres(stretch.astype(float) * PICTURE / PORTRAIT, PORTRAIT, PICTURE)


def draw(portrait: np.ndarray, matrix: np.ndarray, ink: np.ndarray = INK) -> np.ndarray:
    """A portrait, placed by a 2×3 matrix, dark on white, as RGB."""
    shade = cv2.warpAffine(portrait, matrix, (PICTURE, PICTURE), flags=cv2.INTER_CUBIC) / 255
    shade = shade * shade * (3 - 2 * shade)  # What most of the shapes share stands out.
    return (255 + shade[..., None] * (ink - 255)).astype(np.uint8)


def draw_photo(photo: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """What `paint_photo` gave, placed by a 2×3 matrix."""
    return cv2.warpAffine(
        photo, matrix, (PICTURE, PICTURE), flags=cv2.INTER_CUBIC, borderValue=(255, 255, 255)
    )


def edges(portrait: np.ndarray) -> list[np.ndarray]:
    """The portrait's outlines, as closed lines of x, y."""
    from skimage.measure import find_contours

    contours = find_contours(np.pad(portrait, 1), 127.5)
    return [contour[:, ::-1] - 1 for contour in contours if len(contour) > 16]
