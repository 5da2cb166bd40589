"""The one way this package compiles a Numba kernel."""

import hashlib
import os
import pickle
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, serialize

from shapeclf._util.output import say
from shapeclf._util.progress import is_showing_progress

ROOT = Path(__file__).parents[2]
IMPORT = re.compile(r"\n(from|import) (shapeclf[\w.]*)( import \([^)]*|.*)")

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a serial kernel that releases the GIL, cached on disk wherever that is possible.

    ``options`` go to `numba.njit`.
    """

    def compile_lazily(function: Function) -> Function:
        # Numba names its cache after the function, and checks only the function's own file.
        function.__qualname__ += f"_{_source_digest(function.__module__)}"
        usual: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        compiled = numba.njit(**usual | options)(function)
        with suppress(RuntimeError):  # Neither the package nor the home folder can be written.
            compiled._cache = _Cache(function)
        return cast(Function, compiled)

    return compile_lazily


def helper(*, allocates: bool = False, **options: Any) -> Callable[[Function], Function]:
    """A `kernel` that only other kernels call, which compiles sooner. Python must never call it.

    Unless it ``allocates`` or returns arrays, it counts no references either.
    """
    return kernel(no_cpython_wrapper=True, _nrt=allocates, **options)


class _Cache(caching.FunctionCache):
    """Numba's cache, except that any fault in it costs only a recompile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling raises nearly anything on a damaged file.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)
            self._remove_outdated()

    def _remove_outdated(self) -> None:
        name, digest = self._impl.filename_base.rsplit("-", 1)[0].rsplit("_", 1)
        for file in Path(self.cache_path).glob(f"{name}_{'[0-9a-f]' * len(digest)}-*.nb[ci]"):
            if digest not in file.name:
                file.unlink()


class _CheckedFiles(caching.IndexDataCacheFile):
    """Machine code is run only if it is whole, and if it is what the index takes it for."""

    def save(self, key: Any, data: Any) -> None:
        packed = serialize.dumps((self._version, key, data))
        super().save(key, (zlib.crc32(packed), packed))

    def load(self, key: Any) -> Any:
        checksum, packed = super().load(key) or (None, b"")
        if checksum != zlib.crc32(packed):
            return None
        *made_for, data = pickle.loads(packed)
        return data if made_for == [self._version, key] else None


@cache
def _source_digest(module: str) -> str:
    """A hash of a module of this package, and of all that it imports from the package."""
    digest, modules = hashlib.sha1(usedforsecurity=False), [module]
    for name in modules:
        source, imported = _source(name)
        digest.update(source)
        if name != __name__:  # What this module imports is in no kernel.
            modules += [name for name in imported if name not in modules]
    return digest.hexdigest()[:10]


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """A module's text, and the names that it imports which may be modules of this package."""
    place = os.path.join(ROOT, *module.split("."))
    file = next(filter(os.path.isfile, (f"{place}.py", f"{place}/__init__.py")), None)
    source, names = Path(file).read_bytes() if file else b"", []
    for verb, home, rest in IMPORT.findall(source.decode()):
        is_package = verb == "from" and os.path.isdir(os.path.join(ROOT, *home.split(".")))
        names += [home, *(f"{home}.{name}" for name in re.findall(r"\w+", rest) if is_package)]
    return source, list(dict.fromkeys(names))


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
