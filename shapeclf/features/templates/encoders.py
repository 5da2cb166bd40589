"""Descriptors as training caches them: a part at a time, in half precision to save memory."""

import zlib
from collections.abc import Sequence

import msgspec
import numpy as np

from shapeclf.features.learning import Joined
from shapeclf.features.templates.descriptor import Descriptor, View
from shapeclf.segment.shape import Shape


class DescriptorPart(msgspec.Struct, frozen=True):
    """Encodes one view, or with None the outline."""

    view: View | None
    unstretch: bool

    def __call__(self, shapes: Sequence[Shape]) -> np.ndarray:
        views = (self.view,) if self.view else ()
        return Descriptor(not views, self.unstretch, views).describe(shapes).astype(np.float16)


class JitteredCopy(msgspec.Struct, frozen=True):
    """Encodes a slightly moved, scaled and sheared copy of each shape, to train on beside it."""

    outline: bool
    unstretch: bool
    views: tuple[View, ...]

    def __call__(self, shapes: Sequence[Shape]) -> np.ndarray:
        descriptor = Descriptor(self.outline, self.unstretch, self.views)
        # Each is seeded by its own pixels, so that neither order nor batches change it.
        seeds = (zlib.crc32(np.ascontiguousarray(shape.image[::4]).data) for shape in shapes)
        pairs = zip(shapes, map(np.random.default_rng, seeds), strict=True)
        return np.concatenate([descriptor.describe([s], r) for s, r in pairs], dtype=np.float16)


def in_parts(descriptor: Descriptor) -> Joined:
    """An encoder of a descriptor's rows, whose parts other descriptors share."""
    outline = [DescriptorPart(None, descriptor.unstretch)] * descriptor.outline
    views = (
        DescriptorPart(v, descriptor.unstretch and v.region != "frame") for v in descriptor.views
    )
    return Joined((*outline, *views))
