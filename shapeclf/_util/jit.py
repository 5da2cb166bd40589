"""The one way this package compiles a Numba kernel."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from shapeclf._util.output import say
from shapeclf._util.progress import is_showing_progress

ROOT = Path(__file__).parents[2]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a serial kernel that releases the GIL, cached on disk wherever that is possible.

    ``options`` go to `numba.njit`.
    """

    def compile_lazily(function: Function) -> Function:
        # Numba names its cache after the function, and checks only the function's own file.
        function.__qualname__ += f"_{_source_digest(function.__module__)}"
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # Neither the package nor the home folder can be written.
            return cast(Function, numba.njit(**settings)(function))

    return compile_lazily


@cache
def _source_digest(module: str) -> str:
    """A hash of a module of this package, and of all that it imports from the package."""
    digest, modules = hashlib.sha1(usedforsecurity=False), [module]
    for name in modules:
        file = ROOT.joinpath(*name.split(".")).with_suffix(".py")
        source = file.read_bytes() if file.is_file() else b""
        digest.update(source)
        imported = re.findall(r"^from (shapeclf\S+) import \(?\s*(\w+)", source.decode(), re.M)
        names = (name for home, first in imported for name in (home, f"{home}.{first}"))
        modules += [name for name in dict.fromkeys(names) if name not in modules]
    return digest.hexdigest()[:10]


class _Announcer(event.Listener):
    """Tells a command's user, once, why the first run is slow."""

    has_spoken = False

    def on_start(self, _: event.Event) -> None:
        if is_showing_progress() and not self.has_spoken:
            self.has_spoken = True
            say("Compiling for this machine; later runs start faster.")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
