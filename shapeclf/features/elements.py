"""Learned hit-or-miss elements as features."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.base import Feature, Invariances, Mark, fit_marks, match_name
from shapeclf.features.learning import Encoder, LearnedKind
from shapeclf.features.places import Places
from shapeclf.features.templates import sketch
from shapeclf.morphology.poses import Poses
from shapeclf.segment.shape import Shape

if TYPE_CHECKING:
    from shapeclf.morphology.bank import ElementBank

MAX_SIDE = 64
MAX_RESPONSES = 1 << 24  # For one shape, over all poses, elements and places.
PERFECT = -1.0  # The response to a window that is white under every hit and black under every miss.
HIT, MISS, DONT_CARE = (23, 82, 160), (224, 123, 26), (255, 255, 255)
PICTURE = 192
MISFIT = 0.4  # The miss weight from which a shape's edge is where it should not be.


class Canvas(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The square on which a shape is centred and scaled, and perhaps made as wide as it is long."""

    side: int = 32
    unstretch: bool = False

    def __post_init__(self) -> None:
        if not 4 <= self.side <= MAX_SIDE:
            raise ValueError(f"the canvas's side is {self.side}, not 4 to {MAX_SIDE}")

    def placement(self, shape: Shape) -> tuple[np.ndarray, float]:
        """The 2×3 matrix from ``shape.cover`` to the canvas, and the most it shrinks by."""
        matrix, zoom = sketch.placement(shape, self.unstretch)
        factor = self.side / sketch.SIDE
        return factor * matrix + (0, 0, (factor - 1) / 2), factor * zoom

    def __call__(self, shapes: Sequence[Shape]) -> np.ndarray:
        """Draw shapes, as uint8 ``(shapes, side, side)``."""
        placed = ((shape, *self.placement(shape)) for shape in shapes)
        return np.array([shape.warp(matrix, self.side, zoom) for shape, matrix, zoom in placed])


def percent(responses: np.ndarray) -> np.ndarray:
    """Put responses on the scale of template matches, where a perfect fit without bias is 100.

    >>> percent(np.float32([-1, -2.5]))
    array([100., -50.], dtype=float32)
    """
    return (100 * (responses + 1 - PERFECT)).round(2)


class Elements(LearnedKind, tag="elements", frozen=True):
    """How well a shape fits each element, and each class's best, at its best pose and place.

    Attributes
    ----------
    names, labels
        Each element's name, and its class as an index into ``classes``, in rising order.
    weights : float32, (elements, size, size)
        Hit where positive, miss where negative and don't-care at 0.
    bias, floors : float32, (elements,)
        What is added to each response, and the match from which a place is counted.
    alpha
        Sharpness of the soft transform; None is the hard one.
    seen : int64
        Fingerprints of the images that the elements were learned from or chosen on.
    """

    per_template: ClassVar[tuple[str, ...]] = ("names", "labels", "weights", "bias", "floors")
    needs_isolation: ClassVar[bool] = False
    is_family: ClassVar[bool] = False
    legend: ClassVar[str] = (
        "The templates are hit-or-miss elements. In pictures, the shape should cover blue (hit) "
        "and avoid orange (miss); white is don't-care."
    )

    classes: tuple[str, ...]
    names: tuple[str, ...]
    labels: tuple[int, ...]
    weights: np.ndarray
    bias: np.ndarray
    floors: np.ndarray
    alpha: float | None
    poses: Poses
    canvas: Canvas
    seen: np.ndarray

    def __post_init__(self) -> None:
        count, size = len(self.names), self.weights.shape[-1] if self.weights.ndim else 0
        shapes = (len(self.labels), self.weights.shape, self.bias.shape, self.floors.shape)
        if not count or shapes != (count, (count, size, size), (count,), (count,)):
            raise ValueError(f"{count} elements have arrays of the shapes {shapes}")
        if not 1 <= size <= self.canvas.side or self.seen.ndim != 1:
            raise ValueError("the elements do not fit their canvas, or their fingerprints a list")
        if count * self.poses.count * (self.canvas.side - size + 1) ** 2 > MAX_RESPONSES:
            raise ValueError(f"the elements give more than {MAX_RESPONSES:,} responses to a shape")
        check_array("elements", self.weights, np.float32, most=1)
        check_array("biases", self.bias, np.float32, most=1e4)
        check_array("floors", self.floors, np.float32, most=1e7)
        check_array("fingerprints", self.seen, np.int64)
        if self.alpha is not None and not 0 <= self.alpha <= 1000:
            raise ValueError(f"the elements' alpha is {self.alpha}, not 0 to 1000")
        if len(set(self.names)) < count or len(set(self.classes)) < len(self.classes):
            raise ValueError("two elements or classes have one name")
        if not all(np.diff([0, *self.labels, len(self.classes) - 1]) >= 0):
            raise ValueError("the elements' classes are unknown or out of order")

    def __str__(self) -> str:
        return f"{len(self.names)} elements of {self.size}×{self.size}"

    @property
    def size(self) -> int:
        return self.weights.shape[-1]

    @property
    def invariances(self) -> Invariances:
        rotation = 180 * (self.poses.rotations > 1)
        return Invariances(rotation, self.poses.mirror, self.canvas.unstretch)

    @cached_property
    def _table(self) -> dict[str, tuple[Feature, list[int], bool]]:
        """Each feature by name, with the elements that it reads and whether it counts places."""
        rows = []
        for label, name in enumerate(self.classes):
            words = f"fit of the best element of {name} (about 100 is perfect)"
            own = [index for index, other in enumerate(self.labels) if other == label]
            rows.append((Feature(match_name(name), words, rank=1, unit="match"), own, False))
        for index, name in enumerate(self.names):
            if self.size == self.canvas.side:
                words = f"fit of the hit-or-miss element {name} (about 100 is perfect)"
                rows.append((Feature(f"element.{name}", words, unit="match"), [index], False))
                continue
            words = f"best fit of the hit-or-miss element {name}, at any place"
            rows.append((Feature(f"element.{name}.anywhere", words, unit="match"), [index], False))
            words = f"number of places where the element {name} fits {self.floors[index]:g} or more"
            rows.append((Feature(f"element.{name}.count", words), [index], True))
        return {row[0].name: row for row in rows}

    def features(self) -> list[Feature]:
        return [feature for feature, _, _ in self._table.values()]

    @property
    def encoder(self) -> Encoder:
        return self.canvas

    def measure(self, canvases: np.ndarray, names: Sequence[str]) -> np.ndarray:
        values = np.full((len(canvases), len(names)), -100, np.float32)
        if not (used := self._behind(names)):
            return values
        bank, wanted = self._bank(used), [self._table[name] for name in names]
        places = [np.searchsorted(used, own) for _, own, _ in wanted]
        for row, canvas in zip(values, canvases, strict=True):
            maps = self._maps(bank, canvas)
            best = maps.max((1, 2, 3))
            for column, ((_, own, counts), at) in enumerate(zip(wanted, places, strict=True)):
                if counts:
                    row[column] = len(self._peaks(maps[at[0]], self.floors[own[0]]))
                elif own:
                    row[column] = best[at].max()
        return values

    def _behind(self, names: Collection[str]) -> list[int]:
        return sorted({i for name in names if name in self._table for i in self._table[name][1]})

    def _bank(self, used: list[int]) -> "ElementBank":
        from shapeclf.morphology.bank import ElementBank  # Loads the SIMD kernels.

        arrays = self.weights[used], self.bias[used], np.array(self.labels)[used]
        return ElementBank.of_pictures(*arrays, self.alpha, self.poses)

    def _maps(self, bank: "ElementBank", canvas: np.ndarray) -> np.ndarray:
        """Matches as ``(elements, poses, y, x)``."""
        return percent(bank.maps(canvas[None])[0].swapaxes(0, 1))

    @cached_property
    def _centres(self) -> np.ndarray:
        """The middle of each window on the unposed canvas, as complex ``(poses, y, x)``."""
        side = self.canvas.side
        along = np.arange(side - self.size + 1) + (self.size - 1) / 2
        points = np.dstack([*np.meshgrid(along, along), np.ones((len(along), len(along)))])
        matrices = (self.poses.matrix(pose, (side, side)) for pose in range(self.poses.count))
        return np.array([points @ cv2.invertAffineTransform(m).T @ (1, 1j) for m in matrices])

    def _peaks(self, matches: np.ndarray, floor: float) -> list[int]:
        """Flat indices of the best windows from ``floor`` up that lie half an element apart."""
        left, centres, peaks = np.flatnonzero(matches >= floor), self._centres.ravel(), []
        left = left[np.argsort(-matches.ravel()[left], kind="stable")]
        while left.size:
            peaks.append(int(left[0]))
            left = left[np.abs(centres[left] - centres[left[0]]) > self.size / 2]
        return peaks

    def template_scores(self, shapes: Sequence[Shape]) -> dict[str, np.ndarray]:
        bank = self._bank(list(range(len(self.names))))
        scores = [self._maps(bank, canvas).max((1, 2, 3)) for canvas in self.canvas(shapes)]
        return dict(zip(self.names, np.reshape(scores, (-1, len(self.names))).T, strict=True))

    def templates_behind(self, names: Collection[str]) -> list[str]:
        return [self.names[index] for index in self._behind(names)]

    def learned_numbers(self) -> tuple[int, int]:
        return self.size**2 + 1, 0

    def picture(self, template: str) -> np.ndarray:
        """Hit cells are blue and miss cells orange, paler where weaker; don't-care is white."""
        weights = self.weights[self.names.index(template), ..., None]
        strength = np.where(weights, 0.15 + 0.85 * np.abs(weights), 0)
        colours = strength * np.where(weights > 0, HIT, MISS) + (1 - strength) * DONT_CARE
        zoom = PICTURE // self.size
        return colours.round().astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        """The best element's hit cells over the shape, whose edge strays among misses or not."""
        _, own, counts = self._table[name]
        if not own:
            return []
        maps = self._maps(self._bank(own), self.canvas([shape])[0])
        best = int(maps.max((1, 2, 3)).argmax())
        peaks = self._peaks(maps[best], self.floors[own[best]]) if counts else []
        return [
            mark
            for peak in peaks or [int(maps[best].argmax())]
            for mark in self._marks(shape, own[best], maps[best], peak)
        ]

    def attribute(self, shape: Shape, winner: str, loser: str) -> dict[str, Places] | None:
        if not (self._table[winner][1] and self._table[loser][1]):
            return None
        ours, (positions, amounts) = self._terms(shape, winner), self._terms(shape, loser)
        return {"outline": Places.join([ours, Places(positions, -amounts)])}

    def _terms(self, shape: Shape, name: str) -> Places:
        """The best element's match, less 100, by cell.

        A soft extreme is a weighted mean over cells, and a hard one lies in its worst cells. The
        bias has no place, and is shared by all the cells that matter.
        """
        own, [canvas] = self._table[name][1], self.canvas([shape])
        maps = self._maps(self._bank(own), canvas)
        best, pose, y, x = map(int, np.unravel_index(maps.argmax(), maps.shape))
        window = self.poses.apply(canvas[None])[0, pose, y : y + self.size, x : x + self.size] / 255
        weights, terms = self.weights[own[best]], np.zeros(window.shape)
        for side, faults in ((weights > 0, weights - window), (weights < 0, window - weights - 1)):
            if side.any():
                below = faults[side] - faults[side].max()
                shares = below == 0 if self.alpha is None else np.exp(self.alpha * below)
                terms[side] = -100 * faults[side] * shares / shares.sum()
        matters = weights != 0 if weights.any() else np.ones(weights.shape, bool)
        bias = (maps[best, pose, y, x] - 100 - terms.sum()) / matters.sum()  # With the rounding.
        back = cv2.invertAffineTransform(self._to_window(shape, pose, y, x))
        cells = np.argwhere(matters)[:, ::-1] @ back[:, :2].T + back[:, 2]
        return Places(shape.to_image(cells), terms[matters] + bias)

    def _to_window(self, shape: Shape, pose: int, y: int, x: int) -> np.ndarray:
        """The 2×3 matrix from ``shape.cover`` to a window of the posed canvas."""
        placed = np.vstack([self.canvas.placement(shape)[0], (0, 0, 1)])
        return self.poses.matrix(pose, (self.canvas.side,) * 2) @ placed - [[0, 0, x], [0, 0, y]]

    def _marks(self, shape: Shape, index: int, matches: np.ndarray, peak: int) -> list[Mark]:
        from scipy.ndimage import map_coordinates
        from skimage.measure import find_contours

        pose, y, x = np.unravel_index(peak, matches.shape)
        side, weights = self.canvas.side, self.weights[index]
        forth = self._to_window(shape, int(pose), int(y), int(x))
        back = cv2.invertAffineTransform(forth)
        hits = find_contours(np.pad(weights, 1), max(weights.max() / 10, 1e-3))
        guides = [shape.to_image((line[:, ::-1] - 1) @ back[:, :2].T + back[:, 2]) for line in hits]
        if self.size < side:
            frame = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * self.size - 0.5
            return [
                Mark(guides, "fit" if matches[pose, y, x] >= self.floors[index] else "misfit"),
                Mark([shape.to_image(frame @ back[:, :2].T + back[:, 2])], "guide"),
            ]
        edges = [c[:, 0] for piece in shape.pieces for c in (piece.outline, *piece.holes)]
        cells = [(edge @ forth[:, :2].T + forth[:, 2]).T[::-1] for edge in edges]
        strays = [map_coordinates(weights, at, order=1, mode="nearest") < -MISFIT for at in cells]
        return [Mark(guides, "guide"), *fit_marks(list(map(shape.to_image, edges)), strays)]
