"""Seeded images of marked and faulty plates. Saved expectations rest on these: never edit."""

import cv2
import numpy as np

from tests.saved.pictures import cover, photograph

INKS = {"red": (170, 60, 50), "blue": (50, 80, 160)}
MARKS = ("dot", "bar")
FAULTS = ("good", "pinhole", "stain", "nick")


def plate(random, ink="red", mark="bar", fault="good"):
    """A triangle at any angle, with a pale mark in its middle."""
    share = cover("triangle", random, 80)
    if mark == "dot":
        cv2.circle(share, (100, 100), 12, 0.6, -1)
    else:
        y, x = np.nonzero(share > 0.5)
        corner = np.hypot(x - 100, y - 100).argmax()
        cv2.line(share, (100, 100), ((100 + x[corner]) // 2, (100 + y[corner]) // 2), 0.6, 9)
    if fault == "pinhole":
        share[118:122, 78:82] = 0
    if fault == "nick":
        cv2.circle(share, (100, int(np.flatnonzero(share[:, 100])[0])), 8, 0, -1)
    image = photograph(share, random, ink=INKS[ink])
    if fault == "stain":
        image[72:88, 92:108, 1] += 40
    return image


def marked():
    """A new plate of each ink and mark, by name."""
    random = np.random.default_rng(1)
    return {f"{ink}-{mark}": plate(random, ink, mark) for ink in INKS for mark in MARKS}


def faulty():
    """A new red plate with a bar for each fault, by name."""
    random = np.random.default_rng(2)
    return {fault: plate(random, fault=fault) for fault in FAULTS}
