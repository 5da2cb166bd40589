"""Mutation and crossover. They change a list's structure and leave blanks for tuning to fill."""

from bisect import bisect_right
from collections.abc import Callable

import numpy as np

from shapeclf.rules.search.bitsets import ABOVE, AND, BLANK, COLUMN, JOIN, LABEL, OR, RULE
from shapeclf.rules.search.state import LONGEST_NEW_RULE, Draft, Genome, SearchState

_RETUNE = 2

Mutation = Callable[[SearchState, Genome], np.ndarray]


def blank_rule(label: int, length: int) -> list[list[int]]:
    """The genes of "LABEL if BLANK and BLANK and ..."."""
    return [[AND if gene else RULE, label, BLANK, 0, 1] for gene in range(length)]


def _insert(genes: np.ndarray, at: int, new: np.ndarray | list[list[int]]) -> np.ndarray:
    return np.concatenate((genes[:at], new, genes[at:]), dtype=np.int32)


def _pick_rule(state: SearchState, genome: Genome) -> tuple[int, int]:
    rule = state.random.randrange(len(genome.starts) - 1)
    return genome.starts[rule], genome.starts[rule + 1]


def _pick_mistake(state: SearchState, genome: Genome) -> tuple[int, int]:
    """A slot that is wrong (or any, if none is), drawn by weight, and the rule that decides it."""
    slots, deciders, cumulative = state.mistakes(genome)
    if not len(slots):
        return 0, genome.size
    drawn = cumulative.searchsorted(state.random.random() * cumulative[-1])
    return int(slots[drawn]), int(deciders[drawn])


def add_rule(state: SearchState, genome: Genome) -> np.ndarray:
    """A blank rule for the class of some mistake, early enough in the list to mend it."""
    slot, at = _pick_mistake(state, genome)
    label = int(state.table.labels[slot])
    if state.random.random() < 0.4:
        at = genome.starts[state.random.randrange(bisect_right(genome.starts, at))]
    length = state.random.choice((1, 1, 1, 1, 2, 2, 2, 3, 3, LONGEST_NEW_RULE))
    new = blank_rule(label, max(1, min(length, state.limit)))
    if state.problem.closest is not None and state.random.random() < 0.6:
        new[0][COLUMN] = state.closest_columns.get(state.problem.closest[state.rows[slot]], BLANK)
    return _insert(genome.genes, at, new)


def split_rule(state: SearchState, genome: Genome) -> np.ndarray:
    """Before a rule that errs, a narrower copy of it that gives the class it missed."""
    slot, start = _pick_mistake(state, genome)
    if start == genome.size:
        return add_rule(state, genome)
    end = genome.starts[bisect_right(genome.starts, start)]
    new = _insert(genome.genes[start:end], end - start, [[AND, 0, BLANK, 0, 1]])
    new[:, LABEL] = state.table.labels[slot]
    return _insert(genome.genes, start, new)


def narrow(state: SearchState, genome: Genome) -> np.ndarray:
    """Add "and BLANK" to a rule."""
    start, end = _pick_rule(state, genome)
    return _insert(genome.genes, end, [[AND, genome.genes[start, LABEL], BLANK, 0, 1]])


def widen(state: SearchState, genome: Genome) -> np.ndarray:
    """Add "or BLANK" to a condition."""
    gene = state.random.randrange(genome.size)
    return _insert(genome.genes, gene + 1, [[OR, genome.genes[gene, LABEL], BLANK, 0, 0]])


def redraw(state: SearchState, genome: Genome) -> np.ndarray:
    """Blank one condition, or a whole rule."""
    start, end = _pick_rule(state, genome)
    if state.random.random() < 0.5:
        start = state.random.randrange(start, end)
        end = start + 1
    genes = genome.genes.copy()
    genes[start:end, COLUMN] = BLANK
    genes[start:end, ABOVE] = genes[start:end, JOIN] != OR
    return genes


def drop_rule(state: SearchState, genome: Genome) -> np.ndarray:
    """Remove a rule."""
    start, end = _pick_rule(state, genome)
    return np.concatenate((genome.genes[:start], genome.genes[end:]))


def move_rule(state: SearchState, genome: Genome) -> np.ndarray:
    """Move a rule, and sometimes blank its first condition to suit the new place."""
    start, end = _pick_rule(state, genome)
    at = state.random.choice(genome.starts)
    rule = genome.genes[start:end].copy()
    if state.random.random() < 0.5:
        rule[0, COLUMN], rule[0, ABOVE] = BLANK, 1
    rest = np.concatenate((genome.genes[:start], genome.genes[end:]))
    return _insert(rest, at if at <= start else at - len(rule), rule)


def swap_last(state: SearchState, genome: Genome) -> np.ndarray:
    """Trade a rule for a blank one that gives the last line's class, and end with the rule's."""
    if state.problem.closest is not None:
        return redraw(state, genome)
    start, end = _pick_rule(state, genome)
    new = blank_rule(genome.genes[-1, LABEL], end - start)
    rest = np.concatenate((genome.genes[:start], genome.genes[end:]))
    rest[-1, LABEL] = genome.genes[start, LABEL]
    at = state.random.choice(genome.starts)
    return _insert(rest, at if at <= start else at - len(new), new)


_MUTATIONS: tuple[Mutation, ...] = (
    *[add_rule] * 6,
    *[narrow] * 3,
    *[widen] * 2,
    *[redraw] * 2,
    *[move_rule] * 2,
    split_rule,
    swap_last,
    drop_rule,
)


def draft(state: SearchState, genes: np.ndarray, limit: int, retune: int) -> Draft:
    """A draft with randomly drawn settings."""
    lean = 1 + 4 * state.random.random() ** 2
    return Draft(genes, limit, lean, state.random.choice((0.0, 0.0, 0.5, 0.8)), retune)


def mutate(state: SearchState, genome: Genome) -> Draft:
    """One random change. Half the time the child is pruned back to its parent's size."""
    mutation = state.random.choice(_MUTATIONS) if genome.size else add_rule
    limit = genome.size if genome.size and state.random.random() < 0.5 else state.limit
    return draft(state, mutation(state, genome), limit, retune=_RETUNE)


def cross(state: SearchState, mother: Genome, father: Genome) -> Draft:
    """The mother with one of the father's rules, or her first rules followed by his last."""
    at = state.random.choice(mother.starts)
    if father.size and state.random.random() < 0.5:
        start, end = _pick_rule(state, father)
        genes = _insert(mother.genes, at, father.genes[start:end])
    else:
        genes = np.concatenate(
            (mother.genes[:at], father.genes[state.random.choice(father.starts) :])
        )
    return draft(state, genes, max(mother.size, father.size), retune=_RETUNE)
