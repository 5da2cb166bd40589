"""Compare descriptors at their best rotation and mirroring.

A descriptor is one float32 row: a sketch's real and imaginary parts, then its bends.
"""

from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from shapeclf.features.templates.bends import BENDS, bends
from shapeclf.features.templates.sketch import CHANNELS, WAVES, sketch
from shapeclf.segment.shape import Shape

SKETCH = WAVES * 2 * CHANNELS
WIDTH = SKETCH + BENDS
TURNS = 48
TILT = 15  # Degrees either way that still count as upright.


def join(spectra: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Make descriptors of sketches and bends."""
    parts = np.stack([spectra.real, spectra.imag], axis=2).reshape(len(spectra), SKETCH)
    return np.concatenate([parts, profiles], axis=1)


def descriptors(shapes: Sequence[Shape], unstretch: bool) -> np.ndarray:
    """Describe shapes, as ``(shapes, WIDTH)``."""
    return join(sketch(shapes, unstretch), bends(shapes))


def sketches(rows: np.ndarray) -> np.ndarray:
    """A view of descriptors' sketches, as ``(rows, WAVES, 2, CHANNELS)``."""
    return rows[:, :SKETCH].reshape(len(rows), WAVES, 2, CHANNELS)


class PolarPoses(msgspec.Struct, frozen=True, dict=True):
    """The ways in which a shape may be turned to fit a template."""

    rotate: bool = True
    mirror: bool = True

    @cached_property
    def matrices(self) -> np.ndarray:
        """Each pose as the 2×2 matrix that it applies to x, y about the centre."""
        upright = np.radians(np.linspace(-TILT, TILT, 5))
        angles = np.arange(TURNS) * (2 * np.pi / TURNS) if self.rotate else upright
        cos, sin = np.cos(angles), np.sin(angles)
        turns = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
        return np.concatenate([turns, turns * (-1, 1)]) if self.mirror else turns

    @cached_property
    def _phases(self) -> np.ndarray:
        """What each pose does to each wave's real and imaginary part: ``(poses, WAVES, 2, 2)``."""
        # Every pose is an optional flip of y, which conjugates, and then a turn.
        flip = np.linalg.det(self.matrices)[:, None]
        angles = np.outer(np.arctan2(self.matrices[:, 1, 0], self.matrices[:, 0, 0]), range(WAVES))
        cos, sin = np.cos(angles), np.sin(angles)
        phases = np.array([[cos, flip * sin], [-sin, flip * cos]])
        return phases.transpose(2, 3, 0, 1).astype(np.float32, order="C")

    def apply(self, rows: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """The descriptors that shapes would have, each in its own pose."""
        turned = self._phases[poses] @ sketches(rows)
        return np.concatenate([turned.reshape(len(rows), SKETCH), rows[:, SKETCH:]], axis=1)

    def match(self, rows: np.ndarray, templates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The highest dot product of each row with each template, and the pose that gives it."""
        ours = np.ascontiguousarray(sketches(rows).transpose(1, 2, 0, 3))[:, None]
        theirs = np.ascontiguousarray(sketches(templates).transpose(1, 2, 3, 0))[:, :, None]
        phases = np.ascontiguousarray(self._phases.reshape(len(self._phases), -1).T)
        scores = rows[:, SKETCH:] @ templates[:, SKETCH:].T
        poses = np.empty(scores.shape, np.intp)
        block = max(1, 2048 // len(templates))  # Keeps the scores of all poses in the cache.
        for start in range(0, len(rows), block):
            some = slice(start, start + block)
            by_pose = (ours[..., some, :] @ theirs).reshape(len(phases), -1).T @ phases
            best = by_pose.argmax(axis=1)
            poses[some] = best.reshape(-1, len(templates))
            scores[some] += by_pose[np.arange(len(best)), best].reshape(-1, len(templates))
        return scores, poses
