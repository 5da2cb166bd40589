"""A model that measures size, put behind another camera."""

from typing import TypeVar

from msgspec.structs import replace

from shapeclf.errors import ShapeclfError
from shapeclf.features.size import Size, in_unit
from shapeclf.model.model import BaseModel

M = TypeVar("M", bound=BaseModel)


def has_pixel_size(model: BaseModel) -> bool:
    """Whether it was told how wide a pixel is."""
    sizes = (kind for kind in (model.fixed.kinds if model.fixed else ()) if isinstance(kind, Size))
    return any((size.pixel, size.unit) != (1, "px") for size in sizes) or bool(model.checks.frame)


def with_pixel_size(model: M, length: str | float) -> M:
    """The same model for frames of any resolution whose pixels are so wide, such as ``0.05mm``.

    A bare number is in the model's own unit.
    """
    if not (model.fixed and has_pixel_size(model)):
        raise ShapeclfError(
            "This model was trained without a pixel size, so it has none to change. "
            "Leave it out, or train with evolve-rules --pixel-size."
        )
    kinds = tuple(
        replace(kind, pixel=in_unit(str(length), kind.unit)) if isinstance(kind, Size) else kind
        for kind in model.fixed.kinds
    )
    fixed, checks = replace(model.fixed, kinds=kinds), replace(model.checks, frame=None)
    return replace(model, fixed=fixed, checks=checks)
