"""Model files: whatever is done to one, it is refused in a line or it works."""

import copy
import io
import json
import os
import struct
import sys
import zipfile

import numpy as np
import pytest
import safetensors.numpy

import shapeclf
from shapeclf.model import storage
from shapeclf.report.edits import features_section
from shapeclf.report.summary import model_sections
from shapeclf.rules.text import format_name

JSON, ARRAYS = "model.json", "arrays.safetensors"
RING = np.pad(np.pad(np.zeros((20, 20)), 20, constant_values=1), 10)
STRANGE = [None, True, -1, 0, 1, 3, 10**14, 10**30, -0.5, 1e38, 1e300, float("nan"), "", "ring"]
STRANGE += ["holes", "array0", "array3", "\udcff\n", [], [[]], [0, 0], {}, {"kind": "grid"}]


@pytest.fixture(scope="module", params=["rules_model", "template_model"])
def original(request):
    return request.getfixturevalue(request.param)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, contents, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def works(path):
    """False if a file is refused; otherwise use all of it, where only a ShapeclfError may arise."""
    try:
        model = shapeclf.load(path)
    except shapeclf.ShapeclfError as error:
        assert str(error).startswith(str(path)) and str(error).isprintable()
        return False
    model_sections(model), features_section(model, model.classifier)
    for size in {model.size_of(one).total for one in model.sizes}:
        assert model.edit(model.rules(size)).size.total == size
    assert model.edit(f"{format_name(model.classes[0])} otherwise").size.total == 0
    if model.fixed is None:
        return True
    for kind in model.features.kinds:
        for name in kind.templates_behind(model.features.catalogue)[:1]:
            assert kind.picture(name).dtype == np.uint8
    assert np.isfinite(shapeclf.describe(RING, model=model).values).all()
    shape = model.explain(RING).shape
    assert np.isfinite(model.features.compute([shape], list(model.features.catalogue))).all()
    result = model.predict(RING)
    assert result.guess in model.classes
    assert result.confidence is None or 0 < result.confidence < 1
    return True


def test_saving_again_gives_the_same_bytes(original, tmp_path):
    shapeclf.load(original).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == original.read_bytes()
    assert works(write(tmp_path / "deflated", members(original), zipfile.ZIP_DEFLATED))


def test_changed_bytes_never_change_a_model(original, tmp_path):
    data, random, path = original.read_bytes(), np.random.default_rng(0), tmp_path / "changed"
    for trial in range(240):
        changed = bytearray(data)
        place = random.integers(*[(0, len(data)), (0, 60), (-200, 0)][trial % 3])
        changed[place] ^= 1 << random.integers(8)
        path.write_bytes(changed if trial % 4 else data[:place])
        try:
            shapeclf.load(path).save(path)
        except shapeclf.ShapeclfError as error:
            assert str(error).isprintable()
        else:
            assert path.read_bytes() == data


def places(node, route=()):
    """The route to every value; of a list, to its first and last items alone."""
    if isinstance(node, dict | list) and node:
        for key in node if isinstance(node, dict) else sorted({0, len(node) - 1}):
            yield (*route, key)
            yield from places(node[key], (*route, key))


def test_changed_fields_are_refused_or_work(original, tmp_path):
    contents, random, loaded = members(original), np.random.default_rng(1), []
    document = json.loads(contents[JSON])
    routes = list(places(document))
    for _ in range(200):
        changed = node = copy.deepcopy(document)
        *route, key = routes[random.integers(len(routes))]
        for step in route:
            node = node[step]
        if random.random() < 0.15:
            del node[key]
        else:
            node[key] = STRANGE[random.integers(len(STRANGE))]
        loaded.append(works(write(tmp_path / "changed", contents | {JSON: json.dumps(changed)})))
    assert 0.02 < np.mean(loaded) < 0.5


SPOILERS = [
    lambda a: a[1:],
    lambda a: a[:0],
    lambda a: a[None],
    lambda a: a.T,
    lambda a: a[..., :1],
    lambda a: a[:, :1] if a.ndim > 1 else a[::-1],
    lambda a: a.astype(np.float64),
    lambda a: a.astype(np.int8),
    lambda a: a * 0,
    lambda a: -a,
    *(lambda a, value=value: np.full_like(a, value) for value in (np.nan, np.inf, 3e38, 9999, 1)),
]


def test_changed_arrays_are_refused_or_work(original, tmp_path):
    contents, random, loaded = members(original), np.random.default_rng(2), []
    arrays = safetensors.numpy.load(contents[ARRAYS])
    cases = [(name, spoil) for name in sorted(arrays) for spoil in SPOILERS]
    for index in random.permutation(len(cases))[:80]:
        name, spoil = cases[index]
        with np.errstate(all="ignore"):
            try:
                spoilt = np.ascontiguousarray(spoil(arrays[name]))
            except OverflowError:  # The value does not fit this array's integers.
                continue
        packed = safetensors.numpy.save(arrays | {name: spoilt})
        loaded.append(works(write(tmp_path / "changed", contents | {ARRAYS: packed})))
    assert 0.02 < np.mean(loaded) < 0.6


def with_model(contents, **changes):
    document = json.loads(contents[JSON])
    return contents | {JSON: json.dumps(document | {"model": document["model"] | changes})}


def deep_rule(contents):
    classifier = json.loads(contents[JSON])["model"]["classifier"]
    for _ in range(40):
        rule = classifier["rules"]["rules"][0]
        rule["when"] = {"kind": "not", "operand": rule["when"]}
    return with_model(contents, classifier=classifier)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: {"weights.pkl": b""}, "not a shapeclf model (it holds no model.json)"),
        (lambda c: {JSON: c[JSON]}, "it holds no arrays"),
        (lambda c: {JSON: '{"format": "other", "version": 1}'}, "its format is 'other'"),
        (lambda c: {JSON: '{"format": "shapeclf", "version": 99}'}, "Upgrade shapeclf"),
        (lambda c: {JSON: "[" * 200_000}, "nests too deeply"),
        (lambda c: {JSON: "[" + "[]," * 400_000 + "0]"}, "limit of 500,000 values"),
        (lambda c: {JSON: " " * (17 << 20)}, "limit of 16 MB"),
        (lambda c: c | {ARRAYS: struct.pack("<Q", 90 << 20)}, "list of arrays is too long"),
        (lambda c: c | {f"{n:01000}": b"" for n in range(1100)}, "very many files"),
        (deep_rule, "nest more than 32 levels"),
    ],
)
def test_faults_are_named_in_one_line(cli, rules_model, tmp_path, change, message):
    path = write(tmp_path / "bad.model", change(members(rules_model)), zipfile.ZIP_DEFLATED)
    [line] = cli("report", path, status=1).stderr.splitlines()
    assert message in line and "bad.model" in line


def test_other_files_are_named_in_one_line(cli, rules_model, shape_folder, tmp_path):
    packed = write(tmp_path / "packed", members(rules_model), zipfile.ZIP_BZIP2)
    for path in (
        shape_folder,
        shape_folder / "manifest.csv",
        tmp_path / "none",
        os.devnull,
        packed,
    ):
        [line] = cli("report", path, status=1).stderr.splitlines()
        assert str(path) in line


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_bombs_are_refused_under_a_memory_cap(spawn, rules_model, tmp_path):
    honest = io.BytesIO()
    with zipfile.ZipFile(honest, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(JSON, members(rules_model)[JSON])
        archive.writestr(ARRAYS, bytes(257 << 20))
    lying = honest.getvalue().replace(struct.pack("<I", 257 << 20), struct.pack("<I", 1000))
    cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))"
    for data, message in ((honest.getvalue(), "limit of 256 MB"), (lying, "damaged")):
        (tmp_path / "bomb").write_bytes(data)
        process = spawn("report", tmp_path / "bomb", setup=cap)
        [line] = process.communicate()[1].splitlines()
        assert message in line and process.returncode == 1


def test_arrays_count_each_time_they_are_named(rules_model, monkeypatch):
    monkeypatch.setattr(storage, "MAX_USED", len(members(rules_model)[ARRAYS]))
    with pytest.raises(shapeclf.ShapeclfError, match="over all its sizes"):
        shapeclf.load(rules_model)


def test_a_model_past_a_limit_is_not_written(rules_model, tmp_path, monkeypatch):
    model = shapeclf.load(rules_model)
    monkeypatch.setattr(storage, "MAX_VALUES", 100)
    with pytest.raises(shapeclf.ShapeclfError, match="was not written"):
        model.save(tmp_path / "large")
    assert not any(tmp_path.iterdir())
