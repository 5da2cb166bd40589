"""A learned kind takes one class and one registration."""

from pathlib import Path

import numpy as np
import pytest

import shapeclf
from shapeclf.features.base import Feature, Invariances, Mark, match_name
from shapeclf.features.kinds import KINDS, register
from shapeclf.features.learning import LearnedKind

SAVED = Path(__file__).parents[1] / "saved"


def thumbnails(shapes):
    return np.array([shape.canvas(12, 1) for shape in shapes], np.float32)


class Averages(LearnedKind, tag="averages", frozen=True):
    """The nearest centroid, on tiny pictures."""

    classes: tuple[str, ...]
    means: np.ndarray

    encoder = staticmethod(thumbnails)
    invariances = Invariances(rotation=0, mirroring=False)

    @classmethod
    def fit(cls, examples, count):
        small, labels = examples.encode(thumbnails), range(len(examples.classes))
        return cls(
            examples.classes, np.array([small[examples.labels == n].mean(0) for n in labels])
        )

    def features(self):
        return [
            Feature(match_name(label), f"likeness to the mean {label}") for label in self.classes
        ]

    def measure(self, encoded, names):
        means = self.means[[self.classes.index(name.removeprefix("match.")) for name in names]]
        return 100 - np.abs(encoded[:, None] - means).mean(axis=(2, 3))

    def templates_behind(self, names):
        return [label for label in self.classes if match_name(label) in names]

    def picture(self, template):
        return np.dstack([self.means[self.classes.index(template)].astype(np.uint8)] * 3)

    def evidence(self, shape, name):
        return [Mark([shape.to_image(shape.hull)], "guide")]


@pytest.fixture
def registered():
    yield register(Averages)
    del KINDS["averages"]


def test_it_trains_saves_loads_explains_and_reports(cli, registered, shape_folder, tmp_path):
    model, ring = tmp_path / "toy.model", shape_folder / "ring/0000.png"
    options = ("--features", "averages", "--max-conditions", 0, "-j", 1)
    report = cli("evolve-rules", shape_folder, "-o", model, *options).stdout
    assert "size 4: 0 conditions, 4 templates" in report
    assert "Rotation matters, mirroring matters" in report
    assert cli("report", model).stdout == report

    loaded = shapeclf.load(model)
    assert loaded.record.held_out.accuracy > 0.9 and loaded.predict(ring).guess == "ring"
    assert "template ring" in cli("explain", model, ring, "-o", tmp_path / "why.png").stdout
    why = loaded.explain(ring)
    assert sum(place.points for place in why.evidence) == pytest.approx(why.lead.points)
    cli("report", model, shape_folder, "--html", tmp_path / "page.html", "-j", 1)
    assert "Template triangle" in (tmp_path / "page.html").read_text()
    assert loaded.edit("ring if match.ring > 90\ncircle otherwise").size.total == 2


def test_a_kind_that_is_not_registered_is_named(cli, registered, shape_folder, tmp_path):
    shapeclf.ShapeClassifier(features="averages", effort=0.05).fit(shape_folder).save(
        tmp_path / "m"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(KINDS, "averages")
        assert "no kind of feature 'averages'" in cli("report", tmp_path / "m", status=1).stderr


@pytest.mark.parametrize(
    ("rules", "lines"),
    [
        ("ring if holes >= 1", ["Rotation is ignored, mirroring is ignored"]),
        ("ring if part.ring.1 > 90", ["Rotation is ignored, mirroring is ignored"]),
        ("ring if cell5 > 9", ["Rotation matters, mirroring matters"]),
        (
            "ring if cell5 > 9 and holes > 0",
            ["For grid: Rotation matters", "For measures: Rotation is"],
        ),
    ],
)
def test_the_line_on_rotation_comes_from_the_kinds_in_use(cli, tmp_path, rules, lines):
    shapeclf.load(SAVED / "v1-rules.model").edit(f"{rules}\nstar otherwise").save(tmp_path / "m")
    report = cli("report", tmp_path / "m").stdout
    assert report.count("Rotation") == len(lines) and all(line in report for line in lines)
