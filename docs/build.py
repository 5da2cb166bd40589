"""Write the parts of the docs that come from the program: the reference, and one picture."""

import tempfile
from contextlib import chdir
from pathlib import Path

import click

from shapeclf.cli import main

DOCS = Path(__file__).resolve().parent


def reference() -> str:
    """Every command's help, as one page."""
    top = click.Context(main, info_name="shapeclf", terminal_width=100, **main.context_settings)
    page = (
        "# Commands\n\nEach command's `--help`. [Formats](formats.md) has the files and limits.\n"
    )
    for name in main.list_commands(top):
        command = main.get_command(top, name)
        with click.Context(command, top, name, **command.context_settings) as context:
            page += f"\n## {name}\n\n```text\n{command.get_help(context)}\n```\n"
    return page


def draw_explanation() -> None:
    """Explain one generated shape with the demo's model."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(["demo", "-o", "tour"], standalone_mode=False)
        image, picture = "tour/test/square/0001.png", str(DOCS / "explanation.png")
        main(
            ["explain", "tour/shapes.model", image, "-o", picture, "--force"], standalone_mode=False
        )


if __name__ == "__main__":
    (DOCS / "commands.md").write_text(reference(), encoding="utf-8")
    draw_explanation()
