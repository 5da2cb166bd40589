"""``shapeclf serve``."""

import hashlib
import tempfile
from typing import TYPE_CHECKING

import click

from shapeclf._util.output import say
from shapeclf.cli import _help, _objects, _web
from shapeclf.cli import _options as options

if TYPE_CHECKING:
    from shapeclf.segment.objects import Search


@click.command(
    cls=_help.Grouped,
    headings={
        "Declining": "--min-confidence --decline-rate",
        "Scenes": _help.SCENES,
        "Another camera": "--pixel-size --channel",
    },
)
@click.argument("model_file", metavar="MODEL", type=click.Path(readable=False))
@_web.port(8000, "The port; 0 takes a free one.")
@_web.host
@_web.allow_host
@click.option(
    "--max-megabytes",
    type=click.IntRange(1, 4096),
    default=64,
    show_default=True,
    metavar="N",
    help="Refuse a larger body.",
)
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    help="Decline answers under this confidence.  [default: the model's]",
)
@click.option(
    "--decline-rate",
    type=float,
    metavar="SHARE",
    help="The share of familiar images that may be declined as unfamiliar.  [default: the model's]",
)
@click.option(
    "--pixel-size",
    metavar="LENGTH",
    help="The width of this camera's pixels, for a model that was trained with one.",
)
@options.channel
@_objects.search
def command(
    model_file: str,
    port: int,
    host: str,
    allow_host: tuple[str, ...],
    max_megabytes: int,
    min_confidence: float | None,
    decline_rate: float | None,
    pixel_size: str | None,
    channel: int | None,
    search: "Search | None",
) -> None:
    """Answer over HTTP: the bytes of an image in, and JSON out.

    POST /predict gives what predict prints with -, and POST /explain what explain prints with
    --json. GET /openapi.json describes the rest.

    \b
    Examples:
      shapeclf serve parts.model --port 8000
      shapeclf serve parts.model --min-confidence 0.9 --decline-rate 0.01 --max-megabytes 8
      shapeclf serve parts.model --objects --min-size 40 --split --gap 0 --no-labels
      shapeclf serve cells.model --channel 2 --pixel-size 0.4um
      shapeclf serve parts.model --host 0.0.0.0 --allow-host line3.example.org
    """
    from shapeclf.model.scale import with_pixel_size
    from shapeclf.model.storage import load
    from shapeclf.web.listen import Listener
    from shapeclf.web.serve import Service

    model = load(model_file, channel)
    with open(model_file, "rb") as file:
        file_hash = hashlib.file_digest(file, "sha256").hexdigest()
    if pixel_size is not None:
        model = with_pixel_size(model, pixel_size)
    if min_confidence is not None:
        model = model.with_min_confidence(min_confidence)
    if decline_rate is not None:
        model = model.with_decline_rate(decline_rate)
    listener = Listener.on(host, port, allow_host)
    with listener.socket, tempfile.TemporaryDirectory(prefix="shapeclf-") as folder:
        app = Service(model, file_hash, search, max_megabytes << 20, folder).app()
        say(f"Serving {model_file} at {listener.url} until Ctrl-C.")
        listener.run(app)
