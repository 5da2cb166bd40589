"""Run a genome over all rows at once, 64 rows to a machine word.

A genome is an int32 array with a row (a *gene*) for each condition and one more for the last
line. `JOIN` says how a condition attaches to the one before: it starts a `RULE`, or follows an
`AND` or an `OR`, which binds tighter. So ``a if x and (y or z); b otherwise`` has the joins
RULE, AND, OR, RULE. Every gene of a rule carries the rule's `LABEL`. A condition is true above
its `CUT` if `ABOVE` is 1, and at or below it if 0. While its `COLUMN` is `BLANK` it is the
constant `ABOVE`.
"""

from typing import Any, NamedTuple

import numpy as np

from shapeclf._util.jit import helper, kernel
from shapeclf.rules.search.table import BinnedTable

JOIN, LABEL, COLUMN, CUT, ABOVE = range(5)
RULE, AND, OR = range(3)
BLANK = -1

_ONE = np.uint64(1)


class Flow(NamedTuple):
    """Bitsets for each gene, (genes, words), and counts of the work done in them."""

    truth: np.ndarray  # The condition holds.
    reach: np.ndarray  # Reading the list in order, the condition gets asked.
    right: np.ndarray  # Reading on from this gene would give the right class.
    wants_true: np.ndarray  # The condition gets asked, and only "true" leads to the right class.
    wants_false: np.ndarray
    evaluations: np.ndarray  # Lists scored from scratch, and by changing one condition.


def make_flow(table: BinnedTable, genes: int) -> Flow:
    """Working space for genomes of up to this many genes."""
    truth, reach, right, true, false = np.zeros((5, genes, len(table.weights)), dtype=np.uint64)
    return Flow(truth, reach, right, true, false, np.zeros(2, dtype=np.int64))


@helper()
def popcount(word: np.uint64) -> Any:
    """The number of bits set; LLVM turns this idiom into one instruction."""
    word = word - ((word >> _ONE) & np.uint64(0x5555555555555555))
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@helper()
def pop_lowest(word: np.uint64) -> tuple[int, np.uint64]:
    """The index of the lowest bit set, and the word without it."""
    return popcount(~word & (word - _ONE)), word & (word - _ONE)


@helper()
def look_up(table: BinnedTable, genes: np.ndarray, flow: Flow, gene: int) -> None:
    """Fetch one condition's truth from the cache."""
    above, truth = table.above, flow.truth
    column, level = genes[gene, COLUMN], genes[gene, CUT] + 1
    everything = ~np.uint64(0)
    if column == BLANK:
        for word in range(truth.shape[1]):
            truth[gene, word] = everything if genes[gene, ABOVE] else np.uint64(0)
    else:
        flip = np.uint64(0) if genes[gene, ABOVE] else everything
        for word in range(truth.shape[1]):
            truth[gene, word] = above[column, level, word] ^ (above[column, 0, word] & flip)


@kernel(_nrt=False)
def route(table: BinnedTable, genes: np.ndarray, flow: Flow) -> float:
    """Fill the flow from its `truth`, and return the weight of the rows that come out wrong."""
    truth, reach, right, wants_true, wants_false, evaluations = flow
    members, last, words = table.members, len(genes) - 1, truth.shape[1]
    evaluations[0] += 1
    for word in range(words):
        right[last, word] = members[genes[last, LABEL], word]
    next_rule = next_clause = last
    for gene in range(last - 1, -1, -1):
        on_false = gene + 1 if genes[gene + 1, JOIN] == OR else next_rule
        fires, label = next_clause == next_rule, genes[gene, LABEL]
        for word in range(words):
            yes = members[label, word] if fires else right[next_clause, word]
            no = right[on_false, word]
            right[gene, word] = (truth[gene, word] & yes) | (~truth[gene, word] & no)
            wants_true[gene, word], wants_false[gene, word] = yes & ~no, no & ~yes
        next_clause = next_clause if genes[gene, JOIN] == OR else gene
        next_rule = gene if genes[gene, JOIN] == RULE else next_rule

    error = 0.0
    for word in range(words):
        reach[0, word] = members[-1, word]
        error += table.weights[word] * popcount(members[-1, word] & ~right[0, word])
    rule = clause = 0
    for gene in range(last):
        join = genes[gene + 1, JOIN]
        for word in range(words):
            asked = reach[gene, word]
            wants_true[gene, word] &= asked
            wants_false[gene, word] &= asked
            failed = asked & ~truth[gene, word]
            passed = reach[clause, word] & ~failed
            undecided = reach[rule, word] & ~passed
            reach[gene + 1, word] = failed if join == OR else passed if join == AND else undecided
        clause = clause if join == OR else gene + 1
        rule = gene + 1 if join == RULE else rule
    return error


@helper()
def rule_end(genes: np.ndarray, gene: int) -> int:
    """The first gene of the next rule; one past the end, for the last line."""
    gene += 1
    while gene < len(genes) and genes[gene, JOIN] != RULE:
        gene += 1
    return gene


@kernel()
def find_deciders(genes: np.ndarray, flow: Flow, deciders: np.ndarray) -> None:
    """Write, for each slot of a routed genome, the first gene of the rule that decides it."""
    reach = flow.reach
    start: Any = np.int64(0)
    while start < len(genes):
        end = rule_end(genes, start)
        for word in range(reach.shape[1]):
            bits = reach[start, word] & ~(reach[end, word] if end < len(genes) else np.uint64(0))
            while bits:
                bit, bits = pop_lowest(bits)
                deciders[64 * word + bit] = start
        start = end
