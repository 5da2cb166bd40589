"""Where ``serve`` and ``review`` listen."""

from collections.abc import Callable
from typing import Any

import click

host = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Where to listen; 0.0.0.0 lets other machines in, without a password.",
)
allow_host = click.option(
    "--allow-host", multiple=True, metavar="NAME", help="Another name that clients call it by."
)


def port(default: int, help: str) -> Callable[[Any], Any]:
    """Make ``--port``."""
    return click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=default,
        show_default=True,
        metavar="N",
        help=help,
    )
