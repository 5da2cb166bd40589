"""Reuse a one-layer model's elements as features."""

from msgspec.structs import replace

from shapeclf.errors import ShapeclfError
from shapeclf.features.elements import Elements
from shapeclf.features.kinds import FeatureSet
from shapeclf.model.model import BaseModel
from shapeclf.segment.isolate import Isolation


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
