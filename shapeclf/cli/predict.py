"""``shapeclf predict``."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from shapeclf.cli import _help, _objects
from shapeclf.cli import _options as options

if TYPE_CHECKING:
    from shapeclf.segment.objects import Search

DECLINED = 3  # The exit status under --strict.
PATH = click.Path(path_type=Path, readable=False)


@click.command(
    cls=_help.Grouped,
    headings={
        "Scenes": f"{_help.SCENES} --overlay --counts",
        "Another camera": "--pixel-size --channel",
        "Running": _help.RUNNING,
    },
)
@click.argument("model_file", metavar="MODEL", type=click.Path(readable=False))
@options.images
@options.output(metavar="FILE")
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    help="Decline answers under this confidence.  [default: the model's]",
)
@click.option(
    "--decline-rate",
    type=float,
    metavar="SHARE",
    help="The share of familiar images that may be declined as unfamiliar, from 0 to 0.5.  "
    "[default: the model's]",
)
@click.option(
    "--pixel-size",
    metavar="LENGTH",
    help="The width of this camera's pixels, such as 0.05mm, for a model that was trained with "
    "one.  [default: the model's, at its own resolution alone]",
)
@options.channel
@click.option("--strict", is_flag=True, help="Exit with status 3 if any answer is declined.")
@click.option("--crops", type=PATH, metavar="DIR", help="Sort crops into a folder for each guess.")
@_objects.search
@click.option(
    "--overlay",
    type=PATH,
    help="Draw the labelled objects: in a folder, or for one scene in a .png or .jpg file.",
)
@click.option("--counts", type=PATH, metavar="FILE", help="Write each scene's counts by class.")
@options.jobs
@options.scheduler
@options.force
def command(
    model_file: str,
    images: tuple[str, ...],
    min_confidence: float | None,
    decline_rate: float | None,
    pixel_size: str | None,
    channel: int | None,
    strict: bool,
    search: "Search | None",
    jobs: int | None,
    scheduler: str | None,
    force: bool,
    **paths: Path | None,
) -> None:
    """Classify images, with a row of CSV for each, or for each object in them.

    IMAGES are files, folders, IDX files, tables of paths, or tables of the model's features.
    A prediction is given only when the status is ok; guess is the rules' answer regardless.
    With - for IMAGES, each path on standard input is answered at once with a line of JSON.

    \b
    Examples:
      shapeclf predict parts.model new-photos -o answers.csv --crops sorted
      shapeclf predict parts.model one.jpg two.jpg --min-confidence 0.9 --strict
      shapeclf predict leaves.model new-leaves --decline-rate 0.01
      shapeclf predict nuts.model other-camera --pixel-size 0.04mm
      shapeclf predict cells.model stacks --channel 2
      shapeclf predict parts.model tray.jpg --objects --min-size 40 --split --overlay seen.png
      shapeclf predict cells.model masks --objects --labels --counts counts.csv
      shapeclf predict pen.model page.png --objects --gap 30
      ls inbox/*.jpg | shapeclf predict parts.model -
      shapeclf predict parts.model /shared/scans -o answers.csv --scheduler tcp://localhost:8786
    """
    from shapeclf.model.scale import with_pixel_size
    from shapeclf.model.storage import load
    from shapeclf.report.predictions import Destinations, answer_lines, write_predictions

    outputs = Destinations(**paths)
    if not search and (outputs.overlay or outputs.counts):
        raise click.UsageError("--overlay and --counts need --objects.")
    if "-" in images and (len(images) > 1 or scheduler or any(outputs)):
        raise click.UsageError(
            "With -, answers go to standard output alone. Leave out other images, -o, --crops, "
            "--overlay, --counts and --scheduler."
        )
    outputs.check(force, model_file, images)
    model = load(model_file, channel)
    if pixel_size is not None:
        model = with_pixel_size(model, pixel_size)
    if min_confidence is not None:
        model = model.with_min_confidence(min_confidence)
    if decline_rate is not None:
        model = model.with_decline_rate(decline_rate)
    if "-" in images:
        statuses = answer_lines(model, search, sys.stdin.buffer)
    else:
        statuses = write_predictions(model, search, images, outputs, jobs, scheduler)
    if statuses["error"]:
        raise SystemExit(1)
    if strict and statuses["ok"] < statuses.total():
        raise SystemExit(DECLINED)
