"""Everything that training keeps of a labelled collection."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import msgspec
import numpy as np

from shapeclf._util.parallel import map_batches
from shapeclf._util.progress import track
from shapeclf.errors import ShapeclfError
from shapeclf.features.base import Feature, FeatureKind
from shapeclf.features.kinds import FeatureSet
from shapeclf.features.learning import Encoder, Examples, Hyperparameters, LearnedKind
from shapeclf.io.items import Item
from shapeclf.segment.batches import process, process_batch
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.train.copies import Copies


@dataclass(eq=False)
class Samples:
    """The usable images or rows of a collection: first those to train on, then any to choose on.

    Attributes
    ----------
    twins, groups
        Numbers that duplicates share, and that also join ``copies`` and the user's groups.
    fixed
        What computes ``features``; None for a table from elsewhere.
    spare
        Features that checks, advice and edited rules may use, but the search may not.
    encodings
        A row for each image, by encoder and by whether holes are filled. The encoder None gives
        the values of ``features``.
    """

    items: list[Item]
    classes: tuple[str, ...]
    labels: np.ndarray
    train: np.ndarray
    val: np.ndarray
    twins: np.ndarray
    groups: np.ndarray
    fingerprints: np.ndarray
    spans: np.ndarray
    objects: np.ndarray
    encodings: dict[tuple[Encoder | None, bool], np.ndarray]
    copies: Copies
    features: list[Feature] = field(default_factory=list)
    fixed: FeatureSet | None = None
    spare: frozenset[str] = frozenset()
    is_table: bool = False
    jobs: int | None = 1
    unreadable: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def isolation(self) -> Isolation | None:
        return self.fixed.isolation if self.fixed else None

    @property
    def kinds(self) -> tuple[FeatureKind, ...]:
        """The kinds that computed ``features`` from the images. A table's columns are numbers."""
        return self.fixed.kinds if self.fixed and not self.is_table else ()

    @property
    def has_holes(self) -> bool:
        return (None, True) in self.encodings

    def feature_set(
        self, fill_holes: bool, learned: Sequence[FeatureKind] = ()
    ) -> FeatureSet | None:
        """``fixed``, with further kinds and perhaps with holes filled."""
        isolation = self.isolation
        if isolation and fill_holes:
            isolation = msgspec.structs.replace(isolation, fill_holes=True)
        return self.fixed and FeatureSet((*self.fixed.kinds, *learned), isolation)

    def values(self, fill_holes: bool) -> np.ndarray:
        """``features``, as ``(items, features)``."""
        return self.encodings[None, fill_holes and self.has_holes]

    def encode(self, encoder: Encoder, fill_holes: bool) -> np.ndarray:
        """An encoder's row for every image. The first call for a new one reads them all again."""
        if (key := (encoder, fill_holes and self.has_holes)) not in self.encodings:
            work = partial(process_batch, self._isolation(fill_holes), encoder)
            batches = map_batches(work, self.items, jobs=self.jobs)
            found = [o for b in track(batches, "Preparing images", len(self.items), len) for o in b]
            if lost := [one for one in found if one.result is None]:
                raise ShapeclfError(f"{lost[0].fault} It changed during training; start again.")
            self.encodings[key] = np.array([one.result for one in found])
        return self.encodings[key]

    def measure(
        self, kind: LearnedKind, rows: np.ndarray, fill_holes: bool, names: Sequence[str]
    ) -> np.ndarray:
        """Some features of a fitted kind, for some rows."""
        return kind.measure(self.encode(kind.encoder, fill_holes)[rows], names)

    def examples(
        self,
        rows: np.ndarray,
        chosen: Hyperparameters,
        seed: int,
        stopping: Sequence[int] | np.ndarray = (),
        run: int = 0,
    ) -> Examples:
        """What a learner may see of some rows, and of further ones for early stopping."""
        rows = np.r_[rows, stopping].astype(int)

        def read(place: int) -> Shape | None:
            [outcome] = process([self.items[rows[place]]], self._isolation(chosen.fill_holes), list)
            return outcome.result

        def encode(encoder: Encoder) -> np.ndarray:
            return self.encode(encoder, chosen.fill_holes)[rows]

        labels, marks = self.labels[rows], self.fingerprints[rows]
        return Examples(self.classes, labels, chosen, seed, encode, read, marks, len(stopping), run)

    def _isolation(self, fill_holes: bool) -> Isolation | None:
        features = self.feature_set(fill_holes)
        return features.isolation if features else None
