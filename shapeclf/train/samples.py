"""Everything that training keeps of a labelled collection."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import msgspec
import numpy as np

from shapeclf._util.parallel import count_jobs, map_batches
from shapeclf._util.progress import track
from shapeclf.errors import ShapeclfError
from shapeclf.features.base import Feature, FeatureKind
from shapeclf.features.kinds import FeatureSet
from shapeclf.features.learning import Encoder, Examples, Hyperparameters, Joined, LearnedKind
from shapeclf.io.items import Item
from shapeclf.segment.batches import process, process_batch
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.train.copies import Copies

_ENCODING = threading.Lock()  # Folds are fitted in threads.


@dataclass(eq=False)
class Samples:
    """The readable images or rows of a collection: first those to train on, then any to choose on.

    Attributes
    ----------
    twins, groups
        Numbers that duplicates share, and that also join ``copies`` and the user's groups.
    spans, is_flat
        Each shape's span, which is 0 where none stands out; and whether the image is all one grey.
    contacts
        How much of the frame each shape covers, as `flaws.contact` gives it.
    varied
        The families of the inside that have anything to read, as they have not in silhouettes.
    fixed
        What computes ``features``; None for a table from elsewhere.
    spare
        Features that checks, advice and edited rules may use, but the search may not.
    encodings
        A row for each image, by encoder and by whether holes are filled. The encoder None gives
        the values of ``features``.
    unencoded
        The rows that an encoding still lacks, where it may lack any.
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
    is_flat: np.ndarray
    encodings: dict[tuple[Encoder | None, bool], np.ndarray]
    copies: Copies
    features: list[Feature] = field(default_factory=list)
    fixed: FeatureSet | None = None
    spare: frozenset[str] = frozenset()
    varied: tuple[str, ...] = ()
    is_table: bool = False
    jobs: int | None = 1
    unreadable: int = 0
    notes: list[str] = field(default_factory=list)
    unencoded: dict[tuple[Encoder, bool], np.ndarray] = field(default_factory=dict)
    contacts: np.ndarray = field(default_factory=lambda: np.zeros(1))

    @property
    def isolation(self) -> Isolation | None:
        return self.fixed.isolation if self.fixed else None

    @property
    def kinds(self) -> tuple[FeatureKind, ...]:
        """The kinds that computed ``features`` from the images. A table's columns are numbers."""
        return self.fixed.kinds if self.fixed and not self.is_table else ()

    @property
    def frame_encoder(self) -> "FrameValues":
        """What gives the fixed features of a model that isolates nothing."""
        return FrameValues(tuple(kind for kind in self.kinds if not kind.needs_isolation))

    @property
    def threads(self) -> int:
        """How many templates to fit at once. Small fits would only wait for Python's lock."""
        is_small = len(self.items) * len(self.classes) < 10_000 and not self.varied
        return 1 if is_small else count_jobs(self.jobs)

    @property
    def has_holes(self) -> bool:
        return (None, True) in self.encodings

    def is_usable(self, chosen: Hyperparameters) -> np.ndarray:
        """Whether a model with these hyperparameters has an answer for each image."""
        return ~self.is_flat if chosen.reads_frame_alone else self.spans > 0

    def feature_set(
        self, chosen: Hyperparameters, learned: Sequence[FeatureKind] = ()
    ) -> FeatureSet | None:
        """``fixed``, as some hyperparameters would have it, and with further kinds."""
        if self.fixed and self.isolation and chosen.reads_frame_alone:
            kinds = (kind for kind in self.fixed.kinds if not kind.needs_isolation)
            return FeatureSet((*kinds, *learned))
        isolation = self._isolation(chosen.fill_holes)
        if self.fixed is None:
            return None
        return msgspec.structs.replace(
            self.fixed, kinds=(*self.fixed.kinds, *learned), isolation=isolation
        )

    def values(self, fill_holes: bool) -> np.ndarray:
        """``features``, as ``(items, features)``."""
        return self.encodings[None, fill_holes and self.has_holes]

    def prepare(
        self,
        encoders: Sequence[Encoder],
        fill_holes: bool,
        isolate: bool = True,
        rows: np.ndarray | slice = slice(None),
    ) -> None:
        """Run encoders on the images that they have not seen yet, in one more reading of each.

        Those that read only the frame need not ``isolate``.
        """
        fill_holes &= self.has_holes
        parts = dict.fromkeys(part for encoder in encoders for part in parts_of(encoder))
        keys, wanted = [(part, fill_holes) for part in parts], np.arange(len(self.items))[rows]
        with _ENCODING:
            for key in set(keys) - self.encodings.keys():
                self.unencoded.setdefault(key, np.ones(len(self.items), bool))
            keys = [key for key in keys if key in self.unencoded]
            needs = np.array([self.unencoded[key][wanted] for key in keys], bool).T
            for need in np.unique(needs[needs.any(axis=1)], axis=0) if keys else ():
                own = wanted[(needs == need).all(axis=1)]
                self._encode(list(compress(keys, need)), own, isolate)

    def _encode(self, keys: list[tuple[Encoder, bool]], rows: np.ndarray, isolate: bool) -> None:
        isolation = self._isolation(keys[0][1]) if isolate else None
        encode = partial(encode_all, [encoder for encoder, _ in keys])
        work = partial(process_batch, isolation, encode, or_whole=True)
        batches = map_batches(work, [self.items[row] for row in rows], jobs=self.jobs)
        outcomes = (o for b in track(batches, "Preparing images", len(rows), len) for o in b)
        for row, outcome in zip(rows, outcomes, strict=True):
            if outcome.result is None:
                raise ShapeclfError(f"{outcome.fault} It changed during training; start again.")
            for key, encoded in zip(keys, outcome.result, strict=True):
                if key not in self.encodings:  # Rows that are never written take no memory.
                    self.encodings[key] = np.zeros((len(self.items), *encoded.shape), encoded.dtype)
                self.encodings[key][row], self.unencoded[key][row] = encoded, False

    def keep_only(self, wanted: Iterable[tuple[Encoder, bool]]) -> None:
        """Forget other encodings, so that workers are not sent them."""
        keys = {(part, fill and self.has_holes) for one, fill in wanted for part in parts_of(one)}
        self.encodings = {k: v for k, v in self.encodings.items() if k in keys or k[0] is None}
        self.unencoded = {k: v for k, v in self.unencoded.items() if k in keys}

    def encode(
        self, encoder: Encoder, fill_holes: bool, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """An encoder's row for some images, which are read again if they are new to it."""
        self.prepare([encoder], fill_holes, rows=rows)
        parts = [self.encodings[p, fill_holes and self.has_holes][rows] for p in parts_of(encoder)]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def shapes(self, rows: np.ndarray, fill_holes: bool = False) -> list[Shape]:
        """Read some images again. One in which no shape stands out is taken whole."""
        items = (self.items[row] for row in rows)
        found = process(items, self._isolation(fill_holes), list, or_whole=True)
        return [shape for outcome in found for shape in outcome.shapes]

    def measure(
        self, kind: LearnedKind, rows: np.ndarray, fill_holes: bool, names: Sequence[str]
    ) -> np.ndarray:
        """Some features of a fitted kind, for some rows."""
        return kind.measure(self.encode(kind.encoder, fill_holes, rows), names)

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
            shapes = self.shapes(rows[place : place + 1], chosen.fill_holes)
            return next(
                (Shape.whole(s.image) if chosen.reads_frame_alone else s for s in shapes), None
            )

        encode = partial(self.encode, fill_holes=chosen.fill_holes, rows=rows)
        labels, marks = self.labels[rows], self.fingerprints[rows]
        return Examples(self.classes, labels, chosen, seed, encode, read, marks, len(stopping), run)

    def _isolation(self, fill_holes: bool) -> Isolation | None:
        if self.isolation and fill_holes:
            return msgspec.structs.replace(self.isolation, fill_holes=True)
        return self.isolation


def parts_of(encoder: Encoder) -> Sequence[Encoder]:
    """What is cached of an encoder."""
    return encoder.parts if isinstance(encoder, Joined) else [encoder]


def encode_all(encoders: Sequence[Encoder], shapes: list[Shape]) -> list[tuple[np.ndarray, ...]]:
    """Each shape's row from each encoder."""
    return list(zip(*(encode(shapes) for encode in encoders), strict=True))


class FrameValues(msgspec.Struct, frozen=True):
    """Encodes whole images by every feature of some kinds, whatever was isolated in them."""

    kinds: tuple[FeatureKind, ...]

    def __call__(self, shapes: Sequence[Shape]) -> np.ndarray:
        features = FeatureSet(self.kinds)
        return features.compute([Shape.whole(s.image) for s in shapes], list(features.catalogue))
