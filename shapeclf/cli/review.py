"""``shapeclf review``."""

import os
import sys
import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shapeclf._util.output import say
from shapeclf.cli import _help, _isolation, _objects, _web
from shapeclf.cli import _options as options
from shapeclf.errors import ShapeclfError
from shapeclf.io.guard import check_output

if TYPE_CHECKING:
    from shapeclf.segment.objects import Search


def _beside(data: str, ending: str) -> Path:
    """A name beside the data, and made from theirs."""
    path = Path(data) if Path(data).name not in ("", "..") else Path(os.path.abspath(data))
    return path.parent / f"{path.name if path.is_dir() else path.stem}{ending}"


@click.command(
    cls=_help.Grouped,
    headings={
        "Scenes": _help.SCENES,
        "Finding the object": _help.FINDING,
        "Listening": "--port --host --allow-host --no-browser",
        "Running": _help.RUNNING,
    },
)
@click.argument("data", type=click.Path(readable=False))
@options.output("The table of labels.  [default: DATA-labels.csv]", metavar="TABLE")
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    help="Where the page saves the model.  [default: DATA.model]",
)
@click.option("--fresh", is_flag=True, help="Ignore the labels that come with DATA.")
@_objects.search
@options.channel
@_isolation.polarity
@_isolation.keep
@_isolation.roi
@_isolation.background
@_web.port(0, "The port; 0 takes a free one.")
@_web.host
@_web.allow_host
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@options.seed
@options.jobs
def command(
    data: str,
    output: Path | None,
    model: Path | None,
    fresh: bool,
    search: "Search | None",
    port: int,
    host: str,
    allow_host: tuple[str, ...],
    no_browser: bool,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Label and correct shapes on a local page, while a model learns from them.

    DATA is a folder or a table of images, labelled or not. Every label goes at once to a table
    that evolve-rules reads, and the images are left as they are. Run it again to carry on.

    \b
    Examples:
      shapeclf review photos
      shapeclf review by-day --fresh -o labels.csv --model parts.model --seed 1 --jobs 2
      shapeclf review stacks --channel 2
      shapeclf review trays --objects --min-size 40 --split --gap 0 --no-labels
      shapeclf review belt --roi 100,50,640,480 --background empty.png --polarity dark --keep main
      shapeclf review photos --no-browser --port 8001 --host 0.0.0.0 --allow-host lab.example.org
    """
    from shapeclf.train.options import Options
    from shapeclf.web.listen import Listener
    from shapeclf.web.pile import Pile
    from shapeclf.web.review import reviewing

    if not os.path.exists(data):
        raise ShapeclfError(f"{data} does not exist. Give a folder of images.")
    table, model = output or _beside(data, "-labels.csv"), model or _beside(data, ".model")
    if table.suffix.lower() != ".csv":
        raise click.BadParameter("end the name in .csv.", param_hint="-o")
    if table.resolve().is_relative_to(Path(data).resolve()):
        raise ShapeclfError(f"{table} is or lies in {data}, which is only read. Choose another -o.")
    check_output(table, True, [data])
    check_output(model, True, [data, table])
    flags = [
        f"--{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"
        for name, value in sorted(settings.items())
        if value != getattr(Options(), name)
    ]
    pile = Pile(data, table, model, Options(**settings), flags, search, fresh, jobs)
    listener = Listener.on(host, port, allow_host)
    with listener.socket, reviewing(pile) as app:
        say(f"Reviewing {data} at {listener.url} until Ctrl-C. Labels go to {table}.")
        if sys.stderr.isatty() and not no_browser:
            threading.Thread(target=webbrowser.open, args=[listener.url], daemon=True).start()
        listener.run(app)
