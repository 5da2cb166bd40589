"""Write the parts of the docs that come from the program: the reference, and the README's pictures.

The pictures need the development tools, and Chromium on PATH.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import click
from PIL import Image

from shapeclf.cli import main
from shapeclf.synth.parts import write_parts

DOCS = Path(__file__).resolve().parent
WIDTH = 1000  # Of a picture, at most.
OPTION = re.compile(r"^  (-.*?)(?: {2,}|\n {3,})(.*(?:\n {3,}.*)*)\n", re.MULTILINE)


def reference() -> str:
    """Every command's help as one page, on which no option is described twice."""
    top = click.Context(main, info_name="shapeclf", terminal_width=100, **main.context_settings)
    page = "# Commands\n\nEach command's `--help`, with shared options described once.\n"
    first_in: dict[tuple[str, ...], str] = {}

    def once(option: re.Match) -> str:
        first = first_in.setdefault(tuple(option[0].replace("-\n", "-").split()), name)
        if first == name:
            return option[0]
        if option[1] in ("-h, --help", "-j, --jobs N", "--seed N", "--force"):
            return "" if "--help" in option[1] else f"  {option[1]}\n"
        return f"{option[0][: option.start(2) - option.start()]}As for {first}.\n"

    for name in main.list_commands(top):
        command = main.get_command(top, name)
        with click.Context(command, top, name, **command.context_settings) as context:
            text, heading, options = command.get_help(context).partition("\nOptions:\n")
        page += f"\n## {name}\n\n```text\n{text}{heading}{OPTION.sub(once, options + chr(10))}```\n"
    return page


def run(line: str) -> None:
    main(line.split(), standalone_mode=False)


def keep(name: str) -> None:
    """Copy a picture into the docs, made small."""
    with Image.open(name) as picture:
        picture.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
        few = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
    few.save(DOCS / name, optimize=True)


def draw_classify() -> None:
    """Explain one generated shape with the demo's model."""
    run("demo -o tour")
    run("explain tour/shapes.model tour/test/square/0001.png -o classify.png")
    keep("classify.png")


def draw_inspect() -> None:
    """Show a broken tooth to a model of good sprockets."""
    write_parts(Path("good"), "sprocket", "good", count=50, seed=0)
    [faulty] = write_parts(Path("faulty"), "sprocket", "broken-tooth", count=1, seed=1)
    run("evolve-rules good -o sprockets.model")
    run(f"explain sprockets.model {faulty} -o inspect.png")
    keep("inspect.png")


def draw_review() -> None:
    """Photograph the page that opens on shapes without labels."""
    from playwright.sync_api import sync_playwright

    run("generate pile --shapes hexagon,ring,star,triangle --count 30 --scale 0.6,1 --noise 8")
    command = [Path(sys.executable).with_name("shapeclf"), "review", "pile", "--fresh"]
    with subprocess.Popen([*command, "--no-browser"], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(filter(None, (re.search(r"http://[\d.:]+", s) for s in server.stderr)))
            with sync_playwright() as driver:
                browser = driver.chromium.launch(
                    executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
                )
                tab = browser.new_page(viewport={"width": 1200, "height": 520})
                tab.goto(address[0])
                tab.wait_for_selector(".tile[aria-selected=true]", timeout=90_000)
                tab.wait_for_timeout(3000)  # For the thumbnails.
                tab.screenshot(path="review.png")
        finally:
            server.terminate()
    keep("review.png")


if __name__ == "__main__":
    (DOCS / "commands.md").write_text(reference(), encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        draw_classify()
        draw_inspect()
        draw_review()
