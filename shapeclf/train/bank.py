"""Reuse a one-layer model's elements, without scoring them on the images that taught them."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from shapeclf._util.parallel import map_batches
from shapeclf.errors import ShapeclfError
from shapeclf.features.elements import Elements
from shapeclf.features.kinds import FeatureSet
from shapeclf.model.model import BaseModel
from shapeclf.model.record import fingerprint
from shapeclf.segment.batches import process_batch
from shapeclf.segment.isolate import Isolation
from shapeclf.segment.shape import Shape
from shapeclf.train.samples import Samples


def elements_in(features: FeatureSet | None) -> Elements | None:
    """The learned elements among some features."""
    return next((k for k in (features.kinds if features else ()) if isinstance(k, Elements)), None)


def bank_of(model: BaseModel, name: str) -> FeatureSet:
    """A model's elements, with the isolation that they were learned under."""
    if model.fixed is None or (elements := elements_in(model.fixed)) is None:
        raise ShapeclfError(
            f"{name} has no hit-or-miss elements. Give a one-layer model from train-hmt."
        )
    return FeatureSet((elements,), model.fixed.isolation)


def settings_of(bank: FeatureSet) -> dict[str, object]:
    """The `Options` that offer a bank's elements, and find shapes as the bank does."""
    found = bank.isolation or Isolation()
    return {
        "bank": elements_in(bank),
        "bank_isolation": bank.isolation and replace(bank.isolation, fill_holes=False),
        "isolate": bank.isolation is not None,
        **{name: getattr(found, name) for name in ("polarity", "keep", "fill_holes")},
    }


def seen_rows(samples: Samples) -> np.ndarray:
    """Whether a bank among the features has seen each row, or another of its group.

    The images behind a table are read again; one that cannot be read may have been seen.
    """
    if (elements := elements_in(samples.fixed)) is None:
        return np.zeros(len(samples.items), bool)
    is_seen = np.isin(samples.fingerprints, elements.seen)
    if samples.is_table:
        work = partial(process_batch, samples.isolation, _fingerprints)
        marks = [o.result for b in map_batches(work, samples.items, jobs=samples.jobs) for o in b]
        is_seen = np.isin([mark or 0 for mark in marks], elements.seen) | [m is None for m in marks]
    return np.isin(samples.groups, samples.groups[is_seen])


def _fingerprints(shapes: list[Shape]) -> list[int]:
    return [fingerprint(shape.image) for shape in shapes]


def with_warnings(model: BaseModel, samples: Samples, is_seen: np.ndarray) -> BaseModel:
    """Count what the elements saw as training images, and say which figures that flatters."""
    if (elements := elements_in(samples.fixed)) is None:
        return model
    record = replace(
        model.record, fingerprints=np.union1d(model.record.fingerprints, elements.seen)
    )
    if not is_seen.any():
        return replace(model, record=record)
    note = (
        f"The elements were learned from {is_seen.sum():,} of these {len(is_seen):,} images or "
        "their groups (a table's unreadable images are counted too). Those flatter support, "
        "validation and confidence, and are left out of cross-validation's held-out figure."
    )
    seen = int(is_seen[samples.val if len(samples.val) else samples.train].sum())
    sizes = {
        one: replace(one, calibration=replace(fit, in_training=min(seen, fit.rows)))
        for one in model.sizes
        if (fit := one.calibration)
    }
    return replace(
        model,
        classifier=sizes[model.classifier],
        sizes=tuple(sizes.values()),
        record=replace(record, notes=(*record.notes, note)),
    )
