"""Where tasks run: in worker processes on this machine, or on a Dask cluster."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from shapeclf.errors import ShapeclfError

T = TypeVar("T")
R = TypeVar("R")

IDLE_SECONDS = 60  # After which an unused worker ends.
CONNECT_SECONDS = 10
WORKER_SECONDS = 120
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_unpacked = threading.local()  # Threads of a Dask worker each get their own copy of a function.
_pool_is_taken = threading.Lock()  # Callers that shared the workers would end each other's.


class Pool(NamedTuple):
    """An executor that is bound to one function."""

    submit: Callable[[Any], Any]
    workers: int


def call_here(function: Callable[[T], R], task: T) -> Future:
    """Make a call whose error is raised in its turn, after the results before it."""
    future: Future = Future()
    try:
        future.set_result(function(task))
    except Exception as error:
        future.set_exception(error)
    return future


def _pack(function: Callable[[Any], Any]) -> tuple[bytes, bytes]:
    import cloudpickle

    return os.urandom(8), cloudpickle.dumps(function)


def _run(token: bytes, payload: bytes, folder: str | None, task: Any) -> Any:
    """Call a packed function in a worker, which unpacks it once."""
    if getattr(_unpacked, "token", None) != token:
        import cv2
        from threadpoolctl import threadpool_limits

        if folder:
            os.chdir(folder)
        _unpacked.function, _unpacked.token = pickle.loads(payload), token
        cv2.setNumThreads(1)
        threadpool_limits(1, "blas")
    return _unpacked.function(task)


@contextmanager
def cores(function: Callable[[Any], Any], workers: int) -> Iterator[Pool]:
    """Workers for one caller at a time. Any other, nested or in a thread, works alone."""
    if not workers or not _pool_is_taken.acquire(blocking=False):
        yield Pool(partial(call_here, function), 0)
        return
    try:
        with _workers(function, workers) as pool:
            yield pool
    finally:
        _pool_is_taken.release()


@contextmanager
def _workers(function: Callable[[Any], Any], workers: int) -> Iterator[Pool]:
    executor, run = local_executor(workers), partial(_run, *_pack(function), os.getcwd())

    def submit(task: Any) -> Future:
        with block_sigint():
            return executor.submit(run, task)

    try:
        yield Pool(submit, workers)
    except BaseException as error:
        executor.shutdown(kill_workers=True)
        if isinstance(error, BrokenExecutor):
            raise ShapeclfError(
                "A worker process died, most likely for lack of memory. "
                "Try again with fewer --jobs."
            ) from error
        raise


def local_executor(workers: int) -> Any:
    from loky import get_reusable_executor

    return get_reusable_executor(
        workers, timeout=IDLE_SECONDS, initializer=_start, initargs=(os.getpid(),), env=ONE_THREAD
    )


def _start(parent: int) -> None:
    """Leave Ctrl-C to the caller, and end with it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def block_sigint() -> Iterator[None]:
    """Processes started here inherit a blocked Ctrl-C, which covers the time before `_start`."""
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


@contextmanager
def cluster(function: Callable[[Any], Any], address: str) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError:
        raise ShapeclfError("--scheduler needs Dask: pip install 'shapeclf[dask]'") from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ShapeclfError(
            f"No Dask scheduler answers at {address}. Check the address, or leave out --scheduler."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
            token, payload = _pack(function)
            # Unlike scattered data, the result of a task is made again when its worker dies.
            shared = client.submit(bytes, payload, pure=False)
            submit = partial(client.submit, _run, token, shared, None, pure=False)
            yield Pool(submit, sum(client.nthreads().values()))
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise ShapeclfError(
                f"The cluster at {address} did not finish the work ({error}). "
                "Check its workers and their logs."
            ) from error
