"""Fit the learned kinds, and give each row its values from a fit that left it out."""

from collections.abc import Callable
from functools import cache

import numpy as np

from shapeclf._util.parallel import map_threads
from shapeclf.features.learning import Examples, Hyperparameters, LearnedKind, Learner
from shapeclf.train.matrix import FeatureMatrix
from shapeclf.train.samples import Samples
from shapeclf.train.splits import Split
from shapeclf.train.validation import Validation


class CrossFitter:
    """Fits kinds under one choice of hyperparameters, each on all the rows at most once."""

    def __init__(
        self, samples: Samples, validation: Validation, chosen: Hyperparameters, seed: int, run: int
    ) -> None:
        self.samples, self.validation, self.chosen = samples, validation, chosen
        self.seed, self.run = seed, run
        self.fitted: Callable[..., LearnedKind] = cache(self._fit)
        self.illustrated: Callable[..., LearnedKind] = cache(self._illustrate)
        self.by_fold: dict[tuple[Learner, int], list[LearnedKind]] = {}

    def _examples(self) -> Examples:
        rows, folds, _ = self.validation
        stopping = rows[:0] if folds else self.validation.checked
        return self.samples.examples(rows, self.chosen, self.seed, stopping, self.run)

    def _fit(self, learner: Learner, count: int) -> LearnedKind:
        return learner.fit(self._examples(), count)

    def _illustrate(self, learner: Learner, count: int) -> LearnedKind:
        return self.fitted(learner, count).with_pictures(self._examples())

    def fixed(self) -> FeatureMatrix:
        """The features that need no fitting."""
        samples = self.samples
        if not (samples.isolation and self.chosen.reads_frame_alone):
            values = samples.values(self.chosen.fill_holes)
            return FeatureMatrix(
                samples.features, values, samples.labels, samples.classes, samples.kinds
            )
        encoder = samples.frame_encoder
        features = [feature for kind in encoder.kinds for feature in kind.features()]
        values = samples.encode(encoder, self.chosen.fill_holes)
        return FeatureMatrix(features, values, samples.labels, samples.classes, encoder.kinds)

    def extend(self, matrix: FeatureMatrix, learner: Learner, count: int = 0) -> FeatureMatrix:
        """Add a learner's features, for the rows that are learned from and those checked."""
        samples, (rows, folds, _) = self.samples, self.validation
        quick = self.chosen._replace(jittered=False)  # Copies gain a little, at twice the cost.

        def fit_fold(fold: Split) -> tuple[LearnedKind, np.ndarray]:
            return learner.fit(samples.examples(fold[0], quick, self.seed), count), fold[1]

        fits = map_threads(fit_fold, folds if learner.is_supervised else (), jobs=samples.threads)
        self.by_fold[learner, count] = [kind for kind, _ in fits]
        rest = np.setdiff1d(np.r_[rows, self.validation.checked], rows if fits else [])
        if len(rest):
            fits.append((self.fitted(learner, count), rest))
        if not (names := [feature.name for feature in fits[0][0].features()]):
            return matrix
        values = np.zeros((len(samples.labels), len(names)), np.float32)
        for kind, check in fits:
            values[check] = samples.measure(kind, check, self.chosen.fill_holes, names)
        # A fold that lacks a class may have fewer templates than the stored fit will.
        largest = max((kind for kind, _ in fits), key=lambda k: len(k.templates_behind(names)))
        return matrix.beside(largest, values, (learner, count))

    def unseen(self, matrix: FeatureMatrix, rows: np.ndarray) -> FeatureMatrix:
        """A matrix in which rows that played no part in any fit have their values."""
        values = matrix.values.copy()
        for source in matrix.sources:
            kind = self.fitted(*source)
            names = [feature.name for feature in kind.features()]
            columns = rows[:, None], [matrix.names.index(name) for name in names]
            values[columns] = self.samples.measure(kind, rows, self.chosen.fill_holes, names)
        return FeatureMatrix(matrix.features, values, matrix.labels, matrix.classes)
