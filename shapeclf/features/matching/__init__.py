"""Engines that match a bank of templates against a grey image."""

from typing import Literal

import numpy as np

from shapeclf.features.matching.base import Matcher, Matches, cell_edges, score
from shapeclf.features.matching.exhaustive import Cost, ExhaustiveMatcher

__all__ = ["Cost", "Engine", "Matcher", "Matches", "cell_edges", "make_matcher", "score"]

Engine = Literal["auto", "opencv"]


def make_matcher(templates: np.ndarray, cost: Cost = "ssd", engine: Engine = "auto") -> Matcher:
    """Choose the engine for uint8 ``(count, height, width)`` templates.

    >>> image = np.zeros((5, 6), np.uint8)
    >>> image[2, 3] = 255
    >>> found = make_matcher(np.array([[[255, 0], [0, 0]]], np.uint8)).best(image)
    >>> found.x, found.y, found.cost
    (array([3]), array([2]), array([0.]))
    """
    if engine == "auto" and cost == "ssd":
        # These load the SIMD kernels, which only matching needs.
        from shapeclf.features.matching.bounds import MAX_SIDE
        from shapeclf.features.matching.pruned import PrunedMatcher

        fits = max(templates.shape[1:]) <= MAX_SIDE
        if fits and (pruned := PrunedMatcher(templates)).beats_opencv:
            return pruned
    return ExhaustiveMatcher(templates, cost)
