"""Sample and weigh labelled rows so that rare classes count."""

import numpy as np


def stratified_sample(rows: np.ndarray, labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """At most ``most`` rows, in order, dealt from each class in turn so that the rare stay whole.

    >>> stratified_sample(np.arange(5), np.array([0, 0, 0, 0, 1]), 2, seed=0)[-1].item()
    4
    """
    shuffled = np.random.default_rng(seed).permutation(rows)
    shuffled = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turn = np.arange(len(rows)) - np.searchsorted(labels[shuffled], labels[shuffled])
    return np.sort(shuffled[np.argsort(turn, kind="stable")[:most]])


def class_weights(labels: np.ndarray) -> np.ndarray:
    """Weigh each row by the root of its class's rarity, so that a rare class is worth a rule.

    >>> (6 * class_weights(np.array([0, 0, 0, 0, 1]))).round()
    array([ 5.,  5.,  5.,  5., 10.], dtype=float32)
    """
    weights = np.bincount(labels)[labels] ** -0.5
    return (weights / weights.mean()).astype(np.float32)
