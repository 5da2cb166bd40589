"""Spread work over cores or a Dask cluster, with the same results in the same order."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from shapeclf._util.workers import Worker, is_worker, limit_threads, load_numba_lightly, pack, run
from shapeclf.errors import ShapeclfError

T = TypeVar("T")
R = TypeVar("R")

BATCH_SIZE = 32
LOOKAHEAD = 48  # Batches. A job with this many to go is long without being timed.
LONG_SECONDS = 1.0  # Work that is left, above which starting workers pays.
QUEUE = 3  # Batches that each worker holds, so that it never waits for the busy caller.
CONNECT_SECONDS = 10
WORKER_SECONDS = 120


def count_jobs(jobs: int | None) -> int:
    """Give the number of processes to use. None, 0 and -1 mean one for each usable core.

    >>> count_jobs(3)
    3
    """
    if is_worker():
        return 1
    if jobs is not None and jobs > 0:
        return jobs
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) == 1:
        return 1
    from loky import cpu_count  # Knows the limits of containers too.

    return cpu_count()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Hold BLAS and OpenCV to one thread here, as they are in every worker."""
    restore = limit_threads()
    try:
        yield
    finally:
        restore()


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
        yield from _on_cluster(function, batches, scheduler)
        return
    load_numba_lightly()
    with single_threaded():
        yield from map(function, batches) if jobs == 1 else _on_cores(function, batches, jobs)


def _on_cores(function: Callable[[T], R], batches: Iterator[T], jobs: int | None) -> Iterator[R]:
    ahead = deque(islice(batches, LOOKAHEAD))
    seconds = [0.0, 0.0]
    # The first batch also pays for loading and compiling, so two in a row must be slow.
    while ahead and len(ahead) < LOOKAHEAD and min(seconds[-2:]) * len(ahead) < LONG_SECONDS:
        started = time.perf_counter()
        result = function(ahead.popleft())
        seconds.append(time.perf_counter() - started)
        yield result
    if ahead:
        with _hired(function, min(count_jobs(jobs), len(ahead)) - 1) as workers:
            yield from _share(function, ahead, batches, workers)


@contextmanager
def _hired(function: Callable[[Any], Any], count: int) -> Iterator[list[Worker]]:
    with ExitStack() as stack:
        workers: list[Worker] = []
        if count > 0:
            packed = pack(function)
            for _ in range(count):
                workers.append(Worker.hire(packed))
                stack.callback(workers[-1].release)
        yield workers


def _share(
    function: Callable[[T], R], ahead: deque[T], batches: Iterator[T], workers: list[Worker]
) -> Iterator[R]:
    """Keep the warm workers' queues full, and do the next batch here in the meantime."""
    pending: deque[tuple[Future, Callable[[], R]]] = deque()
    most_pending = LOOKAHEAD + QUEUE * len(workers)

    def take() -> T:
        ahead.extend(islice(batches, 1))
        return ahead.popleft()

    while ahead:
        for worker in (worker for worker in workers if worker.ready.done()):
            # Queues shrink towards the end, so that all finish together.
            while worker.load < QUEUE and len(ahead) > worker.load + 1:
                future = worker.submit(batch := take())
                pending.append((future, partial(worker.result, future, batch)))
        own: Future = Future()
        try:
            own.set_result(function(take()))
        except Exception as error:  # Raised in its turn, after the results before it.
            own.set_exception(error)
            ahead.clear()
        pending.append((own, own.result))
        while pending and (pending[0][0].done() or len(pending) > most_pending or not ahead):
            yield pending.popleft()[1]()


def map_tasks(function: Callable[[T], R], tasks: Iterable[T], *, jobs: int | None) -> list[R]:
    """Call a picklable function on each of a few long tasks, here and in ``jobs - 1`` workers.

    >>> map_tasks(abs, [-1, 2, -3], jobs=1)
    [1, 2, 3]
    """
    waiting = deque(enumerate(tasks))
    outcomes: list[Future] = [Future() for _ in waiting]

    def work(call: Callable[[T], R]) -> None:
        while True:
            try:
                index, task = waiting.popleft()
            except IndexError:
                return
            try:
                outcomes[index].set_result(call(task))
            except Exception as error:
                waiting.clear()
                outcomes[index].set_exception(error)

    def feed(worker: Worker) -> None:
        wait([worker.ready])
        work(lambda task: worker.result(worker.submit(task), task))

    with single_threaded(), _hired(function, min(count_jobs(jobs), len(waiting)) - 1) as workers:
        for worker in workers:
            threading.Thread(target=feed, args=(worker,), daemon=True).start()
        try:
            work(function)
        finally:
            waiting.clear()
        return [outcome.result() for outcome in outcomes]


def _on_cluster(function: Callable[[T], R], batches: Iterator[T], address: str) -> Iterator[R]:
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
            token, payload = pack(function)
            # Unlike scattered data, the result of a task is made again when its worker dies.
            shared = client.submit(bytes, payload, pure=False)
            most_pending = LOOKAHEAD + QUEUE * sum(client.nthreads().values())
            submit = partial(client.submit, run, token, shared, pure=False)
            pending: deque[distributed.Future] = deque()
            for batch in batches:
                pending.append(submit(batch))
                if len(pending) > most_pending:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise ShapeclfError(
                f"The cluster at {address} did not finish the work ({error}). "
                "Check its workers and their logs."
            ) from error
