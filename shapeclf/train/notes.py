"""Advice that training leaves for the report."""

from shapeclf.features.elements import Elements
from shapeclf.features.kinds import FeatureSet
from shapeclf.features.size import Size
from shapeclf.io.collection import Dataset
from shapeclf.rules import tree
from shapeclf.train.procedure import FEW_CLASSES, Procedure
from shapeclf.train.splits import advantage

CLEAR = 2.5  # Standard errors; the best of several lists is compared, so chance needs more room.


def on_size(procedure: Procedure) -> list[str]:
    """Say so if absolute size, which rules may not use unasked, would have helped."""
    pick, sizes = procedure.pick, [feature.name for feature in Size().features()]
    is_spare = set(sizes) <= set(pick.sheet.names) - set(procedure.searched)
    if pick.right.all() or not is_spare or "size" in procedure.options.families:
        return []
    closest = tree.uses_closest(pick.rules)
    found = procedure.search(pick.sheet, procedure.searched + sizes, closest)
    if closest and procedure.classes <= FEW_CLASSES and pick.right.mean() < 0.9:
        found += procedure.search(pick.sheet, procedure.searched + sizes, closest=False)
    sized = [one for one in found if set(sizes) & set(tree.feature_names(one.rules))]
    best = max(sized, key=procedure.accuracy, default=pick)
    if advantage(best.right, pick.right, procedure.weights) < CLEAR:
        return []
    return [
        f"Absolute size would have raised validation accuracy from {pick.right.mean():.1%} to "
        f"{best.right.mean():.1%}. If the camera's scale is fixed, train with --pixel-size."
    ]


def on_table(dataset: Dataset, features: FeatureSet | None) -> list[str]:
    """Warn of columns that were learned, perhaps from the very rows they are scored on."""
    kinds = features.templates_behind(dataset.train.names or ()).values() if features else ()
    if all(isinstance(kind, Elements) for kind in kinds):  # Which know what they have seen.
        return []
    return [
        "Some columns come from learned templates. If those were learned from these same images, "
        "the held-out accuracy is too high; evaluate on new ones."
    ]
