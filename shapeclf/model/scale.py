"""A model that measures size, put behind another camera."""

from typing import TypeVar

from msgspec.structs import replace

from shapeclf.errors import ShapeclfError
from shapeclf.features.size import Size, in_unit
from shapeclf.model.model import BaseModel

M = TypeVar("M", bound=BaseModel)


def with_pixel_size(model: M, length: str | float) -> M:
    """The same model for frames of any resolution whose pixels are so wide, such as ``0.05mm``.

    A bare number is in the model's own unit.
    """
    kinds = model.features.kinds
    size = next((kind for kind in kinds if isinstance(kind, Size)), None)
    if size is None or (size.pixel, size.unit) == (1, "px"):
        raise ShapeclfError(
            "This model was trained without a pixel size, so it has none to change. "
            "Leave it out, or train with evolve-rules --pixel-size."
        )
    assert model.fixed
    other = replace(size, pixel=in_unit(str(length), size.unit))
    fixed = replace(model.fixed, kinds=tuple(other if k is size else k for k in model.fixed.kinds))
    return replace(model, fixed=fixed, checks=replace(model.checks, frame=None))
