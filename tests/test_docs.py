"""The manual stays true: its reference is current, its links lead somewhere, its tutorial runs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs.build import reference
from shapeclf import load
from shapeclf.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text(encoding="utf-8") == reference(), "Run make docs."


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_command_has_an_example(name):
    assert f"  shapeclf {name}" in main.get_command(None, name).help


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_tutorial_runs_word_for_word(tmp_path):
    script = "".join(
        re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)
    )
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    run = subprocess.run(
        ["sh", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert run.stdout.count(",unfamiliar,") == 3 and "star, by rule 2" in run.stdout
    assert load(tmp_path / "edited.model").record.held_out.accuracy == 1
    assert all((tmp_path / name).stat().st_size for name in ("why.png", "report.html"))
