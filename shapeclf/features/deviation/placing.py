"""Learn how good parts lie: loose, or in a fixture."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from msgspec.structs import replace

from shapeclf.features.deviation.pose import FREE, Alignment, Pose, hull_of, hull_points
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import Box

GUIDE = 256**2  # Pixels.
MARGIN = 0.15  # Around a loose part, in radii.
PLAY = 0.035  # The scatter of a part in a fixture, as a share of its width.
TILT = 0.1  # And how far it may turn there, in radians.
GAIN = 0.6  # A freedom is needed where it leaves this share of the misfit, or less.
SLACK = 0.5  # Beyond the poses seen, as a share of their range.
EXACT = 0.002  # Misfit that resampling alone may give.


def learn_alignment(
    shapes: Sequence[Shape], rotate: bool | None, mirror: bool | None, roi: Box | None
) -> tuple[Alignment, np.ndarray | None]:
    """Congeal some good parts. Also gives the outline of what is inspected of loose ones."""
    found = [shape for shape in shapes if shape.box]
    aspects = [shape.image.shape[0] / shape.image.shape[1] for shape in shapes]
    if 2 * len(found) <= len(shapes):
        return _fixture(shapes, roi), None
    loose, poses = _loose(found, rotate is not False, bool(mirror))
    if mirror is None:
        either, flipped = _loose(found, rotate is not False, True)
        # Flipping can also match a shadow, which gains far less than the right face does.
        gains = _misfits(either, found, flipped) < GAIN**2 * _misfits(loose, found, poses)
        loose, poses = (either, flipped) if gains.mean() > 0.05 else (loose, poses)
    if not rotate and np.ptp(aspects) < 0.01 and _is_held(loose, found, poses):
        return _fixture(shapes, roi), None
    free = 3  # Of x, y, angle and zoom.
    if rotate is None and _usual_angle(poses)[1] > 0.9 and not loose.flips:  # As along a rail.
        (loose, poses), free = _loose(found, False, False), 2
    seen = _bounds(np.array(poses)[:, free:4], np.array([0.02, 0.01])[free - 2 :])
    low, high = ((sign * FREE,) * free + own for sign, own in zip((-1, 1), seen, strict=True))
    return replace(loose, low=low, high=high), _outline(found, poses)  # type: ignore[arg-type]


def _is_held(loose: Alignment, shapes: Sequence[Shape], poses: Sequence[Pose]) -> bool:
    """Whether following each part gains little over cutting every frame at the same place."""
    x, y, _, zoom, _ = np.median(poses, axis=0)
    scatter = np.quantile([math.hypot(pose.x - x, pose.y - y) for pose in poses], 0.75)
    usual, _ = _usual_angle(poses)
    still = [usual._replace(x=x, y=y, zoom=zoom)] * len(poses)
    if scatter < PLAY * loose.width:  # Parts that only jitter are followed that far.
        low = -FREE, -FREE, usual.angle - TILT, loose.low[3]
        high = FREE, FREE, usual.angle + TILT, loose.high[3]
        near = replace(loose, low=low, high=high)
        starts = (pose._replace(angle=usual.angle, side=usual.side) for pose in poses)
        still = list(map(near.refine, shapes, starts))
    fixed = _misfits(_averaged(loose, shapes, still), shapes, still)
    return bool(np.mean(_misfits(loose, shapes, poses) < GAIN * fixed) < 0.5)


def _usual_angle(poses: Sequence[Pose]) -> tuple[Pose, float]:
    """The pose whose angle most parts have, and the share that do."""
    turns = np.exp(1j * np.array([pose.angle for pose in poses]))
    shares = (np.abs(turns[:, None] - turns) < TILT).mean(axis=1)
    return poses[shares.argmax()], float(shares.max())


def _fixture(shapes: Sequence[Shape], roi: Box | None) -> Alignment:
    frame = np.median([np.multiply(s.image.shape[1::-1], s.scale) for s in shapes], axis=0).tolist()
    x, y, width, height = roi or (0, 0, *frame)
    middle, room = np.array([x + width / 2, y + height / 2, 0, 0]), np.array([width, width, 1, 1])
    low, high = (tuple(middle + share * room) for share in (-0.1, 0.1))
    blank = np.zeros(size_for(width, height, GUIDE), np.uint8)
    alignment = Alignment(blank, float(width), frame=frame[0], low=low, high=high)
    poses = [alignment.start(shape) for shape in shapes]
    for _ in range(2):
        alignment = _averaged(alignment, shapes, poses)
        poses = [alignment.find(shape) for shape in shapes]
    low, high = _bounds(np.array(poses)[:, :4], 0.002 * room)
    return replace(alignment, low=low, high=high)  # type: ignore[arg-type]


def _loose(shapes: Sequence[Shape], turns: bool, flips: bool) -> tuple[Alignment, list[Pose]]:
    """Start from the part of median size, and then from the mean of all as they were laid."""
    radii = np.array([hull_of(shape)[1] for shape in shapes])
    first = shapes[np.argsort(radii)[len(radii) // 2]]
    (centre, radius), hull = hull_of(first), hull_points(first)
    angle = _lengthwise(hull) * turns
    own = (hull - centre) * np.exp(-1j * angle)
    width, height = (
        2 * (np.abs(one).max() + 1.3 * MARGIN * radius) for one in (own.real, own.imag)
    )
    # Shadows swell an outline, so it gives the size only of parts whose sizes truly differ.
    zoom = 3.0 if np.subtract(*np.quantile(np.log(radii), (0.9, 0.1))) > 0.2 else 0.05
    blank = np.zeros(size_for(width, height, GUIDE), np.uint8)
    bounds = (-FREE, -FREE, -FREE, -zoom), (FREE, FREE, FREE, zoom)
    alignment = Alignment(blank, float(width), radius, None, turns, flips, *bounds)
    alignment = _averaged(alignment, [first], [Pose(centre.real, centre.imag, angle)])
    for _ in range(2):
        alignment = _averaged(alignment, shapes, [alignment.find(shape) for shape in shapes])
    return alignment, [alignment.find(shape) for shape in shapes]


def _lengthwise(hull: np.ndarray) -> float:
    """The angle of a long part's principal axis, or else of the smallest rectangle around it."""
    points = hull.view(np.float32).reshape(-1, 2)
    moments = cv2.moments(points)
    axis = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    if abs(axis) > 0.7 * (moments["mu20"] + moments["mu02"]):
        return float(np.angle(axis)) / 2
    return math.radians(cv2.minAreaRect(points)[2])


def size_for(width: float, height: float, pixels: float, unit: int = 16) -> tuple[int, int]:
    """Rows and columns, in whole units, that cover a box with about so many pixels.

    >>> size_for(400, 100, 128**2)
    (64, 256)
    """
    step = max(math.sqrt(width * height / pixels), max(width, height) / 1024) * unit
    columns = max(round(width / step), 1)
    return unit * int(np.clip(round(height / width * columns), 1, 1024 // unit)), unit * columns


def _averaged(alignment: Alignment, shapes: Sequence[Shape], poses: Sequence[Pose]) -> Alignment:
    cuts = [
        alignment.photo(shape).cut(pose, alignment.width, alignment.guide.shape)
        for shape, pose in zip(shapes, poses, strict=True)
    ]
    return replace(alignment, guide=np.mean(cuts, axis=0).round().astype(np.uint8))


def _misfits(alignment: Alignment, shapes: Sequence[Shape], poses: Sequence[Pose]) -> np.ndarray:
    return EXACT + np.array(list(map(alignment.misfit, shapes, poses)))


def _bounds(values: np.ndarray, least: np.ndarray) -> tuple[tuple[float, ...], tuple[float, ...]]:
    low, high = np.quantile(values, (0.03, 0.97), axis=0)
    room = np.maximum(SLACK * (high - low), least)
    low, high = low - room, high + room
    low[-1], high[-1] = max(low[-1], -3), min(high[-1], 3)
    return tuple(low.round(4).tolist()), tuple(high.round(4).tolist())


def _outline(shapes: Sequence[Shape], poses: Sequence[Pose]) -> np.ndarray:
    """How far hulls and their margin reach in each of 64 directions."""
    directions, reaches = np.exp(2j * np.pi * np.arange(64) / 64), []
    for shape, pose in zip(shapes, poses, strict=True):
        own = (hull_points(shape) - complex(*pose[:2])) / np.exp(complex(pose.zoom, pose.angle))
        own = own if pose.side > 0 else own.conj()
        margin = MARGIN * hull_of(shape)[1] / math.exp(pose.zoom)
        reaches.append((own[:, None] / directions).real.max(axis=0) + margin)
    return np.quantile(reaches, 0.9, axis=0)
