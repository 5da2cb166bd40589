"""Learned whole-shape templates as features."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import ClassVar

import cv2
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf.features.base import Feature, FeatureKind, Mark, fit_marks, match_name
from shapeclf.features.templates import portrait
from shapeclf.features.templates.learn import class_matches
from shapeclf.features.templates.metric import Metric
from shapeclf.features.templates.poses import OUTLINE, TILT, WIDTH, PolarPoses, descriptors
from shapeclf.features.templates.sketch import SIDE, placement
from shapeclf.segment.shape import Shape

MISFIT = 3.0  # Portrait pixels from the template's outline: a sixth of the radius of gyration.


class Templates(FeatureKind, tag="templates", frozen=True):
    """How well a shape matches the templates of each class, at its best pose.

    Attributes
    ----------
    names, labels
        Each template's name, and its class as an index into ``classes``, in rising order.
    rows : float32, (templates, WIDTH)
        Unit descriptors in the space of ``metric``.
    portraits, stretches
        For each template, what `portrait.paint` gives.
    """

    per_template: ClassVar[tuple[str, ...]] = ("names", "labels", "rows", "portraits", "stretches")
    needs_isolation: ClassVar[bool] = False

    classes: tuple[str, ...]
    names: tuple[str, ...]
    labels: tuple[int, ...]
    rows: np.ndarray
    metric: Metric
    poses: PolarPoses
    unstretch: bool
    portraits: np.ndarray
    stretches: np.ndarray

    def __post_init__(self) -> None:
        count, side = len(self.names), portrait.PORTRAIT
        shapes = (len(self.labels), self.rows.shape, self.portraits.shape, self.stretches.shape)
        if not count or shapes != (count, (count, WIDTH), (count, side, side), (count, 2, 2)):
            raise ValueError(f"{count} templates have arrays of the shapes {shapes}")
        if not self.metric.blocks == self.poses.blocks == OUTLINE:
            raise ValueError("the templates' metric or poses are for other descriptors")
        check_array("templates", self.rows, np.float32, most=2)
        check_array("portraits", self.portraits, np.uint8)
        check_array("stretches", self.stretches, np.float32, most=2)
        if len(set(self.names)) < count:
            raise ValueError("two templates have one name")
        if not all(np.diff([0, *self.labels, len(self.classes) - 1]) >= 0):
            raise ValueError("the templates' classes are unknown or out of order")

    @cached_property
    def _class_of(self) -> dict[str, int]:
        return {match_name(label): index for index, label in enumerate(self.classes)}

    @property
    def invariances(self) -> str:
        """What matching ignores, in words."""
        rotation = "is ignored" if self.poses.rotate else f"matters beyond {TILT}°"
        mirroring = "is ignored" if self.poses.mirror else "matters"
        stretch = "is undone" if self.unstretch else "matters"
        return f"Rotation {rotation}, mirroring {mirroring}, and stretch {stretch}."

    def features(self) -> list[Feature]:
        words = "likeness to the closest template of {}, at its best pose (100 is the same)"
        return [Feature(match_name(c), words.format(c), unit="match") for c in self.classes]

    def match(self, shapes: Sequence[Shape]) -> tuple[np.ndarray, np.ndarray]:
        """Each shape's score for each template, from -1 to 1, and the pose that gives it."""
        return self.poses.match(self.metric.apply(descriptors(shapes, self.unstretch)), self.rows)

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        matches = class_matches(self.match(shapes)[0], np.array(self.labels), len(self.classes))
        return matches[:, [self._class_of[name] for name in names]]

    def template_scores(self, shapes: Sequence[Shape]) -> dict[str, np.ndarray]:
        return dict(zip(self.names, 100 * self.match(shapes)[0].T, strict=True))

    def templates_behind(self, names: Collection[str]) -> list[str]:
        wanted = {self._class_of[name] for name in names if name in self._class_of}
        return [
            name for name, label in zip(self.names, self.labels, strict=True) if label in wanted
        ]

    def picture(self, template: str) -> np.ndarray:
        index = self.names.index(template)
        return portrait.draw(self.portraits[index], self.stretches[index])

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        """The class's closest template laid over the shape, whose edge fits it or does not."""
        from scipy.spatial import KDTree

        own = np.flatnonzero(np.equal(self.labels, self._class_of[name]))
        if not own.size:
            return []
        row = self.metric.apply(descriptors([shape], self.unstretch))
        scores, poses = self.poses.match(row, self.rows[own])
        best = scores[0].argmax()
        posed = portrait.chain(
            portrait.about_centres(
                portrait.ZOOM * self.poses.matrices[poses[0, best]], SIDE, portrait.PORTRAIT
            ),
            placement(shape, self.unstretch)[0],
        )
        drawn, back = portrait.edges(self.portraits[own[best]]), cv2.invertAffineTransform(posed)
        outline = KDTree(np.concatenate([np.empty((0, 2)), *drawn]))
        contours = (c for piece in shape.pieces for c in (piece.outline, *piece.holes))
        edges = [portrait.smoothed(contour[:, 0]) for contour in contours]
        gaps = [outline.query(edge @ posed[:, :2].T + posed[:, 2])[0] for edge in edges]
        return [
            Mark([shape.to_image(line @ back[:, :2].T + back[:, 2]) for line in drawn], "guide"),
            *fit_marks(list(map(shape.to_image, edges)), [gap > MISFIT for gap in gaps]),
        ]
