"""``shapeclf describe``."""

import re
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shapeclf._util.output import atomic_file, is_stream, safe_text, say
from shapeclf.cli import _help
from shapeclf.cli import _options as options
from shapeclf.errors import ShapeclfError
from shapeclf.io.guard import check_output

if TYPE_CHECKING:
    from shapeclf.features.grid import Grid
    from shapeclf.features.kinds import FeatureSet
    from shapeclf.io.items import Item
    from shapeclf.model.table import TableSettings

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@click.command(
    cls=_help.Grouped,
    headings={
        "The grid descriptor": "--angles --template --template-size --rotations --alpha --grid "
        "--cost --engine --plot",
        "Running": _help.RUNNING,
    },
    context_settings={"show_default": True},
)
@options.images
@options.output("Write the table here, and its settings in FILE.settings.json.", metavar="FILE")
@click.option(
    "--model",
    type=click.Path(readable=False),
    help="Give the features that this model's rules and checks name.",
)
@options.bank
@click.option(
    "--features",
    metavar="FAMILY,...",
    help="Isolate each shape and give these, of corners, measures, markings, colour, grid "
    "and size.",
)
@click.option(
    "--angles",
    type=options.Numbers(),
    metavar="DEGREES,...",
    help="A bank for each corner angle; above 180 is a notch.  [default: 60, or none with "
    "--template]",
)
@click.option(
    "--template",
    "templates",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A bank of your own image, named after the file. May be repeated.",
)
@click.option("--template-size", "size", default=10, help="The side of the corners, in pixels.")
@click.option("--rotations", default=360, help="Rotations in each bank.")
@click.option("--alpha", default=12.0, help="A match of cost s scores 255·exp(−alpha·s).")
@click.option("--grid", default=3, help="Cells along each side.")
@click.option(
    "--cost",
    type=click.Choice(["ssd", "sad", "ncc"]),
    default="ssd",
    help="Squared differences, absolute differences or normalised cross-correlation.",
)
@click.option(
    "--engine",
    type=click.Choice(["auto", "opencv"]),
    default="auto",
    help="opencv runs cv2.matchTemplate for every template.",
)
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    metavar="FILE.png",
    help="Draw the bank, and the first image's activation map and descriptor.",
)
@options.channel
@options.jobs
@options.scheduler
@options.force
def command(
    images: tuple[str, ...],
    output: Path | None,
    model: str | None,
    bank: str | None,
    features: str | None,
    templates: tuple[Path, ...],
    plot: Path | None,
    channel: int | None,
    jobs: int | None,
    scheduler: str | None,
    force: bool,
    **grid_settings: Any,
) -> None:
    """Write a table with a row of features for each image.

    IMAGES are files, folders, IDX files or tables of paths. By default each image is taken as it
    is: a feature is the best match to a rotated corner in one cell of a grid, from 0 to 255.

    \b
    Examples:
      shapeclf describe train -o cells.csv
      shapeclf describe train --angles 60,90 --template-size 15 --rotations 72 --grid 4
      shapeclf describe train --template hook.png --cost ncc --alpha 6
      shapeclf describe train/triangle/0000.png --engine opencv --plot how.png
      shapeclf describe train --features corners,measures --channel 2
      shapeclf describe new-photos --model parts.model
      shapeclf describe train --bank elements.model -o elements.csv
      shapeclf describe /shared/scans -o cells.csv --scheduler tcp://localhost:8786
    """
    from msgspec.structs import replace

    from shapeclf.io.collection import find_images
    from shapeclf.io.items import on_channel
    from shapeclf.model.table import TableSettings, settings_path, write_table

    if plot and (plot.suffix.lower() not in PLOT_SUFFIXES or plot == output):
        raise click.UsageError(f"Give --plot a file of its own, in {', '.join(PLOT_SUFFIXES)}.")
    beside = settings_path(output) if output and not is_stream(output) else None
    for path in (output, beside, plot):
        check_output(path, force, [*images, *templates, *filter(None, [model, bank])])
    _check_one_source({"templates", "plot", *grid_settings}, model, bank, features)
    grid = _grid(templates, **grid_settings)
    if model or bank:
        settings = _of_model(model) if model else _of_bank(str(bank))
    else:
        settings = TableSettings.all_of(_feature_set(features, grid))
    if channel:
        settings = replace(settings, features=replace(settings.features, channel=channel))
    items = on_channel(find_images(images, warn=say), settings.features.channel)
    if plot:
        _plot(grid, first := next(items), plot)
        items = chain([first], items)

    rows, failed = write_table(items, settings, output, jobs=jobs, scheduler=scheduler)
    how = "by their isolated shapes" if settings.features.isolation else "as they are"
    say(f"Described {rows - failed:,} of {rows:,} images {how}.")
    if failed:
        raise SystemExit(1)


def _check_one_source(grid_options: set[str], *others: str | None) -> None:
    source_of = click.get_current_context().get_parameter_source
    given = any(source_of(name) is click.core.ParameterSource.COMMANDLINE for name in grid_options)
    if given + sum(other is not None for other in others) > 1:
        raise click.UsageError(
            "Give only one of --model, --bank, --features and the options of the grid."
        )


def _of_model(path: str) -> "TableSettings":
    from shapeclf.model.storage import load
    from shapeclf.model.table import TableSettings

    model = load(path).readable()
    return TableSettings(model.features, tuple(model.names)).taught_by(model.record.seen)


def _of_bank(path: str) -> "TableSettings":
    from msgspec.structs import replace

    from shapeclf.model.storage import load
    from shapeclf.model.table import TableSettings
    from shapeclf.train.bank import bank_of

    model = load(path)
    bank = replace(bank_of(model, path), channel=model.features.channel)
    return TableSettings.all_of(bank).taught_by(model.record.seen)


def _feature_set(families: str | None, grid: "Grid") -> "FeatureSet":
    from shapeclf.features.kinds import FeatureSet, of_families

    if families is None:
        return FeatureSet((grid,))
    try:
        return of_families(families)
    except ShapeclfError as error:
        raise click.UsageError(str(error)) from error


def _grid(files: tuple[Path, ...], angles: tuple[float, ...] | None, **settings: Any) -> "Grid":
    from shapeclf.features.grid import Grid
    from shapeclf.io.read import read_image
    from shapeclf.segment.shape import Shape

    templates = tuple(Shape.whole(read_image(file).pixels).cover for file in files)
    names = [re.sub(r"\W", "_", file.stem)[:60] for file in files]
    try:
        return Grid(
            angles=angles or (() if files else (60.0,)),
            template_names=tuple(n if re.match("[A-Za-z]", n) else f"t_{n}" for n in names),
            templates=templates,
            **settings,
        )
    except ShapeclfError as error:
        raise click.UsageError(str(error)) from error


def _plot(grid: "Grid", item: "Item", path: Path) -> None:
    from shapeclf.report.bank_plot import bank_figure
    from shapeclf.segment.shape import Shape

    figure = bank_figure(grid, Shape.whole(item.read().pixels), safe_text(item.path))
    with atomic_file(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
