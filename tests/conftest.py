"""Fixtures for every test."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from shapeclf.cli import main


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process and check its exit status; gives Click's result."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def spawn():
    """Start a command as a process of its own, with its output in pipes unless told otherwise."""
    started = []

    def start(*arguments, setup="pass", **settings):
        # A suite that was started in the background would hand down an ignored Ctrl-C.
        hear = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        code = f"{hear}; {setup}; from shapeclf.cli import main; main(prog_name='shapeclf')"
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **settings}
        command = [sys.executable, "-c", code, *map(str, arguments)]
        started.append(subprocess.Popen(command, **settings))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def shape_folder(tmp_path_factory, cli):
    """Twenty each of triangles, squares, circles and rings, in class folders. Do not change it."""
    folder = tmp_path_factory.mktemp("generated") / "shapes"
    cli("generate", folder, "--count", 20, "--seed", 1, "--jobs", 1)
    return folder


@pytest.fixture(scope="session")
def rules_model(tmp_path_factory, cli, shape_folder):
    """A model file with a few conditions, trained on `shape_folder`."""
    path = tmp_path_factory.mktemp("models") / "rules.model"
    cli("evolve-rules", shape_folder, "-o", path, "--effort", 0.3, "--jobs", 1)
    return path


@pytest.fixture(scope="session")
def template_model(tmp_path_factory, cli, shape_folder):
    """A model file that asks only for the closest template, trained on `shape_folder`."""
    path = tmp_path_factory.mktemp("models") / "templates.model"
    options = ("--features", "templates", "--max-conditions", 0, "--jobs", 1)
    cli("evolve-rules", shape_folder, "-o", path, *options)
    return path
