"""The rule search against CART, FIGS and ConTree at equal size, and against gplearn for speed.

    pip install -e '.[benchmarks]'
    python benchmarks/rule_search.py [--table FEATURES.csv ...]

Size is the number of conditions: a list's comparisons, or a tree's splits. Every method sees the
same folds and compares single features with constants. ConTree is sized by depth, so it runs at
3 and 7 conditions, and returns the best tree it has when its time is up.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from gplearn.genetic import SymbolicClassifier
from imodels import FIGSClassifier
from markdown_table import print_header, print_row
from pycontree import ConTree
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from shapeclf.rules.apply import apply
from shapeclf.rules.evolve import Problem, evolve, greedy_seeds, search
from shapeclf.rules.search.finish import finish
from shapeclf.rules.search.greedy import shrink
from shapeclf.rules.search.state import SearchState

SIZES = (3, 7, 12)
CONTREE_DEPTHS = {3: 2, 7: 3}
METHODS = ("shapeclf", "CART", "FIGS", "ConTree")


def as_problem(values, labels):
    features = values.shape[1]
    return Problem(
        values=values.astype(np.float32),
        names=[f"x{i}" for i in range(features)],
        ranks=np.zeros(features, int),
        comparable=np.full(features, -1),
        labels=labels,
        classes=[str(label) for label in range(labels.max() + 1)],
        weights=np.ones(len(labels)),
    )


def load_tables(paths):
    tables = {
        name: getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("iris", "wine", "breast_cancer", "digits")
    }
    values, progress = datasets.load_diabetes(return_X_y=True)
    tables["diabetes, above median"] = values, (progress > np.median(progress)).astype(int)
    for path in paths:
        frame = pd.read_csv(path, dtype={"label": str}).dropna()
        values = frame.drop(columns=["path", "label"]).select_dtypes("number")
        tables[path.stem] = values.to_numpy(float), pd.factorize(frame["label"], sort=True)[0]
    return tables


def evolved_answers(train, labels, test, sizes):
    problem = as_problem(train, labels)
    lists = evolve(problem, max_conditions=max(sizes), seed=0)
    columns = dict(zip(problem.names, test.T, strict=True))
    chosen = {size: lists[max(found for found in lists if found <= size)] for size in sizes}
    return {s: apply(chosen[s], columns, problem.classes, None, len(test))[0] for s in sizes}


def greedy_lists(problem, most, seconds):
    """The search's own greedy seeds, started again at random for as long as a search takes."""
    state, stop = SearchState(problem, most, 0), time.process_time() + seconds
    while time.process_time() < stop:
        greedy_seeds(state, 1000)
        shrink(state)
    return finish(state)


def print_evolution(tables, folds):
    rows = []
    for name, (values, labels) in tables.items():
        scores = []
        for train, test in StratifiedKFold(folds, shuffle=True, random_state=0).split(
            values, labels
        ):
            problem, unseen = (as_problem(values[part], labels[part]) for part in (train, test))
            seconds, evolved = cpu_seconds(partial(evolve, problem, max_conditions=12, seed=0))
            rivals = greedy_lists(problem, 12, seconds), evolved
            scores += [
                [accuracy(lists, size, part) for part in (problem, unseen) for lists in rivals]
                for size in SIZES
            ]
        rows.append([name, *np.mean(scores, axis=0)])
    rows.append(["**mean**", *np.mean([row[1:] for row in rows], axis=0)])
    header = ["Table", "Training: greedy", "evolved", "Held out: greedy", "evolved"]
    print_table(header, [[name, *(f"{score:.1f}" for score in row)] for name, *row in rows])


def accuracy(lists, size, problem):
    rules = lists[max(found for found in lists if found <= size)]
    guesses = apply(rules, problem.columns, problem.classes, None, len(problem.labels))[0]
    return 100 * np.mean(guesses == problem.labels)


def peer(method, size, contree_seconds):
    if method == "CART":
        return DecisionTreeClassifier(max_leaf_nodes=size + 1, random_state=0)
    if method == "FIGS":
        return FIGSClassifier(max_rules=size, random_state=0)
    return ConTree(max_depth=CONTREE_DEPTHS[size], time_limit=contree_seconds)


def answers(method, train, labels, test, sizes, contree_seconds):
    if method == "shapeclf":
        return evolved_answers(train, labels, test, sizes)
    if method == "ConTree":
        sizes = [size for size in sizes if size in CONTREE_DEPTHS]
    return {s: peer(method, s, contree_seconds).fit(train, labels).predict(test) for s in sizes}


def cross_validate(name, values, labels, methods, sizes, options):
    folds = StratifiedKFold(options.folds, shuffle=True, random_state=0)
    for train, test in folds.split(values, labels):
        for method in methods:
            given = answers(
                method, values[train], labels[train], values[test], sizes, options.contree_seconds
            )
            for size, guesses in given.items():
                yield name, size, method, 100 * np.mean(np.ravel(guesses) == labels[test])


def print_table(header, rows):
    print_header(*header)
    for row in rows:
        print_row(*row)
    print(flush=True)


def print_accuracy(records, methods):
    frame = pd.DataFrame(records, columns=["table", "size", "method", "accuracy"])
    table = frame.pivot_table("accuracy", ["table", "size"], "method", sort=False)[list(methods)]
    means = pd.concat({"**mean**": table.groupby("size").mean()})
    print_table(
        ["Table", "Conditions", *methods],
        [
            [*key, *("" if np.isnan(value) else f"{value:.1f}" for value in row)]
            for key, row in pd.concat([table, means]).iterrows()
        ],
    )


def cpu_seconds(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def print_speed():
    rows = []
    for count, features in ((600, 70), (4000, 20), (6000, 70)):
        values, labels = datasets.make_classification(
            count, features, n_informative=10, random_state=0
        )
        problem = as_problem(values, labels)
        whole, _ = cpu_seconds(lambda p=problem: evolve(p, max_conditions=12, seed=0))
        seconds, state = cpu_seconds(lambda p=problem: search(p, max_conditions=12, seed=0))
        rival = SymbolicClassifier(population_size=1000, generations=4, random_state=0)
        rival_seconds, _ = cpu_seconds(lambda r=rival, x=values, y=labels: r.fit(x, y))
        theirs = rival.population_size * len(rival.run_details_["generation"]) / rival_seconds
        scratch, incremental = state.flow.evaluations
        counts = (scratch + incremental, scratch, state.developed)
        rates = [f"{n / seconds:,.0f} ({n / seconds / theirs:.0f}×)" for n in counts]
        rows.append([f"{count:,} × {features}", f"{whole:.2f} s", f"{theirs:,.0f}", *rates])
    header = [
        "Table",
        "One search",
        "gplearn",
        "Evaluations",
        "From scratch",
        "Tuned offspring",
    ]
    print("A second of CPU time, over a whole search:\n")
    print_table(header, rows)
    print(
        "An evaluation finds one list's or program's exact error on the whole table: from\n"
        "scratch or, for a list that differs in one condition, from the rows that hang on it.\n"
        "The cuts scanned to propose that condition are not counted."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--table", type=Path, action="append", default=[], help="a feature table")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--contree-seconds", type=float, default=1.0, help="limit for each fit")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    tables = load_tables(options.table)
    print(f"Held-out accuracy (%), {options.folds} folds:\n")
    many = {name: table for name, table in tables.items() if table[1].max() >= 20}
    few = {name: table for name, table in tables.items() if name not in many}
    for group, methods, sizes in ((few, METHODS, SIZES), (many, METHODS[:2], (50, 100, 200))):
        if group:
            runs = [cross_validate(name, *group[name], methods, sizes, options) for name in group]
            print_accuracy([record for run in runs for record in run], methods)
    print_evolution(few, options.folds)
    print_speed()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
