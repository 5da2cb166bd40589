"""Rules that only name faults keep the answers of the list that they came from."""

import numpy as np

from shapeclf.rules.apply import apply
from shapeclf.rules.naming import naming_faults
from shapeclf.rules.tree import And, Closest, Compare, Not, Or, Rule, RuleList

CLASSES = ["bent", "good", "worn"]


def expression(random, depth=2):
    match random.integers(5 if depth else 2):
        case 0:
            return Compare(str(random.choice(["a", "b"])), random.choice(["<", ">="]), 1.0)
        case 1:
            return Closest(CLASSES[random.integers(3)])
        case 2:
            return Not(expression(random, depth - 1))
        case kind:
            return (And, Or)[kind - 3](tuple(expression(random, depth - 1) for _ in range(2)))


def test_every_answer_is_kept():
    random = np.random.default_rng(0)
    columns = {name: random.integers(3, size=60).astype(np.float32) for name in "ab"}
    closest = random.integers(3, size=60)
    for _ in range(200):
        lines = (Rule(label, expression(random)) for label in ["good", *random.choice(CLASSES, 2)])
        rules = RuleList(tuple(lines)[:: random.choice([1, -1])], random.choice([None, *CLASSES]))
        naming = RuleList(naming_faults(rules, "good", CLASSES), "good")
        assert all(rule.label != "good" for rule in naming.rules)
        before, after = (apply(one, columns, CLASSES, closest, 60)[0] for one in (rules, naming))
        np.testing.assert_array_equal(before, after)
