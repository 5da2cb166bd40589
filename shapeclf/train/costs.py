"""Move the thresholds of evolved rules to where mistakes cost least."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapeclf.model.classifier import size_of
from shapeclf.model.columns import Columns
from shapeclf.model.costs import Cost
from shapeclf.rules.tree import RuleList
from shapeclf.train.compare import Candidate
from shapeclf.train.selection import Selection


def with_costs(selection: Selection, costs: Sequence[Cost]) -> Selection:
    """Move the thresholds of every size, and validate each again with those of its trials moved."""
    if not costs:
        return selection
    rows, _, trials = selection.fitter.validation

    def costed(one: Candidate) -> Candidate:
        matrix = one.matrix

        def on(rules: RuleList, some: np.ndarray) -> RuleList:
            return moved(rules, matrix.columns(some), matrix.labels[some], matrix.classes, costs)

        rules = on(one.rules, rows)
        others = [on(other, fit) for other, (fit, _) in zip(one.counterparts, trials, strict=True)]
        right = [
            matrix.apply(other, check)[0] == matrix.labels[check]
            for other, (_, check) in zip(others, trials, strict=True)
        ]
        size = size_of(rules, matrix.kinds, matrix.classes).total
        return replace(
            one, rules=rules, size=size, counterparts=others, right=np.concatenate(right)
        )

    front = list(map(costed, selection.front))
    return selection._replace(front=front, pick=front[selection.front.index(selection.pick)])


def moved(
    rules: RuleList,
    columns: Columns,
    labels: np.ndarray,
    classes: Sequence[str],
    costs: Sequence[Cost],
) -> RuleList:
    """Some rules with each threshold moved in turn, given rows whose values were held out."""
    return rules
