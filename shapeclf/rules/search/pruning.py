"""Take out of a genome the conditions that do least."""

import numpy as np

from shapeclf._util.jit import helper, kernel
from shapeclf.rules.search.bitsets import (
    BLANK,
    COLUMN,
    JOIN,
    OR,
    RULE,
    Flow,
    popcount,
    route,
    rule_end,
)
from shapeclf.rules.search.table import BinnedTable

NEGLIGIBLE = 1e-6
"""A difference in error that is only rounding."""


@helper()
def _losses(table: BinnedTable, flow: Flow, gene: int) -> tuple[float, float]:
    """The rise in error if a condition were always true, and if it were always false."""
    if_true = if_false = 0.0
    for word in range(len(table.weights)):
        true = flow.truth[gene, word]
        yes, no = flow.wants_true[gene, word], flow.wants_false[gene, word]
        if_true += table.weights[word] * (popcount(no & ~true) - popcount(yes & ~true))
        if_false += table.weights[word] * (popcount(yes & true) - popcount(no & true))
    return if_true, if_false


@helper()
def _weakest(table: BinnedTable, genes: np.ndarray, flow: Flow) -> tuple[float, int, int]:
    """The condition, clause or rule whose loss costs least a condition: cost, start and stop."""
    best = (np.inf, 0, 0)
    rule = clause = 0
    for gene in range(len(genes) - 1):
        rule = gene if genes[gene, JOIN] == RULE else rule
        clause = clause if genes[gene, JOIN] == OR else gene
        clause_end, end = gene + 1, rule_end(genes, gene)
        while genes[clause_end, JOIN] == OR:
            clause_end += 1
        if_true, if_false = _losses(table, flow, gene)
        start, stop = (rule, end) if clause_end - clause == 1 else (gene, gene + 1)
        if if_false / (stop - start) < best[0]:
            best = (if_false / (stop - start), start, stop)
        if clause_end - clause < end - rule and if_true / (clause_end - clause) < best[0]:
            best = (if_true / (clause_end - clause), clause, clause_end)
        if genes[gene, COLUMN] == BLANK:
            return -np.inf, gene, gene + 1
    return best


@helper(allocates=True)
def remove(genes: np.ndarray, truth: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Close up the genes and their truth over a range, in place; return the shorter genome."""
    genes[stop, JOIN] = min(genes[stop, JOIN], genes[start, JOIN])
    for gene in range(stop, len(genes)):
        for field in range(genes.shape[1]):
            genes[gene - stop + start, field] = genes[gene, field]
        for word in range(truth.shape[1]):
            truth[gene - stop + start, word] = truth[gene, word]
    return genes[: len(genes) - stop + start]


@kernel()
def prune(
    table: BinnedTable, genes: np.ndarray, flow: Flow, limit: int
) -> tuple[np.ndarray, float]:
    """Drop what lowers no error, then the weakest parts until at most `limit` conditions remain.

    Works in place on a genome whose truth is loaded. Returns it routed, with its error.
    """
    while True:
        error = route(table, genes, flow)
        cost, start, stop = _weakest(table, genes, flow)
        if cost > NEGLIGIBLE and len(genes) - 1 <= limit:
            return genes, error
        genes = remove(genes, flow.truth, start, stop)
