"""Learned whole-shape templates as features."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import ClassVar

import cv2
import msgspec
import numpy as np

from shapeclf._util.arrays import check_array
from shapeclf._util.sampling import class_weights, stratified_sample
from shapeclf.features.base import Contrast, Feature, Invariances, Mark, match_name
from shapeclf.features.learning import (
    Encoder,
    Examples,
    Hyperparameters,
    LearnedKind,
    template_names,
)
from shapeclf.features.places import Places
from shapeclf.features.templates import attribution, portrait
from shapeclf.features.templates.contrast import draw_contrast
from shapeclf.features.templates.descriptor import Descriptor
from shapeclf.features.templates.encoders import JitteredCopy, in_parts
from shapeclf.features.templates.learn import class_matches, learn
from shapeclf.features.templates.metric import Metric, unit
from shapeclf.features.templates.poses import PolarPoses
from shapeclf.features.templates.sketch import SIDE, placement
from shapeclf.features.templates.subspaces import STRANGENESS, Subspaces
from shapeclf.segment.shape import Shape

TEMPLATES_A_CLASS = (1, 2, 3.5, 5.5)
IMAGES_A_TEMPLATE = 3
BENDS_WEIGHTS = (0.5, 1.0, 1.8)  # The lightest forgives ragged edges and gaps in strokes.
AVERAGED, ALL_AVERAGED = (4, 12), 280  # Shapes in one portrait, and in all; each is read again.
MAX_CANDIDATES = 6000  # Images among which they are sought.


class Templates(LearnedKind, tag="templates", frozen=True):
    """How well a shape matches the templates of each class, at its best pose.

    Attributes
    ----------
    names, labels
        Each template's name, and its class as an index into ``classes``, in rising order.
    rows : float32, (templates, width)
        Unit descriptors in the space of ``metric``.
    portraits, stretches
        For each template, what `portrait.paint` gives.
    photos
        For each template that reads markings, what `portrait.paint_photo` gives.
    subspaces
        How each class varies, which gives the feature ``strangeness``.
    """

    per_template: ClassVar[tuple[str, ...]] = (
        "names",
        "labels",
        "rows",
        "portraits",
        "stretches",
        "photos",
    )
    needs_isolation: ClassVar[bool] = False
    is_posed: ClassVar[bool] = True

    classes: tuple[str, ...]
    names: tuple[str, ...]
    labels: tuple[int, ...]
    rows: np.ndarray
    metric: Metric
    poses: PolarPoses
    descriptor: Descriptor
    portraits: np.ndarray
    stretches: np.ndarray
    photos: np.ndarray | None = None
    subspaces: Subspaces | None = None

    def __post_init__(self) -> None:
        count, side = len(self.names), portrait.PORTRAIT
        shapes = (len(self.labels), self.rows.shape, self.portraits.shape, self.stretches.shape)
        if not count or shapes != (
            count,
            (count, len(self.metric.centre)),
            (count, side, side),
            (count, 2, 2),
        ):
            raise ValueError(f"{count} templates have arrays of the shapes {shapes}")
        check_array("templates", self.rows, np.float32, most=2)
        check_array("portraits", self.portraits, np.uint8)
        check_array("stretches", self.stretches, np.float32, most=2)
        if self.photos is not None:
            check_array("photos", self.photos, np.uint8)
            if self.photos.shape != (count, side, side, 3):
                raise ValueError(f"{count} templates have photos of the shape {self.photos.shape}")
        if not self.descriptor.blocks == self.poses.blocks == self.metric.blocks:
            raise ValueError("the templates' descriptor, poses and metric do not go together")
        if self.subspaces and self.subspaces.means.shape[1] != len(self.metric.centre):
            raise ValueError("the templates and their subspaces differ in width")
        if len(set(self.names)) < count:
            raise ValueError("two templates have one name")
        if not all(np.diff([0, *self.labels, len(self.classes) - 1]) >= 0):
            raise ValueError("the templates' classes are unknown or out of order")

    @classmethod
    def fit(cls, examples: Examples, count: int) -> "Templates":
        chosen, labels = examples.hyperparameters, examples.labels
        descriptor = Descriptor(chosen.outline, chosen.unstretch, chosen.views)
        poses = descriptor.poses(chosen.rotate, chosen.mirror)
        rows = np.concatenate([examples.encode(encoder) for encoder in cls.encoders(chosen)])
        copies = len(rows) // len(labels)
        labels = np.tile(labels, copies)
        # An image shares its weight with its copy, or matches would differ from the folds'.
        weights = class_weights(labels) / copies
        weight = BENDS_WEIGHTS[chosen.fine_margins]
        learned = learn(
            rows,
            labels,
            weights,
            count,
            poses,
            examples.seed,
            weight,
            chosen.is_trial,
        )
        count = len(learned.labels)
        return cls(
            examples.classes,
            template_names(examples.classes, learned.labels),
            tuple(learned.labels.tolist()),
            learned.rows,
            learned.metric,
            poses,
            descriptor,
            np.zeros((count, portrait.PORTRAIT, portrait.PORTRAIT), np.uint8),
            np.zeros((count, 2, 2), np.float32),
        )

    @classmethod
    def template_counts(cls, classes: int, images: int, max_size: int) -> list[int]:
        counts = [int(share * classes) for share in TEMPLATES_A_CLASS]
        while counts[-1] * 1.7 <= max_size:
            counts.append(int(counts[-1] * 1.7))
        most = max(min(max_size, images // IMAGES_A_TEMPLATE), classes)
        return [count for count in counts if count <= most]

    @classmethod
    def encoders(cls, chosen: Hyperparameters) -> Sequence[Encoder]:
        settings = chosen.outline, chosen.unstretch, chosen.views
        return [in_parts(Descriptor(*settings)), *[JitteredCopy(*settings)] * chosen.jittered]

    def with_pictures(self, examples: Examples) -> "Templates":
        """Paint each template from the shapes of its class that it suits best."""
        labels = examples.labels
        rows = stratified_sample(np.arange(len(labels)), labels, MAX_CANDIDATES, examples.seed)
        scores, poses = self._match(examples.encode(self.encoder)[rows])
        scores[labels[rows, None] != self.labels] = -np.inf
        paintings, photos = [], []
        most = np.clip(ALL_AVERAGED // len(self.names), *AVERAGED)
        for index in range(len(self.names)):
            order = np.argsort(-scores[:, index], kind="stable")
            won = order[scores[order].argmax(axis=1) == index][:most]
            shapes = {
                i: s for i in (won if won.size else order[:1]) if (s := examples.read(rows[i]))
            }
            turns = self.poses.matrices[poses[list(shapes), index]]
            paintings.append(
                portrait.paint(list(shapes.values()), turns, self.descriptor.unstretch)
            )
            if self.descriptor.views:
                photos.append(portrait.paint_photo(list(shapes.values()), turns, self.descriptor))
        portraits, stretches = map(np.array, zip(*paintings, strict=True))
        return msgspec.structs.replace(
            self,
            portraits=portraits,
            stretches=stretches,
            photos=np.array(photos) if photos else None,
        )

    def with_subspaces(self, encoded: np.ndarray, labels: np.ndarray) -> "Templates":
        """Learn how each class varies, from descriptors in random order and their classes."""
        scores, poses = self._match(encoded)
        scores[labels[:, None] != self.labels] = -np.inf
        posed = self._posed(encoded, scores, poses)
        return msgspec.structs.replace(
            self, subspaces=Subspaces.fit_both(posed, labels, self.metric)
        )

    @cached_property
    def _class_of(self) -> dict[str, int]:
        return {match_name(label): index for index, label in enumerate(self.classes)}

    @property
    def invariances(self) -> Invariances:
        return Invariances(
            180 if self.poses.rotate else self.poses.tilt,
            self.poses.mirror,
            self.descriptor.unstretch,
        )

    @property
    def encoder(self) -> Encoder:
        return in_parts(self.descriptor)

    @property
    def reads_frame(self) -> bool:
        return any(view.region == "frame" for view in self.descriptor.views)

    def first_layer(self) -> dict[str, list[np.ndarray]]:
        return {
            f"{grade} {'colour' if view.is_colour else 'grey'} markings, {view.place}": [
                bank.picture(index) for index in range(bank.count)
            ]
            for view in self.descriptor.views
            for grade, bank in zip(("Broad", "Fine"), view.banks, strict=True)
        }

    def features(self) -> list[Feature]:
        words = "likeness to the closest template of {}, at its best pose (100 is the same)"
        matches = [Feature(match_name(c), words.format(c), 1, "match") for c in self.classes]
        unlike = "how far it is from the ways in which the closest template's class varies"
        return matches + [Feature(STRANGENESS, unlike, 1)] * bool(self.subspaces)

    def _match(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each descriptor's score for each template, from -1 to 1, and the pose that gives it."""
        return self.poses.match(self.metric.apply(rows.astype(np.float32, copy=False)), self.rows)

    def _posed(self, rows: np.ndarray, scores: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """Descriptors, each at the pose in which it fits its closest template."""
        best = poses[np.arange(len(rows)), scores.argmax(axis=1)]
        return self.poses.apply(rows.astype(np.float32, copy=False), best)

    def compute(self, shapes: Sequence[Shape], names: Sequence[str]) -> np.ndarray:
        return self.measure(self.descriptor.describe(shapes), names)

    def measure(self, encoded: np.ndarray, names: Sequence[str]) -> np.ndarray:
        (scores, poses), labels = self._match(encoded), np.array(self.labels)
        values = class_matches(scores, labels, len(self.classes))
        if self.subspaces and STRANGENESS in names:
            posed, closest = self._posed(encoded, scores, poses), labels[scores.argmax(axis=1)]
            strangeness = self.subspaces.strangeness(posed, closest, self.metric, values)
            values = np.column_stack([values, strangeness.round(3)])
        return values[:, [-1 if name == STRANGENESS else self._class_of[name] for name in names]]

    def template_scores(self, shapes: Sequence[Shape]) -> dict[str, np.ndarray]:
        return dict(
            zip(self.names, 100 * self._match(self.descriptor.describe(shapes))[0].T, strict=True)
        )

    def templates_behind(self, names: Collection[str]) -> list[str]:
        wanted = {self._class_of[name] for name in names if name in self._class_of}
        return [
            name for name, label in zip(self.names, self.labels, strict=True) if label in wanted
        ]

    def learned_numbers(self) -> tuple[int, int]:
        filters = (bank.filters for view in self.descriptor.views for bank in view.banks)
        shared = (*self.metric.matrices, self.metric.centre, *filters)
        return self.rows.shape[1], sum(array.size for array in shared)

    def picture(self, template: str) -> np.ndarray:
        index = self.names.index(template)
        mask, stretch = self.portraits[index], self.stretches[index]
        if self.photos is not None:
            return portrait.draw_photo(self.photos[index], portrait.photo_framing(stretch))
        return portrait.draw(mask, portrait.framing(mask, stretch))

    @cached_property
    def _undoing(self) -> Metric:
        return attribution.inverse(self.metric)

    @cached_property
    def _patterns(self) -> np.ndarray:
        """The templates with their whitening undone, where look-alikes lie close together."""
        return unit(self._undoing.whiten(self.rows))

    def contrast(self, template: str, rival: str | None = None) -> Contrast:
        index = self.names.index(template)
        others = np.flatnonzero(np.not_equal(self.labels, self.labels[index]))
        if rival is not None:
            others = np.array([self.names.index(rival)])
        elif not others.size:
            return Contrast(self.picture(template))
        [scores], [poses] = self.poses.match(self._patterns[[index]], self._patterns[others])
        other = others[scores.argmax()]
        turned = attribution.turned_back(self.poses, self.rows[other], poses[scores.argmax()])
        if self.photos is None:
            matrix = portrait.framing(self.portraits[index], self.stretches[index], fill=0.76)
            under, zoom = (
                portrait.draw(self.portraits[index], matrix, portrait.PALE_INK),
                portrait.ZOOM,
            )
        else:
            matrix = portrait.photo_framing(self.stretches[index])
            under, zoom = self.picture(template), portrait.PORTRAIT / SIDE
        placed = portrait.about_centres(zoom * np.eye(2), SIDE, portrait.PORTRAIT)
        gap = self.rows[[index]] - turned
        weights, pattern = self.metric.weights(gap)[0], self._undoing.whiten(gap)[0]
        return Contrast(
            draw_contrast(under, portrait.chain(matrix, placed), self.descriptor, weights, pattern),
            self.names[other],
        )

    def _own(self, name: str) -> np.ndarray:
        """The indices of the templates behind a feature."""
        return np.flatnonzero(np.equal(self.labels, self._class_of.get(name, -1)))

    def attribute(self, shape: Shape, winner: str, loser: str) -> dict[str, Places] | None:
        ours, theirs = self.rows[self._own(winner)], self.rows[self._own(loser)]
        if not (len(ours) and len(theirs)):
            return None
        metrics = self.metric, self._undoing
        return attribution.attribute(shape, self.descriptor, self.poses, metrics, (ours, theirs))

    def evidence(self, shape: Shape, name: str) -> list[Mark]:
        """The outline of the class's closest template, at the pose in which it was matched."""
        if not (own := self._own(name)).size or not self.descriptor.outline:
            return []
        row = self.metric.apply(self.descriptor.describe([shape]))
        scores, poses = self.poses.match(row, self.rows[own])
        best = scores[0].argmax()
        posed = portrait.chain(
            portrait.about_centres(
                portrait.ZOOM * self.poses.matrices[poses[0, best]], SIDE, portrait.PORTRAIT
            ),
            placement(shape, self.descriptor.unstretch)[0],
        )
        drawn, back = portrait.edges(self.portraits[own[best]]), cv2.invertAffineTransform(posed)
        return [
            Mark([shape.to_image(line @ back[:, :2].T + back[:, 2]) for line in drawn], "guide")
        ]
