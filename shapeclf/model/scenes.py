"""Classify every object in a scene."""

import os
from dataclasses import dataclass, field

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.io.read import Source
from shapeclf.model.model import Model, Prediction
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.objects import Scene, Search, read_scene
from shapeclf.segment.shape import Shape


@dataclass(frozen=True, eq=False)
class ObjectPrediction(Prediction):
    """A model's word on one object of a scene.

    Attributes
    ----------
    object
        Its id in a label mask, or else its number from the top of the image, from 1.
    x, y, width, height
        Its box, in pixels of the upright original.
    cut
        Whether it touches the frame, so that some of it may be missing.
    """

    object: int = 0
    x: int = 0
    y: int = 0
    width: int = 0
    height: int = 0
    cut: bool = False
    shape: Shape | None = field(default=None, repr=False)


def predict_objects(
    model: Model,
    source: Source,
    *,
    min_size: float | None = None,
    split: bool = False,
    gap: float | None = None,
    labels: bool | None = None,
) -> list[ObjectPrediction]:
    """Find and classify the objects in a file, or in an array that is grey, RGB or RGBA.

    Parameters
    ----------
    min_size
        Leave out objects whose box is shorter than this many pixels. By default, specks.
    split
        Cut apart convex objects that touch.
    gap
        Pieces this many pixels apart or less are one object. By default, strokes on a page are.
    labels
        Whether the image is a label mask, with one object for each id. By default its values tell.
    """
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    item = Item(path or "The array", path or np.asarray(source))
    scene = read_scene(item, isolation_of(model), Search(min_size, split, gap, labels))
    return predict_scene(model, scene, path)


def isolation_of(model: Model) -> Isolation:
    """How a model finds shapes; one that takes images whole is refused."""
    if (isolation := model.features.isolation) is None:
        raise ShapeclfError(
            "This model takes each image whole, so it cannot classify the objects in one. "
            "Use a model that was trained with isolation."
        )
    return isolation


def predict_scene(model: Model, scene: Scene, path: str = "") -> list[ObjectPrediction]:
    """Classify the objects that have been found in a scene."""
    shapes = [one.shape for one in scene.objects]
    if not shapes:
        return []
    found = []
    for one, prediction in zip(scene.objects, model.predict_shapes(shapes), strict=True):
        x, y, width, height = one.shape.original_box
        place = {"x": x, "y": y, "width": width, "height": height, "cut": one.cut}
        fields = {**vars(prediction), **place, "path": path}
        found.append(ObjectPrediction(**fields, object=one.number, shape=one.shape))
    return found
