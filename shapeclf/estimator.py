"""The scikit-learn face of shapeclf."""

import os
import warnings
from dataclasses import replace
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from shapeclf._util.output import PathLike
from shapeclf.api import Model
from shapeclf.errors import ShapeclfError
from shapeclf.io.collection import Dataset, Subset, find_labelled
from shapeclf.io.inputs import Images, as_items, is_one_array
from shapeclf.io.items import Item
from shapeclf.io.read import Source
from shapeclf.model.costs import parse_costs
from shapeclf.model.explanation import Explanation
from shapeclf.model.prediction import Prediction
from shapeclf.model.probabilities import predict_proba
from shapeclf.train.fit import fit
from shapeclf.train.options import Options

Names = str | list[str] | tuple[str, ...]


class ShapeClassifier(ClassifierMixin, BaseEstimator):
    """Learn readable rules from shape images, as ``shapeclf evolve-rules`` does.

    ``X`` is a sequence of files or arrays, which may differ in size and type, or one stacked
    array. An array is ``(height, width)``, or has RGB or RGBA channels last.

    Parameters
    ----------
    features, exclude, max_size, max_conditions, isolate, polarity, keep, min_confidence, effort
        As the command's options of the same names.
    good : label or None
        The class of good parts, to inspect against. It may be the only one; without ``y``, all of
        ``X`` are good. Parts that deviate are ``"defective"``, so ``classes_`` are then text.
    decline_rate
        The share of familiar images that may be declined as unfamiliar, from 0 to 0.5.
    masks, background : path or None
        A folder of true masks, named like the files of ``X``; an image of the empty scene.
    roi : (x, y, width, height) or None
        The part of each image to search.
    channel : int or None
        The one to read of images with several, from 1.
    fill_holes, rotate, mirror, unstretch : bool or None
        What the model ignores; None is chosen on validation.
    pixel_size, unit
        The width of a pixel, which lets rules use absolute size.
    costs
        What mistakes cost, as for ``--cost``: ``["bad:good=50"]``.
    measure : bool
        Also put a held-out accuracy in the model's report. It changes no rule, and on a small set
        takes several times as long as the rest.
    random_state : int, RandomState or None
        An integer is the command's ``--seed``.
    n_jobs : int or None
        Processes to use: None is one, -1 one a core, -2 all but one. It never changes a result.

    Attributes
    ----------
    classes_ : array
        The labels of ``y``, sorted. The model and its rules know each by its ``str``.
    model_ : shapeclf.Model
        The model itself, which also gives statuses and finds objects.

    Examples
    --------
    >>> squares = [np.pad(np.ones((side, side)), 9) for side in range(30, 36)]
    >>> bars = [np.pad(np.ones((side, 10)), 9) for side in range(30, 36)]
    >>> classifier = ShapeClassifier(features="measures").fit(squares + bars, [4] * 6 + [7] * 6)
    >>> classifier.predict([np.pad(np.ones((12, 40)), 9)])
    array([7])
    """

    def __init__(
        self,
        *,
        features: Names | None = None,
        good: str | int | None = None,
        exclude: Names = (),
        max_size: int | None = None,
        max_conditions: int | None = None,
        isolate: bool = True,
        polarity: str = "auto",
        keep: str = "auto",
        masks: PathLike | None = None,
        roi: tuple[int, int, int, int] | None = None,
        background: PathLike | None = None,
        channel: int | None = None,
        fill_holes: bool | None = None,
        rotate: bool | None = None,
        mirror: bool | None = None,
        unstretch: bool | None = None,
        pixel_size: float | None = None,
        unit: str = "units",
        costs: Names = (),
        min_confidence: float = 0.5,
        decline_rate: float = 0.04,
        effort: float = 1.0,
        measure: bool = False,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.features = features
        self.good = good
        self.exclude = exclude
        self.max_size = max_size
        self.max_conditions = max_conditions
        self.isolate = isolate
        self.polarity = polarity
        self.keep = keep
        self.masks = masks
        self.roi = roi
        self.background = background
        self.channel = channel
        self.fill_holes = fill_holes
        self.rotate = rotate
        self.mirror = mirror
        self.unstretch = unstretch
        self.pixel_size = pixel_size
        self.unit = unit
        self.costs = costs
        self.min_confidence = min_confidence
        self.decline_rate = decline_rate
        self.effort = effort
        self.measure = measure
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Images, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Learn from images and their labels, or without ``y`` from a folder of class folders.

        Images of one of the ``groups`` stay on one side of every split. Blank and unreadable
        images are named and left out.
        """
        options = self._options()
        if y is None and groups is None and isinstance(X, str | os.PathLike):
            dataset = find_labelled(X, unlabelled=options.good)
            classes = np.unique([str(item.label) for item in dataset.train.items])
        else:
            items = _items(X)
            y = [options.good] * len(items) if y is None and options.good else y
            dataset, classes = _labelled(items, y, groups)
        model, unreadable = fit(dataset, options, jobs=self.n_jobs or 1, measure=self.measure)
        if options.good:
            classes = np.unique([*map(str, classes), *model.classes])
        self.model_, self.classes_ = Model.of(model), classes
        if unreadable:
            warnings.warn(f"Left out {unreadable:,} unreadable images.", stacklevel=2)
        return self

    def predict(self, X: Images) -> np.ndarray:
        """The rules' guess for each image, whatever its status, as a label of ``y``.

        A blank image gets the commonest class, with a warning; an unreadable one is an error.
        """
        best = self._chances(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Images) -> np.ndarray:
        """The chance of each of ``classes_``. The guess has the highest: its confidence."""
        return self._chances(X)

    def explain(self, image: Source) -> Explanation:
        """Why one image gets its label."""
        return self._model.explain(image)

    def save(self, path: PathLike) -> None:
        """Write the model, for `shapeclf.load` and the commands. An existing file is replaced."""
        self._model.save(path)

    @property
    def rules_(self) -> str:
        """The rules, as text that `shapeclf.Model.edit` reads."""
        return self._model.rules()

    @property
    def _model(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def _options(self) -> Options:
        settings = self.get_params()
        seed = settings.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        if seed < 0:
            raise ShapeclfError(f"The random_state is {seed}; give 0 or more.")
        for name in ("features", "exclude"):
            if isinstance(settings[name], str):
                settings[name] = [part.strip() for part in settings[name].split(",")]
        settings["good"] = None if self.good is None else str(self.good)
        settings |= {k: os.fspath(v) for k, v in settings.items() if isinstance(v, os.PathLike)}
        # Parameter grids hold NumPy's numbers, which tolist makes Python's.
        plain = {name: np.asarray(value).tolist() for name, value in settings.items()}
        costs = parse_costs(plain.pop("costs") or ())
        try:
            options = msgspec.convert(plain | {"seed": int(seed)}, Options)
            return msgspec.structs.replace(options, costs=costs)
        except msgspec.ValidationError as error:
            raise ShapeclfError(f"A parameter of ShapeClassifier is wrong: {error}") from error

    def _chances(self, X: Images) -> np.ndarray:
        model = self._model
        predictions = model.predict_many(_checked(X), jobs=self.n_jobs or 1)
        _report_faults(predictions)
        names = list(map(str, self.classes_))
        columns = [names.index(label) for label in model.classes]
        table = np.zeros((len(predictions), len(names)))
        for row, prediction in zip(table, predictions, strict=True):
            row[columns] = predict_proba(model, prediction)
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags

    def _repr_html_(self) -> str:
        from shapeclf.report.notebook import model_html

        return model_html(self.model_) if hasattr(self, "model_") else super()._repr_html_()

    def _repr_mimebundle_(self, **settings: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**settings)
        return {"text/plain": f"{self!r}\n{self.rules_}", "text/html": self._repr_html_()}


def _checked(X: Images) -> Images:
    if isinstance(X, np.ndarray) and is_one_array(X):
        raise ShapeclfError(
            f"X has the shape {X.shape}, which is one image or rows of flattened ones. "
            "Give [image], or reshape to (images, height, width)."
        )
    return X


def _items(X: Images) -> list[Item]:
    return list(as_items(_checked(X)))


def _labelled(
    items: list[Item], y: ArrayLike | None, groups: ArrayLike | None
) -> tuple[Dataset, np.ndarray]:
    """Give images their labels and groups as text; also gives the distinct labels."""
    if y is None:
        raise ShapeclfError("y is missing. Give a label for each image, or a folder alone as X.")
    labels = column_or_1d(y, warn=True)
    check_classification_targets(labels)
    keys = [None] * len(items) if groups is None else column_or_1d(groups).tolist()
    for name, count in (("labels", len(labels)), ("groups", len(keys))):
        if count != len(items):
            raise ShapeclfError(f"There are {len(items)} images and {count} {name}; give one each.")
    classes, numbers = np.unique(labels, return_inverse=True)
    labelled = [
        replace(item, label=str(classes[number]), group=None if key is None else str(key))
        for item, number, key in zip(items, numbers, keys, strict=True)
    ]
    return Dataset(Subset(labelled), None, None, ""), classes


def _report_faults(predictions: list[Prediction]) -> None:
    if error := next((one.error for one in predictions if one.error), None):
        raise ShapeclfError(error)
    if blank := [one.path for one in predictions if one.guess is None]:
        warnings.warn(
            f"No shape stands out in {len(blank):,} of the images, first in {blank[0]}. They get "
            "the commonest class; model_.predict_many gives each image's status.",
            stacklevel=4,
        )
