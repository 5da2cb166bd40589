import os
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from shapeclf.rules.apply import apply
from shapeclf.rules.evolve import Problem, evolve, search
from shapeclf.rules.parse import parse_rules
from shapeclf.rules.search.finish import finish
from shapeclf.rules.search.thresholds import round_in_gap
from shapeclf.rules.text import format_rules
from shapeclf.rules.tree import (
    And,
    Compare,
    CompareFeatures,
    Or,
    Rule,
    RuleList,
    conditions,
    feature_names,
    validate,
)
from tests.naive import rules as naive


def table(values, labels, **given):
    values, labels = np.asarray(values, dtype=np.float32), np.asarray(labels, dtype=int)
    count = values.shape[1]
    defaults = {
        "names": [f"x{i}" for i in range(count)],
        "ranks": np.zeros(count, int),
        "comparable": np.full(count, -1),
        "classes": [f"c{i}" for i in range(labels.max() + 1)],
        "weights": np.ones(len(labels)),
    }
    return Problem(values=values, labels=labels, **(defaults | given))


def best(problem, max_conditions=6, seed=0):
    lists = evolve(problem, max_conditions=max_conditions, seed=seed)
    return lists[max(lists)]


def accuracy(rules, problem):
    answers, _ = apply(rules, problem.columns, problem.classes, None, len(problem.labels))
    return np.mean(answers == problem.labels)


def messy_table(seed):
    """Counts, ties, gaps, infinities, extreme scales and uneven weights."""
    rng = np.random.default_rng(seed)
    rows, classes = rng.integers(8, 150), rng.integers(2, 6)
    labels = rng.integers(0, classes, rows)
    values = rng.normal(size=(classes, 7))[labels] + rng.normal(size=(rows, 7))
    values[:, :2] = values[:, :2].round()
    values[:, 4] = 1 + values[:, 4] * 1e-7
    values[:, 5:] *= [1e-30, 1e30]
    if seed % 2:
        holes = rng.random(values.shape) < 0.15
        values[holes] = rng.choice([np.nan, np.nan, np.inf, -np.inf], holes.sum())
    guesses = np.where(rng.random(rows) < 0.6, labels, rng.integers(0, classes, rows))
    return table(
        values,
        labels,
        classes=[f"c{i}" for i in range(classes)],
        comparable=np.array([0, 0, 1, 1, -1, -1, -1]),
        weights=rng.choice([0.5, 1, 3], classes)[labels],
        closest=guesses if seed % 3 == 0 else None,
    )


def without_a_part(expression):
    if isinstance(expression, And | Or):
        parts = expression.operands
        for i, part in enumerate(parts):
            yield type(expression)(parts[:i] + parts[i + 1 :])
            for smaller in without_a_part(part):
                yield type(expression)((*parts[:i], smaller, *parts[i + 1 :]))


def shortenings(rules):
    for i, rule in enumerate(rules.rules):
        for stays in [(), *((Rule(rule.label, when),) for when in without_a_part(rule.when))]:
            yield RuleList(rules.rules[:i] + stays + rules.rules[i + 1 :], rules.otherwise)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_lists_are_sound_on_messy_tables(seed):
    problem = messy_table(seed)
    state = search(problem, max_conditions=7, seed=seed, effort=0.3)
    lists = finish(state)
    errors = [naive.error(rules, problem) for rules in lists.values()]
    assert list(lists) == sorted(lists) and min(lists) == 0 and max(lists) <= 7
    assert all(np.diff(errors) < 0)
    for size, genome in state.best.items():
        printed = min(error for count, error in zip(lists, errors, strict=True) if count <= size)
        assert printed <= genome.error * problem.weights.mean() + 1e-6
    for (size, rules), error in zip(lists.items(), errors, strict=True):
        validate(rules, features=problem.names, classes=problem.classes)
        assert len(conditions(rules)) == size
        assert (rules.otherwise is None) == (problem.closest is not None)
        assert parse_rules(format_rules(rules)) == rules
        assert all(naive.error(shorter, problem) > error for shorter in shortenings(rules))
        pairs = {(c.left, c.right) for c in conditions(rules) if isinstance(c, CompareFeatures)}
        assert pairs <= {("x0", "x1"), ("x2", "x3")}


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_list_is_recovered(seed):
    x = np.random.default_rng(seed).integers(0, 10, (800, 12))
    labels = np.select(
        [(x[:, 0] >= 4) & ((x[:, 1] <= 2) | (x[:, 2] >= 7)), x[:, 3] >= 6], [0, 1], 2
    )
    problem = table(x, labels)
    rules = best(problem, seed=seed)
    assert naive.error(rules, problem) == 0 and len(conditions(rules)) == 4


def test_the_widest_margin_wins_over_rank_and_rank_breaks_ties():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    gaps = np.append(np.linspace(1.1, 2, 20), [4, 4])
    values = rng.random((200, 22)) + labels[:, None] * gaps
    values[:, 21] = values[:, 20]
    for favourite in (20, 21):
        ranks = np.array([0] * 20 + [2, 2])
        ranks[favourite] = 1
        assert feature_names(best(table(values, labels, ranks=ranks))) == [f"x{favourite}"]


def test_a_steady_count_is_a_wide_margin_and_reads_as_a_count():
    labels = np.arange(100) % 2
    measure = np.random.default_rng(0).random(100) + 3 * labels
    rules = best(table(np.column_stack([measure, labels]), labels))
    assert rules == RuleList((Rule("c1", Compare("x1", ">=", 1)),), "c0")


def test_a_threshold_ignores_rows_that_an_earlier_rule_took():
    values = [[0, 0.11], [0, 0.22], [0, 0.81], [0, 0.93], [1, 0.05], [1, 0.25], [1, 0.99]]
    rules = best(table(values * 5, [0, 0, 1, 1, 2, 2, 2] * 5))
    assert rules.rules[1].when == Compare("x1", ">", 0.5)


def test_rounding_stays_inside_and_near_the_middle():
    rng = np.random.default_rng(0)
    for _ in range(500):
        low = np.float32(rng.normal() * 10.0 ** rng.integers(-20, 20))
        high = np.float32(low + abs(low) * 10 ** rng.uniform(-5, 2))
        value = round_in_gap(float(low), float(high))
        assert low < np.float32(value) < high
        assert 0.34 < (value - float(low)) / (float(high) - float(low)) < 0.66


def test_comparable_features_are_compared_and_others_never():
    x = np.random.default_rng(0).normal(size=(300, 4))
    labels = x[:, 1] > x[:, 3]
    together = best(table(x, labels, comparable=np.array([0, 1, 0, 1])))
    assert [(c.left, c.right) for c in conditions(together)] == [("x1", "x3")]
    apart = best(table(x, labels, comparable=np.array([0, 0, 1, 1])))
    assert not any({"x1", "x3"} == set(feature_names(c)) for c in conditions(apart))


def test_exceptions_to_the_closest_of_a_hundred_templates():
    labels = np.arange(1000) % 100
    values = np.random.default_rng(0).random((1000, 10))
    values[:, 3] = labels % 2
    problem = table(values, labels, closest=np.where(labels == 41, 40, labels))
    lists = evolve(problem, max_conditions=12, seed=0)
    assert lists[0] == RuleList((), None)
    wanted = "c41 if closest template is c40 and x3 >= 1\nclosest template otherwise"
    assert lists[max(lists)] == parse_rules(wanted)


def test_weights_make_a_rare_class_worth_a_rule():
    values, labels = [[0]] * 80 + [[1]] * 20, np.array([0] * 95 + [1] * 5)
    assert best(table(values, labels)) == RuleList((), "c0")
    weighted = table(values, labels, weights=np.where(labels, 19.0, 1.0))
    assert best(weighted) == RuleList((Rule("c1", Compare("x0", ">=", 1)),), "c0")


def test_many_classes_keep_up_with_a_decision_tree():
    rng = np.random.default_rng(0)
    centres, labels = rng.normal(size=(40, 20)), np.arange(400) % 40
    train, test = (table(centres[labels] + rng.normal(0, 0.3, (400, 20)), labels) for _ in "ab")
    tree = DecisionTreeClassifier(max_leaf_nodes=91, random_state=0).fit(train.values, labels)
    assert accuracy(best(train, 90), test) >= tree.score(test.values, labels)


def test_a_wide_table_is_screened_without_losing_its_one_good_column():
    values = np.random.default_rng(0).normal(size=(120, 900))
    assert feature_names(best(table(values, values[:, 777] > 0))) == ["x777"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [np.ones((3, 2)), np.full((3, 1), np.nan), np.ones((3, 0))])
def test_with_nothing_to_go_on_the_commonest_class_is_the_answer(values):
    assert evolve(table(values, [0, 1, 1]), max_conditions=5, seed=0) == {0: RuleList((), "c1")}


def test_a_seed_gives_the_same_lists_in_another_process_and_leaves_random_alone():
    script = (
        "import pickle, sys; from shapeclf.rules.evolve import evolve;"
        "print(evolve(pickle.load(sys.stdin.buffer), max_conditions=9, seed=5))"
    )
    problem, state = messy_table(4), random.getstate()
    here = evolve(problem, max_conditions=9, seed=5)
    assert random.getstate() == state
    there = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps(problem),
        env=os.environ | {"PYTHONHASHSEED": "123"},
        capture_output=True,
        check=True,
    )
    assert there.stdout.decode().strip() == str(here)


def test_the_manual_s_example_runs():
    manual = (Path(__file__).parents[2] / "docs" / "rules.md").read_text(encoding="utf-8")
    variables = {}
    exec(manual.split("```python")[1].split("```")[0], variables)
    assert variables["answers"].tolist() == [0, 0, 1, 1]


def test_a_margin_too_fine_to_see_loses_to_a_plain_one_but_not_to_a_mistake():
    labels, noise = np.arange(60) % 2, np.random.default_rng(0).normal(size=(2, 60))
    faint, plain = 0.001 * (labels + 0.03 * noise[0]), 0.5 * (labels + 0.1 * noise[1])
    grains = np.array([0.02, 0.02])
    assert feature_names(best(table(np.c_[faint, plain], labels))) == ["x0"]
    assert feature_names(best(table(np.c_[faint, plain], labels, grains=grains))) == ["x1"]
    plain[0] = plain.max()
    assert feature_names(best(table(np.c_[faint, plain], labels, grains=grains))) == ["x0"]
