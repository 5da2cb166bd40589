"""The package's imports point one way, and heavy libraries stay where they belong."""

import ast
import re
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "shapeclf"
ORDER = [
    *("errors", "_util", "io", "synth", "segment", "morphology", "features", "rules", "nn"),
    *("model", "train", "report", "web", "api", "estimator", "cli", "__init__"),
]
HOMES = {"torch": "nn/", "triton": "nn/", "deap": "rules/evolve.py", "matplotlib": "report/"}
HOMES |= dict.fromkeys(("starlette", "uvicorn", "filelock"), "web/")


def imports():
    """Each module's place in the package, with every name it imports, however late."""
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield path.relative_to(PACKAGE).as_posix(), (prefix + alias.name).split(".")


def test_imports_point_only_up_the_order():
    wrong = [
        f"{place} imports {'.'.join(name)}"
        for place, name in imports()
        if name[0] == "shapeclf"
        and ORDER.index(name[1]) > ORDER.index(place.split("/")[0].removesuffix(".py"))
    ]
    assert not wrong, "\n".join(wrong)


def test_no_files_import_each_other_in_a_circle():
    def file_of(name):
        routes = ("/".join(name[1:stop]) for stop in range(len(name), 0, -1))
        files = (f"{r}{end}".lstrip("/") for r in routes for end in (".py", "/__init__.py"))
        return next(file for file in files if (PACKAGE / file).is_file())

    sorter = TopologicalSorter()
    for place, name in imports():
        if name[0] == "shapeclf":
            sorter.add(place, file_of(name))
    assert "train/fit.py" in sorter.static_order()  # Which raises CycleError, naming the files.


def test_dependencies_are_declared_if_and_only_if_used():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][name] for name in ("torch", "heic", "dask", "web")]
    declared = {re.match(r"[\w-]+", line)[0] for line in chain(project["dependencies"], *extras)}
    modules = {name[0] for _, name in imports()} - sys.stdlib_module_names - {"shapeclf"}
    owners = packages_distributions()
    used = {owners.get(name, [name])[0].lower().replace("_", "-") for name in modules}
    # Dask's extra brings distributed, and torch brings triton.
    assert used - {"distributed", "triton"} == declared - {"dask"}


def test_libraries_stay_in_their_homes():
    strays = {(p, name[0]) for p, name in imports() if not p.startswith(HOMES.get(name[0], ""))}
    assert strays == {("model/network.py", "torch")}  # For an annotation alone.


@pytest.mark.parametrize("command", ["--help", "describe", "predict"])
def test_quick_commands_load_no_heavy_library(spawn, command, shape_folder, template_model):
    heavy = {"sklearn", "skimage", "matplotlib", "deap", "torch", "starlette"}
    heavy |= {
        "shapeclf.morphology.simd",
        *["shapeclf.features.matching.simd"] * (command != "describe"),
    }
    heavy |= {"numpy"} if command == "--help" else set()
    setup = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    arguments = {"describe": [shape_folder / "ring"], "predict": [template_model, shape_folder]}
    process = spawn(command, *arguments.get(command, []), setup=setup)
    loaded = process.communicate()[0].splitlines()[-1].split()
    assert process.returncode == 0 and "click" in loaded and not heavy.intersection(loaded)
