"""Surrounds, marks and shade are looked past, by models that were trained without any."""

import csv
import io

import cv2
import numpy as np
import pytest
from PIL import Image

from shapeclf.segment.isolate import isolate
from shapeclf.segment.settings import Isolation
from shapeclf.segment.windows import mask_over
from tests.segment.pictures import KINDS, blur, iou, paint, photo, saved, share


def trained(cli, folder, outline):
    random = np.random.default_rng(0)
    for number in range(48):
        kind, radius, turn = KINDS[number % 4], random.uniform(32, 52), random.uniform(0, 360)
        pixels = photo(paint(235, 50, share(kind, 128, radius, turn, outline=outline)), 0)
        saved(pixels, folder / "data" / kind / f"{number}.png")
    quickly = "--features", "measures", "--effort", 0.2, "--jobs", 1
    cli("evolve-rules", folder / "data", "-o", folder / "a.model", *quickly)
    return folder / "a.model"


@pytest.fixture(scope="module")
def models(cli, tmp_path_factory):
    return {
        outline: trained(cli, tmp_path_factory.mktemp("clutter"), outline) for outline in (0, 2)
    }


def plain(kind, paper=215, ink=80):
    return photo(paint(paper, ink, share(kind)))


def turned(kind, angle, fill):
    return np.asarray(Image.fromarray(plain(kind)).rotate(angle, 2, fillcolor=fill))


def eyepiece(kind, radius, softness, ink):
    field = blur(share("circle", radius=radius), softness)
    return photo(8 + field * (paint(200, ink, share(kind, radius=30)) - 8))


def scale_bar(kind, level, corner):
    pixels = photo(paint(15, level, share(kind)))
    x, y = corner
    cv2.putText(pixels, "5 mm", (x, y - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 255)
    return cv2.rectangle(pixels, (x, y), (x + 50, y + 5), 255, -1)


def brackets(kind):
    covered = share(kind, 90, 26)
    pixels = photo(paint(255, 100, covered), 0)
    x, y, width, height = cv2.boundingRect((covered > 0).view(np.uint8))
    for (a, b), arm in (((x - 3, y - 3), 12), ((x + width + 2, y + height + 2), -12)):
        cv2.polylines(pixels, [np.int32([(a + arm, b), (a, b), (a, b + arm)])], False, 0)
    return pixels


def shadow(kind, ink, softness):
    shade = blur(share(kind, centre=(112, 90)), softness)
    return photo(paint(paint((225,) * 3, (145,) * 3, shade), ink, share(kind)))


def halo(kind):
    covered = share(kind)
    glow = 160 * (blur(covered, 5) - blur(covered, 1)) * (1 - 0.6 * covered)
    return photo(110 - 30 * covered + glow)


def ruled(kind, colour, squared=False, tilt=0):
    paper = np.full((240, 240, 3), 245.0)
    paper[7::19] = colour
    if squared:
        paper[:, 7::19] = colour
    paper = cv2.warpAffine(paper, cv2.getRotationMatrix2D((120, 120), tilt, 1.1), (240, 240))
    return photo(paint(paper, (40, 40, 90), share(kind, 240, 75, outline=3)))


def dashed(kind):
    y, x = np.mgrid[-120:120, -120:120]
    dashes = np.arctan2(y, x) * 30 / (2 * np.pi) % 1 < 0.7
    return photo(paint(235, 50, share(kind, 240, 85, outline=3) * dashes))


CASES = {
    "thin black border": lambda k: np.pad(plain(k), 1),
    "wide grey border": lambda k: np.pad(plain(k), 14, constant_values=130),
    "white border in the dark": lambda k: np.pad(plain(k, 50, 190), 4, constant_values=255),
    "white margin around grain": lambda k: np.pad(
        photo(paint(241, 60, share(k)), 4), 6, constant_values=255
    ),
    "black corners": lambda k: turned(k, 30, 0),
    "white corners": lambda k: turned(k, 8, 255),
    "mask in a margin": lambda k: np.pad(np.uint8(share(k) > 0.5) * 255, 9, constant_values=255),
    "bars at the sides": lambda k: np.pad(plain(k), ((0, 0), (45, 45))),
    "eyepiece": lambda k: eyepiece(k, 85, 1, 100),
    "eyepiece past the frame": lambda k: eyepiece(k, 112, 3, 60),
    "bold scale bar": lambda k: scale_bar(k, 55, (10, 20)),
    "scale bar": lambda k: scale_bar(k, 220, (140, 188)),
    "brackets": brackets,
    "shadow": lambda k: shadow(k, (200, 50, 40), 5),
    "grey in its shadow": lambda k: shadow(k, (60, 60, 60), 3),
    "halo": halo,
    "pen on red rules": lambda k: ruled(k, (225, 150, 150)),
    "pen on tilted squares": lambda k: ruled(k, (160, 170, 190), squared=True, tilt=3),
    "pen in dashes": dashed,
}


@pytest.mark.parametrize("name", CASES)
def test_the_shape_gets_its_class(cli, models, tmp_path, name):
    for number, kind in enumerate(KINDS):
        saved(CASES[name](kind), tmp_path / f"{kind}.{('png', 'jpg')[number % 2]}")
    result = cli("predict", models[2 * name.startswith("pen")], tmp_path, "--jobs", 1)
    rows = csv.DictReader(io.StringIO(result.stdout))
    assert [(row["guess"], row["status"]) for row in rows] == [(kind, "ok") for kind in KINDS]


def frame(turn, outer, inner):
    return share("square", radius=outer, turn=turn) - share("square", radius=inner, turn=turn)


LARGE = {
    "washer": share("circle", radius=96) - share("circle", radius=36),
    "nut": share("hexagon", radius=98) - share("circle", radius=45),
    "upright frame": frame(45, 130, 70),
    "turned frame": frame(10, 105, 40),
    "disc": share("circle", radius=97),
    "disc of three holes": share("circle", radius=96)
    - sum(share("circle", radius=14, centre=c) for c in ((60, 100), (125, 65), (125, 135))),
    "cut by the frame": share("hexagon", radius=110, centre=(70, 120)),
    "cross from side to side": np.float64(np.min(np.abs(np.mgrid[-100:100, -100:100]), 0) < 4),
}


@pytest.mark.parametrize("levels", [(0, 255, 0), (10, 190, 2), (250, 70, 2)])
@pytest.mark.parametrize("name", LARGE)
def test_a_large_object_is_no_surround(name, levels):
    shape = isolate(photo(paint(*levels[:2], LARGE[name]), levels[2]), Isolation())
    assert iou(mask_over(shape, (0, 0, 200, 200)) > 0, LARGE[name] > 0.5) > 0.9


def test_a_washer_keeps_its_hole_beside_its_shadow():
    ring = share("ring", radius=60)
    shade = blur(share("ring", radius=60, centre=(110, 108)), 5)
    shape = isolate(photo(paint(paint(225, 140, shade), 50, ring)), Isolation())
    assert iou(mask_over(shape, (0, 0, 200, 200)) > 0, ring > 0.5) > 0.93
