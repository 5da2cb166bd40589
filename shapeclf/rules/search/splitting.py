"""Seeds from a decision tree (CART), which shares out many classes better than covering does."""

from typing import TYPE_CHECKING

import numpy as np

from shapeclf.rules.search.bitsets import AND, BLANK, RULE
from shapeclf.rules.search.state import Draft, Genome, SearchState

if TYPE_CHECKING:
    from sklearn.tree import DecisionTreeClassifier

_ROWS = 3000
_SEEDS = 12

Line = tuple[list[tuple[int, int, int]], int]  # Column, cut and direction of each test; label.


def split(state: SearchState) -> list[Genome]:
    """Lists that answer as a tree does after its first few splits, its first many, and so on."""
    from sklearn.tree import DecisionTreeClassifier  # Slow to load, and only many classes need it.

    table = state.table
    slots = np.flatnonzero(state.rows >= 0)
    slots = slots[:: 1 + len(slots) // _ROWS]
    model = DecisionTreeClassifier(max_leaf_nodes=state.limit + 2, max_depth=200, random_state=0)
    model.fit(table.bins[slots], table.labels[slots], table.weights[slots >> 6])
    seeds = []
    for splits in np.unique(np.geomspace(1, state.limit + 1, _SEEDS).astype(int)).tolist():
        *lines, (_, otherwise) = _lines(model, 0, splits)
        genes = [
            [AND if i else RULE, label, *test]
            for tests, label in lines
            for i, test in enumerate(tests)
        ]
        genes.append([RULE, otherwise, BLANK, 0, 1])
        if len(genes) <= len(state.flow.truth):
            seeds.append(
                state.local_search(Draft(np.array(genes, np.int32), state.limit, retune=splits))
            )
    return seeds


def _lines(model: "DecisionTreeClassifier", node: int, splits: int) -> list[Line]:
    """A subtree as a list. A split is repeated in the lines of its smaller side only."""
    tree = model.tree_
    left, right = tree.children_left[node], tree.children_right[node]
    if left < 0 or right > 2 * splits:  # Nodes are numbered in the order they were made.
        return [([], model.classes_[tree.value[node].argmax()])]
    below, above = _lines(model, left, splits), _lines(model, right, splits)
    upward = len(above) <= len(below)
    test = (tree.feature[node], max(int(tree.threshold[node]) - 1, 0), int(upward))
    first, then = (above, below) if upward else (below, above)
    return [([test, *tests], label) for tests, label in first] + then
