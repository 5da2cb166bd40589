"""Borrow settings that belong to the whole process, from any number of threads at once."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_lock = threading.Lock()
_borrowers = 0
_thread_counts: dict[str, tuple[Callable[[int], Any], int]] = {}


@contextmanager
def single_threaded() -> Iterator[None]:
    """Hold BLAS and OpenCV to one thread, so that sums run in one order on any machine.

    The last caller to leave puts back what the first one found.
    """
    import cv2
    from threadpoolctl import ThreadpoolController

    global _borrowers
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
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


class _ThisThread:
    """A filter of warnings and of log records that stops only those of the thread that made it."""

    def __init__(self) -> None:
        self.thread: int | None = threading.get_ident()

    def match(self, _: object) -> bool:
        return threading.get_ident() == self.thread

    def filter(self, record: logging.LogRecord) -> bool:
        return not self.match(record)


@contextmanager
def ignoring_warnings(logger: str | None = None) -> Iterator[None]:
    """Drop this thread's warnings, and what it sends to a ``logger``.

    `warnings.catch_warnings` swaps the filters of all threads, and two at once never swap back.
    """
    own = _ThisThread()
    filters: Any = warnings.filters
    filters.insert(0, entry := ("ignore", own, Warning, None, 0))
    if logger:
        logging.getLogger(logger).addFilter(own)
    try:
        yield
    finally:
        own.thread = None  # Another thread may have copied the list.
        with suppress(ValueError):
            filters.remove(entry)
        if logger:
            logging.getLogger(logger).removeFilter(own)
