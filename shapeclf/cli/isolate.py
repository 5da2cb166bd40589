"""``shapeclf isolate``."""

from pathlib import Path
from typing import Any

import click

from shapeclf.cli import _isolation
from shapeclf.cli import _options as options
from shapeclf.errors import ShapeclfError
from shapeclf.output import check_output, say


@click.command(context_settings={"show_default": True})
@options.images
@options.output("The folder to write.", required=True, metavar="DIR")
@_isolation.polarity
@_isolation.keep
@click.option("--fill-holes", is_flag=True, help="Fill the holes in shapes.")
@options.jobs
@options.force
def command(
    images: tuple[str, ...], output: Path, jobs: int | None, force: bool, **settings: Any
) -> None:
    """Show the shape that is found in each image.

    Writes crops/, masks/, a table of what was found, and a contact sheet of the first 200.

    \b
    Examples:
      shapeclf isolate photos -o found
      shapeclf isolate cells -o found --polarity dark --keep main --fill-holes --force
    """
    from shapeclf.images.collection import find_images
    from shapeclf.images.isolate import Isolation
    from shapeclf.report.crops import write_isolated

    check_output(output, force, images, folder=True)
    written = {"crops", "masks", "shapes.csv", "contact-sheet.png"}
    if output.is_dir() and {path.name for path in output.iterdir()} - written:
        raise ShapeclfError(f"{output} holds files that isolate did not write. Name a new folder.")
    statuses = write_isolated(find_images(images), Isolation(**settings), output, jobs)
    say(
        f"Found a shape in {statuses['ok']:,} of {statuses.total():,} images; see {output / 'contact-sheet.png'}."
    )
    if statuses["error"]:
        raise SystemExit(1)
