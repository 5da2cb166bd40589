"""Greedy solutions: seeds for evolution to start from, and the sizes it left between."""

import numpy as np

from shapeclf.rules.search.bitsets import BLANK, RULE
from shapeclf.rules.search.local_search import load, local_search
from shapeclf.rules.search.pruning import NEGLIGIBLE
from shapeclf.rules.search.state import Draft, Genome, SearchState
from shapeclf.rules.search.variation import add_rule, blank_rule, draft, narrow

_CLASSES_TRIED = 6  # At each step of covering: this many favourites, and as many at random.


def grow(state: SearchState, trials: int) -> list[Genome]:
    """Grow a list from nothing; each step takes the trial that mends most for each condition."""
    path = [state.best[0]]
    for _ in range(2 * state.limit):
        parent = path[-1]
        if parent.size >= state.limit or parent.error < NEGLIGIBLE:
            break
        changes = [narrow if parent.size and i % 4 == 3 else add_rule for i in range(trials)]
        children = [
            state.local_search(draft(state, change(state, parent), state.limit, retune=0))
            for change in changes
        ]
        gains = [(parent.error - c.error) / max(c.size - parent.size, 0.5) for c in children]
        if max(gains) > NEGLIGIBLE:
            path.append(children[gains.index(max(gains))])
    return path


def cover(state: SearchState) -> list[Genome]:
    """Append the cleanest rule for any class, set its rows aside, and repeat.

    Growing charges a rule nothing for taking rows that were wrong anyway, which with many
    classes leaves later rules nothing to win. Here every row of another class is a mistake.
    """
    undecided = state.table.members[-1]
    worth = dict.fromkeys(np.unique(state.table.labels).tolist(), 0.0)
    genes = state.best[0].genes
    seeds: list[Genome] = []
    while len(genes) - 1 < 1.3 * state.limit:  # Overshoot, to give pruning a choice.
        tried = sorted(worth, key=lambda label: -worth[label])
        if seeds and len(tried) > 2 * _CLASSES_TRIED:
            tried[_CLASSES_TRIED:] = state.random.sample(tried[_CLASSES_TRIED:], _CLASSES_TRIED)
        found = {label: _cleanest_rule(state, label, undecided) for label in tried}
        worth |= {label: gain for label, (gain, _) in found.items()}
        gain, rule = max(found.values(), key=lambda pair: pair[0])
        if gain <= 0:
            break
        genes = np.concatenate((genes[:-1], rule, genes[-1:]))
        seeds.append(state.local_search(Draft(genes.copy(), state.limit)))
        load(state.table, genes, state.flow)
        undecided = state.flow.reach[len(genes) - 1].copy()
    return seeds


def _cleanest_rule(
    state: SearchState, label: int, undecided: np.ndarray
) -> tuple[float, np.ndarray]:
    """The best short rule for one class against the rest, and its gain for each condition."""
    members, rest = state.table.members.copy(), len(state.problem.classes)
    members[rest], members[-1] = ~members[label], undecided
    table = state.table._replace(members=members)
    weight = (np.bitwise_count(members[label] & undecided) * table.weights).sum()
    best = (0.0, state.best[0].genes[:0])
    for length in (1, 2, 3) if weight else ():
        genes = np.array([*blank_rule(label, length), [RULE, rest, BLANK, 0, 1]], dtype=np.int32)
        lean, seed = state.random.uniform(2, 6), state.random.getrandbits(31)
        count, _, cost = local_search(table, state.flow, genes, length, lean, 0.0, 1, seed)
        state.developed += 1
        if count > 1 and (gain := (weight - cost) / (count - 1) ** 0.7) > best[0]:
            best = (gain, genes[: count - 1])
    return best


def shrink(state: SearchState) -> None:
    """From the largest size down, offer each best genome, less its weakest part, to the next."""
    for size in range(state.limit, 1, -1):
        if size in state.best:
            state.local_search(Draft(state.best[size].genes.copy(), size - 1, retune=2))
