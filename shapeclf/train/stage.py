"""Spoil a photo, and find its shape anew, as prediction would have to."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from shapeclf.segment.camera import Camera
from shapeclf.segment.isolate import find_shape
from shapeclf.segment.settings import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import resized
from shapeclf.synth.perturb import Perturbation, Photo, blur, shrink

SIDE, SHARP_SPAN = 384, 192  # Photos are reduced to this side, if that leaves the shape this span.


class Stage(NamedTuple):
    """The part of an image that is searched, and the same part of a fixed camera's empty scene.

    ``scale`` is how many pixels of the original file each of the photo's stands for.
    """

    photo: Photo
    scale: float
    isolation: Isolation | None
    empty: np.ndarray | None = None

    @classmethod
    def of(cls, shape: Shape, isolation: Isolation | None) -> "Stage":
        """Take the image in which a shape was found; a large one is reduced, to save time."""
        if isolation is None or shape.box is None:
            return cls(Photo(shape.image), shape.scale, isolation)
        x, y, width, height = shape.roi or (0, 0, *shape.image.shape[1::-1])
        factor = max(SIDE / max(width, height), SHARP_SPAN / max(shape.box[2:]))
        factor = factor if factor < 0.7 else 1  # A slight reduction would only blur it.

        def part(pixels: np.ndarray) -> np.ndarray:
            return shrink(pixels[y : y + height, x : x + width], factor)

        outline = (shape.to_image(shape.hull) - (x, y) + 0.5) * factor - 0.5
        empty = isolation.camera.background if isolation.camera else None
        empty = None if empty is None else part(resized(empty, shape.image.shape))
        return cls(Photo(part(shape.image), outline), shape.scale / factor, isolation, empty)

    def spoilt(
        self, perturb: Perturbation, random: np.random.Generator, moves: bool
    ) -> Shape | None:
        """The shape in a perturbed copy. Where that ``moves`` the scene, the empty one follows."""
        seed, empty = random.integers(2**32), self.empty
        if moves and empty is not None:
            empty = perturb(self.photo._replace(pixels=empty), np.random.default_rng(seed))
        return self._find(perturb(self.photo, np.random.default_rng(seed)), empty)

    def blurred(self, share: float) -> Shape | None:
        """The shape in a copy that is blurred by a share of its span."""
        return self._find(blur(self.photo, share), self.empty)

    def shrunk(self, factor: float) -> Shape | None:
        """The shape in a copy with fewer pixels."""
        return self._find(shrink(self.photo.pixels, factor), self.empty, factor)

    def _find(
        self, pixels: np.ndarray, empty: np.ndarray | None, factor: float = 1
    ) -> Shape | None:
        camera = None if empty is None else Camera(background=empty)
        isolation = self.isolation and replace(self.isolation, camera=camera)
        return find_shape(pixels, isolation, self.scale / factor)
