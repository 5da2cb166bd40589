"""Options that several commands share. Each is a decorator; `output` takes its help text."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click


def output(
    help: str = "Write to this file instead of standard output.", **settings: Any
) -> Callable[[Any], Any]:
    """Make ``-o``, which gives a `Path` or None; ``settings`` go to `click.option`."""
    return click.option("-o", "--output", type=click.Path(path_type=Path), help=help, **settings)


images = click.argument("images", nargs=-1, required=True, type=click.Path(readable=False))
force = click.option("--force", is_flag=True, help="Replace an existing output.")
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Processes to use.  [default: all cores]",
)
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    metavar="N",
    help="The same seed gives the same result.",
)
bank = click.option(
    "--bank",
    type=click.Path(readable=False),
    metavar="MODEL",
    help="Use the elements of this one-layer model from train-hmt, and find shapes as it does.",
)
channel = click.option(
    "--channel",
    type=click.IntRange(1, 65_535),
    metavar="N",
    help="Read this channel of a stack or a colour image, from 1. A model remembers its own.",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the Dask cluster at this address; its workers must see the same files.",
)


def refuse_given(names: Iterable[str], other: str) -> None:
    """Stop with a usage error if any of these parameters was given beside ``other``."""
    context, unwanted = click.get_current_context(), set(names)
    for parameter in (one for one in context.command.params if one.name in unwanted):
        if context.get_parameter_source(str(parameter.name)).name == "COMMANDLINE":  # type: ignore[union-attr]
            spelling = "/".join([*parameter.opts, *parameter.secondary_opts])
            raise click.UsageError(f"{spelling} does not go with {other}. Leave one out.")


class Numbers(click.ParamType):
    """Finite numbers with commas between them."""

    name = "numbers"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[float, ...]:
        try:
            numbers = value if isinstance(value, tuple) else tuple(map(float, value.split(",")))
        except ValueError:
            numbers = ()
        if not numbers or not all(abs(number) < float("inf") for number in numbers):
            self.fail(f"{value!r} is not numbers with commas between them.", param, ctx)
        return numbers
