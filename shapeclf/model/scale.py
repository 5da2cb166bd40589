"""A model that measures size, put behind another camera."""

from typing import TypeVar

from msgspec.structs import replace

from shapeclf.errors import ShapeclfError
from shapeclf.features.base import FeatureKind
from shapeclf.features.deviation.kind import Deviation
from shapeclf.features.size import Size, in_unit
from shapeclf.model.model import BaseModel

M = TypeVar("M", bound=BaseModel)


def has_pixel_size(model: BaseModel) -> bool:
    """Whether it was told how wide a pixel is."""
    sizes = (kind for kind in (model.fixed.kinds if model.fixed else ()) if isinstance(kind, Size))
    return any((size.pixel, size.unit) != (1, "px") or model.checks.frame for size in sizes)


def with_pixel_size(model: M, length: str | float) -> M:
    """The same model for frames of any resolution whose pixels are so wide, such as ``0.05mm``.

    A bare number is in the model's own unit.
    """
    if not (model.fixed and has_pixel_size(model)):
        raise ShapeclfError(
            "This model was trained without a pixel size, or on whole frames, so it has none to "
            "change. Leave it out, or train with evolve-rules --pixel-size."
        )
    [old] = (kind for kind in model.fixed.kinds if isinstance(kind, Size))
    new = replace(old, pixel=in_unit(str(length), old.unit))

    def rescaled(kind: FeatureKind) -> FeatureKind:
        if isinstance(kind, Deviation):
            return kind.with_pixels(new.pixel / old.pixel)
        return new if kind is old else kind

    fixed = replace(model.fixed, kinds=tuple(map(rescaled, model.fixed.kinds)))
    return replace(model, fixed=fixed, checks=replace(model.checks, frame=None))
