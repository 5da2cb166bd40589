"""The ``shapeclf`` command. Each subcommand is one module here that defines ``command``.

Those modules import the library inside their command, so that ``--help`` stays quick.
"""

import importlib
import pkgutil
from typing import Any

import click

from shapeclf.errors import ShapeclfError


class Commands(click.Group):
    """Finds the subcommands, and turns the library's errors into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(name.replace("_", "-") for name in modules if not name.startswith("_"))

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ShapeclfError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="shapeclf")
def main() -> None:
    """Turn a folder of labelled shape images into a classifier that a person can read."""
