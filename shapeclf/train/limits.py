"""Ranges that a class must keep to whatever its rules are: of size, and beside a close class."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from shapeclf.features.measures import COUNTS, MEASURES
from shapeclf.features.size import Size
from shapeclf.model.checks import Range
from shapeclf.model.columns import Columns

SIZE_LEEWAY, PIXEL_LEEWAY = 0.03, 1.5  # The least room for a length: its share, and pixels.
CLOSE = 0.12  # Classes further apart in some measure are left to the usual checks.
FEWEST = 5  # Images, under which a class only seems to be tight.
RIVALS = 5  # The classes, nearest first, whose rows are looked at.


def size_ranges(
    size: Size, columns: Columns, labels: np.ndarray, classes: Sequence[str]
) -> Iterator[Range]:
    """The length and width of each class, with a little room."""
    for label in np.unique(labels):
        for name in ("length", "width"):
            own = columns[name][labels == label]
            least = max(SIZE_LEEWAY * own.min(), PIXEL_LEEWAY * size.pixel)
            yield Range.around(classes[label], name, own, 0.15 + 4 / len(own), least)


def close_ranges(columns: Columns, labels: np.ndarray, classes: Sequence[str]) -> Iterator[Range]:
    """Where another class differs only a little, a range of every measure that ends halfway to it.

    Rules look only at what tells those two apart, so a new fault that is as large would pass. The
    distance between shapes is their greatest difference in any measure, a count as its logarithm.
    """
    names = [name for name in MEASURES if name in columns]
    points = np.column_stack([np.log1p(columns[n]) if n in COUNTS else columns[n] for n in names])
    members = {label: points[labels == label] for label in np.unique(labels).tolist()}
    centres = np.array([np.median(own, axis=0) for own in members.values()])
    for (label, own), centre in zip(members.items(), centres, strict=True):
        reach = np.quantile(np.abs(own - centre).max(axis=1), 0.9)
        if reach > CLOSE or len(own) < FEWEST:
            continue
        nearest = np.array(list(members))[np.abs(centres - centre).max(axis=1).argsort()]
        rivals = (members[other] for other in nearest[: RIVALS + 1] if other != label)
        distance = min((_distance(rival, centre, reach) for rival in rivals), default=np.inf)
        if distance > CLOSE:
            continue
        for name, middle in zip(names, centre, strict=True):
            values = columns[name][labels == label]
            least = distance / 2 * (np.exp(middle) if name in COUNTS else 1)
            found = Range.around(classes[label], name, values, 0.5 + 10 / len(own), least)
            whole = replace(found, low=float(np.ceil(found.low)), high=found.high // 1)
            yield whole if name in COUNTS else found


def _distance(rival: np.ndarray, centre: np.ndarray, reach: float) -> float:
    """How far the nearer members of a class lie; infinite if most cannot be told by measures."""
    distances = np.abs(rival - centre).max(axis=1)
    apart = distances[distances > 2 * reach]
    return float(np.quantile(apart, 0.25)) if 2 * len(apart) >= len(rival) else np.inf
