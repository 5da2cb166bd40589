"""The features of some images, as an array."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from shapeclf._util.parallel import map_batches
from shapeclf.errors import ShapeclfError
from shapeclf.features.grid import Grid
from shapeclf.features.kinds import FeatureSet, of_families
from shapeclf.io.inputs import Images, as_items
from shapeclf.model.model import BaseModel
from shapeclf.model.table import TableSettings


@dataclass(frozen=True, eq=False)
class Descriptions:
    """A row of features for each image. It converts to an array, and a name gives its column.

    Attributes
    ----------
    values : float32, (images, names)
        The row of an image that is blank or unreadable is NaN, and ``faults`` says why.
    labels
        The class folder of each image that was found in a folder; otherwise None.
    """

    names: tuple[str, ...]
    values: np.ndarray
    paths: tuple[str, ...]
    labels: tuple[str | None, ...]
    faults: tuple[str | None, ...]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> np.ndarray:
        return dict(zip(self.names, self.values.T, strict=True))[name]


def describe(
    images: Images,
    *,
    features: str | Sequence[str] | None = None,
    model: BaseModel | None = None,
    jobs: int | None = 1,
    **grid: Any,
) -> Descriptions:
    """Compute the features that ``shapeclf describe`` writes.

    Parameters
    ----------
    images
        Files and arrays (grey, RGB or RGBA), a stacked array, a single image, or a folder.
    features
        Isolate each shape and give these families, such as ``["corners", "measures"]``.
    model
        Give the features that this model's rules and checks name.
    **grid
        By default each image is taken as it is, and described by a
        `shapeclf.features.grid.Grid` with these settings.

    Examples
    --------
    >>> frame = np.pad(np.pad(np.zeros((20, 20)), 10, constant_values=1), 10)
    >>> describe([frame, np.zeros((9, 9))], features="measures")["holes"]
    array([ 1., nan], dtype=float32)
    """
    if (features is not None) + (model is not None) + bool(grid) > 1:
        raise ShapeclfError("Give only one of model, features and the settings of the grid.")
    if model is not None:
        settings = TableSettings(model.features, tuple(model.names))
    elif features is not None:
        settings = TableSettings.all_of(of_families(features))
    else:
        settings = TableSettings.all_of(FeatureSet((Grid(**grid),)))
    rows = list(chain.from_iterable(map_batches(settings.describe, as_items(images), jobs=jobs)))
    values = np.full((len(rows), len(settings.names)), np.nan, np.float32)
    for own, row in zip(values, rows, strict=True):
        if row.result is not None:
            own[:] = row.result
    return Descriptions(
        settings.names,
        values,
        tuple(row.item.path for row in rows),
        tuple(row.item.label for row in rows),
        tuple(row.fault if row.result is None else None for row in rows),
    )
