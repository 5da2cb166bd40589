"""Worker processes that are started when needed, kept for reuse, and sent each function once."""

import atexit
import gc
import importlib
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from typing import Any

from shapeclf.errors import ShapeclfError

THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_installed = threading.local()  # Threads of a Dask worker each get their own copy of a function.
_idle: list["Worker"] = []
_is_worker = False


class NotInstalledError(Exception):
    """The worker has been restarted since it was sent the function."""


def is_worker() -> bool:
    """Tell whether this process is a worker, which starts none of its own."""
    return _is_worker


def limit_threads() -> Callable[[], None]:
    """Hold BLAS and OpenCV to one thread, and give a function that undoes it.

    Sums then run in one order, whatever the number of cores.
    """
    import cv2
    from threadpoolctl import threadpool_limits

    before, limits = cv2.getNumThreads(), threadpool_limits(1, "blas")
    cv2.setNumThreads(1)

    def restore() -> None:
        cv2.setNumThreads(before)
        limits.restore_original_limits()

    return restore


def load_numba_lightly() -> None:
    """Keep Numba from loading SciPy before its first kernel, which would swell every process.

    It looks for SciPy's BLAS only to choose a loop for ``np.convolve``, which no kernel here calls.
    """
    blas = "scipy.linalg.cython_blas"
    if "numba" in sys.modules and blas not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules[blas]


def pack(function: Callable[[Any], Any]) -> tuple[str, bytes]:
    """Give a token for a function, and the function as bytes."""
    import cloudpickle

    return os.urandom(8).hex(), cloudpickle.dumps(function)


def install(token: str, payload: bytes | None) -> None:
    """Unpack a function in a worker, unless that has been done."""
    if getattr(_installed, "token", None) != token:
        if payload is None:
            raise NotInstalledError
        _installed.function, _installed.token = pickle.loads(payload), token
        limit_threads()
        load_numba_lightly()


def run(token: str, payload: bytes | None, argument: Any) -> Any:
    """Call a packed function in a worker."""
    install(token, payload)
    return _installed.function(argument)


def _begin(parent: int) -> None:
    global _is_worker
    _is_worker = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    atexit.register(gc.freeze)  # The caller waits for this process to end.

    def die_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=die_with_parent, daemon=True).start()


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes started here inherit a blocked Ctrl-C, so that only the caller answers it."""
    if os.name != "posix":
        yield
        return
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as loky_tracker

    resource_tracker.ensure_running()  # Starting either one unblocks the signal.
    loky_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Worker:
    """One process. Get it from `hire`, and `release` it."""

    def __init__(self) -> None:
        from loky import ProcessPoolExecutor

        self._executor = ProcessPoolExecutor(
            1, initializer=_begin, initargs=(os.getpid(),), env=dict.fromkeys(THREAD_SETTINGS, "1")
        )
        # A signal may stop the caller before it can release this worker.
        atexit.register(self._executor.shutdown, kill_workers=True)
        self._folder = os.getcwd()
        self._futures: list[Future] = []

    @classmethod
    def hire(cls, packed: tuple[str, bytes]) -> "Worker":
        """Reuse or start a worker, and send it a packed function without waiting."""
        while _idle:
            worker = _idle.pop()
            try:
                if worker._folder == os.getcwd():
                    return worker._prepare(packed)
            except BrokenExecutor:
                continue
        return cls()._prepare(packed)

    def _prepare(self, packed: tuple[str, bytes]) -> "Worker":
        self._packed = packed
        with _deaf_children():
            self.ready: Future = self._executor.submit(install, *packed)
        self._futures = [self.ready]
        return self

    @property
    def load(self) -> int:
        """How many calls are unfinished."""
        return sum(not future.done() for future in self._futures)

    def submit(self, argument: Any, resend: bool = False) -> Future:
        """Start a call of the function; pass what this gives to `result`."""
        token, payload = self._packed
        with _naming_death():
            future = self._executor.submit(run, token, payload if resend else None, argument)
        self._futures = [*(other for other in self._futures if not other.done()), future]
        return future

    def result(self, future: Future, argument: Any) -> Any:
        """Wait for a call."""
        with _naming_death():
            try:
                return future.result()
            except NotInstalledError:  # loky replaces a process whose memory has grown.
                return self.submit(argument, resend=True).result()

    def release(self) -> None:
        """Keep the worker for reuse, or stop it if it is still busy."""
        if self.load:
            self._executor.shutdown(kill_workers=True)
        else:
            _idle.append(self)


@contextmanager
def _naming_death() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise ShapeclfError(
            "A worker process died, most likely for lack of memory. Try again with fewer --jobs."
        ) from error
