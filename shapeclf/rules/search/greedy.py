"""Greedy solutions: seeds for evolution to start from, and the sizes it left between."""

from shapeclf.rules.search.pruning import NEGLIGIBLE
from shapeclf.rules.search.variation import add_rule, draft, narrow
from shapeclf.rules.search.workshop import Draft, Genome, Workshop


def grow(shop: Workshop, trials: int) -> list[Genome]:
    """Grow a list from nothing; each step takes the trial that mends most for each condition."""
    path = [shop.best[0]]
    for _ in range(2 * shop.limit):
        parent = path[-1]
        if parent.size >= shop.limit or shop.solved:
            break
        changes = [narrow if parent.size and i % 4 == 3 else add_rule for i in range(trials)]
        children = [
            shop.develop(draft(shop, change(shop, parent), shop.limit, retune=0))
            for change in changes
            if shop.limit
        ]
        gains = [(parent.error - c.error) / max(c.size - parent.size, 0.5) for c in children]
        if max(gains) > NEGLIGIBLE:
            path.append(children[gains.index(max(gains))])
    return path


def shrink(shop: Workshop) -> None:
    """From the largest size down, offer each best genome, less its weakest part, to the next."""
    for size in range(shop.limit, 1, -1):
        if size in shop.best:
            shop.develop(Draft(shop.best[size].genes.copy(), size - 1, retune=2))
