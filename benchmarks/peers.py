"""What a user would pick instead: HOG with an SVM, and a tree on region measures."""

import cv2
import numpy as np
from skimage.feature import hog
from sklearn.svm import SVC

from shapeclf.io.items import Item
from shapeclf.segment.isolate import Isolation, read_shape

SIDE = 64


def plain_crop(path):
    """The quickest usual way to a shape: Otsu's threshold and the larger connected regions."""
    grey = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
    mask = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)[1]
    if np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > 127:
        mask = 255 - mask
    _, regions, stats, _ = cv2.connectedComponentsWithStats(mask)
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
    kept = areas >= max(areas.max() / 10, 1)
    if not kept.any():
        return np.zeros((1, 1), np.uint8)
    (left, top), (right, bottom) = (
        stats[kept, :2].min(0),
        (stats[kept, :2] + stats[kept, 2:4]).max(0),
    )
    return (kept * np.uint8(255))[regions[top:bottom, left:right]]


def isolated_crop(path):
    """shapeclf's own mask, so that no peer loses for want of a good one."""
    shape = read_shape(Item(path, path), Isolation())
    return shape.cover if shape else np.zeros((1, 1), np.uint8)


def whole_frame(path):
    """For photos in which there may be nothing to threshold."""
    return cv2.resize(
        cv2.imread(path, cv2.IMREAD_GRAYSCALE), (SIDE, SIDE), interpolation=cv2.INTER_AREA
    )


def hog_features(crop):
    side = SIDE if crop.shape == (SIDE, SIDE) else int(1.1 * max(crop.shape)) + 2
    down, across = (side - crop.shape[0]) // 2, (side - crop.shape[1]) // 2
    square = cv2.copyMakeBorder(crop, down, down, across, across, cv2.BORDER_CONSTANT)
    return hog(
        cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA), cells_per_block=(2, 2)
    )


class Peer:
    def __init__(self, crop, features, classifier):
        self.crop, self.features, self.classifier = crop, features, classifier

    def _table(self, items):
        return np.array([self.features(self.crop(item.source)) for item in items])

    def fit(self, items):
        self.classifier.fit(self._table(items), [item.label for item in items])
        return self

    def accuracy(self, items):
        return np.mean(
            self.classifier.predict(self._table(items)) == [item.label for item in items]
        )


def hog_svm(crop):
    return Peer(crop, hog_features, SVC(C=10))
