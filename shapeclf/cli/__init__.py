"""The ``shapeclf`` command. Each subcommand is one module here that defines ``command``.

Those modules import the library inside their command, so that ``--help`` stays quick.
"""

import importlib
import io
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from shapeclf._util.output import guarding_outputs, safe_text, say
from shapeclf._util.progress import showing_progress
from shapeclf.errors import ShapeclfError


class Commands(click.Group):
    """Finds the subcommands, and turns whatever stops one into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(name.replace("_", "-") for name in modules if not name.startswith("_"))

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").command

    def main(self, *arguments: Any, **settings: Any) -> Any:  # type: ignore[override]
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # Windows gives a redirected one cp1252.
                encoding = stream.encoding if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        return super().main(*arguments, **settings)

    def invoke(self, ctx: click.Context) -> Any:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # More would start, and only idle.
        try:
            with _exiting_on_terminate(), showing_progress(), guarding_outputs():
                try:
                    return super().invoke(ctx)
                finally:
                    sys.stdout.flush()
        except ShapeclfError as error:
            raise click.ClickException(safe_text(error, lines=True)) from error
        except BrokenPipeError:
            raise  # Click ends quietly.
        except OSError as error:
            if error.filename is None and sys.stdout is sys.__stdout__:
                # Or Python would try the full disk again as it exits.
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(safe_text(f"{place}{error.strerror or error}.")) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Use fewer --jobs or less data.") from error
        except KeyboardInterrupt:
            say("Interrupted.")
            ctx.exit(130)


@contextmanager
def _exiting_on_terminate() -> Iterator[None]:
    """Let a polite kill or a hang-up unwind the command, so that unfinished files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [getattr(signal, n) for n in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, n)]
    before = {
        number: signal.signal(number, lambda number, _: sys.exit(128 + number))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN  # As nohup leaves it.
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="shapeclf")
def main() -> None:
    """Turn a folder of labelled shape images into a classifier that a person can read.

    \b
    To see it work:     demo
    To classify:        evolve-rules, predict, explain
    To inspect:         the same, from a folder of good parts
    To label and serve: review, serve
    """
