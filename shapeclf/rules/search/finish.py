"""Turn the best genomes into rule lists with settled thresholds and nothing to spare."""

import math

import numpy as np
from msgspec.structs import replace

from shapeclf.rules.apply import holds
from shapeclf.rules.search.bitsets import ABOVE, AND, COLUMN, CUT, JOIN, LABEL, RULE, route
from shapeclf.rules.search.columns import Column, is_whole
from shapeclf.rules.search.develop import load
from shapeclf.rules.search.pruning import NEGLIGIBLE, prune
from shapeclf.rules.search.table import pack
from shapeclf.rules.search.thresholds import find_gap, place
from shapeclf.rules.search.workshop import Genome, Workshop
from shapeclf.rules.simplify import join, tidy
from shapeclf.rules.tree import And, Closest, Compare, Expression, Not, Or, Rule, RuleList


def finish(shop: Workshop) -> dict[int, RuleList]:
    """The best list of each size that makes fewer mistakes than all the smaller ones."""
    settler = _Settler(shop)
    complete = {name for name, values in settler.features.items() if name in settler.complete}
    lists: dict[int, RuleList] = {}
    least = math.inf
    for _, genome in sorted(shop.best.items()):
        if genome.error < least - NEGLIGIBLE:
            genes, tests, least = settler.settle(genome)
            lists[len(genes) - 1] = tidy(_assemble(shop, genes, tests), complete)
            lists = {size: rules for size, rules in lists.items() if size < len(genes)}
    return lists


class _Settler:
    """Moves thresholds off the search's cuts, judging them by the code that predicts."""

    def __init__(self, shop: Workshop) -> None:
        self.shop = shop
        self.whole = [is_whole(column.values) for column in shop.columns]
        self.features, self.complete = {}, set()
        for column, slots in zip(shop.columns, shop.table.values, strict=True):
            if isinstance(column.above, Compare):
                self.features[column.above.feature] = slots
                if not np.isnan(column.values).any():
                    self.complete.add(column.above.feature)
        self.truths: dict[Compare, np.ndarray] = {}

    def settle(self, genome: Genome) -> tuple[np.ndarray, list[Expression], float]:
        """The genes that remain, the condition of each, and their error."""
        table, flow, genes = self.shop.table, self.shop.flow, genome.genes.copy()
        load(table, genes, flow)
        tests = [_test(self.shop.columns[gene[COLUMN]], gene[ABOVE]) for gene in genes[:-1]]
        cuts = table.cuts[genes[:-1, COLUMN], genes[:-1, CUT]].tolist()
        genes[:, CUT] = np.arange(len(genes))  # From here on, an index into tests and cuts.
        for _ in range(2):  # Moving one threshold changes which rows hang on the others.
            for gene, (_, _, column, index, above) in enumerate(genes[:-1].tolist()):
                test = tests[index]
                if isinstance(test, Compare):
                    low, high = find_gap(table, flow, gene, column, cuts[index])
                    if math.isinf(high - low):  # It only tells missing values from the rest.
                        low, high = (
                            cuts[index],
                            float(np.nextafter(np.float32(cuts[index]), np.inf)),
                        )
                    op, value = place(
                        low, high, above=above, whole=self.whole[column] and low % 1 == 0
                    )
                    tests[index] = moved = Compare(test.feature, op, value)
                    if moved != test:
                        cuts[index] = _last_below(moved)
                        flow.truth[gene] = self._truth(moved)
                        route(table, genes, flow)
            genes, error = prune(table, genes, flow, len(genes))
        return genes, [tests[index] for index in genes[:-1, CUT]], error

    def _truth(self, test: Compare) -> np.ndarray:
        if test not in self.truths:
            self.truths[test] = pack(holds(test, self.features))
        return self.truths[test]


def _last_below(test: Compare) -> float:
    """The greatest float32 on the lower side of a comparison."""
    value = np.float32(test.value)
    return float(value if test.op in (">", "<=") else np.nextafter(value, -np.inf))


def _test(column: Column, above: int) -> Expression:
    """A column's condition in one direction; a `Compare` has no threshold yet."""
    test = column.above
    if isinstance(test, Closest):
        return test if above else Not(test)
    if isinstance(test, Compare):
        return replace(test, value=math.nan)
    return test if above else replace(test, op="<=")


def _assemble(shop: Workshop, genes: np.ndarray, tests: list[Expression]) -> RuleList:
    classes = shop.problem.classes
    lines: list[tuple[str, list[list[Expression]]]] = []
    for gene, test in zip(genes[:-1].tolist(), tests, strict=True):
        if gene[JOIN] == RULE:
            lines.append((classes[gene[LABEL]], []))
        if gene[JOIN] in (RULE, AND):
            lines[-1][1].append([])
        lines[-1][1][-1].append(test)
    rules = [Rule(label, join(And, [join(Or, c) for c in clauses])) for label, clauses in lines]
    last = genes[-1, LABEL]
    return RuleList(tuple(rules), classes[last] if last < len(classes) else None)
