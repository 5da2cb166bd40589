"""Turn the best genomes into rule lists with settled thresholds and nothing to spare."""

import math

import numpy as np
from msgspec.structs import replace

from shapeclf.rules.apply import holds
from shapeclf.rules.search.bitsets import ABOVE, AND, COLUMN, CUT, JOIN, LABEL, RULE, route
from shapeclf.rules.search.columns import Column, is_whole
from shapeclf.rules.search.local_search import load
from shapeclf.rules.search.pruning import NEGLIGIBLE, prune
from shapeclf.rules.search.state import Genome, SearchState
from shapeclf.rules.search.table import pack
from shapeclf.rules.search.thresholds import find_gap, place
from shapeclf.rules.simplify import join, merge_rules
from shapeclf.rules.tree import And, Closest, Compare, Expression, Not, Or, Rule, RuleList


def finish(state: SearchState) -> dict[int, RuleList]:
    """The best list of each size that makes fewer mistakes than all the smaller ones."""
    settler = _Settler(state)
    lists: dict[int, RuleList] = {}
    least = math.inf
    for _, genome in sorted(state.best.items()):
        if genome.error < least - NEGLIGIBLE:
            genes, tests, least = settler.settle(_end_on_evidence(state, genome))
            lists = {size: rules for size, rules in lists.items() if size < len(tests)}
            lists[len(tests)] = _assemble(state, genes, tests)
    return lists


def _end_on_evidence(state: SearchState, genome: Genome) -> np.ndarray:
    """A copy of the genes, with "disc if holes <= 0, ring otherwise" turned the other way."""
    genes = genome.genes.copy()
    if genome.size and state.problem.closest is None:
        last = genes[-2]
        missing = np.isnan(state.columns[last[COLUMN]].values).any()
        if last[JOIN] == RULE and not last[ABOVE] and not missing:
            last[ABOVE], last[LABEL], genes[-1, LABEL] = 1, genes[-1, LABEL], last[LABEL]
    return genes


class _Settler:
    """Moves thresholds off the search's cuts, judging them by the code that predicts."""

    def __init__(self, state: SearchState) -> None:
        self.state = state
        self.whole = [is_whole(column.values) for column in state.columns]
        self.truths: dict[Compare, np.ndarray] = {}

    def settle(self, genes: np.ndarray) -> tuple[np.ndarray, list[Expression], float]:
        """The genes that remain, the condition of each, and their error."""
        table, flow = self.state.table, self.state.flow
        load(table, genes, flow)
        tests = [_test(self.state.columns[gene[COLUMN]], gene[ABOVE]) for gene in genes[:-1]]
        genes[:, CUT] = np.arange(len(genes))  # From here on an index into tests, kept by pruning.
        for _ in range(2):  # Moving one threshold changes which rows hang on the others.
            for gene, (_, _, column, index, above) in enumerate(genes[:-1].tolist()):
                test = tests[index]
                if isinstance(test, Compare):
                    low, high = find_gap(table, flow, gene, column, above)
                    op, value = place(low, high, above=above, whole=self.whole[column])
                    tests[index] = moved = Compare(test.feature, op, value)
                    if moved != test:
                        flow.truth[gene] = self._truth(moved, column)
                        route(table, genes, flow)
            genes, error = prune(table, genes, flow, len(genes))
        return genes, [tests[index] for index in genes[:-1, CUT]], error

    def _truth(self, test: Compare, column: int) -> np.ndarray:
        if test not in self.truths:
            self.truths[test] = pack(holds(test, {test.feature: self.state.table.values[column]}))
        return self.truths[test]


def _test(column: Column, above: int) -> Expression:
    """A column's condition in one direction; a `Compare` has no threshold yet."""
    test = column.above
    if isinstance(test, Closest):
        return test if above else Not(test)
    if isinstance(test, Compare):
        return replace(test, value=math.nan)
    return test if above else replace(test, op="<=")


def _assemble(state: SearchState, genes: np.ndarray, tests: list[Expression]) -> RuleList:
    classes = state.problem.classes
    lines: list[tuple[str, list[list[Expression]]]] = []
    for gene, test in zip(genes[:-1].tolist(), tests, strict=True):
        if gene[JOIN] == RULE:
            lines.append((classes[gene[LABEL]], []))
        if gene[JOIN] in (RULE, AND):
            lines[-1][1].append([])
        lines[-1][1][-1].append(test)
    rules = [Rule(label, join(And, [join(Or, c) for c in clauses])) for label, clauses in lines]
    last = genes[-1, LABEL]
    return RuleList(merge_rules(rules), classes[last] if last < len(classes) else None)
