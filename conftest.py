"""Leave out what needs an optional package that is not installed, and mark the quick tests."""

from importlib.util import find_spec

NEEDS = {
    "torch": [
        "shapeclf/nn",
        "tests/naive/layers.py",
        "shapeclf/train/hmt.py",
    ],
    "triton": ["shapeclf/nn/backends/cuda.py"],
    "starlette": ["shapeclf/web", "tests/web"],
}
collect_ignore = [path for name, paths in NEEDS.items() if not find_spec(name) for path in paths]


SLOW_FIXTURES = {"cli", "spawn"}
SLOW_PLACES = (
    "/nn/",
    "_docs.py",
    "_python.py",
    "_parallel.py",
    "_grid.py",
    "_storage.py",
    "_page.py",
    "_evidence.py",
    "_markings.py",
    "_in_another_process",
)


def pytest_collection_modifyitems(items):
    """Mark as ``quick`` each test that runs no command, starts no process and needs no torch."""
    for item in items:
        is_slow = SLOW_FIXTURES.intersection(item.fixturenames)
        if not is_slow and not any(place in item.nodeid for place in SLOW_PLACES):
            item.add_marker("quick")
