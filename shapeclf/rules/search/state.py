"""The state of one search: its table, its random numbers and the best genome of each size."""

import random
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapeclf.rules.problem import Problem
from shapeclf.rules.search.bitsets import BLANK, JOIN, RULE, find_deciders, make_flow
from shapeclf.rules.search.columns import choose_columns
from shapeclf.rules.search.local_search import load, local_search
from shapeclf.rules.search.pruning import NEGLIGIBLE
from shapeclf.rules.search.table import build_table
from shapeclf.rules.tree import Closest

LONGEST_NEW_RULE = 4


class Draft(NamedTuple):
    """A rough genome, with the settings for `shapeclf.rules.search.local_search.local_search`."""

    genes: np.ndarray
    limit: int
    lean: float = 1.0
    skip: float = 0.0
    retune: int = 0


class Mistakes(NamedTuple):
    """The slots a genome gets wrong, the first gene of the rule to blame, and running weight."""

    slots: np.ndarray
    deciders: np.ndarray
    cumulative: np.ndarray


@dataclass(eq=False)
class Genome:
    """A genome after local search. Its `cost` is its `error` plus the cost of narrow margins."""

    genes: np.ndarray
    error: float
    cost: float
    mistakes: Mistakes | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        """The number of conditions."""
        return len(self.genes) - 1

    @property
    def standing(self) -> tuple[bool, float]:
        """Lower is better: making no mistake at all outweighs any margin."""
        return self.error >= NEGLIGIBLE, self.cost

    @cached_property
    def starts(self) -> list[int]:
        """The first gene of each rule, and the gene of the last line."""
        return np.flatnonzero(self.genes[:, JOIN] == RULE).tolist()


class SearchState:
    """Develops drafts on one problem, and remembers the cheapest genome of each size."""

    def __init__(self, problem: Problem, max_conditions: int, seed: int) -> None:
        self.problem = problem
        self.columns = choose_columns(problem)
        self.table, self.rows = build_table(problem, self.columns)
        self.flow = make_flow(self.table, 4 * max_conditions + 2 * LONGEST_NEW_RULE)
        self.random = random.Random(int(seed))
        self.limit = max_conditions if self.columns else 0
        self.best: dict[int, Genome] = {}
        self.developed = 0
        self.closest_columns = {
            problem.classes.index(column.above.label): index
            for index, column in enumerate(self.columns)
            if isinstance(column.above, Closest)
        }
        last_label = 0 if problem.closest is None else len(problem.classes)
        self.local_search(Draft(np.array([[RULE, last_label, BLANK, 0, 1]], dtype=np.int32), 0))

    @property
    def solved(self) -> bool:
        """Whether some genome makes no mistake; `limit` is then the size of the smallest."""
        return self.limit in self.best and self.best[self.limit].error < NEGLIGIBLE

    def local_search(self, draft: Draft) -> Genome:
        """Develop a draft, whose genes are overwritten."""
        genes, limit, lean, skip, retune = draft
        limit, seed = min(limit, self.limit), self.random.getrandbits(31)
        count, error, cost = local_search(
            self.table, self.flow, genes, limit, lean, skip, retune, seed
        )
        genome = Genome(genes[:count], error, cost)
        self.developed += 1
        if genome.size not in self.best or genome.standing < self.best[genome.size].standing:
            self.best[genome.size] = genome
            if error < NEGLIGIBLE:
                self.limit = genome.size
        return genome

    def mistakes(self, genome: Genome) -> Mistakes:
        """The mistakes of a genome, worked out once."""
        if genome.mistakes is None:
            load(self.table, genome.genes, self.flow)
            deciders = np.zeros(len(self.rows), dtype=np.int32)
            find_deciders(genome.genes, self.flow, deciders)
            wrong = self.table.members[-1] & ~self.flow.right[0]
            slots = np.unpackbits(wrong.view(np.uint8), bitorder="little").nonzero()[0]
            genome.mistakes = Mistakes(
                slots, deciders[slots], self.table.weights[slots >> 6].cumsum()
            )
        return genome.mistakes
