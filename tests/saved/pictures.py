"""Seeded photo-like, many-piece and pen images. Saved expectations rest on these: never edit."""

import cv2
import numpy as np

CLASSES = ("ring", "square", "star", "triangle")
SIDE = 200


def cover(kind, random, radius=48, centre=(100, 100), line=0, stretch=(0, 1)):
    """How far a shape, or the ``stretch`` of its outline drawn with a pen, covers each pixel."""
    count = {"ring": 60, "square": 4, "star": 10, "triangle": 3}[kind]
    corners = radius * np.exp(2j * np.pi * (np.arange(count + 1) / count + random.random()))
    corners[1::2] *= 0.45 if kind == "star" else 1
    path = np.interp(np.linspace(*stretch, 241), np.linspace(0, 1, count + 1), corners)
    rings = [path, path / 2] if kind == "ring" and not line else [path]
    rings = [np.int32(4 * (np.c_[z.real, z.imag] + centre)) for z in rings]
    fine = np.zeros((4 * SIDE, 4 * SIDE), np.uint8)
    if line:
        cv2.polylines(fine, rings, False, 255, 4 * line)
    else:
        cv2.fillPoly(fine, rings, 255)
    return cv2.resize(fine, (SIDE, SIDE), interpolation=cv2.INTER_AREA) / 255


def photograph(share, random, paper=(205, 195, 180), ink=(70, 90, 60), noise=3):
    """Paint a cover on paper under a lamp to one side."""
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    light = 1 + 0.18 * x - 0.1 * (x * x + y * y)
    image = (np.multiply.outer(1 - share, paper) + np.multiply.outer(share, ink)) * light[..., None]
    return (image + random.normal(0, noise, image.shape)).clip(0, 255).astype(np.uint8)


def lamp(kind, random):
    return photograph(cover(kind, random), random)


def grainy(kind, random):
    return photograph(cover(kind, random), random, (60, 60, 70), (170, 150, 90), noise=14)


def hue_alone(kind, random):
    return photograph(cover(kind, random), random, (90, 160, 90), (190, 110, 90))


def glare(kind, random):
    y, x = np.mgrid[:SIDE, :SIDE]
    spot = 70 * np.exp(-((x - 35) ** 2 + (y - 40) ** 2) / 1800)
    image = photograph(cover(kind, random), random, (70, 70, 80), (175, 175, 170))
    return (image + spot[..., None]).clip(0, 255).astype(np.uint8)


def dusty(kind, random):
    """Specks around the shape, and a pinhole in it."""
    share = cover(kind, random)
    for angle in random.uniform(0, 2 * np.pi, 12):
        cv2.circle(share, (int(100 + 80 * np.cos(angle)), int(100 + 80 * np.sin(angle))), 1, 1, -1)
    share[99:101, 99:101] = 0
    return photograph(share, random)


def neighbour(kind, random):
    """A larger object is cut by the frame."""
    other = cover("square", random, 55, (195, 15))
    return photograph(cover(kind, random, 36, (90, 110)) + other, random)


def cracked(kind, random):
    """A crack parts a chip from the shape."""
    share = cover(kind, random, 60)
    share[:, np.flatnonzero(share.any(axis=0))[-16] + np.arange(2)] = 0
    return (255 * share).astype(np.uint8)


def pen(kind, random):
    line = cover(kind, random, random.uniform(55, 80), line=int(random.integers(2, 5)))
    return photograph(line, random, (240, 240, 235), (30, 40, 120), noise=2)


def pen_strokes(kind, random):
    """Three strokes with gaps between them."""
    seed = random.integers(1000)
    strokes = (
        cover(kind, np.random.default_rng(seed), 70, line=3, stretch=(start, start + 0.3))
        for start in (0.1, 0.42, 0.7)
    )
    return (255 - 220 * np.maximum.reduce(list(strokes))).astype(np.uint8)


SOLID = (lamp, grainy, hue_alone, glare, dusty, neighbour, cracked)
DRAWN = (pen, pen_strokes)


def pictures(makers):
    """Each class as each maker draws it, by name."""
    return {
        f"{make.__name__}-{kind}": make(kind, np.random.default_rng([len(make.__name__), number]))
        for make in makers
        for number, kind in enumerate(CLASSES)
    }
