"""``shapeclf report``."""

from pathlib import Path

import click

from shapeclf._util.output import say
from shapeclf.cli import _options as options
from shapeclf.io.guard import check_output


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(readable=False))
@click.argument("data", required=False, type=click.Path(readable=False))
@click.option(
    "--html",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write one self-contained page instead.",
)
@click.option(
    "--data", "named", type=click.Path(readable=False), metavar="DATA", help="The same as DATA."
)
@options.jobs
@options.force
def command(
    model_file: str,
    data: str | None,
    html: Path | None,
    named: str | None,
    jobs: int | None,
    force: bool,
) -> None:
    """Print a model's rule report, or write it as a page to hand over.

    The page holds none of your images unless you name labelled DATA. Then it also shows the
    shapes closest to each template, the misclassified images and likely labelling mistakes.

    \b
    Examples:
      shapeclf report parts.model
      shapeclf report parts.model --html parts.html
      shapeclf report parts.model parts --html parts.html
    """
    from shapeclf.model.storage import load

    sources = [source for source in (data, named) if source is not None]
    if len(sources) > 1:
        raise click.UsageError("Name the data once: as DATA, or with --data.")
    if sources and html is None:
        raise click.UsageError("DATA is for the page: add --html FILE, or use evaluate.")
    check_output(html, force, [model_file, *sources])
    model = load(model_file)
    if html is None:
        from shapeclf.report.summary import model_sections
        from shapeclf.report.terminal import print_sections

        print_sections(model_sections(model))
        return

    from shapeclf.report.exhibits import collect_exhibits
    from shapeclf.report.page import write_page

    shown = collect_exhibits(model, sources[0], jobs) if sources else None
    write_page(model, html, Path(model_file).name, shown)
    has_images = shown is not None and (shown.thumbnails or shown.deviants)
    say(f"Wrote {html}, which holds {'some' if has_images else 'none'} of your images.")
    if shown and shown.unreadable:
        raise SystemExit(1)
