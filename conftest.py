"""Leave out the doctests of modules that need an optional package which is not installed."""

from importlib.util import find_spec

NEEDS = {
    "torch": [
        "shapeclf/nn",
        "tests/naive/layers.py",
        "shapeclf/train/learners.py",
        "shapeclf/train/train_hmt.py",
    ],
    "triton": ["shapeclf/nn/backends/cuda.py"],
}
collect_ignore = [path for name, paths in NEEDS.items() if not find_spec(name) for path in paths]
