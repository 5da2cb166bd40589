"""Choosing a size, on made-up verdicts."""

import numpy as np
import pytest

from shapeclf.rules.tree import Compare, Rule, RuleList
from shapeclf.train.compare import Candidate, mcnemar_z, pareto_front, pick, smallest_of_best

ROWS = 1000
TWO_CLASSES = RuleList((Rule("a", Compare("x", "<", 1)),), "b")


def candidate(size, wrong, rules=TWO_CLASSES):
    right = np.ones(ROWS, bool)
    right[list(wrong)] = False
    return Candidate(rules, None, size, [], right, np.ones(ROWS))


@pytest.mark.parametrize("seed", range(10))
def test_even_weights_give_the_textbook_mcnemar_statistic(seed):
    ours, theirs = np.random.default_rng(seed).random((2, 200)) < 0.8
    won, lost = (ours & ~theirs).sum(), (theirs & ~ours).sum()
    assert mcnemar_z(ours, theirs, np.ones(200)) == pytest.approx(
        (won - lost) / (won + lost) ** 0.5
    )


@pytest.mark.parametrize(
    ("small", "large", "size"),
    [
        (range(1), [], 1),  # One mistake is one standard error.
        (range(5), [], 9),
        (range(10), range(10, 18), 1),  # Different mistakes, and about as many.
        (range(220), range(220, 420), 9),  # Within the noise, but two points behind.
        ([], range(3), 1),
    ],
)
def test_a_larger_model_must_earn_its_size(small, large, size):
    assert smallest_of_best([candidate(9, large), candidate(1, small)]).size == size


def test_the_pick_can_answer_every_class():
    closest = candidate(30, range(4), RuleList((), None))
    assert pick([candidate(1, []), closest], classes=3) is closest
    assert pick([candidate(1, []), closest], classes=2).size == 1
    assert pick([candidate(1, [])], classes=3).size == 1


@pytest.mark.parametrize("seed", range(10))
def test_nothing_on_the_front_is_beaten_by_a_smaller_candidate(seed):
    random = np.random.default_rng(seed)
    found = [candidate(random.integers(1, 9), range(random.integers(60))) for _ in range(15)]
    front = pareto_front(found, picked := pick(found, 2))
    assert picked in front and len({one.size for one in front}) == len(front)
    for one in front:
        assert not any(o.size <= one.size and o.accuracy > one.accuracy for o in found)
