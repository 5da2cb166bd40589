"""What a model remembers of its training, for its reports."""

import hashlib

import msgspec
import numpy as np

from shapeclf.model.scores import Scores


def fingerprint(data: np.ndarray) -> int:
    """A number that duplicates share, whatever their names and lossless formats."""
    digest = hashlib.sha1(np.ascontiguousarray(data).data, usedforsecurity=False)
    digest.update(str(data.shape).encode())
    return int.from_bytes(digest.digest()[:8], signed=True)


class Trial(msgspec.Struct, frozen=True):
    """Accuracy on spoilt copies of training images, and the condition that changed most often."""

    name: str
    words: str
    accuracy: float
    culprit: str | None = None


class Robustness(msgspec.Struct, frozen=True):
    """Accuracy on some training images as they are, spoilt, and shrunk to spans in pixels."""

    images: int
    accuracy: float
    trials: tuple[Trial, ...]
    spans: tuple[tuple[int, float], ...] = ()

    @property
    def shortcuts(self) -> list[Trial]:
        """Moves and rescalings under which a fifth of the right answers are lost."""
        tried = (trial for trial in self.trials if trial.name in ("shift", "scale"))
        return [trial for trial in tried if trial.accuracy < 0.8 * self.accuracy]


class Record(msgspec.Struct, frozen=True, eq=False):
    """Where a model came from and how it did. It names no image.

    Attributes
    ----------
    counts
        Training images of each class.
    fingerprints : int64
        Sorted hashes of the images that training saw, by which ``evaluate`` knows them.
    chosen_on
        How the sizes' validation accuracy was obtained.
    folds
        With ``--cv``, each fold's accuracy; ``recurrence`` counts the folds that used a feature.
    """

    counts: tuple[int, ...]
    fingerprints: np.ndarray
    settings: dict[str, str]
    versions: dict[str, str]
    chosen_on: str = ""
    held_out: Scores | None = None
    cross_validated: Scores | None = None
    folds: tuple[float, ...] = ()
    recurrence: dict[str, int] = {}
    robustness: Robustness | None = None
    notes: tuple[str, ...] = ()
