"""Show on standard error how long work is going. Short work shows nothing and loads nothing."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from shapeclf._util.output import safe_text, say

DELAY = 1.0  # Seconds before a terminal gets a bar.
LOG_EVERY = 10.0  # Seconds between the plain lines that a log gets.

T = TypeVar("T")
_wanted = ContextVar("progress", default=False)


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    """Turn progress on, as the commands do; the library is otherwise silent."""
    token = _wanted.set(wanted)
    try:
        yield
    finally:
        _wanted.reset(token)


def is_showing_progress() -> bool:
    """Whether the caller has turned progress on."""
    return _wanted.get()


class Progress:
    """A count of work done, to use in ``with``. Work inside other work is not shown.

    >>> with Progress("Reading images", total=3) as progress:
    ...     progress.advance(2)
    >>> str(progress)
    'Reading images: 2 of 3'
    """

    _busy = threading.Lock()

    def __init__(self, description: str, total: int | None = None) -> None:
        self.description, self.total, self.done = description, total, 0
        self._finished = threading.Event()
        self._thread: threading.Thread | None = None

    def advance(self, count: int = 1) -> None:
        """Count more work as done."""
        self.done += count

    def __str__(self) -> str:
        if not self.total and not self.done:
            return self.description
        return f"{self.description}: {self.done:,}" + (f" of {self.total:,}" if self.total else "")

    def __enter__(self) -> "Progress":
        if _wanted.get() and self._busy.acquire(blocking=False):
            show = self._draw if sys.stderr.isatty() else self._log
            self._thread = threading.Thread(target=show, daemon=True)
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._thread is not None:
            self._busy.release()
            self._thread.join()

    def _log(self) -> None:
        while not self._finished.wait(LOG_EVERY):
            say(self)

    def _draw(self) -> None:
        started = time.monotonic()
        if self._finished.wait(DELAY):
            return
        from rich import console, progress

        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeRemainingColumn() if self.total else progress.TimeElapsedColumn(),
            console=console.Console(stderr=True, soft_wrap=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        ) as bar:
            task = bar.add_task("", total=self.total)
            bar.tasks[0].start_time = started
            while not self._finished.wait(0.2):
                bar.update(task, description=safe_text(self), completed=self.done, refresh=True)


def track(
    steps: Iterable[T],
    description: str,
    total: int | None = None,
    size: Callable[[T], int] = lambda step: 1,
) -> Iterator[T]:
    """Pass steps on while showing progress; ``size`` says how much work each one stands for."""
    with Progress(description, total) as progress:
        for step in steps:
            progress.advance(size(step))
            yield step
