"""Turn a rough genome into a tuned, pruned and scored one, in a single compiled call."""

from typing import Any

import numpy as np

from shapeclf._util.jit import helper, kernel
from shapeclf.rules.search.bitsets import (
    BLANK,
    COLUMN,
    LABEL,
    Flow,
    look_up,
    pop_lowest,
    popcount,
    route,
    rule_end,
)
from shapeclf.rules.search.pruning import prune
from shapeclf.rules.search.table import BinnedTable
from shapeclf.rules.search.tuning import condition_cost, condition_of, gather, refit


@kernel(_nrt=False)
def load(table: BinnedTable, genes: np.ndarray, flow: Flow) -> float:
    """Fetch every condition's truth and route the genome; return its error."""
    for gene in range(len(genes) - 1):
        look_up(table, genes, flow, gene)
    return route(table, genes, flow)


@helper(allocates=True)
def _relabel(table: BinnedTable, genes: np.ndarray, flow: Flow) -> None:
    """Give each line of a routed genome the class that weighs most among the rows it decides."""
    reach, labels, members, weights = flow.reach, table.labels, table.members, table.weights
    classes = table.sharpness.shape[1]
    votes = np.zeros(classes)
    start: Any = np.int64(0)  # A literal 0 would have `rule_end` compiled twice.
    while start < len(genes) and genes[start, LABEL] < classes:
        end = rule_end(genes, start)
        for word in range(reach.shape[1]):
            bits = reach[start, word] & ~(reach[end, word] if end < len(genes) else np.uint64(0))
            if popcount(bits) > 2 * classes:  # Quicker a class at a time than a row at a time.
                for label in range(classes):
                    votes[label] += weights[word] * popcount(bits & members[label, word])
                continue
            while bits:
                bit, bits = pop_lowest(bits)
                votes[labels[64 * word + bit]] += weights[word]
        winner = genes[start, LABEL]
        most = votes[winner]
        for label in range(classes):
            if votes[label] > most:
                winner, most = label, votes[label]
            votes[label] = 0
        for gene in range(start, end):
            genes[gene, LABEL] = winner
        start = end


@helper(allocates=True)
def _margin_cost(table: BinnedTable, genes: np.ndarray, flow: Flow) -> float:
    slots = np.empty(len(table.labels), dtype=np.uint32)
    gains = np.empty(len(table.labels), dtype=np.float32)
    cost = 0.0
    for gene in range(len(genes) - 1):
        count = gather(table, flow, gene, 1.0, slots, gains)[1]
        column, cut, above = condition_of(genes, gene)
        cost += condition_cost(table, column, cut, above, slots[:count], gains[:count])[1]
    return cost


@kernel()
def local_search(
    table: BinnedTable,
    flow: Flow,
    genes: np.ndarray,
    limit: int,
    lean: float,
    skip: float,
    retune: int,
    seed: int,
) -> tuple[int, float, float]:
    """Fill a genome's blanks, retune it, relabel it and prune it to `limit` conditions, in place.

    The first blanks of several lean towards being true, by `lean` for each that follows, and
    pass over a share `skip` of the columns. `retune` further conditions, drawn at random, are
    then refitted. Returns the new number of genes, the error, and the error plus margin costs.
    """
    np.random.seed(seed)
    load(table, genes, flow)
    blanks = [gene for gene in range(len(genes) - 1) if genes[gene, COLUMN] == BLANK]
    for turn, gene in enumerate(blanks):
        if refit(table, genes, flow, gene, lean ** min(len(blanks) - 1 - turn, 3), skip):
            route(table, genes, flow)
    for gene in blanks[:-1]:
        if refit(table, genes, flow, gene, 1.0, 0.0):
            route(table, genes, flow)
    _relabel(table, genes, flow)
    genes, error = prune(table, genes, flow, limit)
    for _ in range(min(retune, len(genes) - 1)):
        if refit(table, genes, flow, int(np.random.random() * (len(genes) - 1)), 1.0, 0.0):
            route(table, genes, flow)
    _relabel(table, genes, flow)
    genes, error = prune(table, genes, flow, limit)
    return len(genes), error, error + _margin_cost(table, genes, flow)
