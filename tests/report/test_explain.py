"""Explanations agree with predictions, and their evidence lies where the shape is."""

import csv
import io
import re

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from shapeclf import load
from shapeclf.features.parts import learn_parts, outlines
from shapeclf.model.checks import Checks, Familiarity, Range
from shapeclf.model.counterfactual import nearest_counterfactual
from shapeclf.model.explain import explain
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.report.evidence import evidence_figure
from shapeclf.rules.tree import And, Closest, Compare, CompareFeatures, Not, Or, Rule, RuleList
from shapeclf.segment.isolate import Isolation, isolate
from tests.naive import flips

RULES = """
ring if holes >= 1
triangle if roundness < 0.5 and pieces < 2
square if roundness < 0.8
circle otherwise
"""
SQUARE = [(50, 50), (150, 50), (150, 150), (50, 150)]
HOOK = [(40, 30), (75, 30), (75, 130), (150, 130), (150, 165), (40, 165)]
FLAG = [(50, 30), (160, 60), (70, 100), (70, 170), (50, 170)]


def polygon(corners, angle=0, mirrored=False):
    turn = cv2.getRotationMatrix2D((100, 100), angle, 1)
    points = np.rint(np.array(corners) @ turn[:, :2].T + turn[:, 2]).astype(np.int32)
    image = cv2.fillPoly(np.zeros((200, 200), np.uint8), [points], 255)
    return np.pad(image[:, ::-1] if mirrored else image, ((5, 20), (60, 5)))


def distances_to_edge(image, lines):
    edge = np.argwhere(cv2.Canny(image, 50, 100))[:, ::-1]
    return np.linalg.norm(np.concatenate(lines)[:, None] - edge, axis=2).min(axis=1)


@pytest.mark.parametrize("fixture", ["rules_model", "template_model"])
def test_it_gives_the_answer_that_predict_gives(fixture, request, cli, shape_folder):
    path, images = request.getfixturevalue(fixture), sorted(shape_folder.glob("*/*.png"))[::9]
    rows = list(csv.DictReader(io.StringIO(cli("predict", path, *images, "-j", 1).stdout)))
    model = load(path)
    for image, row in zip(images, rows, strict=True):
        one = explain(model, image)
        assert (one.guess, one.status) == (row["guess"], row["status"])
        assert one.result.confidence == float(row["confidence"])
        assert [step.fired for step in one.steps] == [False] * (int(row["rule"]) - 1) + [True]
        assert explain(model, np.array(Image.open(image))).values == one.values
        changed = one.values | {change.feature: change.new for change in one.flip.changes}
        [after] = model.decide(np.array([list(changed.values())], np.float32))
        assert after.guess == one.runner_up != one.guess


def test_the_text_walks_through_the_rules(with_rules):
    one = explain(with_rules(RULES), polygon(SQUARE))
    roundness = f"{one.values['roundness']:.4g}"
    assert one.values["roundness"] == pytest.approx(2 / np.pi, abs=0.03)
    assert str(one).splitlines()[:18] == [
        "square, by rule 3",
        "",
        "Rules, in order",
        "  1. ring  if holes >= 1  <- does not hold",
        "       no   holes >= 1  (it is 0)",
        "  2. triangle  if roundness < 0.5 and pieces < 2  <- does not hold",
        f"       no   roundness < 0.5  (it is {roundness})",
        "       yes  pieces < 2       (it is 1)",
        "  3. square  if roundness < 0.8  <- decides",
        f"       yes  roundness < 0.8  (it is {roundness})",
        "",
        "What they measure",
        "  holes      number of holes",
        f"  roundness  {one.model.features.catalogue['roundness'][0].words}",
        "  pieces     number of separate pieces",
        "",
        f"Runner-up: {one.runner_up}",
        f"  {one.nearest_change}",
    ]
    assert one.nearest_change in (
        f"It would be triangle, by rule 2, if roundness fell from {roundness} to under 0.5.",
        f"It would be circle, by rule 4, if roundness rose from {roundness} to 0.8.",
    )


def test_values_come_with_their_units(with_rules):
    text = str(explain(with_rules("ring if dent_depth > 0.1\nsquare otherwise"), polygon(HOOK)))
    assert re.search(r"\(it is 0\.\d+ of its length\)", text)
    assert re.search(r"fell from .* to .*0\.1 of its length\.", text)


def test_it_says_why_an_answer_was_declined(rules_model):
    model, image = load(rules_model), polygon(SQUARE)

    def reason(pixels=image, limits=(), **checks):
        classifier = replace(model.classifier, familiarity=Familiarity(None, limits))
        one = explain(replace(model, classifier=classifier, checks=Checks(**checks)), pixels)
        assert not one.declined or f"Declined: {one.declined}." in str(one)
        assert one.status not in [passed.check for passed in one.passed]
        return f"{one.status}: {one.declined}"

    assert reason() == "ok: None"
    assert reason(image * 0) == "blank: no shape stands out"
    assert reason(least_span=150) == "too-small: the shape spans 101 pixels, and 150 are needed"
    assert reason(np.hstack([image, image]), single=True).startswith("multiple: the image holds 2")
    assert reason(min_confidence=1).endswith("and 1 is needed")
    limits = (Range("square", "holes", 1, 2), Range("ring", "pieces", 5, 6))
    assert reason(limits=limits) == "unfamiliar: holes is 0, outside the familiar 1 to 2 for square"


def random_expression(random, depth):
    if depth == 0 or random.random() < 0.3:
        op = random.choice(["<", "<=", ">", ">="])
        return Compare(str(random.choice(list("xyz"))), str(op), float(random.integers(1, 4)))
    if random.random() < 0.2:
        return Not(random_expression(random, depth - 1))
    return (And, Or)[random.integers(2)](tuple(random_expression(random, depth - 1) for _ in "ab"))


@pytest.mark.parametrize("whole", [True, False])
def test_no_change_is_nearer_than_the_flip(whole):
    random = np.random.default_rng(5)
    data = random.random((30, 3)) * (4, 8, 16)
    quantiles = ClassQuantiles.measure(
        list("xyz"), data.round() if whole else data, np.arange(30) % 3, 3
    )
    candidates = range(5) if whole else [n + step for n in (1, 2, 3) for step in (-1e-6, 0, 1e-6)]
    for _ in range(60):
        lines = [Rule(str(random.choice(list("abc"))), random_expression(random, 2)) for _ in "123"]
        rules = RuleList(tuple(lines), "a")
        start = random.integers(0, 5, 3) + (0 if whole else 0.25)
        values = dict(zip("xyz", start.tolist(), strict=True))
        flip = nearest_counterfactual(rules, list("abc"), quantiles, values)
        expected = flips.least_distance(rules, values, candidates, quantiles.scales)
        assert (flip.distance if flip else None) == pytest.approx(expected, abs=1e-4)
        if flip:
            changed = values | {change.feature: change.new for change in flip.changes}
            assert flips.answer(rules, changed) == flip.label != flips.answer(rules, values)


def test_a_flip_passes_over_a_template_that_gives_the_same_class():
    values = {"match.a": 90.5, "match.b": 80.5, "match.c": 20.5}
    quantiles = ClassQuantiles.measure(list(values), np.eye(3) * 0.5, np.arange(3), 3)
    flip = nearest_counterfactual(
        RuleList((Rule("a", Closest("b")),), None), "abc", quantiles, values
    )
    assert (flip.label, [change.feature for change in flip.changes]) == ("c", ["match.c"])
    rules = RuleList((Rule("a", CompareFeatures("match.a", ">", "match.b")),), "b")
    [change] = nearest_counterfactual(rules, "abc", quantiles, values).changes
    assert abs(change.new - change.old) == 10


@pytest.fixture(scope="module")
def lopsided_model(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("lopsided")
    for name, corners in {"hook": HOOK, "flag": FLAG}.items():
        (folder / name).mkdir()
        for i in range(8):
            Image.fromarray(polygon(corners, 45 * i + 7, i % 2)).save(folder / name / f"{i}.png")
    options = ("--features", "templates", "--max-conditions", 0, "--rotate", "--mirror", "-j", 1)
    cli("evolve-rules", folder, "-o", folder.with_suffix(".model"), *options)
    return load(folder.with_suffix(".model"))


@pytest.mark.parametrize("angle, mirrored", [(0, False), (70, False), (200, True), (315, True)])
def test_a_template_is_drawn_at_its_matched_pose(lopsided_model, angle, mirrored):
    image = polygon(HOOK, angle, mirrored)
    one = explain(lopsided_model, image)
    assert [(near.label, near.template) for near in one.closest] == [
        ("hook", "hook.1"),
        ("flag", "flag.1"),
    ]
    kind = lopsided_model.features.catalogue["match.hook"][1]
    [own] = kind.evidence(one.shape, "match.hook")
    assert distances_to_edge(image, own.lines).mean() < 3.5


def test_a_template_picture_has_the_proportions_of_its_class(lopsided_model):
    for template, kind in lopsided_model.templates_of(lopsided_model.classifier).items():
        assert f"{explain(lopsided_model, kind.picture(template)).guess}.1" == template


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_part_is_drawn_on_the_outline(mirrored):
    shapes = [isolate(polygon(c, a), Isolation()) for c in (HOOK, FLAG) for a in (0, 30, 100)]
    parts = learn_parts(outlines(shapes), np.repeat([0, 1], 3), ["hook", "flag"], 0)
    image = polygon(HOOK, 50, mirrored)
    shape = isolate(image, Isolation())
    name = parts.names[parts.compute([shape], parts.names).argmax()]
    guide, _, misfit = parts.evidence(shape, name)
    assert distances_to_edge(image, guide.lines).max() < 4
    assert not misfit.lines
    assert (parts.picture(name).sum(axis=2) < 250).any()


def test_the_figure_shows_the_image_the_evidence_and_the_runner_up(lopsided_model, with_rules):
    def titles(model, image):
        return [axes.texts[0].get_text() for axes in evidence_figure(explain(model, image)).axes]

    originals = ["The image", "The isolated shape"]
    assert titles(lopsided_model, polygon(FLAG)) == [
        *originals,
        "Where the lead lies",
        *["Closest: flag", "Its template", "Runner-up: hook", "Its template"],
    ]
    model = with_rules("ring if holes >= 1\nsquare if corner90.count >= 3\nsquare otherwise")
    assert titles(model, polygon(SQUARE)) == [
        *originals,
        *["Rule 1 runner-up", "Rule 2 decides", "Where the lead lies"],
    ]
    assert titles(model, np.zeros((9, 9))) == ["The image"]


def test_the_command_prints_and_draws(cli, rules_model, shape_folder, tmp_path):
    image, output = tmp_path / "$\\bad{$ \x1b[2J 螺.png", tmp_path / "why.png"
    image.write_bytes(next(shape_folder.glob("ring/*.png")).read_bytes())
    result = cli("explain", rules_model, image, "-o", output)
    assert "\\x1b[2J 螺.png: ring, by rule" in result.stdout
    assert "<- decides" in result.stdout
    assert np.array(Image.open(output)).std() > 20
    assert "--force" in cli("explain", rules_model, image, "-o", output, status=1).stderr
    assert "input" in cli("explain", rules_model, image, "-o", image, "--force", status=1).stderr
    assert ".svg" in cli("explain", rules_model, image, "-o", "why.txt", status=2).stderr
    assert "cannot be read" in cli("explain", rules_model, tmp_path / "no.png", status=1).stderr
