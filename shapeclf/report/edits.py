"""Report what an edit did, and what an edit may use."""

from typing import TYPE_CHECKING

from shapeclf.features.base import match_name
from shapeclf.model.classifier import Classifier
from shapeclf.model.model import BaseModel
from shapeclf.report.accuracy import warnings
from shapeclf.report.against import comparison_blocks
from shapeclf.report.sections import Section, Table
from shapeclf.rules.text import format_name
from shapeclf.train.edit import available

if TYPE_CHECKING:
    from shapeclf.train.remeasure import Effect


def features_section(model: BaseModel, classifier: Classifier) -> Section:
    """Every feature that a rule may name, with the values that it usually took in training."""
    rows = [
        [format_name(name), _usual(classifier, name), words]
        for name, words in available(model, classifier).items()
    ]
    return Section("Features that rules may use", [Table(["name", "usual", ""], rows, "lll")])


def _usual(classifier: Classifier, name: str) -> str:
    low, high = classifier.quantiles.usual(name)
    return f"{low:.4g} to {high:.4g}" if low <= high else "-"


def effect_section(original: BaseModel, effect: "Effect") -> Section:
    """Size and accuracy before and after an edit, and the images on which it tells."""
    blocks = comparison_blocks(original, effect.model, effect.comparison)
    return Section("What the edit did", [*blocks, *warnings(effect.comparison.after)])


def edit_warnings(original: BaseModel, model: BaseModel) -> list[str]:
    """What a person who has just changed the rules should know."""
    rules, found = model.classifier.rules, []
    if added := model.classes[len(original.classes) :]:
        found.append(f"New classes: {', '.join(map(format_name, added))}.")
    given = {rules.otherwise, *(rule.label for rule in rules.rules)}
    if rules.otherwise is None:
        given |= {
            label
            for label in model.classes
            if model.fixed is None or model.features.templates_behind([match_name(label)])
        }
    if never := [format_name(label) for label in model.classes if label not in given]:
        found.append(f"These rules never answer {', '.join(never)}.")
    if model.classifier.calibration is None:
        found.append(
            "These rules are not measured, so they give no confidence and decline nothing as "
            "uncertain. Add --data to measure them."
        )
    return found
