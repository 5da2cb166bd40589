import importlib
import sys

import pytest
from numba.core import caching

from shapeclf._util import jit

KERNEL = """
from shapeclf._util.jit import kernel
from shapeclf.parts import (
    other,
    step,
)

@kernel()
def advance(x):
    return x + step.SIZE
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Import a kernel as a new run would; gives its answer, and whether it was compiled."""
    monkeypatch.setattr(jit, "ROOT", tmp_path)
    monkeypatch.setattr("shapeclf.__path__", [str(tmp_path / "shapeclf")])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    (parts := tmp_path / "shapeclf/parts").mkdir(parents=True)
    sources = {"__init__": "", "other": "", "step": "SIZE = 1", "advance": KERNEL}
    for name, source in sources.items():
        (parts / f"{name}.py").write_text(source)

    def run(x=1):
        try:
            jit._source.cache_clear()
            advance = importlib.import_module("shapeclf.parts.advance").advance
            return advance(x), bool(advance.stats.cache_misses)
        finally:
            jit._source.cache_clear()
            jit._source_digest.cache_clear()
            for name in [name for name in sys.modules if name.startswith("shapeclf.parts")]:
                del sys.modules[name]

    return run


def test_a_change_in_another_file_recompiles(start, tmp_path):
    assert [start(), start()] == [(2, True), (2, False)]
    (tmp_path / "shapeclf/parts/step.py").write_text("SIZE = 5")
    assert start() == (6, True)
    assert len(list(tmp_path.rglob("*.nb?"))) == 2


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_damage_costs_one_recompile(start, tmp_path, suffix):
    start()
    [file] = tmp_path.rglob(f"*.{suffix}")
    whole = file.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + bytes(40) + whole[middle + 40 :]):
        file.write_bytes(damaged)
        assert [start(), start()] == [(2, True), (2, False)]


def test_code_for_other_types_is_not_run(start, tmp_path):
    start(1), start(0.5)
    first, second = tmp_path.rglob("*.nbc")
    second.write_bytes(first.read_bytes())
    assert (start(1)[0], start(0.5)[0]) == (2, 1.5)


def test_a_full_disk_costs_only_the_cache(start, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", refuse)
    assert [start(), start()] == [(2, True), (2, True)]
