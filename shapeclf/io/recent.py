"""Keep the scenes that were decoded last, since each is asked for once for every object in it."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.read import Source

MOST_BYTES, MOST_FILES = 96 << 20, 256
FEWEST = 2  # An image and its mask, however large.

Decoded = tuple[np.ndarray, Any]
_kept: dict[Hashable, tuple[Decoded | str, int]] = {}
_lock = threading.Lock()


def recall(decode: Callable[..., Decoded], source: Source, *settings: Hashable) -> Decoded:
    """Decode a file, or give what that gave lately if the file is unchanged. Never write to it."""
    try:
        state = None if isinstance(source, np.ndarray) else os.stat(source)
    except (OSError, ValueError):
        state = None  # Decoding it names the fault.
    if state is None:
        return decode(source, *settings)
    key = decode, str(source), settings, state.st_ino, state.st_size, state.st_mtime_ns
    with _lock:
        found, size = _kept.pop(key) if key in _kept else (None, 0)
    if found is None:
        try:
            found = decode(source, *settings)
            size = found[0].nbytes
        except ShapeclfError as error:
            found = str(error)
    with _lock:
        _kept[key] = found, size
        while len(_kept) > FEWEST and (
            len(_kept) > MOST_FILES or sum(size for _, size in _kept.values()) > MOST_BYTES
        ):
            del _kept[next(iter(_kept))]
    if isinstance(found, str):
        raise ShapeclfError(found)
    return found
