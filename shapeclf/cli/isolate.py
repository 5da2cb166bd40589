"""``shapeclf isolate``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shapeclf._util.output import say
from shapeclf.cli import _help, _isolation, _objects
from shapeclf.cli import _options as options

if TYPE_CHECKING:
    from shapeclf.segment.objects import Search


@click.command(
    cls=_help.Grouped,
    headings={
        "Finding the object": _help.FINDING,
        "Scenes": _help.SCENES,
        "Running": _help.RUNNING,
    },
    context_settings={"show_default": True},
)
@options.images
@options.output("The folder to write.", required=True, metavar="DIR")
@_isolation.polarity
@_isolation.keep
@click.option("--fill-holes", is_flag=True, help="Fill the holes in shapes.")
@_isolation.masks
@_isolation.roi
@_isolation.background
@options.channel
@_objects.search
@options.seed
@options.jobs
@options.force
def command(
    images: tuple[str, ...],
    output: Path,
    masks: str | None,
    roi: tuple[int, int, int, int] | None,
    background: str | None,
    channel: int | None,
    search: "Search | None",
    seed: int,
    jobs: int | None,
    force: bool,
    **settings: Any,
) -> None:
    """Show the shape that is found in each image.

    Learns from the images what objects look like, as evolve-rules does, and prints that. Writes
    crops/, masks/, a table of what was found, and a contact sheet of 200, the doubtful first.
    With --objects, each object of a scene gets a crop: sort them into class folders to train.

    \b
    Examples:
      shapeclf isolate photos -o found
      shapeclf isolate cells -o found --polarity dark --keep main --fill-holes --force
      shapeclf isolate cells -o found --masks drawn --seed 1 --channel 2
      shapeclf isolate belt -o found --roi 100,50,640,480 --background empty.png
      shapeclf isolate trays -o found --objects --min-size 40 --split
      shapeclf isolate pages -o found --objects --gap 30
      shapeclf isolate masks -o found --objects --labels
    """
    from shapeclf.io.collection import find_images
    from shapeclf.io.items import on_channel
    from shapeclf.io.owned import check_folder
    from shapeclf.report.isolated import write_isolated
    from shapeclf.segment.camera import Camera
    from shapeclf.segment.learn import learn_isolation
    from shapeclf.segment.settings import Isolation

    if search:
        options.refuse_given(["masks"], "--objects")
    check_folder(output, force, [*images, *filter(None, [masks, background])])
    items = list(on_channel(find_images(images, scenes=bool(search)), channel))
    isolation = Isolation(**settings, camera=Camera.of(roi, background, channel))
    if not search:
        isolation = learn_isolation(items, isolation, masks, seed, jobs)
    statuses = write_isolated(items, isolation, search, output, jobs)
    found = f"{statuses['ok']:,} objects"
    if not search:
        for line in isolation.describe():
            say(line)
        found = f"a shape in {statuses['ok']:,} of {statuses.total():,} images"
    say(f"Found {found}; see {output / 'contact-sheet.png'}.")
    if statuses["error"]:
        raise SystemExit(1)
