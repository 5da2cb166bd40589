"""``shapeclf generate``."""

from typing import Any

import click

from shapeclf._util.output import say
from shapeclf.cli import _help
from shapeclf.cli import _options as options
from shapeclf.errors import ShapeclfError


def _range(ctx: click.Context, param: click.Parameter, ends: tuple) -> tuple[float, float]:
    if len(ends) > 2:
        raise click.BadParameter("give one number, or the two ends of a range.")
    return ends[0], ends[-1]


@click.command(
    cls=_help.Grouped,
    headings={
        "Size and pose": "--radius --jitter --scale --rotation --shift",
        "Appearance": "--outline --blur --noise --invert",
        "Running": _help.RUNNING,
    },
    context_settings={"show_default": True},
)
@click.argument("folder", metavar="DIR", type=click.Path())
@click.option(
    "--shapes",
    default="triangle,square,circle,ring",
    metavar="NAMES",
    help="Also pentagon to octagon, polygonN, star, starN, ellipse and disc. "
    "Add -outline to a name to outline that class.",
)
@click.option("--count", type=click.IntRange(1), default=100, help="Images of each shape.")
@click.option("--size", default=210, help="The side of each image, in pixels.")
@click.option(
    "--radius", type=float, help="From centre to corner, in pixels.  [default: 88 at size 210]"
)
@click.option("--jitter", default=0.055, help="The share by which the radius varies either way.")
@click.option(
    "--scale",
    type=options.Numbers(),
    default="1",
    callback=_range,
    metavar="LOW[,HIGH]",
    help="Multiplies the radius.",
)
@click.option(
    "--rotation",
    type=options.Numbers(),
    default="0,360",
    callback=_range,
    metavar="LOW[,HIGH]",
    help="Degrees anticlockwise; at 0 a corner points up.",
)
@click.option("--shift", default=0.0, help="Move by up to this many pixels, within the image.")
@click.option("--outline", default=0.0, help="Draw with a line this many pixels wide; 0 fills.")
@click.option("--blur", default=0.0, help="Deviation of a Gaussian blur, in pixels.")
@click.option("--noise", default=0.0, help="Deviation of Gaussian noise, in grey levels of 255.")
@click.option("--invert", is_flag=True, help="Draw black on white.")
@options.seed
@options.jobs
@options.force
def command(
    folder: str, shapes: str, count: int, seed: int, jobs: int | None, force: bool, **settings: Any
) -> None:
    """Draw labelled shapes to practise on.

    Writes DIR/CLASS/NUMBER.png, and each image's parameters in DIR/manifest.csv.

    \b
    Examples:
      shapeclf generate train --shapes triangle,square --count 100 --seed 1
      shapeclf generate hard --scale 0.5,0.8 --shift 25 --noise 8 --invert
      shapeclf generate pen --shapes star,hexagon --outline 3 --rotation -15,15 --blur 1

    \b
    The discs and rings of the hit-or-miss paper:
      shapeclf generate discs --shapes disc,ring --count 200 --size 28 --radius 10 \\
        --jitter 0 --noise 7.65
    """
    from shapeclf.synth.generate import Style, check_shapes, write_shapes

    names = [name.strip().lower() for name in shapes.split(",")]
    try:
        style = Style(**settings)
        check_shapes(names)
    except ShapeclfError as error:
        raise click.UsageError(str(error)) from error
    write_shapes(folder, names, count, seed, style, jobs=jobs, force=force)
    say(f"Wrote {count:,} images each of {', '.join(names)} to {folder}.")
