"""What every kind of feature provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import msgspec
import numpy as np

if TYPE_CHECKING:
    from shapeclf.images.shape import Shape


@dataclass(frozen=True)
class Feature:
    """One named number that a rule may use.

    ``words`` is a plain line on what it measures. Among rules that are otherwise equal, those on
    features of lower ``rank`` win: 0 ignores position and scale, 1 depends on either.
    """

    name: str
    words: str
    rank: int = 0


@dataclass(frozen=True)
class Mark:
    """Lines to draw over the image as evidence for a feature.

    ``lines`` are ``(points, 2)`` arrays of x, y in the pixels of ``Shape.image``.
    """

    lines: Sequence[np.ndarray]
    role: Literal["fit", "misfit", "guide"] = "fit"


class FeatureKind(msgspec.Struct, tag_field="kind", frozen=True, dict=True, eq=False):
    """A family of features. Its fields are its settings, and are stored in the model file.

    Fields hold JSON values or NumPy arrays; anything derived is a ``functools.cached_property``.
    """

    def features(self) -> list[Feature]:
        """List every feature of this kind."""
        raise NotImplementedError

    def compute(self, shapes: Sequence["Shape"], names: Sequence[str]) -> np.ndarray:
        """Compute the named features, and no others, as float32 ``(shapes, names)``."""
        raise NotImplementedError

    def evidence(self, shape: "Shape", name: str) -> list[Mark]:
        """Show where on the image the value of one feature comes from."""
        raise NotImplementedError
