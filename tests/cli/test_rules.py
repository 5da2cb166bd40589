"""Printing rules, editing them and loading them back."""

import csv
import io
import json
import re

import numpy as np
import pytest

import shapeclf

HOLES = "ring if holes >= 1\ncircle otherwise\n"


@pytest.fixture(scope="module")
def unseen(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("unseen") / "shapes"
    cli("generate", folder, "--count", 4, "--seed", 2, "--jobs", 1)
    return folder


@pytest.fixture
def replace(cli, tmp_path):
    """Load some text into a model; gives the command's result. The new model is `new`."""

    def run(model, text, *options, status=0, encoding="utf-8"):
        (tmp_path / "rules.txt").write_bytes(text.encode(encoding))
        files = ("--replace", tmp_path / "rules.txt", "-o", tmp_path / "new.model", "--force")
        return cli("rules", model, *files, *options, "--jobs", 1, status=status)

    return run


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new.model"


def rows(cli, model, images):
    return list(csv.DictReader(io.StringIO(cli("predict", model, images, "--jobs", 1).stdout)))


def without(text, word):
    return "".join(line for line in text.splitlines(keepends=True) if word not in line)


@pytest.mark.parametrize("name", ["rules_model", "template_model"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_loading_printed_text_gives_the_same_file(cli, replace, new, request, name, encoding):
    model = request.getfixturevalue(name)
    text = "# geprüft\n" + cli("rules", model).stdout
    replace(model, text.replace("\n", "\r\n"), encoding=encoding)
    assert new.read_bytes() == model.read_bytes()


def test_an_edited_model_loads_back_unchanged(cli, replace, new, template_model, unseen, tmp_path):
    text = without(cli("rules", template_model).stdout, "template ring")
    replace(template_model, "ring if holes >= 1\n" + text, "--data", unseen)
    edited = new.rename(tmp_path / "edited.model")
    replace(edited, cli("rules", edited).stdout)
    assert new.read_bytes() == edited.read_bytes()


def test_a_moved_threshold_is_the_one_that_runs(cli, replace, new, rules_model, unseen):
    replace(rules_model, HOLES)
    assert all((r["guess"] == "ring") == ("ring" in r["path"]) for r in rows(cli, new, unseen))
    replace(rules_model, HOLES.replace("1", "2"))
    assert {row["guess"] for row in rows(cli, new, unseen)} == {"circle"}


def test_every_listed_feature_can_be_used(cli, replace, new, rules_model, unseen):
    names = [
        line.split()[0] for line in cli("rules", rules_model, "--features").stdout.splitlines()
    ]
    assert {"holes", "area", "corner60.count", "match.ring"} <= set(names)
    replace(
        rules_model, f"ring if {' and '.join(f'{n} > -999' for n in names[2:])}\ncircle otherwise"
    )
    assert {row["guess"] for row in rows(cli, new, unseen)} == {"ring"}


def test_no_stale_figure_stays(cli, replace, new, rules_model, unseen):
    assert "never answer square, triangle" in replace(rules_model, HOLES).stderr
    report = cli("report", new).stdout
    assert "Not measured" in report and "edited" in report
    assert not re.search(r"\bright|<-|calibrated|rough|Warnings", report)
    assert shapeclf.load(new).record.robustness is None
    assert {row["confidence"] for row in rows(cli, new, unseen)} == {""}


def test_the_limit_on_strangeness_goes_with_the_closest_template(cli, replace, new, template_model):
    assert "strangeness is over" in cli("report", template_model).stdout
    replace(template_model, HOLES)
    report = cli("report", new).stdout
    assert "strangeness is over" not in report and "outside its range" in report


def test_an_edit_that_keeps_the_closest_template_still_declines_strangers(template_model):
    model = shapeclf.load(template_model)
    edited = model.edit("ring if holes >= 1\nclosest template otherwise")
    assert edited.classifier.familiarity.tolerance == model.classifier.familiarity.tolerance
    assert edited.classifier.familiarity.tolerance
    cross = np.pad(np.kron([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.ones((40, 40), int)), 20)
    assert edited.predict(cross).status == "unfamiliar"


def test_data_measure_the_edit(cli, replace, new, rules_model, unseen):
    before = json.loads(cli("evaluate", rules_model, unseen, "--json").stdout)["accuracy"]
    shown = replace(rules_model, HOLES, "--data", unseen).stdout
    assert re.search(rf"before +\d+ +{round(16 * before)} of 16", shown)
    assert re.search(r"after +1 +8 of 16 +50.0%", shown)
    report = cli("report", new).stdout
    assert "4 of 4 right" in report and "4 of 12 right" in report and "8 of 16 right" in report
    assert "were in training" not in report
    confidences = {row["guess"]: float(row["confidence"]) for row in rows(cli, new, unseen)}
    assert confidences["circle"] < 0.5 < confidences["ring"]


def test_training_images_are_not_called_held_out(cli, replace, new, rules_model, shape_folder):
    replace(rules_model, HOLES, "--data", shape_folder)
    report = " ".join(cli("report", new).stdout.split())
    assert "not held out: 80 of them were in training" in report
    assert "held-out answers" not in report


def test_a_dropped_template_is_gone(cli, replace, new, template_model, unseen):
    text = cli("rules", template_model).stdout
    assert "never answer square" in replace(template_model, without(text, "template square")).stderr
    assert "square" not in cli("rules", new).stdout
    for old, row in zip(rows(cli, template_model, unseen), rows(cli, new, unseen), strict=True):
        assert (row["guess"] == old["guess"]) == (old["guess"] != "square")
    assert np.isnan(shapeclf.load(new).classifier.quantiles.of("match.square")).all()


def test_text_that_names_no_template_keeps_them(cli, replace, new, template_model):
    replace(template_model, "ring if holes >= 1\nclosest template otherwise")
    assert shapeclf.load(new).size == (1, shapeclf.load(template_model).size.templates)


def test_sizes_can_be_picked_or_printed(cli, replace, new, rules_model, tmp_path):
    model, picked = shapeclf.load(rules_model), tmp_path / "picked.model"
    assert len(model.sizes) > 1
    for classifier in model.sizes:
        size = model.size_of(classifier).total
        cli("rules", rules_model, "--size", size, "-o", picked, "--force")
        replace(rules_model, cli("rules", rules_model, "--size", size).stdout)
        assert new.read_bytes() == picked.read_bytes()
        result = shapeclf.load(new)
        assert result.classifier.rules == classifier.rules
        assert result.classifier.calibration == classifier.calibration
        assert (result.record.held_out is None) == (size != model.size.total)


def test_a_printed_size_brings_its_own_templates(template_model):
    from msgspec.structs import replace

    model = shapeclf.load(template_model)
    ours = model.classifier
    fewer = ours.templates.without(ours.templates.names[:1])
    other = replace(ours, templates=replace(fewer, rows=-fewer.rows), validation=0.1)
    model = replace(model, sizes=(other, ours))
    edited = model.edit("ring if holes >= 1\n" + model.rules(model.size.total - 1))
    np.testing.assert_array_equal(edited.classifier.templates.rows, -fewer.rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "template ring.1\nring if hols > 1\nring otherwise",
            r"2, column 9: .* Did you mean holes",
        ),
        ("ring otherwise\n template rign.1", r"2, column 11: .* Did you mean ring.1"),
        ("ring otherwise\ntemplate", r'2, column 9: expected "template NAME"'),
        ("ring otherwise\ntemplate a b", r"2, column 12: .* double quotes"),
        ("from size 77\nring otherwise", r"1, column 11: this model has no size 77. Choose from"),
        ("from size big\nring otherwise", r"1, column 11: expected a size"),
        ("closest template otherwise\ntemplates:", r"1, column 1: .* put back"),
        ("ring if match.ring > 5\nring otherwise\ntemplate circle.1", r"1, column 9: .* ring.1"),
        ("PK\0\0", "not plain text"),
    ],
)
def test_mistakes_are_placed(replace, new, template_model, text, message):
    assert re.search(message, replace(template_model, text, status=1).stderr)
    assert not new.exists()


def test_garbled_text_is_refused_or_runs(template_model):
    model, random = shapeclf.load(template_model), np.random.default_rng(0)
    words = re.findall(r"\S+|\n", f"ring if holes >= 1\n{model.rules(model.size.total)}")
    loaded = 0
    for _ in range(400):
        garbled = list(words)
        garbled[random.integers(len(words))] = random.choice([*words, *[""] * 20, '"', '""'])
        try:
            edited = model.edit(" ".join(garbled))
        except shapeclf.ShapeclfError as error:
            assert re.match(r"rules, line \d+, column \d+: ", str(error))
        else:
            assert edited.edit(edited.rules()) is edited
            loaded += 1
    assert 50 < loaded < 350


def test_inputs_are_never_overwritten(cli, rules_model, tmp_path):
    cli("rules", rules_model, "-o", text := tmp_path / "rules.txt")
    assert text.read_text() == cli("rules", rules_model).stdout
    for target in (rules_model, text):
        result = cli("rules", rules_model, "--replace", text, "-o", target, "--force", status=1)
        assert "overwrite input" in result.stderr
    assert "Nothing was saved" in cli("rules", rules_model, "--replace", text).stderr


def test_a_table_model_with_awkward_names_knows_its_rows(cli, replace, new, tmp_path):
    table, model = tmp_path / "table.csv", tmp_path / "table.model"
    lines = [
        f"{'template' if n % 2 else 'from size'},{n % 2 * 50 + n},{n * 7 % 5}" for n in range(20)
    ]
    table.write_text("\n".join(["label,wing span,templates:", *lines]))
    cli("evolve-rules", table, "-o", model, "--effort", 0.1, "--jobs", 1)
    replace(model, cli("rules", model).stdout)
    assert new.read_bytes() == model.read_bytes()
    replace(model, '"template" if "templates:" > 2\n"from size" otherwise')
    assert json.loads(cli("evaluate", new, table, "--json").stdout)["in_training"] == 20
