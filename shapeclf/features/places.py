"""Amounts that lie at points of an image."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

SAMPLES = 256  # Points along some lines.


class Places(NamedTuple):
    """``(n, 2)`` positions as x, y, and the signed amount at each."""

    positions: np.ndarray
    amounts: np.ndarray

    @classmethod
    def join(cls, parts: Iterable["Places"]) -> "Places":
        """All the places of some parts."""
        return cls(*map(np.concatenate, zip((np.empty((0, 2)), np.empty(0)), *parts, strict=True)))

    @classmethod
    def along(cls, lines: Iterable[np.ndarray]) -> "Places":
        """Spread an amount of 1 evenly along some lines; without any, there are no places.

        >>> Places.along([np.array([(0, 0), (4, 0)]), np.array([(9, 0), (9, 4)])]).total
        1.0
        """
        lines = [np.asarray(line, float) for line in lines if len(line)]
        steps = [np.hypot(*np.diff(line, axis=0, prepend=line[:1]).T).cumsum() for line in lines]
        gap, parts = sum(own[-1] for own in steps) / SAMPLES + 1e-9, []
        for line, own in zip(lines, steps, strict=True):
            count = max(round(own[-1] / gap), 1)
            at = (np.arange(count) + 0.5) / count * own[-1]
            positions = np.column_stack([np.interp(at, own, axis) for axis in line.T])
            parts.append(cls(positions, np.ones(count)))
        return cls.join(parts).scaled_to(1)

    @property
    def total(self) -> float:
        """The sum of the amounts."""
        return float(self.amounts.sum())

    def scaled_to(self, total: float) -> "Places":
        """The same places, with amounts in the same proportions and of another sum."""
        return Places(self.positions, self.amounts * (total / (self.total or 1)))

    def binned(self, side: float) -> "Places":
        """One place for each square of a grid: the sum of its amounts, at their centre of mass.

        >>> Places(np.array([(1.0, 1), (4, 1), (9, 9)]), np.array([2.0, -1, 5])).binned(5)
        Places(positions=array([[2., 1.],
               [9., 9.]]), amounts=array([1., 5.]))
        """
        positions, amounts = self.positions[self.amounts != 0], self.amounts[self.amounts != 0]
        _, square = np.unique((positions // side) @ (1, 1j), return_inverse=True)
        masses = np.abs(amounts)
        moments = np.column_stack([np.bincount(square, masses * axis) for axis in positions.T])
        return Places(moments / np.bincount(square, masses)[:, None], np.bincount(square, amounts))
