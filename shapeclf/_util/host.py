"""Borrow settings that belong to the whole process, from any number of threads at once."""

import logging
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

_lock = threading.Lock()
_borrowers = 0
_thread_counts: dict[str, tuple[Callable[[int], Any], int]] = {}


@lru_cache(1)
def _blas_libraries(modules: int) -> list[Any]:
    """Looking takes longer than a prediction, so it is done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def single_threaded() -> Iterator[None]:
    """Hold BLAS and OpenCV to one thread, so that sums run in one order on any machine.

    The last caller to leave puts back what the first one found.
    """
    import cv2

    global _borrowers
    libraries = _blas_libraries(len(sys.modules))
    try:
        with _lock:
            _borrowers += 1
            found = {one.filepath: (one.set_num_threads, one.num_threads) for one in libraries}
            found["OpenCV"] = cv2.setNumThreads, cv2.getNumThreads()
            for name, (set_count, count) in found.items():
                _thread_counts.setdefault(name, (set_count, count))
                set_count(1)
        yield
    finally:
        with _lock:
            _borrowers -= 1
            while _thread_counts and not _borrowers:
                set_count, count = _thread_counts.popitem()[1]
                set_count(count)


class ignoring_warnings:
    """Drop this thread's warnings, and what it sends to a ``logger``, in a ``with`` block.

    `warnings.catch_warnings` swaps the filters of all threads, and two at once never swap back.
    """

    def __init__(self, logger: logging.Logger | None = None) -> None:
        self._thread: int | None = threading.get_ident()
        self._added: list[tuple[Any, object]] = [
            (warnings.filters, ("ignore", self, Warning, None, 0))
        ]
        self._added += [(logger.filters, self)] if logger else []

    def __enter__(self) -> None:
        for filters, own in self._added:
            filters.insert(0, own)

    def __exit__(self, *_: object) -> None:
        self._thread = None  # Another thread may have copied a list.
        while self._added:
            filters, own = self._added.pop()
            if own in filters:
                filters.remove(own)

    def match(self, _: object) -> bool:
        """Stands in for the pattern of a warning's filter."""
        return threading.get_ident() == self._thread

    def filter(self, record: logging.LogRecord) -> bool:
        """Whether a record is to be logged."""
        return not self.match(record)
