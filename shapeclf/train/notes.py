"""Advice that training leaves for the report."""

from shapeclf.features.size import Size
from shapeclf.rules import tree
from shapeclf.train.candidates import FEW_CLASSES
from shapeclf.train.compare import mcnemar_z
from shapeclf.train.selection import Selection

CLEAR = 2.5  # Standard errors; the best of several lists is compared, so chance needs more room.


def on_size(selection: Selection) -> list[str]:
    """Say so if absolute size, which rules may not use unasked, would have helped."""
    _, pick, fitter, search = selection
    sizes = [feature.name for feature in Size().features()]
    if pick.right.all() or search.options.trainer or not set(sizes) <= set(search.spare):
        return []
    names, closest = search.allowed(fitter.fixed()) + sizes, tree.uses_closest(pick.rules)
    found = search.evolve(pick.matrix, names, closest)
    if closest and search.classes <= FEW_CLASSES and pick.right.mean() < 0.9:
        found += search.evolve(pick.matrix, names, closest=False)
    sized = [one for one in found if set(sizes) & set(tree.feature_names(one.rules))]
    best = max(sized, key=lambda one: one.accuracy, default=pick)
    if mcnemar_z(best.right, pick.right, pick.weights) < CLEAR:
        return []
    return [
        f"Absolute size would have raised validation accuracy from {pick.right.mean():.1%} to "
        f"{best.right.mean():.1%}. If the camera's scale is fixed, train with --pixel-size."
    ]
