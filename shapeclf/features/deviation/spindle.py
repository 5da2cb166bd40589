"""Parts that turn about a fixed point: their angle is free, and their position is not."""

from collections.abc import Sequence

import msgspec
import numpy as np

from shapeclf.features.deviation.pose import Bound, Length, Pose
from shapeclf.segment.shape import Shape

PLAY = 0.015  # The scatter of parts on a spindle, as a share of their width.
LEAST_PLAY = 0.004

View = tuple[int, int, int, int]


class Spindle(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The point ``pivot`` of a part lies within ``play`` of the point ``axis`` of the original.

    That holds only in the `view_of` the training images, so not for the objects of a scene.
    """

    axis: tuple[Bound, Bound]
    pivot: tuple[Bound, Bound]
    play: Length
    view: View

    def holding(self, shape: Shape, pose: Pose) -> Pose:
        """The nearest pose on the spindle. A part that is off it is laid wrongly, and deviates."""
        gap = complex(*self.axis) - complex(pose.place(np.array(complex(*self.pivot))))
        if abs(gap) <= self.play or view_of(shape) != self.view:
            return pose
        move = gap * (1 - self.play / abs(gap))
        return pose._replace(x=pose.x + move.real, y=pose.y + move.imag)


def view_of(shape: Shape) -> View:
    """An image's width and height, and the corner of what was searched, in the original."""
    (rows, columns), (left, top, *_) = shape.image.shape[:2], shape.roi or (0, 0)
    return tuple(round(one * shape.scale) for one in (columns, rows, left, top))  # type: ignore[return-value]


def learn_spindle(shapes: Sequence[Shape], poses: Sequence[Pose], width: float) -> Spindle | None:
    """Find the point of the part that moves least, by least squares; None if even that moves."""
    placed = np.array([pose.place(np.array([0, 1, 1j])) for pose in poses])
    centres, count = placed[:, 0], len(poses)
    arms = placed[:, 1:] - centres[:, None]
    swings, shifts = (
        np.r_[z.real, z.imag] for z in (arms - arms.mean(0), centres - centres.mean())
    )
    pivot = np.linalg.solve(swings.T @ swings + 1e-4 * count * np.eye(2), -swings.T @ shifts)
    points = centres + arms @ pivot
    axis = complex(np.median(points.real), np.median(points.imag))
    gaps = np.abs(points - axis) * count / (count - 4)  # Four numbers were fitted to them.
    if np.quantile(gaps, 0.75) > PLAY * width or len(set(map(view_of, shapes))) > 1:
        return None
    play = max(2 * float(np.quantile(gaps, 0.9)), LEAST_PLAY * width, 1.0)
    return Spindle((axis.real, axis.imag), tuple(pivot.tolist()), play, view_of(shapes[0]))
