"""The numbers that ``review`` keeps of every shape, so that a new model reads no image again."""

import threading
import zipfile
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from shapeclf._util.arrays import decode_array, encode_array
from shapeclf._util.output import atomic_file
from shapeclf._util.parallel import BATCH_SIZE, map_batches
from shapeclf.features.kinds import FeatureSet
from shapeclf.features.learning import Encoder, Hyperparameters
from shapeclf.features.templates.descriptor import Descriptor
from shapeclf.features.templates.kind import Templates
from shapeclf.io.items import Item
from shapeclf.model.seen import fingerprint
from shapeclf.segment.batches import Outcome, process, process_batch
from shapeclf.segment.isolate import isolate
from shapeclf.segment.settings import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.synth.draw import draw_shape
from shapeclf.train.options import Options
from shapeclf.train.samples import encode_all, parts_of

KEPT_BYTES = 128 << 20  # Of the shapes that were read last, which tiles and portraits share.


class State(IntEnum):
    UNREAD, FOUND, BLANK, FAULTY = range(4)


class Recipe(msgspec.Struct, frozen=True, eq=False):
    """How shapes are found, and what templates read of them.

    ``masks`` taught the first, and the second was chosen on ``tuned_on`` labels.
    """

    isolation: Isolation
    masks: frozenset[str] = frozenset()
    chosen: Hyperparameters = Hyperparameters()
    tuned_on: int = 0

    @classmethod
    def first(cls, isolation: Isolation, masks: frozenset[str] = frozenset()) -> "Recipe":
        """Before any label. Stretch tells solid things apart, but not drawn or wiry ones."""
        return cls(isolation, masks, Hyperparameters(unstretch=isolation.drawing is not False))

    @property
    def finding(self) -> Isolation:
        """The isolation, with holes filled if that was chosen."""
        return msgspec.structs.replace(self.isolation, fill_holes=self.chosen.fill_holes)

    @property
    def fixed(self) -> FeatureSet:
        """The features that need no fitting."""
        kinds = Options().kinds
        if self.chosen.reads_frame_alone:
            return FeatureSet(tuple(kind for kind in kinds if not kind.needs_isolation))
        return FeatureSet(tuple(kinds), self.finding)

    @property
    def descriptor(self) -> Descriptor:
        return Descriptor(self.chosen.outline, self.chosen.unstretch, self.chosen.views)

    @property
    def parts(self) -> Sequence[Encoder]:
        """What gives each stretch of a descriptor."""
        return parts_of(Templates.encoders(self.chosen)[0])

    def encode(self, shapes: list[Shape]) -> list[tuple[np.ndarray, ...]]:
        """Each shape's fingerprint, its fixed features and the parts of its descriptor."""
        fixed = self.fixed
        values = partial(fixed.compute, names=list(fixed.catalogue))
        return encode_all([_fingerprints, values, *self.parts], shapes)


def _fingerprints(shapes: Sequence[Shape]) -> np.ndarray:
    return np.array([fingerprint(shape.image) for shape in shapes], np.int64)


class Encoding:
    """What one recipe gives for each shape, filled in as they are read.

    ``stamps`` say which file and mask each row was read from.
    """

    def __init__(self, recipe: Recipe, count: int, like: Sequence[np.ndarray] = ()) -> None:
        if not like:
            drawn = isolate(draw_shape("star"), Isolation())
            assert drawn
            [like] = recipe.encode([drawn])
        self.recipe = recipe
        self.arrays = [np.zeros((count, *row.shape), row.dtype) for row in like]
        self.states, self.stamps = np.zeros(count, np.int8), np.zeros(count, np.int64)
        self._kept: dict[tuple, Outcome[Shape]] = {}
        self._kept_bytes, self._lock = 0, threading.Lock()

    @classmethod
    def load(cls, path: Path, stamps: np.ndarray) -> "Encoding | None":
        """What `save` kept of the rows that still have their stamps; None if that is of no use."""
        try:
            with np.load(path) as file:
                recipe = msgspec.json.decode(
                    file["recipe"].data, type=Recipe, dec_hook=decode_array
                )
                kept = [file[name] for name in file.files if name.startswith("arr_")]
                encoding = cls(recipe, len(stamps), [array[0] for array in kept[1:]])
                places = {stamp: place for place, stamp in enumerate(file["stamps"].tolist())}
                old = np.array([places.get(stamp, -1) for stamp in stamps.tolist()])
                for array, own in zip([encoding.states, *encoding.arrays], kept, strict=True):
                    array[old >= 0] = own[old[old >= 0]]
        except (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile):
            return None
        if (old < 0).all():  # Other settings, or another version of the program.
            return None
        encoding.stamps[:] = stamps * (old >= 0) * (encoding.states != State.FAULTY)
        return encoding

    def save(self, path: Path) -> None:
        recipe = np.frombuffer(msgspec.json.encode(self.recipe, enc_hook=encode_array), np.uint8)
        with atomic_file(path) as file:
            np.savez(file, self.states, *self.arrays, recipe=recipe, stamps=self.stamps)

    def read(self, item: Item) -> Outcome[Shape]:
        """Find an item's shape, unless that was done lately."""
        key = item.path, item.mask
        if (outcome := self._kept.get(key)) is None:
            [outcome] = process([item], self.recipe.finding, list)
        with self._lock:
            self._kept_bytes += _size(outcome) - _size(self._kept.pop(key, None))
            self._kept[key] = outcome
            while self._kept_bytes > KEPT_BYTES:
                self._kept_bytes -= _size(self._kept.pop(next(iter(self._kept))))
        return outcome

    @property
    def is_found(self) -> np.ndarray:
        return self.states == State.FOUND

    def descriptors(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([part[rows] for part in self.arrays[2:]])

    def fill(
        self, rows: Sequence[int], items: Sequence[Item], stamps: np.ndarray, jobs: int | None
    ) -> Iterator[int]:
        """Read the items of some rows, and yield how many are done after each batch."""
        work = partial(process_batch, self.recipe.fixed.isolation, self.recipe.encode)
        for number, outcomes in enumerate(map_batches(work, items, jobs=jobs)):
            done = number * BATCH_SIZE
            for row, outcome in zip(rows[done : done + BATCH_SIZE], outcomes, strict=True):
                for array, values in zip(self.arrays, outcome.result or (), strict=False):
                    array[row] = values
                fault = State.FAULTY if outcome.error else State.BLANK
                self.states[row] = State.FOUND if outcome.result else fault
                self.stamps[row] = stamps[row]
            yield done + len(outcomes)


def _size(outcome: Outcome[Shape] | None) -> int:
    """In bytes, with room for what a shape computes and keeps."""
    shapes = outcome.shapes if outcome else ()
    return sum(shape.image.nbytes + 2 * shape.cover.nbytes + 20_000 for shape in shapes)
