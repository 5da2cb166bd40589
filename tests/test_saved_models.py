"""Models saved in each format version keep their features and their answers.

Between them, the files in ``saved/`` hold every kind of feature. They were trained on generated
shapes. Never refresh their expectations: add a migration, and new files for the new version.
"""

import json
from pathlib import Path

import pytest

from shapeclf import load
from shapeclf.images.collection import find_images
from shapeclf.images.isolate import read_shape

SAVED = Path(__file__).with_name("saved")


def answers(model):
    """Every feature that a model can compute, and its word, on each of the saved images."""
    found, names = {}, list(model.features.catalogue)
    for item in find_images(SAVED / "images"):
        values = model.features.compute([read_shape(item, model.features.isolation)], names)[0]
        word = model.predict(item.source)
        found[Path(item.path).name] = {
            "word": [word.guess, word.status, word.rule],
            "confidence": word.confidence,
            "features": {name: float(f"{v:.5g}") for name, v in zip(names, values, strict=True)},
        }
    return found


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.model")), ids=lambda path: path.stem)
def test_a_saved_model_keeps_its_answers(cli, path):
    if "network" in path.stem:
        pytest.importorskip("torch")
    expected, found = json.loads(path.with_suffix(".json").read_text()), answers(load(path))
    assert found.keys() == expected.keys()
    for image, old in expected.items():
        assert found[image]["word"] == old["word"]
        assert found[image]["confidence"] == pytest.approx(old["confidence"], abs=0.01)
        for name, value in old["features"].items():
            # Releases of OpenCV round a warp differently, which moves scores by a few points.
            room = (
                3
                if name.startswith(("match.", "part.", "element.")) or "anywhere" in name
                else 0.005
            )
            assert found[image]["features"][name] == pytest.approx(value, rel=0.01, abs=room), name
    assert "Held-out accuracy" in cli("report", path).stdout
