"""Feature values by name, and the matches to classes among them."""

from collections.abc import Sequence

import numpy as np

from shapeclf.features.base import match_name

Columns = dict[str, np.ndarray]


def closest_class(columns: Columns, classes: Sequence[str]) -> np.ndarray | None:
    """The class of each row's closest template, if the matches are among the columns."""
    matches = match_table(columns, classes)
    return None if matches is None else matches.argmax(axis=1)


def match_table(columns: Columns, classes: Sequence[str]) -> np.ndarray | None:
    """Each row's match to each class, if the matches are among the columns."""
    names = [match_name(label) for label in classes]
    return np.array([columns[n] for n in names]).T if all(n in columns for n in names) else None
