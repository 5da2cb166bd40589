"""A model's answer for one image, or for one object of a scene."""

from dataclasses import dataclass, field

import numpy as np

from shapeclf.model.checks import Status
from shapeclf.segment.shape import Shape

DEVIATION_COLUMNS = ("deviation", "deviation_x", "deviation_y")


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's word on one image.

    Attributes
    ----------
    status
        ``ok``, or the reason that there is no ``prediction``.
    guess
        The rules' answer, whenever they could run.
    confidence
        The chance that ``guess`` is right; None for edited rules that were never measured.
    rule
        The line that decided, from 1; None for a network.
    values
        The features that the rules and checks name.
    label
        The true class, where it is known.
    fingerprint, signature
        By which an evaluation knows training images and their near-copies.
    deviation, deviation_x, deviation_y
        For a model that holds good parts: the worst misfit to them, where 1 is the limit, and its
        place in pixels of the upright original.
    """

    status: Status
    guess: str | None = None
    confidence: float | None = None
    rule: int | None = None
    values: np.ndarray | None = field(default=None, repr=False)
    path: str = ""
    label: str | None = None
    error: str | None = None
    fingerprint: int | None = field(default=None, repr=False)
    signature: np.ndarray | None = field(default=None, repr=False)
    deviation: float | None = field(default=None, kw_only=True)
    deviation_x: int | None = field(default=None, kw_only=True)
    deviation_y: int | None = field(default=None, kw_only=True)

    @property
    def prediction(self) -> str | None:
        """The guess, unless a check declined it."""
        return self.guess if self.status == "ok" else None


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
