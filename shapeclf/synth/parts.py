"""Backlit parts, good and faulty, as a camera over a conveyor would see them.

A part is a signed distance, negative in material, of complex points within about 1 of 0.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

Outline = Callable[[np.ndarray, str], np.ndarray]


def _disc(z: np.ndarray, centre: complex, radius: float) -> np.ndarray:
    return np.abs(z - centre) - radius


def _slot(z: np.ndarray, start: complex, end: complex, radius: float) -> np.ndarray:
    along = ((z - start) / (end - start)).real.clip(0, 1)
    return np.abs(z - start - along * (end - start)) - radius


def _less(solid: np.ndarray, *cuts: np.ndarray | None) -> np.ndarray:
    return np.maximum.reduce([solid, *(-cut for cut in cuts if cut is not None)])


def _sprocket(z: np.ndarray, fault: str) -> np.ndarray:
    """Nearly the same at 30 angles: only its keyway tells them apart."""
    teeth = 29 if fault == "tooth-fewer" else 30
    solid = (np.abs(z) - 0.93 - (0.07 * np.cos(teeth * np.angle(z))).clip(-0.05, 0.05)) * 0.6
    flaws = {
        "broken-tooth": _disc(z, -1.0, 0.11),
        "worn-tooth": _disc(z, -1.04, 0.1),
        "crack": _slot(z, 0.55j, 1j, 0.008),
    }
    bore = _disc(z, 0, 0.28 if fault == "wide-bore" else 0.25)
    keyway = None if fault == "no-keyway" else _slot(z, 0.2, 0.3, 0.05)
    return solid if fault == "no-bore" else _less(solid, bore, keyway, flaws.get(fault))


def _ring(z: np.ndarray, fault: str) -> np.ndarray:
    solid = _disc(z.real + 1.03j * z.imag if fault == "oval" else z, 0, 0.95)
    if fault == "burr":
        solid = np.minimum(solid, _disc(z, 0.96, 0.04))
    flaws = {
        "nick": _disc(z, 0.95, 0.05),
        "pinhole": _disc(z, 0.75, 0.02),
        "gap": _slot(z, 0.5, 1, 0.01),
    }
    return _less(solid, _disc(z, 0.04 * (fault == "eccentric"), 0.55), flaws.get(fault))


def _lever(z: np.ndarray, fault: str) -> np.ndarray:
    elbow, tip = -0.1 - 0.3j, (0.79 + 0.09j if fault == "bent" else 0.75 + 0.15j)
    arms = _slot(z, -0.7 + 0.3j, elbow, 0.24), _slot(z, elbow, tip, 0.17), _disc(z, elbow, 0.36)
    holes = [
        _disc(z, elbow, 0.17),
        None
        if fault == "no-hole"
        else _disc(z, -0.7 + 0.3j + 0.05 * (fault == "moved-hole"), 0.09),
        _slot(z, tip - (0.11 + 0.06j if fault == "short-slot" else 0.19 + 0.1j), tip, 0.06),
        _disc(z, -0.45 + 0.05j, 0.04) if fault == "extra-hole" else None,
        _disc(z, -0.1 - 0.68j, 0.07) if fault == "dent" else None,
    ]
    return _less(np.minimum.reduce(arms), *holes)


PARTS: dict[str, Outline] = {"sprocket": _sprocket, "ring": _ring, "lever": _lever}
FAULTS = {
    "sprocket": (
        *("broken-tooth", "worn-tooth", "crack", "wide-bore"),
        *("no-keyway", "no-bore", "tooth-fewer"),
    ),
    "ring": ("nick", "burr", "pinhole", "gap", "eccentric", "oval"),
    "lever": ("no-hole", "moved-hole", "short-slot", "extra-hole", "dent", "bent"),
}


def photograph(
    outline: Outline,
    fault: str,
    random: np.random.Generator,
    size: tuple[int, int] = (320, 320),
    pose: tuple[complex, float] | None = None,
) -> np.ndarray:
    """A uint8 image of ``size`` rows and columns, with its own focus, exposure and noise.

    ``pose`` is the part's offset from the middle, in its radii, and its angle in radians. By
    default both are random. The radius is 0.36 of the shorter side.

    >>> photograph(PARTS["ring"], "good", np.random.default_rng(0), (48, 64)).shape
    (48, 64)
    """
    offset, angle = pose or (complex(*random.uniform(-0.25, 0.25, 2)), random.uniform(0, 2 * np.pi))
    radius = 0.36 * min(size) * random.normal(1, 0.002)
    y, x = (np.arange(side, dtype=np.float32) - np.float32((side - 1) / 2) for side in size)
    frame = (x + 1j * y[:, None]) / radius
    distance = outline((frame - offset) * complex(np.cos(angle), -np.sin(angle)), fault) * radius
    clear = 0.5 + 0.5 * np.tanh(distance / random.uniform(0.7, 1.3))
    light = random.uniform(170, 240) * (1 - 0.025 * np.abs(frame) ** 2)
    stray = random.uniform(0.1, 0.25)
    noise = 2.5 * random.standard_normal(size, np.float32)
    return (light * (stray + (1 - stray) * clear) + noise).clip(0, 255).astype(np.uint8)


def write_parts(
    folder: Path, part: str, fault: str, count: int, seed: int, side: int = 320
) -> list[Path]:
    """Draw some of `PARTS` into a folder: ``good`` ones, or with one of their `FAULTS`."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng([seed, ("good", *FAULTS[part]).index(fault)])
    paths = [folder / f"{fault}-{number:03}.png" for number in range(count)]
    for path in paths:
        pixels = photograph(PARTS[part], fault, random, (side, side))
        Image.fromarray(pixels).save(path, compress_level=1)
    return paths
