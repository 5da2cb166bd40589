"""The Python interface: the estimator, models and describe."""

import csv
import io
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import shapeclf
from shapeclf import ShapeClassifier, ShapeclfError

QUICK = {"features": "templates", "max_conditions": 0}
BLANK = np.zeros((40, 40), np.uint8)


@pytest.fixture(scope="module")
def paths(shape_folder):
    return sorted(shape_folder.glob("*/*.png"))


@pytest.fixture(scope="module")
def labels(paths):
    return np.array([path.parent.name for path in paths])


@pytest.fixture(scope="module")
def images(paths):
    return np.array([np.asarray(Image.open(path)) for path in paths])


@pytest.fixture(scope="module")
def fitted(images, labels):
    """Its labels are numbers, which sort differently as text."""
    return ShapeClassifier(**QUICK).fit(images[::4], np.unique_inverse(labels)[1][::4] * 5)


def table(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_importing_loads_nothing_until_asked():
    code = (
        "import sys, shapeclf; assert 'numpy' not in sys.modules;"
        "shapeclf.load, shapeclf.describe; assert not {'sklearn', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(hasattr(shapeclf, name) for name in shapeclf.__all__)
    assert not hasattr(shapeclf, "Shapeclassifier")


def test_the_same_file_as_the_command(template_model, images, labels, tmp_path):
    ShapeClassifier(**QUICK, measure=True).fit(images, labels).save(tmp_path / "own.model")
    assert (tmp_path / "own.model").read_bytes() == template_model.read_bytes()


def test_the_same_rules_without_measuring(cli, rules_model, shape_folder):
    classifier = ShapeClassifier(effort=0.3).fit(shape_folder)
    assert classifier.rules_ == cli("rules", rules_model).stdout
    assert classifier.model_.record.held_out is None


def test_labels_and_chances_agree(fitted, images, labels):
    answers, chances = fitted.predict(images), fitted.predict_proba(images)
    assert fitted.classes_.tolist() == [0, 5, 10, 15]
    assert np.mean(answers == np.unique_inverse(labels)[1] * 5) > 0.9
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    predictions = fitted.model_.predict_many(images)
    assert answers.tolist() == [int(one.guess) for one in predictions]
    assert chances.max(axis=1).tolist() == [one.confidence for one in predictions]


@pytest.mark.parametrize("name", ["rules_model", "template_model"])
def test_the_guess_leads_at_any_confidence(request, name, images):
    from dataclasses import replace

    from shapeclf.model.probabilities import predict_proba

    model = shapeclf.load(request.getfixturevalue(name))
    for prediction in model.predict_many(images[::20]):
        for confidence in (0.001, 0.25, 0.26, 0.4, 0.5, 0.999):
            row = predict_proba(model, replace(prediction, confidence=confidence))
            assert model.classes[row.argmax()] == prediction.guess
            assert row.min() >= 0 and row.sum() == pytest.approx(1)
            assert row.max() == pytest.approx(max(confidence, 0.25), abs=1e-5)


def test_every_form_of_input_gets_the_same_answer(fitted, images, paths):
    some, files = images[::10], paths[::10]
    forms = [
        files,
        np.array(list(map(str, files)))[:, None],
        some > 127,
        some / 255,
        some.astype(np.int64),
        some.astype(np.uint16) * 257,
        np.stack([some] * 3, axis=-1),
        [np.pad(image, 3 * n, "edge") for n, image in enumerate(some)],
        [files[0], Image.fromarray(some[1]), *some[2:]],
        iter(some),
    ]
    for form in forms:
        assert fitted.predict(form).tolist() == fitted.predict(some).tolist()
    assert fitted.predict(some[::-1]).tolist() == fitted.predict(some).tolist()[::-1]


def test_blank_and_unreadable_images_are_never_silent(fitted, tmp_path):
    with pytest.warns(UserWarning, match="No shape stands out in 1 of"):
        assert fitted.predict_proba([BLANK]).tolist() == [[0.25] * 4]
    with pytest.raises(ShapeclfError, match=r"missing\.png"):
        fitted.predict([tmp_path / "missing.png"])
    statuses = [one.status for one in fitted.model_.predict_many([BLANK, tmp_path / "no.png"])]
    assert statuses == ["blank", "error"]


def test_works_in_scikit_learn(images, labels):
    X, y = images[::5], labels[::5]
    pipeline = make_pipeline(FunctionTransformer(np.invert), ShapeClassifier(**QUICK))
    assert cross_val_score(pipeline, X, y, cv=2, error_score="raise").mean() > 0.8
    search = GridSearchCV(
        ShapeClassifier(features=["measures"], effort=0.05),
        {"max_size": np.array([1, 4])},
        cv=2,
        scoring="neg_log_loss",
        error_score="raise",
    )
    assert search.fit(list(X), y, groups=None).best_params_ == {"max_size": 4}


def test_clones_pickles_and_saves(fitted, images, tmp_path):
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(images[:1])
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(
        copy.predict_proba(images[::9]), fitted.predict_proba(images[::9])
    )
    copy.save(tmp_path / "copy.model")
    assert shapeclf.load(tmp_path / "copy.model").rules() == fitted.rules_


def test_groups_stay_together(images, labels):
    classifier = ShapeClassifier(**QUICK).fit(images[::7], labels[::7], groups=labels[::7])
    assert classifier.model_.classifier.validation == 0  # No class is on both sides of a split.


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({}, np.zeros((2, 784)), [0, 1], "reshape"),
        ({}, [BLANK] * 3, [0, 1], "3 images and 2 labels"),
        ({}, [BLANK] * 2, None, "y is missing"),
        ({}, [BLANK] * 2, [1, 1], "one class"),
        ({}, [BLANK] * 2, [0.5, 0.7], "continuous"),
        ({"polarity": "light"}, [BLANK] * 2, [0, 1], "polarity"),
        ({"features": "corner"}, [BLANK] * 2, [0, 1], "Choose from"),
    ],
)
def test_wrong_use_is_explained(settings, X, y, message):
    with pytest.raises(ValueError, match=message):
        ShapeClassifier(**settings).fit(X, y)


def test_the_notebook_display_keeps_names_as_text(images):
    classifier = ShapeClassifier(**QUICK)
    assert "ShapeClassifier" in classifier._repr_mimebundle_()["text/html"]
    html = classifier.fit(images[17:23], ["<i>"] * 3 + ["b"] * 3)._repr_mimebundle_()["text/html"]
    assert "<i>" not in html and "&lt;i&gt;" in html and "closest template" in html
    assert html.count("<img") == classifier.model_.size.templates


def test_a_model_answers_as_the_command_does(cli, template_model, shape_folder, images):
    model = shapeclf.load(template_model)
    expected = table(cli("predict", template_model, shape_folder, "--jobs", 1))
    with threadpool_limits(4):
        for predictions in (model.predict_many(shape_folder), map(model.predict, images)):
            assert [(one.status, one.guess, one.confidence) for one in predictions] == [
                (row["status"], row["guess"], float(row["confidence"])) for row in expected
            ]
    assert model.explain(images[0]).result.confidence == float(expected[0]["confidence"])


def test_objects_of_an_array(rules_model, images, labels):
    found = shapeclf.load(rules_model).objects(np.hstack(images[::20]))
    assert [one.guess for one in sorted(found, key=lambda one: one.x)] == labels[::20].tolist()


def test_explain_names_the_users_label(fitted, images):
    assert fitted.explain(images[-1]).guess == "15"


@pytest.mark.parametrize("settings", [{}, {"grid": 2}, {"features": "measures,size"}])
def test_describe_gives_the_commands_table(cli, paths, images, settings):
    options = [word for name, value in settings.items() for word in (f"--{name}", value)]
    rows = table(cli("describe", *paths[::30], *options, "--jobs", 1))
    described = shapeclf.describe(images[::30], **settings)
    assert described.names == tuple(rows[0])[2:]
    expected = np.float32([list(row.values())[2:] for row in rows])
    np.testing.assert_array_equal(np.asarray(described), expected)


def test_describe_takes_a_model_and_names_faults(rules_model, images):
    model = shapeclf.load(rules_model)
    described = shapeclf.describe([images[0], BLANK], model=model)
    np.testing.assert_array_equal(described.values[0], model.predict(images[0]).values)
    assert np.isnan(described.values[1]).all() and "image 1 is blank" in described.faults[1]


def test_the_guide_runs(cli, tmp_path, monkeypatch):
    guide = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    cli("generate", "shapes", "--count", 6, "--jobs", 1)
    names = {}
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", guide)), names)
    assert names["result"].guess == "ring" and (tmp_path / "edited.model").exists()
