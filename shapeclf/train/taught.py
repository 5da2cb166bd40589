"""Keep the images that taught a bank, or a table's learned columns, out of held-out figures."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from shapeclf.features.elements import Elements
from shapeclf.features.kinds import FeatureSet
from shapeclf.model.model import BaseModel
from shapeclf.model.prediction import Prediction
from shapeclf.model.seen import Seen
from shapeclf.train.evaluate import likenesses
from shapeclf.train.matrix import excluded
from shapeclf.train.options import Options
from shapeclf.train.samples import Samples


class Taught(NamedTuple):
    """The images that taught some templates before this training began.

    ``seen`` is None if nothing says which they were. Any image may then be one, as may a row whose
    image cannot be read.
    """

    seen: Seen | None

    @classmethod
    def of(
        cls, samples: Samples, options: Options, described: FeatureSet | None, seen: Seen | None
    ) -> "Taught | None":
        """None if the search is offered no feature that was learned beforehand."""
        features = described or samples.fixed
        names = [one.name for one in samples.features if not excluded(one.name, options.exclude)]
        if not (kinds := set(features.templates_behind(names).values() if features else ())):
            return None
        if seen is None and isinstance(elements := kinds.pop(), Elements) and not kinds:
            seen = Seen(np.unique(elements.seen))
        return cls(seen)

    def rows(self, samples: Samples) -> np.ndarray:
        """Whether each row, or another of its group, may have taught the templates."""
        if (seen := self.seen) is None:
            return np.ones(len(samples.items), bool)
        images = zip(samples.fingerprints.tolist(), samples.copies.hashes, strict=True)
        is_seen = ~samples.copies.has_image | [bool(seen.likeness(*image)) for image in images]
        return np.isin(samples.groups, samples.groups[is_seen])

    def unseen(self, batch: list[Prediction]) -> list[Prediction]:
        """The answers for images that taught nothing, and for blank or unreadable ones."""
        found = likenesses(self.seen or Seen(), batch)
        return [
            one
            for one, likeness in zip(batch, found, strict=True)
            if one.guess is None or (self.seen and one.signature is not None and not likeness)
        ]

    def with_warnings(self, model: BaseModel, samples: Samples, is_seen: np.ndarray) -> BaseModel:
        """Count what the templates saw as training images, and say which figures that flatters."""
        record = replace(model.record, seen=model.record.seen | (self.seen or Seen()))
        if not is_seen.any():
            return replace(model, record=record)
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
            record=replace(record, notes=(*record.notes, self._note(samples, is_seen))),
        )

    def _note(self, samples: Samples, is_seen: np.ndarray) -> str:
        if self.seen is None:
            return (
                "Some columns come from learned templates, and the table's settings do not say "
                "from which images, so no row is held out. Run describe again."
            )
        unread = "" if samples.copies.has_image.all() else ", counting those that cannot be read"
        return (
            f"The given templates were learned from {is_seen.sum():,} of these {len(is_seen):,} "
            f"images, their copies or their groups{unread}. Those flatter support, validation and "
            "confidence, and are left out of the held-out figure."
        )
