"""The manual stays true: its reference is current, its links lead somewhere, its steps run."""

import csv
import os
import re
import subprocess
import sys
from itertools import chain
from pathlib import Path

import click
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


@pytest.mark.parametrize("name", main.list_commands(None))
def test_help_lists_each_option_once_and_the_common_ones_first(name):
    command = main.get_command(None, name)
    with click.Context(command, **command.context_settings) as context:
        common, *groups = command.get_help(context).split("\nOptions:\n")[1].split("\n\n")
    listed = [re.findall(r"(?m)^  (?:-\w, )?(\S+)", part) for part in (common, *groups)]
    flags = [one.opts[-1] for one in command.params if isinstance(one, click.Option)]
    assert sorted(chain(*listed)) == sorted([*flags, "--help"])
    assert len(listed[0]) <= 8 and len(groups) == len(getattr(command, "headings", ()))


def follow(page, folder):
    """Run a page's shell blocks word for word, and give what they print."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    run = subprocess.run(
        ["sh", "-ec", "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_classify_runs_word_for_word(tmp_path):
    printed = follow("classify.md", tmp_path)
    assert printed.count(",unfamiliar,") == 3 and "star, by rule 2" in printed
    assert load(tmp_path / "edited.model").record.held_out.accuracy == 1
    assert all((tmp_path / name).stat().st_size for name in ("why.png", "report.html"))


def test_inspect_runs_word_for_word(tmp_path):
    follow("inspect.md", tmp_path)
    with open(tmp_path / "answers.csv", encoding="utf-8", newline="") as file:
        guesses = [row["guess"] for row in csv.DictReader(file)]
    assert guesses == ["defective"] * 10 + ["good"] * 5
