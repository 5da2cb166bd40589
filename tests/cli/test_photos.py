"""Markings, colour and the frame, on generated photos whose outlines say too little."""

import cv2
import numpy as np
import pytest

import shapeclf
from tests.drawings import write_classes

SIDE = 64
Y, X = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
DISC = np.hypot(X, Y) < 22
SQUARE = np.maximum(np.abs(X), np.abs(Y)) < 18


def photo(random, inside=(90, 90, 90), mask=DISC, paper=225):
    """Paint a colour or a grey picture inside a mask; then turn it and add noise."""
    ink = np.broadcast_to(
        np.atleast_3d(inside) if np.ndim(inside) == 2 else inside, (SIDE, SIDE, 3)
    )
    image = np.where(mask[..., None], ink, paper).astype(np.float32)
    turn = cv2.getRotationMatrix2D((31.5, 31.5), random.uniform(0, 360), random.uniform(0.85, 1.1))
    image = cv2.warpAffine(image, turn, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    return (image + random.normal(0, 2, (SIDE, SIDE, 1))).clip(0, 255).astype(np.uint8)


def bars(random):
    return photo(random, 80 + 35 * np.sign(np.sin(X / 2 + random.uniform(0, 7))))


def rings(random):
    return photo(random, 80 + 35 * np.sign(np.sin(np.hypot(X, Y) / 2 + random.uniform(0, 7))))


def weave(angle):
    """A texture that fills the frame, so that there is nothing to isolate."""

    def make(random):
        across = np.sin(X + random.uniform(0, 7)) + np.sin(X * np.cos(angle) + Y * np.sin(angle))
        return photo(random, 128 + 30 * across, np.ones_like(DISC))

    return make


def train(cli, folder, makers, *options, count=20):
    random = np.random.default_rng(0)
    write_classes(
        folder / "data", {k: [make(random) for _ in range(count)] for k, make in makers.items()}
    )
    cli("evolve-rules", folder / "data", "-o", folder / "m", "--effort", 0.1, "-j", 1, *options)
    return shapeclf.load(folder / "m"), " ".join(cli("report", folder / "m").stdout.split())


def accuracy(model, makers, gain=1.0):
    random = np.random.default_rng(1)
    tried = [
        (k, cv2.convertScaleAbs(make(random), alpha=gain))
        for k, make in makers.items()
        for _ in range(10)
    ]
    return np.mean([model.predict(image).guess == label for label, image in tried])


@pytest.fixture(scope="module")
def marked(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked")
    return folder, *train(cli, folder, {"bars": bars, "rings": rings}, "--max-conditions", 0)


def test_markings_tell_apart_what_the_outline_cannot_at_any_exposure(marked):
    _, model, report = marked
    assert [(one.family, one.is_used) for one in model.record.gains][1:] == [("markings", True)]
    assert "+ markings 100% used" in report and model.record.held_out.accuracy == 1
    for gain in (0.8, 1, 1.2):
        assert accuracy(model, {"bars": bars, "rings": rings}, gain) == 1


def test_a_model_of_few_photos_accepts_more_like_them(marked):
    random = np.random.default_rng(2)
    answers = marked[1].predict_many([make(random) for make in (bars, rings) * 10])
    assert sum(one.status == "ok" for one in answers) >= 17


def test_templates_and_markings_are_pictured_and_rules_may_name_one(cli, marked, tmp_path):
    folder, model, _ = marked
    kind = model.classifier.templates
    assert kind.picture("bars.1")[80:112, 80:112].std() > 20  # A silhouette is flat there.
    cli("report", folder / "m", "--html", tmp_path / "page.html")
    assert "Fine grey markings, inside the shape" in (tmp_path / "page.html").read_text()

    names = [name for name in model.features.catalogue if name.startswith("marking.")]
    image = bars(np.random.default_rng(5))
    shape = model.explain(image).shape
    amounts, own = model.features.compute([shape], names)[0], model.features.catalogue[names[0]][1]
    assert amounts.sum() == pytest.approx(100, abs=0.01)
    assert own.measure(own.encoder([shape]), names)[0] == pytest.approx(amounts, rel=0.01, abs=0.01)
    edited = model.edit(f"bars if {names[amounts.argmax()]} > 1\nrings otherwise")
    assert edited.size.total == 2 and edited.predict(image).rule == 1
    edited.save(tmp_path / "edited")
    cli("explain", tmp_path / "edited", folder / "data/bars/0.png", "-o", tmp_path / "why.png")


@pytest.mark.parametrize(
    ("one", "other", "features"),
    [
        ((150, 60, 60), (60, 106, 60), {"hue", "redness", "saturation", "yellowness"}),
        ((40, 40, 40), (130, 130, 130), {"darkness"}),
    ],
)
def test_an_easy_problem_stays_a_sentence(cli, tmp_path, one, other, features):
    def oval(ink):
        return lambda random: photo(random, ink, np.hypot(X, Y * random.uniform(1, 1.6)) < 22)

    makers = {"a": oval(one), "b": oval(other)}
    model, _ = train(cli, tmp_path, makers)
    assert model.size == (1, 0) and model.rules().split()[3] in features
    assert accuracy(model, makers, 0.8) == 1


def test_colour_is_left_alone_where_the_outline_suffices(cli, tmp_path):
    makers = {
        "disc": lambda random: photo(random, (150, 60, 60)),
        "square": lambda random: photo(random, (60, 60, 150), SQUARE),
    }
    model, _ = train(cli, tmp_path, makers)
    assert model.predict(photo(np.random.default_rng(1), (60, 60, 150))).guess == "disc"


def test_the_frame_is_read_where_there_is_nothing_to_isolate(cli, tmp_path):
    makers = {"square": weave(np.pi / 2), "oblique": weave(np.pi / 4)}
    model, report = train(cli, tmp_path, makers, "--max-conditions", 0)
    assert model.features.isolation is None and "reading the frame" in report
    assert model.record.held_out.accuracy == accuracy(model, makers) == 1
    refusal = cli("predict", tmp_path / "m", tmp_path / "data", "--objects", status=1).stderr
    assert "takes each image whole" in refusal


def test_a_background_that_gives_the_class_away_is_reported_and_avoided(cli, tmp_path):
    def on(make, paper):
        def paint(random):
            image = make(random)
            return np.where(image > 170, np.uint8(paper), image)

        return paint

    warm, cool = (250, 225, 190), (190, 215, 250)
    model, report = train(cli, tmp_path, {"bars": on(bars, warm), "rings": on(rings, cool)})
    assert "background alone gives the class of 100%" in report and "object alone." in report
    assert accuracy(model, {"bars": on(bars, cool), "rings": on(rings, warm)}) == 1


def test_blank_images_count_as_wrong(cli, tmp_path):
    def mostly(mask):
        return lambda random: photo(random, mask=mask & (random.random() < 0.7))

    model, report = train(
        cli, tmp_path, {"disc": mostly(DISC), "square": mostly(SQUARE)}, "--features", "measures"
    )
    blank = sum(one.status == "blank" for one in model.predict_many(tmp_path / "data"))
    assert blank > 5 and (model.record.held_out.images, model.record.held_out.right) == (
        40,
        40 - blank,
    )
    assert f"count as wrong: {blank}." in report


def test_frame_markings_see_each_object_of_a_scene_as_if_alone(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("shapeclf.train.views.ViewSearch.regions", ["frame"])
    options = ("--features", "templates,markings", "--max-conditions", 0)
    model, _ = train(cli, tmp_path, {"bars": bars, "rings": rings}, *options, count=10)
    assert model.reads_frame and model.features.framing == pytest.approx(64 / 43, abs=0.1)
    random = np.random.default_rng(3)
    scene = np.hstack([make(random) for make in (bars, rings, rings, bars)])
    found = model.objects(np.pad(scene, ((40, 40), (40, 40), (0, 0)), "edge"))
    guesses = [one.guess for one in sorted(found, key=lambda one: one.x)]
    assert guesses == ["bars", "rings", "rings", "bars"]
