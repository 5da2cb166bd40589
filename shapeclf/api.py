"""The model as Python callers have it, with a method for each job that the commands do."""

import os
from itertools import chain
from typing import TYPE_CHECKING

import msgspec

from shapeclf._util.parallel import single_threaded
from shapeclf.io.inputs import Images, as_item, as_items
from shapeclf.io.named import named_item
from shapeclf.io.read import Source
from shapeclf.model import scale, storage
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import classify, predict_images, predict_items
from shapeclf.model.prediction import ObjectPrediction, Prediction
from shapeclf.segment.objects import Search

if TYPE_CHECKING:
    from shapeclf.model.explanation import Explanation


def load(path: str | os.PathLike[str]) -> "Model":
    """Read and validate a model file. Loading runs no code.

    Raises
    ------
    ShapeclfError
        In one line, if the file is missing, damaged, foreign, newer or past a limit.
    """
    return Model.of(storage.load(path))


class Model(BaseModel, frozen=True):
    """A trained model, which never changes. `load` reads one, and `ShapeClassifier` fits one."""

    @classmethod
    def of(cls, model: BaseModel) -> "Model":
        """Give these methods to a model that was fitted or loaded."""
        return model if isinstance(model, cls) else cls(**msgspec.structs.asdict(model))

    def predict(self, image: Source) -> Prediction:
        """Classify a file, or an array: ``(height, width)``, or with RGB or RGBA channels last.

        An image that cannot be read gets the status ``error``, and raises nothing.
        """
        with single_threaded():
            return predict_items(self, [as_item(image)])[0]

    def predict_many(self, images: Images, jobs: int | None = 1) -> list[Prediction]:
        """`predict` files and arrays, a stacked array or a folder; ``jobs=None`` uses all cores."""
        return list(chain.from_iterable(predict_images(self, as_items(images), jobs=jobs)))

    def explain(self, image: Source) -> "Explanation":
        """Say why a file or an array gets its answer."""
        from shapeclf.model.explain import explain

        return explain(self, image)

    def objects(
        self,
        image: Source,
        *,
        min_size: float | None = None,
        split: bool = False,
        gap: float | None = None,
        labels: bool | None = None,
    ) -> list[ObjectPrediction]:
        """Find and classify each object in a file or an array.

        Parameters
        ----------
        min_size
            Leave out objects whose box is shorter than this many pixels. By default, specks.
        split
            Cut apart convex objects that touch.
        gap
            Pieces this many pixels apart or less are one object. By default, strokes on a page are.
        labels
            Whether the image is a label mask, with an object an id. By default its values tell.
        """
        with single_threaded():
            item = (
                named_item(str(image)) if isinstance(image, str | os.PathLike) else as_item(image)
            )
            [outcome] = classify(self, [item], Search(min_size, split, gap, labels))
        return [one for one in outcome.or_raise().results if isinstance(one, ObjectPrediction)]

    def rules(self, size: int | None = None) -> str:
        """The rules and templates as editable text: those in force, or of another of the sizes."""
        from shapeclf.train.edit_text import model_text

        return model_text(self.readable(), size)

    def edit(self, text: str, data: str | os.PathLike[str] | None = None) -> "Model":
        """A model with the rules of some text, measured on a labelled folder or table if given."""
        from shapeclf.train.edit_text import edit
        from shapeclf.train.remeasure import remeasure

        edited = edit(self.readable(), text)
        return self.of(edited if data is None else remeasure(edited, edited, data, jobs=1).model)

    def with_pixel_size(self, length: str | float) -> "Model":
        """The same model for another camera, whose pixels are so wide, such as ``"0.05mm"``."""
        return scale.with_pixel_size(self, length)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, atomically."""
        storage.save(self, path)
