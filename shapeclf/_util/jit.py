"""The one way this package compiles a Numba kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a serial kernel that releases the GIL, cached on disk wherever that is possible.

    ``options`` go to `numba.njit`.
    """

    def compile_lazily(function: Function) -> Function:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # Neither the package nor the home folder can be written.
            return cast(Function, numba.njit(**settings)(function))

    return compile_lazily
