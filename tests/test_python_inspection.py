"""Inspection through the estimator."""

import numpy as np
import pytest

from shapeclf import ShapeClassifier
from shapeclf.synth.parts import PARTS, photograph


def rings(fault, count, seed):
    random = np.random.default_rng(seed)
    return [photograph(PARTS["ring"], fault, random, (96, 96)) for _ in range(count)]


@pytest.mark.parametrize(("good", "y"), [("fine", None), (0, [0] * 12)])
def test_good_parts_alone_teach_the_estimator(good, y):
    classifier = ShapeClassifier(good=good).fit(rings("good", 12, 0), y)
    assert set(classifier.classes_) == {str(good), "defective"}
    new = rings("good", 1, 1) + rings("gap", 1, 1)
    assert classifier.predict(new).tolist() == [str(good), "defective"]
    assert classifier.predict_proba(new).sum(axis=1) == pytest.approx(1)
