"""``shapeclf isolate``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shapeclf._util.output import say
from shapeclf.cli import _isolation, _objects
from shapeclf.cli import _options as options

if TYPE_CHECKING:
    from shapeclf.segment.objects import Search


@click.command(context_settings={"show_default": True})
@options.images
@options.output("The folder to write.", required=True, metavar="DIR")
@_isolation.polarity
@_isolation.keep
@click.option("--fill-holes", is_flag=True, help="Fill the holes in shapes.")
@_objects.search
@options.jobs
@options.force
def command(
    images: tuple[str, ...],
    output: Path,
    search: "Search | None",
    jobs: int | None,
    force: bool,
    **settings: Any,
) -> None:
    """Show the shape that is found in each image.

    Writes crops/, masks/, a table of what was found, and a contact sheet of the first 200.
    With --objects, each object of a scene gets a crop: sort them into class folders to train.

    \b
    Examples:
      shapeclf isolate photos -o found
      shapeclf isolate cells -o found --polarity dark --keep main --fill-holes --force
      shapeclf isolate trays -o found --objects --min-size 40 --split
      shapeclf isolate pages -o found --objects --gap 30
      shapeclf isolate masks -o found --objects --labels
    """
    from shapeclf.io.collection import find_images
    from shapeclf.report.isolated import write_isolated
    from shapeclf.report.owned import check_folder
    from shapeclf.segment.isolate import Isolation

    check_folder(output, force, images)
    statuses = write_isolated(find_images(images), Isolation(**settings), search, output, jobs)
    found = f"{statuses['ok']:,} objects"
    if not search:
        found = f"a shape in {statuses['ok']:,} of {statuses.total():,} images"
    say(f"Found {found}; see {output / 'contact-sheet.png'}.")
    if statuses["error"]:
        raise SystemExit(1)
