"""What follows for a model from shapes that came with their images, and objects cut from scenes."""

from collections.abc import Hashable, Sequence

import numpy as np
from msgspec.structs import replace

from shapeclf.features.kinds import FeatureSet
from shapeclf.io.items import Item
from shapeclf.train.samples import Samples
from shapeclf.train.splits import link


def groups_of(items: Sequence[Item]) -> list[Hashable | None]:
    """Each item's group, joined to any other that an object of the same scene is in."""
    groups: list[Hashable | None] = [item.group for item in items]
    if not any(item.region for item in items):
        return groups
    return link(groups, [item.scene for item in items]).tolist()


def with_holes_as_drawn(fixed: FeatureSet, samples: Samples) -> FeatureSet:
    """Outlines that never have a hole, as polygons cannot, call for filling those in new images."""
    is_drawn = np.mean([item.is_outlined for item in samples.items]) > 0.5
    if fixed.isolation and is_drawn and not samples.has_holes:
        return replace(fixed, isolation=replace(fixed.isolation, fill_holes=True))
    return fixed


def notes(samples: Samples) -> list[str]:
    """How to predict with the model, and what its figures take for granted."""
    found, items = [], samples.items
    if any(item.region for item in items):
        found.append(
            "Trained on annotated objects, with those of one image kept together. To classify the "
            "objects in new images, run predict MODEL IMAGES --objects, which finds them on a "
            "plain background. In clutter, or with a model that isolates nothing, give predict "
            "their boxes instead, as an export or a table. The accuracy is for given objects."
        )
    if samples.isolation and (outlined := sum(item.is_outlined for item in items)):
        found.append(
            f"The shapes of {outlined:,} of {len(items):,} were given by masks or outlines. In an "
            "image that comes without one, predict finds the shape as those taught it to, which "
            "may cost accuracy: evaluate on such images."
        )
    return found
