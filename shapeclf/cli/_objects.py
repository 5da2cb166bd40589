"""The options that take each image as a scene, for ``predict`` and ``isolate``."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

OPTIONS = [
    click.option("--objects", is_flag=True, help="Find every separate object in each image."),
    click.option(
        "--min-size",
        type=click.IntRange(0, 10**6),
        metavar="PIXELS",
        help="Leave out objects whose longer side is under this.  [default: specks]",
    ),
    click.option("--split", is_flag=True, help="Cut apart convex objects that touch."),
    click.option(
        "--gap",
        type=click.IntRange(0, 10**6),
        metavar="PIXELS",
        help="Join pieces this close together; 0 joins none.  [default: strokes on a page]",
    ),
    click.option(
        "--labels/--no-labels",
        default=None,
        help="Whether images are label masks, with an id for each object.  [default: detected]",
    ),
]


def search(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass them on as ``search``: a `Search`, or None without --objects."""

    @wraps(command)
    def gather(objects: bool, **given: Any) -> None:
        from shapeclf.segment.objects import Search

        wanted = Search(**{name: given.pop(name) for name in Search.__struct_fields__})
        if not objects and wanted != Search():
            raise click.UsageError("--min-size, --split, --gap and --labels need --objects.")
        command(search=wanted if objects else None, **given)

    decorated: Callable[..., None] = gather
    for option in reversed(OPTIONS):
        decorated = option(decorated)
    return decorated
