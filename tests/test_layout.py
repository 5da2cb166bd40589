"""The package's imports point one way, and heavy libraries stay where they belong."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "shapeclf"
ORDER = [
    *("errors", "_util", "io", "synth", "segment", "morphology", "features", "rules", "nn"),
    *("model", "train", "report", "api", "estimator", "cli", "__init__"),
]
HOMES = {"torch": "nn/", "triton": "nn/", "deap": "rules/evolve.py", "matplotlib": "report/"}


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


def test_libraries_stay_in_their_homes():
    strays = {(p, name[0]) for p, name in imports() if not p.startswith(HOMES.get(name[0], ""))}
    assert strays == {("model/network.py", "torch")}  # For an annotation alone.


@pytest.mark.parametrize("command", ["--help", "describe", "predict"])
def test_quick_commands_load_no_heavy_library(spawn, command, shape_folder, template_model):
    heavy = {"sklearn", "skimage", "matplotlib", "deap", "torch", "scipy.linalg"}
    heavy |= {"numpy"} if command == "--help" else set()
    setup = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    arguments = {"describe": [shape_folder / "ring"], "predict": [template_model, shape_folder]}
    process = spawn(command, *arguments.get(command, []), setup=setup)
    loaded = process.communicate()[0].splitlines()[-1].split()
    assert process.returncode == 0 and "click" in loaded and not heavy.intersection(loaded)
