"""Evidence sums to the lead and lies where classes differ; pictures follow the stored numbers."""

import hashlib
import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from shapeclf import ShapeClassifier, load
from shapeclf.features.elements import Canvas, Elements
from shapeclf.features.places import Places
from shapeclf.features.templates.cells import ballots, to_cells
from shapeclf.features.templates.descriptor import Descriptor
from shapeclf.morphology.poses import Poses
from shapeclf.report.evidence import evidence_figure
from shapeclf.report.notebook import model_html
from shapeclf.report.page import page
from shapeclf.segment.isolate import Isolation, isolate
from shapeclf.segment.shape import Shape

SAVED = Path(__file__).parents[1] / "saved"
BRACKET = [(-60, -60), (-10, -60), (-10, 15), (60, 15), (60, 60), (-60, 60)]
SPOTS = {"notch": (10, 60), "bump": (10, 60), "red": (20, 38), "blue": (20, 38)}
INKS = {"notch": (0, 0, 0), "bump": (230,) * 3, "red": (255, 90, 90), "blue": (90, 90, 255)}


def bracket(kind, random):
    """A bracket in any pose, with a disc of ink at one place, and that place."""
    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), random.uniform(0.9, 1.1))
    *corners, spot = np.array([*BRACKET, SPOTS[kind]]) @ turn[:, :2].T + random.uniform(95, 105, 2)
    image = cv2.fillPoly(np.zeros((200, 200, 3), np.uint8), [np.int32(corners)], (230,) * 3)
    return cv2.circle(image, np.int32(spot), 13, INKS[kind], -1), spot


def trained(kinds, **settings):
    random, labels = np.random.default_rng(0), kinds * 10
    images = [bracket(kind, random)[0] for kind in labels]
    return ShapeClassifier(effort=0.1, **settings).fit(images, labels).model_


def share_near(why, spot, radius=33):
    """The disc covers a tenth of the image, and a fifth of the outline at most."""
    places = np.array(why.evidence)
    return places[np.hypot(*(places[:, :2] - spot).T) < radius, 2].sum() / why.lead.points


@pytest.fixture(scope="module")
def outline_model():
    return trained(["notch", "bump"], features="templates", max_conditions=0, rotate=True)


@pytest.fixture(scope="module")
def colour_model():
    return trained(["red", "blue"], features="templates,colour", max_conditions=0, rotate=True)


@pytest.mark.parametrize("fixture", ["outline_model", "colour_model"])
def test_most_of_the_lead_lies_where_two_classes_differ(fixture, request):
    model, random = request.getfixturevalue(fixture), np.random.default_rng(1)
    for kind in model.classes:
        images, spots = zip(*(bracket(kind, random) for _ in range(4)), strict=True)
        whys = list(map(model.explain, images))
        assert all(why.guess == kind and why.lead.is_exact for why in whys)
        assert np.mean(list(map(share_near, whys, spots))) >= 0.6


@pytest.mark.parametrize("name", ["outline_model", "colour_model", "v1-templates", "v1-elements"])
def test_the_terms_sum_to_the_difference_of_the_matches(name, request):
    model = load(SAVED / f"{name}.model") if "v1" in name else request.getfixturevalue(name)
    shape = model.explain(bracket("red", np.random.default_rng(2))[0]).shape
    names = [f"match.{label}" for label in model.classes[:2]]
    kind = model.features.catalogue[names[0]][1]
    [(first, second)] = kind.compute([shape], names)
    terms = Places.join(kind.attribute(shape, *names).values())
    assert terms.total == pytest.approx(first - second, abs=0.012)


@pytest.mark.parametrize("alpha", [None, 4.0])
def test_an_element_loses_its_points_in_the_cell_that_is_violated(alpha):
    weights, image = np.zeros((2, 8, 8), np.float32), np.zeros((64, 64), np.uint8)
    weights[:, 1:3, 1:3], weights[1, 5:7, 5:7], image[:32, :32], image[48:, 48:] = 1, -1, 255, 255
    weights[:, 0, 7] = -1
    zeros, poses, canvas = np.zeros(2, np.float32), Poses(1, False, 0), Canvas(8)
    seen = np.zeros(0, np.int64)
    kind = Elements(
        ("a", "b"), ("a", "b"), (0, 1), weights, zeros, zeros, alpha, poses, canvas, seen
    )
    [places] = kind.attribute(Shape.whole(image), "match.a", "match.b").values()
    assert places.total > 30
    assert places.amounts[(places.positions > 32).all(axis=1)].sum() > 0.9 * places.total


@pytest.mark.parametrize("unstretch", [False, True])
def test_the_ballots_are_the_votes_behind_the_descriptor(unstretch):
    random = np.random.default_rng(3)
    shapes = [isolate(bracket(kind, random)[0], Isolation()) for kind in SPOTS]
    descriptor = Descriptor.fit(shapes, ["outline", "inside.colour"], unstretch, 0)
    [row], probe = descriptor.describe(shapes[:1]), descriptor.describe(shapes[2:3])[0]
    blocks = ballots(descriptor, shapes[0]), to_cells(descriptor, row), to_cells(descriptor, probe)
    for ballot, kept, weights in zip(*blocks, strict=True):
        entries = (ballot.pooling @ ballot.votes) ** ballot.power
        product = (entries * weights).sum() / np.linalg.norm(entries)
        assert product == pytest.approx((kept * weights).sum(), abs=0.005)


@pytest.mark.parametrize("fixture", ["rules_model", "template_model"])
def test_json_holds_evidence_in_pixels_of_the_original(cli, fixture, request, tmp_path):
    model, image = request.getfixturevalue(fixture), np.zeros((1500, 2400), np.uint8)
    Image.fromarray(cv2.circle(image, (1800, 700), 300, 255, 200)).save(path := tmp_path / "a.png")
    found, text = (
        json.loads(cli("explain", model, path, "--json").stdout),
        str(load(model).explain(path)),
    )
    x, y, points = np.array(
        [[one[key] for one in found["evidence"]] for key in ("x", "y", "points")]
    )
    assert found["guess"] == "ring" != found["runner_up"]
    assert points.sum() == pytest.approx(found["lead"], abs=1e-6) and found["lead"] > 0
    assert sum(found["shares"].values()) == pytest.approx(found["lead"], abs=1e-3)
    assert np.average([x, y], 1, np.abs(points)) == pytest.approx((1800, 700), abs=60)
    if found["basis"] == "templates":
        first, second = (found["values"][f"match.{found[key]}"] for key in ("guess", "runner_up"))
        assert found["lead"] == pytest.approx(first - second, abs=1e-4)
        assert "It would be" not in text
    assert found["model_sha256"] == hashlib.sha256(model.read_bytes()).hexdigest()
    assert found["model_sha256"] in text and "Checks passed" in text
    assert "All of the lead comes from the outline." in text


def test_a_blank_image_has_no_evidence(cli, rules_model, tmp_path):
    Image.new("L", (20, 20)).save(path := tmp_path / "blank.png")
    found = json.loads(cli("explain", rules_model, path, "--json").stdout)
    assert [found[key] for key in ("guess", "runner_up", "lead", "evidence")] == [None, None, 0, []]


def test_a_condition_on_two_matches_lies_where_their_difference_does(outline_model):
    image, spot = bracket("notch", np.random.default_rng(4))
    why = outline_model.edit("notch if match.notch > match.bump\nbump otherwise").explain(image)
    assert why.lead.basis == "conditions"
    assert share_near(why, spot) == pytest.approx(
        share_near(outline_model.explain(image), spot), abs=0.01
    )


@pytest.mark.parametrize("name", ["v1-templates", "colour_model"])
def test_swapping_the_stored_numbers_changes_every_picture(name, request):
    model = load(SAVED / f"{name}.model") if "v1" in name else request.getfixturevalue(name)
    kind = model.classifier.templates
    swapped = replace(kind, rows=np.roll(kind.rows, kind.labels.count(0), axis=0))
    other = replace(model, classifier=replace(model.classifier, templates=swapped))
    for template in kind.names:
        ours, theirs = (one.contrast(template).picture.astype(int) for one in (kind, swapped))
        assert (np.abs(ours - theirs).max(axis=2) > 60).mean() > 0.005
    for html, pattern in (
        (lambda m: page(m, ""), r'"portrait" src="(.*?)"'),
        (model_html, r'src="(.*?)"'),
    ):
        ours, theirs = (set(re.findall(pattern, html(one))) for one in (model, other))
        assert len(ours) == len(kind.names) and not ours & theirs
    assert f"{kind.rows.size:,} learned numbers" in page(model, "")


def test_a_photo_s_explanation_names_its_sources(colour_model):
    why = colour_model.explain(bracket("blue", np.random.default_rng(5))[0])
    assert max(why.lead.shares, key=why.lead.shares.get) == "colour"
    assert "from colour" in str(why) and len(evidence_figure(why).axes) == 7


def gear(missing, random):
    """Forty teeth or one fewer, and the place of the first."""
    turns = 2 * np.pi * (np.arange(40)[:, None] + (0, 0.2, 0.36, 0.64, 0.8)) / 40
    radii = 110 + 11 * np.outer(np.arange(40) >= missing, (0, 0, 1, 1, 0))
    points = (radii * np.exp(1j * (turns + random.uniform(0, 7)))).ravel() + 140 + 140j
    pairs = np.column_stack([points.real, points.imag])
    blank = np.zeros((280, 280), np.uint8)
    return cv2.fillPoly(blank, [np.int32(16 * pairs)], 255, cv2.LINE_AA, 4), pairs[2]


def test_a_missing_tooth_is_counted_and_shown():
    random, labels = np.random.default_rng(6), ["whole", "gapped"] * 8
    images = [gear(label == "gapped", random)[0] for label in labels]
    model = ShapeClassifier(features="measures", effort=0.1).fit(images, labels).model_
    assert re.search("teeth (>= 40|<= 39)", model.rules())
    image, spot = gear(True, random)
    assert share_near(model.explain(image), spot) >= 0.6


def test_the_field_guide_comes_only_with_data(cli, template_model, shape_folder, tmp_path):
    cli("report", template_model, shape_folder, "--html", tmp_path / "page.html", "-j", 1)
    guide = re.search('id="guide".*?</section>', (tmp_path / "page.html").read_text(), re.DOTALL)[0]
    assert "A description, not the reason" in guide and "match." not in guide
    pairs = [frozenset(pair) for pair in re.findall(r"<h4>(\w+) <span>or</span> (\w+)", guide)]
    assert len(set(pairs)) == len(pairs) and len(frozenset().union(*pairs)) == 4
    assert len(scores := re.findall(r"([\d.]+)% held out, of 40 images", guide)) == len(pairs)
    assert min(map(float, scores)) > 90
    assert 'id="guide"' not in page(load(template_model), "")


def test_the_field_guide_finds_nothing_in_meaningless_labels(
    cli, template_model, shape_folder, tmp_path
):
    for number, path in enumerate(sorted(shape_folder.glob("*/*.png"))):
        (folder := tmp_path / "data" / ("ring", "square")[number % 2]).mkdir(
            exist_ok=True, parents=True
        )
        (folder / f"{number}.png").write_bytes(path.read_bytes())
    cli("report", template_model, tmp_path / "data", "--html", tmp_path / "page.html", "-j", 1)
    assert (tmp_path / "page.html").read_text().count("too weak to rely on") == 1
