"""Spread work over cores or a Dask cluster, with the same results in the same order."""

import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from shapeclf._util.host import single_threaded
from shapeclf.errors import ShapeclfError

T = TypeVar("T")
R = TypeVar("R")

BATCH_SIZE = 32
LOOKAHEAD = 48  # Tasks. A job with this many to go is long without being timed.
LONG_SECONDS = 1.0  # Work that is left, above which starting workers pays.
QUEUE = 3  # Tasks that each worker holds, so that it never waits for the busy caller.
IDLE_SECONDS = 60  # After which an unused worker ends.
CONNECT_SECONDS = 10
WORKER_SECONDS = 120
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_unpacked = threading.local()  # Threads of a Dask worker each get their own copy of a function.
_pool_is_taken = threading.Lock()  # Callers that shared the workers would end each other's.


class _Pool(NamedTuple):
    """An executor that is bound to one function."""

    submit: Callable[[Any], Any]
    workers: int


def count_jobs(jobs: int | None) -> int:
    """Give the number of processes to use: None, 0 and -1 mean every usable core, -2 all but one.

    A process that is itself somebody's worker starts none of its own.

    >>> count_jobs(3)
    3
    """
    from multiprocessing import parent_process

    if parent_process() is not None:
        return 1
    if jobs is not None and jobs > 0:
        return jobs
    from loky import cpu_count  # Knows affinity, and the limits of containers.

    return max(cpu_count() + 1 + (jobs or -1), 1)


def map_batches(
    function: Callable[[list[T]], R],
    items: Iterable[T],
    *,
    jobs: int | None,
    scheduler: str | None = None,
    batch_size: int = BATCH_SIZE,
) -> Iterator[R]:
    """Call a picklable function on each batch of items, and yield one result a batch, in order.

    Items are drawn as they are needed, and batches are cut the same way whatever ``jobs`` is. The
    caller works through batches itself; ``jobs - 1`` workers join in once the job proves long.
    With ``scheduler``, the address of a Dask scheduler, its workers do them all.

    >>> list(map_batches(sum, range(7), jobs=1, batch_size=3))
    [3, 12, 6]
    """
    stream = iter(items)
    batches = iter(lambda: list(islice(stream, batch_size)), [])
    if scheduler is not None:
        with _cluster(function, scheduler) as pool:
            yield from _bounded(None, deque(islice(batches, LOOKAHEAD)), batches, pool)
    else:
        yield from map_tasks(function, batches, jobs=jobs, are_long=False)


def map_tasks(
    function: Callable[[T], R], tasks: Iterable[T], *, jobs: int | None, are_long: bool = True
) -> Iterator[R]:
    """Call a picklable function on each task, here and in ``jobs - 1`` workers; yield in order.

    Unless tasks ``are_long``, the first are timed to see whether workers are worth starting.

    >>> list(map_tasks(abs, [-1, 2, -3], jobs=1))
    [1, 2, 3]
    """
    tasks = iter(tasks)
    with single_threaded():
        if jobs == 1:
            yield from map(function, tasks)
            return
        ahead = deque(islice(tasks, LOOKAHEAD))
        # The first task also pays for loading and compiling, so two in a row must be slow.
        seconds = [LONG_SECONDS * are_long] * 2
        while 0 < len(ahead) < LOOKAHEAD and min(seconds[-2:]) * len(ahead) < LONG_SECONDS:
            started = time.perf_counter()
            result = function(ahead.popleft())
            seconds.append(time.perf_counter() - started)
            yield result
        with _cores(function, count_jobs(jobs) - 1 if len(ahead) > 1 else 0) as pool:
            yield from _bounded(function, ahead, tasks, pool)


def map_threads(function: Callable[[T], R], tasks: Iterable[T], *, jobs: int | None) -> list[R]:
    """Call a function on a few tasks that share large arrays and spend their time in BLAS."""
    with single_threaded(), ThreadPoolExecutor(count_jobs(jobs)) as pool:
        return list(pool.map(function, tasks))


def _bounded(
    here: Callable[[T], R] | None, ahead: deque[T], rest: Iterator[T], pool: _Pool
) -> Iterator[R]:
    """Keep a pool's queue full, call ``here`` in the meantime, and hold few results at once."""
    pending: deque[Future] = deque()

    def take() -> T:
        ahead.extend(islice(rest, 1))
        return ahead.popleft()

    def has_room() -> bool:
        queued = sum(not future.done() for future in pending) // max(pool.workers, 1)
        # The queue shrinks towards the end, so that all finish together.
        return bool(pool.workers) and queued < min(QUEUE, len(ahead))

    while ahead:
        task = take()
        pending.append(own := Future() if here else pool.submit(task))
        if here:
            own.set_result(None)  # Holds its place in the order, without counting as queued.
            place = len(pending) - 1
            while has_room():
                pending.append(pool.submit(take()))
            pending[place] = _call(here, task)
        most = LOOKAHEAD + QUEUE * pool.workers if ahead else 0
        while pending and (pending[0].done() or len(pending) > most):
            yield pending.popleft().result()


def _call(function: Callable[[T], R], task: T) -> Future:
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
def _cores(function: Callable[[Any], Any], workers: int) -> Iterator[_Pool]:
    """Workers for one caller at a time. Any other, nested or in a thread, works alone."""
    if not workers or not _pool_is_taken.acquire(blocking=False):
        yield _Pool(partial(_call, function), 0)
        return
    try:
        with _workers(function, workers) as pool:
            yield pool
    finally:
        _pool_is_taken.release()


@contextmanager
def _workers(function: Callable[[Any], Any], workers: int) -> Iterator[_Pool]:
    from loky import get_reusable_executor

    executor = get_reusable_executor(
        workers, timeout=IDLE_SECONDS, initializer=_start, initargs=(os.getpid(),), env=ONE_THREAD
    )
    run = partial(_run, *_pack(function), os.getcwd())

    def submit(task: Any) -> Future:
        with _block_sigint():
            return executor.submit(run, task)

    try:
        yield _Pool(submit, workers)
    except BaseException as error:
        executor.shutdown(kill_workers=True)
        if isinstance(error, BrokenExecutor):
            raise ShapeclfError(
                "A worker process died, most likely for lack of memory. "
                "Try again with fewer --jobs."
            ) from error
        raise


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
def _block_sigint() -> Iterator[None]:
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
def _cluster(function: Callable[[Any], Any], address: str) -> Iterator[_Pool]:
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
            yield _Pool(submit, sum(client.nthreads().values()))
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise ShapeclfError(
                f"The cluster at {address} did not finish the work ({error}). "
                "Check its workers and their logs."
            ) from error
