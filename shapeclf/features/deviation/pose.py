"""Registration: where a part lies in its image, and the picture of it in the part's own frame."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, NamedTuple

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.segment.shape import Shape
from shapeclf.segment.windows import as_grey

ANGLES, RINGS = 360, 48  # Of the polar search.
HALVINGS = (3, 2, 1, 0)  # Of the guide, from coarse to fine.
POINTS, STEPS = 2500, 8  # On the guide's edges, and Gauss-Newton steps at each size.
PROBES = 1001  # Points at which each tone is read.

Length = Annotated[float, msgspec.Meta(ge=1, le=2**24)]
Bound = Annotated[float, msgspec.Meta(ge=-(2**24), le=2**24)]
Bounds = tuple[Bound, Bound, Bound, Bound]
FREE = float(2**24)


class Pose(NamedTuple):
    """A similarity from the part's frame to the upright original, whose corner is at 0, 0.

    ``angle`` is in radians, ``zoom`` is a logarithm, and ``side`` is -1 for a mirror image.
    """

    x: float
    y: float
    angle: float = 0.0
    zoom: float = 0.0
    side: float = 1.0

    def place(self, points: np.ndarray) -> np.ndarray:
        """Where points of the part lie; both are complex.

        >>> Pose(10, 20, np.pi / 2).place(np.array([3 + 0j])).round()
        array([10.+23.j])
        """
        points = points if self.side > 0 else points.conj()
        return complex(self.x, self.y) + np.exp(complex(self.zoom, self.angle)) * points


class Photo:
    """An image at every halving of its size. ``scale`` is original pixels for each of its own."""

    def __init__(self, pixels: np.ndarray, scale: float) -> None:
        self.levels, self.scale = [pixels], scale

    def at(self, points: np.ndarray, step: float) -> np.ndarray:
        """Sample at a 2-D array of complex points of the original, which are ``step`` apart."""
        pixels, points = self._reduced(points, step)
        pairs = points.astype(np.complex64)[..., None].view(np.float32)
        return cv2.remap(pixels, pairs, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]

    def cut(self, pose: Pose, width: float, size: Sequence[int]) -> np.ndarray:
        """A picture of ``size`` rows and columns about a pose, ``width`` across on the part."""
        step = width / size[1]
        corners = step * (np.array([0, 1, 1j]) - complex(size[1] - 1, size[0] - 1) / 2)
        pixels, (first, across, down) = self._reduced(
            pose.place(corners), step * math.exp(pose.zoom)
        )
        if (gap := abs(across - first)) > 1.2:
            pixels = cv2.GaussianBlur(pixels, (3, 3), 0.35 * gap)
        columns = np.array([across - first, down - first, first])
        return cv2.warpAffine(
            pixels,
            np.array([columns.real, columns.imag]),
            (size[1], size[0]),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def _reduced(self, points: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
        halvings = max(0, int(math.log2(step / self.scale) + 0.1))
        while len(self.levels) <= halvings:
            self.levels.append(cv2.pyrDown(self.levels[-1]))
        return self.levels[halvings], (points / self.scale - 0.5 - 0.5j) / 2**halvings


class Lighting(NamedTuple):
    """A part's two main tones, once the ``slope`` of the light's logarithm across it is undone."""

    dark: float
    bright: float
    slope: complex


class Edges(NamedTuple):
    """Points of a guide, their standardised tones, and the step that a residual there asks for."""

    points: np.ndarray
    tones: np.ndarray
    solver: np.ndarray
    step: float


class Alignment(msgspec.Struct, frozen=True, dict=True, eq=False, forbid_unknown_fields=True):
    """How parts are laid over one another.

    Attributes
    ----------
    guide : uint8, (rows, columns)
        The mean good part.
    width
        What the guide spans, in pixels of the original.
    radius
        Of a disc as large as a loose part's convex hull.
    frame
        The width of a fixture's whole image; None where parts are loose.
    turns, flips
        Whether a loose part may lie at any angle, and on either face.
    low, high
        Bounds on a `Pose`. A part beyond them is laid down wrongly, and so deviates.
    pixel
        The width of a pixel of this camera, in those of the camera that training used.
    """

    guide: np.ndarray
    width: Length
    radius: Length = 1.0
    frame: Length | None = None
    turns: bool = False
    flips: bool = False
    low: Bounds = (-FREE, -FREE, -FREE, -3.0)
    high: Bounds = (FREE, FREE, FREE, 3.0)
    pixel: Annotated[float, msgspec.Meta(ge=1e-3, le=1e3)] = 1.0

    def __post_init__(self) -> None:
        check_array("the guide", self.guide, np.uint8)
        if self.guide.ndim != 2 or not 16 <= min(self.guide.shape) <= max(self.guide.shape) <= 1024:
            raise ValueError(f"a guide of shape {self.guide.shape} is no picture of a part")
        if not -3 <= self.low[3] <= self.high[3] <= 3:
            raise ValueError("the bounds on a part's size are out of range")

    @property
    def is_loose(self) -> bool:
        return self.frame is None

    def scale_of(self, shape: Shape) -> float:
        """Pixels of the original for each of the image. A fixture fills a frame of any size."""
        return shape.scale * self.pixel if self.frame is None else self.frame / shape.image.shape[1]

    def photo(self, shape: Shape) -> Photo:
        return Photo(as_grey(shape.image), self.scale_of(shape))

    def find(self, shape: Shape, photo: Photo | None = None) -> Pose:
        """Search every angle, if parts turn, and refine the best."""
        photo, pose = photo or self.photo(shape), self._bounded(self.start(shape))
        if self.turns or self.flips:
            # The small features that break a symmetry tell only about an exact centre.
            pose = self._refined(photo, self._searched(photo, pose), self._edges[:-1])
            again = self._searched(photo, pose)
            is_same = again.side == pose.side and math.cos(again.angle - pose.angle) > 0.9995
            return self._refined(photo, pose if is_same else again, self._edges[-2:])
        return self._refined(photo, pose, self._edges)

    def refine(self, shape: Shape, pose: Pose) -> Pose:
        """The best pose very near a given one. Coarse steps could slip by a tooth."""
        return self._refined(self.photo(shape), pose, self._edges[-2:])

    def start(self, shape: Shape) -> Pose:
        """The usual place in a fixture, or the centre and size of a loose part's hull."""
        if not self.is_loose:
            return Pose(*np.add(self.low, self.high).astype(float) / 2)
        if shape.box is None:
            return Pose(*np.multiply(shape.image.shape[1::-1], self.scale_of(shape) / 2))
        centre, radius = (own * self.pixel for own in hull_of(shape))
        return Pose(centre.real, centre.imag, 0.0, math.log(radius.real / self.radius))

    def misfit(self, shape: Shape, pose: Pose) -> float:
        """One less the correlation of a posed part with the guide."""
        seen = self.photo(shape).cut(pose, self.width, self.guide.shape)
        return 1 - float(np.mean(_standard(seen) * _standard(self.guide)))

    def lighting(self, photo: Photo, pose: Pose) -> Lighting:
        """Read a posed part's tones where the guide is dark, and where it is bright."""
        points, usual = self._probes
        step = self.width / self.guide.shape[1] * math.exp(pose.zoom)
        tones = photo.at(pose.place(points), step).astype(float)
        terms = np.column_stack([np.ones(PROBES), points[1].real, points[1].imag])
        ratios = np.log((tones[1] + 1) / (usual[1] + 1.0))
        plane = np.array([np.median(ratios), 0, 0])
        solver = np.linalg.pinv(
            terms.T @ terms + PROBES * np.diag([0, 1, 1]) * (self.width / 20) ** 2
        )
        for _ in range(4):  # Huber's regression.
            residuals = ratios - terms @ plane
            most = 2 * np.median(np.abs(residuals))
            plane += solver @ (terms.T @ residuals.clip(-most, most))
        slope = complex(*plane[1:].clip(-1 / self.width, 1 / self.width))
        dark, bright = np.median(tones / np.exp((points * slope.conjugate()).real), axis=1).tolist()
        return Lighting(dark, bright, slope)

    @cached_property
    def _probes(self) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = self.guide.shape
        cut = cv2.threshold(self.guide, 0, 1, cv2.THRESH_OTSU)[0]
        sides = [np.flatnonzero(side) for side in (self.guide <= cut, self.guide > cut)]
        random = np.random.RandomState(0)  # Whose stream is frozen, as a saved model needs.
        places = [side[random.randint(len(side), size=PROBES)] for side in sides if len(side)]
        y, x = np.divmod([places[0], places[-1]], columns)
        points = self.width / columns * (x + 1j * y - complex(columns - 1, rows - 1) / 2)
        return points, self.guide[y, x]

    def _bounded(self, pose: Pose) -> Pose:
        return Pose(*map(min, map(max, pose[:4], self.low), self.high), pose.side)  # type: ignore[call-arg]

    @cached_property
    def _rings(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Points on circles, the guide's spectrum on each, and the distance between samples."""
        rows, columns = self.guide.shape
        reach = self.width / 2 * max(rows / columns, 1)
        radii = (np.arange(RINGS)[:, None] + 0.5) * reach / RINGS
        points = radii * np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES)
        middle, step = complex(1, rows / columns) * self.width / 2, reach / RINGS
        tones = Photo(self.guide, self.width / columns).at(points + middle, step)
        return points, (radii * np.fft.rfft(tones)).conj()[:, 1:], step

    def _searched(self, photo: Photo, pose: Pose) -> Pose:
        """The best angle and face, by circular cross-correlation on rings."""
        points, wanted, step = self._rings
        upright = pose._replace(angle=0.0, side=1.0)
        seen = np.fft.rfft(photo.at(upright.place(points), step * math.exp(pose.zoom)))[:, 1:]
        faces = [(seen * own).sum(axis=0) for own in (wanted, wanted.conj())[: 1 + self.flips]]
        scores = np.fft.irfft(np.pad(faces, ((0, 0), (1, 0))), 4 * ANGLES)
        scores = scores if self.turns else scores[:, :1]
        face, turn = divmod(int(scores.argmax()), scores.shape[1])
        return pose._replace(angle=turn * np.pi / (2 * ANGLES), side=1.0 - 2 * face)

    @cached_property
    def _edges(self) -> list[Edges]:
        return [self._edges_at(halvings) for halvings in HALVINGS]

    def _edges_at(self, halvings: int) -> Edges:
        rows, columns = self.guide.shape
        size = rows >> halvings, columns >> halvings
        middle = Pose(self.width / 2, self.width / 2 * rows / columns)
        tones = Photo(self.guide, self.width / columns).cut(middle, self.width, size)
        step = self.width / size[1]
        down, across = np.gradient(tones.astype(float), step)
        slopes = (across + 1j * down).ravel()
        steep = np.sort(np.argsort(-np.abs(slopes), kind="stable")[: max(len(slopes) // 3, 4)])
        steep = steep[:: len(steep) // POINTS + 1]
        y, x = np.divmod(steep, size[1])
        points = step * (x + 1j * y - complex(size[1] - 1, size[0] - 1) / 2)
        slopes = slopes[steep] / (tones.ravel()[steep].std() + 1e-6)
        tones, levers = _standard(tones.ravel()[steep]), slopes * points.conj() / (self.width / 2)
        jacobian = np.column_stack([slopes.real, slopes.imag, levers.imag, levers.real])
        jacobian -= jacobian.mean(axis=0) + np.outer(tones, tones @ jacobian) / len(tones)
        hessian = jacobian.T @ jacobian
        ridge = (1e-3 * np.trace(hessian) + 1e-12) * np.eye(4)  # A disc has no angle.
        return Edges(points[None], tones, np.linalg.solve(hessian + ridge, jacobian.T), step)

    def _refined(self, photo: Photo, pose: Pose, levels: Sequence[Edges]) -> Pose:
        """Inverse compositional Lucas-Kanade, in which a fault pulls little: residuals are cut."""
        for points, tones, solver, step in levels:
            for _ in range(STEPS):
                seen = photo.at(pose.place(points), step * math.exp(pose.zoom))[0]
                residuals = _standard(seen) - tones
                most = 3 * np.abs(residuals).mean()
                x, y, turn, growth = change = -solver @ residuals.clip(-most, most)
                [centre] = pose.place(np.array([complex(x, y)]))
                angle = pose.angle + pose.side * 2 * turn / self.width
                zoom = pose.zoom + 2 * growth / self.width
                pose = self._bounded(Pose(centre.real, centre.imag, angle, zoom, pose.side))
                if np.abs(change).max() < 0.03 * step:
                    break
        return pose


def hull_of(shape: Shape) -> tuple[complex, float]:
    """The centre of a shape's convex hull, and the radius of a disc as large, in the original."""
    moments = cv2.moments(points := hull_points(shape).view(np.float32).reshape(-1, 2))
    if (area := moments["m00"]) < 1:
        return complex(*points.mean(axis=0)), 1.0
    return complex(moments["m10"], moments["m01"]) / area, max(math.sqrt(area / np.pi), 1.0)


def hull_points(shape: Shape) -> np.ndarray:
    """The corners of a shape's convex hull, as complex points of the original."""
    points = (shape.to_image(shape.hull) + 0.5) * shape.scale
    return (points @ (1, 1j)).astype(np.complex64)


def _standard(tones: np.ndarray) -> np.ndarray:
    centred = tones - tones.mean()
    return centred / (math.sqrt(np.vdot(centred, centred) / centred.size) + 1e-6)
