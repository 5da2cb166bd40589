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


def _pick_rule(shop: SearchState, genome: Genome) -> tuple[int, int]:
    rule = shop.random.randrange(len(genome.starts) - 1)
    return genome.starts[rule], genome.starts[rule + 1]


def _pick_mistake(shop: SearchState, genome: Genome) -> tuple[int, int]:
    """A slot that is wrong (or any, if none is), drawn by weight, and the rule that decides it."""
    slots, deciders, cumulative = shop.mistakes(genome)
    if not len(slots):
        return 0, genome.size
    drawn = cumulative.searchsorted(shop.random.random() * cumulative[-1])
    return int(slots[drawn]), int(deciders[drawn])


def add_rule(shop: SearchState, genome: Genome) -> np.ndarray:
    """A blank rule for the class of some mistake, early enough in the list to mend it."""
    slot, at = _pick_mistake(shop, genome)
    label = int(shop.table.labels[slot])
    if shop.random.random() < 0.4:
        at = genome.starts[shop.random.randrange(bisect_right(genome.starts, at))]
    length = shop.random.choice((1, 1, 1, 1, 2, 2, 2, 3, 3, LONGEST_NEW_RULE))
    new = blank_rule(label, max(1, min(length, shop.limit)))
    if shop.problem.closest is not None and shop.random.random() < 0.6:
        new[0][COLUMN] = shop.closest_columns.get(shop.problem.closest[shop.rows[slot]], BLANK)
    return _insert(genome.genes, at, new)


def split_rule(shop: SearchState, genome: Genome) -> np.ndarray:
    """Before a rule that errs, a narrower copy of it that gives the class it missed."""
    slot, start = _pick_mistake(shop, genome)
    if start == genome.size:
        return add_rule(shop, genome)
    end = genome.starts[bisect_right(genome.starts, start)]
    new = _insert(genome.genes[start:end], end - start, [[AND, 0, BLANK, 0, 1]])
    new[:, LABEL] = shop.table.labels[slot]
    return _insert(genome.genes, start, new)


def narrow(shop: SearchState, genome: Genome) -> np.ndarray:
    """Add "and BLANK" to a rule."""
    start, end = _pick_rule(shop, genome)
    return _insert(genome.genes, end, [[AND, genome.genes[start, LABEL], BLANK, 0, 1]])


def widen(shop: SearchState, genome: Genome) -> np.ndarray:
    """Add "or BLANK" to a condition."""
    gene = shop.random.randrange(genome.size)
    return _insert(genome.genes, gene + 1, [[OR, genome.genes[gene, LABEL], BLANK, 0, 0]])


def redraw(shop: SearchState, genome: Genome) -> np.ndarray:
    """Blank one condition, or a whole rule."""
    start, end = _pick_rule(shop, genome)
    if shop.random.random() < 0.5:
        start = shop.random.randrange(start, end)
        end = start + 1
    genes = genome.genes.copy()
    genes[start:end, COLUMN] = BLANK
    genes[start:end, ABOVE] = genes[start:end, JOIN] != OR
    return genes


def drop_rule(shop: SearchState, genome: Genome) -> np.ndarray:
    """Remove a rule."""
    start, end = _pick_rule(shop, genome)
    return np.concatenate((genome.genes[:start], genome.genes[end:]))


def move_rule(shop: SearchState, genome: Genome) -> np.ndarray:
    """Move a rule, and sometimes blank its first condition to suit the new place."""
    start, end = _pick_rule(shop, genome)
    at = shop.random.choice(genome.starts)
    rule = genome.genes[start:end].copy()
    if shop.random.random() < 0.5:
        rule[0, COLUMN], rule[0, ABOVE] = BLANK, 1
    rest = np.concatenate((genome.genes[:start], genome.genes[end:]))
    return _insert(rest, at if at <= start else at - len(rule), rule)


def swap_last(shop: SearchState, genome: Genome) -> np.ndarray:
    """Trade a rule for a blank one that gives the last line's class, and end with the rule's."""
    if shop.problem.closest is not None:
        return redraw(shop, genome)
    start, end = _pick_rule(shop, genome)
    new = blank_rule(genome.genes[-1, LABEL], end - start)
    rest = np.concatenate((genome.genes[:start], genome.genes[end:]))
    rest[-1, LABEL] = genome.genes[start, LABEL]
    at = shop.random.choice(genome.starts)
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


def draft(shop: SearchState, genes: np.ndarray, limit: int, retune: int) -> Draft:
    """A draft with randomly drawn settings."""
    lean = 1 + 4 * shop.random.random() ** 2
    return Draft(genes, limit, lean, shop.random.choice((0.0, 0.0, 0.5, 0.8)), retune)


def mutate(shop: SearchState, genome: Genome) -> Draft:
    """One random change. Half the time the child is pruned back to its parent's size."""
    mutation = shop.random.choice(_MUTATIONS) if genome.size else add_rule
    limit = genome.size if genome.size and shop.random.random() < 0.5 else shop.limit
    return draft(shop, mutation(shop, genome), limit, retune=_RETUNE)


def cross(shop: SearchState, mother: Genome, father: Genome) -> Draft:
    """The mother with one of the father's rules, or her first rules followed by his last."""
    at = shop.random.choice(mother.starts)
    if father.size and shop.random.random() < 0.5:
        start, end = _pick_rule(shop, father)
        genes = _insert(mother.genes, at, father.genes[start:end])
    else:
        genes = np.concatenate(
            (mother.genes[:at], father.genes[shop.random.choice(father.starts) :])
        )
    return draft(shop, genes, max(mother.size, father.size), retune=_RETUNE)
