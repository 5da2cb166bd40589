"""What a model remembers of its training, for its reports."""

from typing import Annotated, NamedTuple

import msgspec

from shapeclf.model.costs import Cost
from shapeclf.model.scores import Scores
from shapeclf.model.seen import Seen

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
MAX_IMAGES = 1 << 25  # As many fingerprints as a model file has room for.


class Trial(msgspec.Struct, frozen=True):
    """Accuracy on spoilt copies of training images, and the condition that changed most often."""

    name: str
    words: str
    accuracy: Share
    culprit: str | None = None


class Robustness(msgspec.Struct, frozen=True):
    """Accuracy on some training images as they are, spoilt, and shrunk to spans in pixels."""

    images: int
    accuracy: Share
    trials: tuple[Trial, ...]
    spans: tuple[tuple[int, Share], ...] = ()

    @property
    def shortcuts(self) -> list[Trial]:
        """Moves and rescalings under which a fifth of the right answers are lost."""
        tried = (trial for trial in self.trials if trial.name in ("shift", "scale"))
        return [trial for trial in tried if trial.accuracy < 0.8 * self.accuracy]


class Gain(NamedTuple):
    """The closest template's validation accuracy once a family is added to those in use before."""

    family: str
    accuracy: Share
    is_used: bool


class Record(msgspec.Struct, frozen=True, eq=False):
    """Where a model came from and how it did. It names no image.

    Attributes
    ----------
    counts
        Training images of each class.
    seen
        Hashes of the images that training saw, by which ``evaluate`` knows them.
    chosen_on
        How the sizes' validation accuracy was obtained.
    folds
        With ``--cv``, each fold's accuracy; ``recurrence`` counts the folds that used a feature.
    gains
        What the outline, markings and colour each added, where markings were tried.
    background
        The accuracy of the background alone, where that is a shortcut.
    costs
        What mistakes were said to cost.
    edited
        Whether the rules in force are other than those that training chose.
    fingerprinted
        After an edit, the features that the first rules read: a table's rows were hashed by these.
    """

    counts: tuple[int, ...]
    seen: Seen
    settings: dict[str, str]
    versions: dict[str, str]
    chosen_on: str = ""
    held_out: Scores | None = None
    cross_validated: Scores | None = None
    folds: tuple[Share, ...] = ()
    recurrence: dict[str, int] = {}
    robustness: Robustness | None = None
    notes: tuple[str, ...] = ()
    edited: bool = False
    fingerprinted: tuple[str, ...] = ()
    gains: tuple[Gain, ...] = ()
    background: Share | None = None
    costs: tuple[Cost, ...] = ()

    def __post_init__(self) -> None:
        if not 0 < sum(self.counts) <= MAX_IMAGES or min(self.counts) < 0:
            raise ValueError(f"the classes do not count 1 to {MAX_IMAGES:,} images")
