"""Seeded sets of drawn shapes, in memory or in class folders."""

import os
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import msgspec
import numpy as np

from shapeclf._util.output import csv_writer
from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import Progress
from shapeclf.errors import ShapeclfError
from shapeclf.io.owned import check_folder, owned_folder
from shapeclf.synth.draw import draw_shape, outline_of

SHAPES = ("triangle", "square", "circle", "ring")
MANIFEST = "manifest.csv"
OUTLINED = "-outline"
RADIUS = 88 / 210  # As a share of the image's side.
LINE = 4 / 210
MAX_SIZE = 8192


class Style(msgspec.Struct, frozen=True):
    """How shapes are drawn, and how they vary. Pairs are the ends of a uniform range.

    Attributes
    ----------
    size
        The side of the image in pixels.
    radius
        Of the circle through a shape's corners, in pixels; by default 88 for a size of 210.
    jitter, scale
        The radius varies by up to the share ``jitter`` either way, and is multiplied by ``scale``.
    rotation
        Degrees anticlockwise.
    shift
        The furthest move in x and in y, in pixels. A shape is never moved out of the image.
    outline
        The width of the line that shapes are drawn with; 0 fills them.
    blur, noise
        Deviations of a Gaussian blur in pixels, and of Gaussian noise in grey levels.
    invert
        Black on white.
    """

    size: int = 210
    radius: float | None = None
    jitter: float = 0.055
    scale: tuple[float, float] = (1.0, 1.0)
    rotation: tuple[float, float] = (0.0, 360.0)
    shift: float = 0.0
    outline: float = 0.0
    blur: float = 0.0
    noise: float = 0.0
    invert: bool = False

    def __post_init__(self) -> None:
        limits = [
            ("size", self.size, 8, MAX_SIZE),
            ("radius", 1 if self.radius is None else self.radius, 1, self.size),
            ("jitter", self.jitter, 0, 0.9),
            *(("scale", scale, 0.01, 4) for scale in self.scale),
            *(("rotation", rotation, -720, 720) for rotation in self.rotation),
            ("shift", self.shift, 0, MAX_SIZE),
            ("outline", self.outline, 0, self.size / 4),
            ("blur", self.blur, 0, self.size / 4),
            ("noise", self.noise, 0, 255),
        ]
        for name, value, low, high in limits:
            if not low <= value <= high:
                raise ShapeclfError(f"The {name} is {value:g}; give {low:g} to {high:g}.")


class Parameters(msgspec.Struct, frozen=True):
    """What one image was drawn with: a row of the manifest. See `draw_shape` and `Style`."""

    x: float
    y: float
    radius: float
    rotation: float
    outline: float
    blur: float
    noise: float


def generate_image(
    label: str, index: int, seed: int, style: Style
) -> tuple[np.ndarray, Parameters]:
    """Draw image ``index`` of a class, which depends on no other image and no other class.

    A label is the name of a shape, perhaps followed by ``-outline``.
    """
    random = np.random.default_rng([seed, zlib.crc32(label.encode()), index])
    radius = (style.radius or RADIUS * style.size) * random.uniform(
        min(style.scale), max(style.scale)
    )
    radius = round(radius * (1 + random.uniform(-style.jitter, style.jitter)), 2)
    rotation = round(random.uniform(min(style.rotation), max(style.rotation)), 2)
    outline = style.outline or (round(max(LINE * style.size, 1), 2) if OUTLINED in label else 0.0)
    room = min(style.shift, max(style.size / 2 - radius - outline / 2 - 2, 0))
    x, y = ((style.size - 1) / 2 + random.uniform(-room, room, 2)).round(2).tolist()

    image = draw_shape(label.removesuffix(OUTLINED), style.size, radius, rotation, (x, y), outline)
    if style.blur:
        image = cv2.GaussianBlur(image, (0, 0), style.blur)
    if style.invert:
        image = 255 - image
    if style.noise:
        noisy = image + style.noise * random.standard_normal(image.shape, np.float32)
        image = np.rint(noisy).clip(0, 255).astype(np.uint8)
    return image, Parameters(x, y, radius, rotation, outline, style.blur, style.noise)


def generate_shapes(
    shapes: Sequence[str] = SHAPES, count: int = 100, seed: int = 0, style: Style | None = None
) -> Iterator[tuple[np.ndarray, str, Parameters]]:
    """Yield ``count`` images of each shape in turn, each with its label and its parameters.

    >>> [(image.shape, label) for image, label, _ in generate_shapes(["star", "ring"], count=1)]
    [((210, 210), 'star'), ((210, 210), 'ring')]
    """
    for label, index in _plan(shapes, count):
        image, parameters = generate_image(label, index, seed, style or Style())
        yield image, label, parameters


def write_shapes(
    folder: str | os.PathLike[str],
    shapes: Sequence[str] = SHAPES,
    count: int = 100,
    seed: int = 0,
    style: Style | None = None,
    *,
    jobs: int | None = None,
    force: bool = False,
) -> None:
    """Write the images of `generate_shapes` as ``folder/CLASS/NUMBER.png``, and a manifest.

    The folder appears only when it is whole. ``force`` replaces an earlier generated set, but
    never a folder that holds anything else, or an image that has been changed.
    """
    plan, style = _plan(shapes, count), style or Style()
    check_folder(folder, force, ())
    header = ["path", "label", *Parameters.__struct_fields__]
    with (
        owned_folder(folder) as draft,
        csv_writer(draft / MANIFEST, header) as write_rows,
        Progress("Drawing shapes", len(shapes) * count) as progress,
    ):
        for label in shapes:
            (draft / label).mkdir()
        write = partial(_write_batch, draft, max(4, len(str(count - 1))), seed, style)
        for rows in map_batches(write, plan, jobs=jobs):
            write_rows(rows)
            progress.advance(len(rows))


def check_shapes(shapes: Sequence[str]) -> None:
    """Refuse labels that name no shape, or are listed twice."""
    for label in shapes:
        outline_of(label.removesuffix(OUTLINED))
        if shapes.count(label) > 1:
            raise ShapeclfError(f'The shape "{label}" is listed twice. List each once.')


def _plan(shapes: Sequence[str], count: int) -> Iterator[tuple[str, int]]:
    check_shapes(shapes)
    return ((label, index) for label in shapes for index in range(count))


def _write_batch(
    folder: Path, digits: int, seed: int, style: Style, batch: list[tuple[str, int]]
) -> list[tuple]:
    rows = []
    for label, index in batch:
        image, parameters = generate_image(label, index, seed, style)
        name = f"{label}/{index:0{digits}}.png"
        (folder / name).write_bytes(cv2.imencode(".png", image)[1].tobytes())
        rows.append((name, label, *msgspec.structs.astuple(parameters)))
    return rows
