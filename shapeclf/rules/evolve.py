"""Evolve rule lists by genetic programming. This is the only module that knows DEAP."""

import random
from collections.abc import Callable
from itertools import groupby
from types import FunctionType

import numpy as np
from deap import algorithms, base, tools

from shapeclf.rules.problem import Problem
from shapeclf.rules.search import variation
from shapeclf.rules.search.finish import finish
from shapeclf.rules.search.greedy import cover, grow, shrink
from shapeclf.rules.search.splitting import split
from shapeclf.rules.search.state import Draft, Genome, SearchState
from shapeclf.rules.tree import MAX_CONDITIONS, RuleList

__all__ = ["Problem", "evolve", "search"]

_OFFSPRING = 1000
_MANY_CLASSES = 8
_TREE_BUDGET = 300  # A search with less would take longer to load the tree than to run.
_BROOD = 24
_CROSSOVER = 0.15
_NICHES = 12
_NICHE_SIZE = 2


def evolve(
    problem: Problem, *, max_conditions: int, seed: int, effort: float = 1.0
) -> dict[int, RuleList]:
    """The best rule list found for each number of conditions, from 0 up.

    A size is left out unless it makes fewer (weighted) training mistakes than every smaller
    one. The work is in proportion to `effort` and is bounded by counts, so a seed gives the
    same lists in any process.
    """
    return finish(search(problem, max_conditions=max_conditions, seed=seed, effort=effort))


def search(problem: Problem, *, max_conditions: int, seed: int, effort: float = 1.0) -> SearchState:
    """Run the search behind `evolve`, and return its state, with counts of the work done."""
    state = SearchState(problem, min(max_conditions, MAX_CONDITIONS), seed)
    if state.limit == 0:
        return state
    budget = effort * _budget(state)
    seeds = [*greedy_seeds(state, budget), *state.best.values()]
    population = _select([_Individual(genome) for genome in seeds], state)
    budget = max(budget, state.developed + budget / 2)
    toolbox = _toolbox(state)
    vary = _seeded_variation(int(seed))
    while state.limit and state.developed < budget:
        crossover = _CROSSOVER if len(population) > 1 else 0
        brood = vary(population, toolbox, _BROOD, crossover, 1 - crossover)
        children = [_Individual(state.local_search(child.draft)) for child in brood]
        population = toolbox.select(population + children)
        if state.solved:  # Only margins and a smaller size are left to find.
            budget = min(budget, state.developed + effort * 20 * state.limit * min(state.limit, 3))
    shrink(state)
    return state


def warm_up() -> None:
    """Run every kernel of the search once."""
    labels, zero = np.arange(8) // 4, np.zeros(1, int)
    values = np.linspace(0, 1, 8, dtype=np.float32)[:, None]
    evolve(Problem(values, ["x"], zero, zero, labels, "ab", np.ones(8)), max_conditions=1, seed=0)


def _budget(state: SearchState) -> float:
    """The genomes to develop at effort 1: more for long lists, fewer where each is slow."""
    return _OFFSPRING * max(1, state.limit / 12) ** 0.5 / max(1, len(state.columns) / 80) ** 0.5


def greedy_seeds(state: SearchState, budget: float) -> list[Genome]:
    """Lists by covering, from a tree, and by growing, for a search of so many genomes."""
    seeds = []
    if state.problem.closest is None:
        seeds += cover(state)
        if len(state.problem.classes) >= _MANY_CLASSES and budget >= _TREE_BUDGET:
            seeds += split(state)
    trials = min(budget / 6 / max(state.limit, 1), 4 * len(state.problem.classes))
    return seeds + grow(state, max(2, round(trials)))


class _Cost(base.Fitness):
    weights = (-1.0,)


class _Individual:
    """A genome as DEAP sees it. Variation leaves the child it proposes in `draft`."""

    draft: Draft

    def __init__(self, genome: Genome) -> None:
        self.genome = genome
        self.fitness = _Cost((genome.cost,))


def _toolbox(state: SearchState) -> base.Toolbox:
    def mutate(child: _Individual) -> tuple[_Individual]:
        child.draft = variation.mutate(state, child.genome)
        return (child,)

    def mate(child: _Individual, other: _Individual) -> tuple[_Individual, _Individual]:
        child.draft = variation.cross(state, child.genome, other.genome)
        return child, other

    toolbox = base.Toolbox()
    toolbox.register("clone", lambda parent: _Individual(parent.genome))
    toolbox.register("mutate", mutate)
    toolbox.register("mate", mate)
    toolbox.register("select", _select, state=state)
    return toolbox


def _select(candidates: list[_Individual], state: SearchState) -> list[_Individual]:
    """The fittest few of each size, so that small lists never compete with large ones."""
    distinct = {(one.genome.size, one.genome.cost): one for one in candidates}
    niches = [
        tools.selBest([distinct[key] for key in keys], _NICHE_SIZE)
        for size, keys in groupby(sorted(distinct), key=lambda key: key[0])
        if size <= state.limit
    ]
    count = min(len(niches), _NICHES + 1)
    spaced = {round((len(niches) - 1) * (i / max(count - 1, 1))) for i in range(count)}
    return [one for i in sorted(spaced) for one in niches[i]]


def _seeded_variation(seed: int) -> Callable[..., list[_Individual]]:
    """DEAP's ``varOr``, drawing from a generator of its own in place of the global one."""
    names = {**vars(algorithms), "random": random.Random(seed + 1)}
    return FunctionType(algorithms.varOr.__code__, names)
