"""Options that override how shapes are found, for the commands that isolate."""

import click

polarity = click.option(
    "--polarity",
    type=click.Choice(["auto", "bright", "dark"]),
    default="auto",
    help="Whether shapes are brighter or darker than their background.",
)
keep = click.option(
    "--keep",
    type=click.Choice(["auto", "main", "all"]),
    default="auto",
    help="Keep the main object alone, or all but specks; auto keeps all of a pen drawing.",
)
