"""Tie a model that measures size to the resolution of its camera."""

from msgspec.structs import replace

from shapeclf._util.sampling import stratified_sample
from shapeclf.model.checks import frame_of
from shapeclf.model.model import BaseModel
from shapeclf.train.samples import Samples

LOOKED_AT = 24  # Images.


def with_frame(model: BaseModel, samples: Samples) -> BaseModel:
    """Decline other resolutions if the training images share one, as crops of objects do not."""
    if samples.is_table or not model.features.isolation:
        return model
    rows = stratified_sample(samples.train, samples.labels, LOOKED_AT, 0)
    first, *others = (frame_of(shape) for row in rows for shape in samples.shapes(row[None]))
    checks = replace(model.checks, frame=first)
    return model if any(map(checks.is_other_frame, others)) else replace(model, checks=checks)
