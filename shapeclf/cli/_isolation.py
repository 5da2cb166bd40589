"""Options that override how shapes are found, for the commands that isolate."""

import re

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


def _box(_context: object, _option: object, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\d+,\d+(,0*[1-9]\d*){2}", text.replace(" ", ""), re.ASCII):
        raise click.BadParameter(
            f"{text!r} is not a box. Give X,Y,WIDTH,HEIGHT in whole pixels, such as 100,50,640,480."
        )
    return tuple(map(int, text.split(",")))


masks = click.option(
    "--masks",
    metavar="DIR",
    help="True masks for a few of the images, named like them, which teach what objects look like.",
)
roi = click.option(
    "--roi",
    metavar="X,Y,WIDTH,HEIGHT",
    callback=_box,
    help="For a fixed camera: the part to search, in pixels of the upright image.",
)
background = click.option(
    "--background", metavar="IMAGE", help="For a fixed camera: an image of the empty scene."
)
