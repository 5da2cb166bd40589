"""Models saved in each format version keep their features and their answers.

Between them, the files in ``saved/`` hold every kind of feature. They were trained on generated
shapes. Never refresh their expectations: add a migration, and new files for the new version.
``v2-inspection`` holds none of the deviation's settings, and so guards their defaults.
"""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from shapeclf import load
from shapeclf.features.deviation.window import Patterning
from shapeclf.io.collection import find_images
from shapeclf.io.items import Item
from shapeclf.segment.isolate import read_shape
from tests.saved import pictures, surfaces

SAVED = Path(__file__).with_name("saved")
PICTURED = {"v1-templates": pictures.SOLID, "v1-part": pictures.SOLID, "v1-pen": pictures.DRAWN}
SURFACES = {"v2-inspection": surfaces.faulty, "v2-surface": surfaces.marked}


def images_for(name):
    if name in SURFACES:
        return [Item(*pair) for pair in SURFACES[name]().items()]
    return find_images(SAVED / "images")


def answers(model, items):
    """Every feature that a model can compute, and its word, on each image."""
    found, names = {}, list(model.features.catalogue)
    for item in items:
        values = model.features.compute([read_shape(item, model.features.isolation)], names)[0]
        word = model.predict(item.source)
        found[Path(item.path).name] = {
            "word": [word.guess, word.status, word.rule],
            "confidence": word.confidence,
            "place": [word.deviation_x, word.deviation_y] * (word.guess == "defective"),
            "features": {name: float(f"{v:.5g}") for name, v in zip(names, values, strict=True)},
        }
    return found


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.model")), ids=lambda path: path.stem)
def test_a_saved_model_keeps_its_answers(cli, path):
    if "network" in path.stem:
        pytest.importorskip("torch")
    expected = json.loads(path.with_suffix(".json").read_text())
    found = answers(load(path), images_for(path.stem))
    assert found.keys() == expected.keys()
    for image, old in expected.items():
        assert found[image]["word"] == old["word"]
        assert found[image]["confidence"] == pytest.approx(old["confidence"], abs=0.01)
        assert found[image]["place"] == pytest.approx(old.get("place", []), abs=1)
        for name, value in old["features"].items():
            # Releases of OpenCV round a warp differently, which moves scores by a few points.
            room = {"deviation": 0.05, "marking": 0.5}.get(name.split(".")[0], 0.005)
            if name.startswith(("match.", "part.", "element.")) or "anywhere" in name:
                room = 3
            assert found[image]["features"][name] == pytest.approx(value, rel=0.01, abs=room), name
    assert "Held-out accuracy" in cli("report", path).stdout


@pytest.mark.parametrize(
    ("owner", "setting", "value"), [("patterning", "hues", 6.0), ("patches", "evening", 2.0)]
)
def test_an_inspecting_model_computes_by_the_settings_in_its_file(tmp_path, owner, setting, value):
    model, stained = load(SAVED / "v2-inspection.model"), surfaces.faulty()["stain"]
    kind, change = model.deviation, {setting: value}
    if owner == "patches":
        kind = replace(kind, patches=replace(kind.patches, **change))
    else:
        kind = replace(kind, window=replace(kind.window, patterning=Patterning(**change)))
    kinds = (*model.fixed.kinds[:-1], kind)
    retuned = replace(model, fixed=replace(model.fixed, kinds=kinds))
    retuned.save(tmp_path / "m")
    old, new, saved = (m.predict(stained).deviation for m in (model, retuned, load(tmp_path / "m")))
    assert old != new == saved


def sightings(model, makers):
    """The guess for each generated picture, and the box, pieces and holes of the shape found."""
    found = {}
    for name, image in pictures.pictures(makers).items():
        shape = read_shape(Item(name, image), model.features.isolation)
        counts = model.features.compute([shape], ["pieces", "holes"])[0]
        found[name] = [model.predict(image).guess, *shape.original_box, *map(int, counts)]
    return found


@pytest.mark.parametrize("name", PICTURED)
def test_a_saved_model_finds_the_same_shapes_in_photos_pieces_and_strokes(name):
    expected = json.loads((SAVED / "sightings.json").read_text())[name]
    found = sightings(load(SAVED / f"{name}.model"), PICTURED[name])
    assert found.keys() == expected.keys()
    for image, (guess, *box, pieces, holes) in expected.items():
        assert found[image][0] == guess, image
        assert found[image][1:5] == pytest.approx(box, abs=3), image
        assert found[image][5:] == [pieces, holes], image


def contents(model):
    """What a model holds beside its answers."""
    record, checks, familiarity = model.record, model.checks, model.classifier.familiarity
    templates = model.templates_of(model.classifier)
    return {
        "rules": model.rules(),
        "sizes": [model.rules(model.size_of(one).total) for one in model.sizes],
        "pictures": {n: round(kind.picture(n).mean()) for n, kind in templates.items()},
        "checks": [checks.min_confidence, checks.least_span, checks.single],
        "familiar": [familiarity.least_match, *([r.low, r.high] for r in familiarity.ranges)],
        "record": [*record.counts, len(record.seen.fingerprints), record.settings, *record.notes],
        "held_out": record.held_out and record.held_out.confusion.tolist(),
        "robustness": record.robustness and [one.accuracy for one in record.robustness.trials],
    }


@pytest.mark.parametrize("name", json.loads((SAVED / "contents.json").read_text()))
def test_a_saved_model_opens_whole_and_is_saved_whole(name, tmp_path):
    expected = json.loads((SAVED / "contents.json").read_text())[name]
    load(SAVED / f"{name}.model").save(tmp_path / "again.model")
    for path in (SAVED / f"{name}.model", tmp_path / "again.model"):
        found = contents(load(path))
        assert found["pictures"] == pytest.approx(expected["pictures"], abs=2)
        assert found | {"pictures": None} == expected | {"pictures": None}
