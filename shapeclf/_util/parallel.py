"""Spread work over cores or a Dask cluster, with the same results in the same order."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from shapeclf._util.host import single_threaded
from shapeclf._util.pools import Pool, block_sigint, call_here, cluster, cores, local_executor

T = TypeVar("T")
R = TypeVar("R")

BATCH_SIZE = 32
LOOKAHEAD = 48  # Tasks. A job with this many to go is long without being timed.
LONG_SECONDS = 1.0  # Work that is left, above which starting workers pays.
SHORT_SECONDS = 0.05  # The same for a worker that has had a head start.
QUEUE = 3  # Tasks that each worker holds, so that it never waits for the busy caller.

_head_starts: list[Future] = []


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
        with cluster(function, scheduler) as pool:
            yield from _bounded(None, deque(islice(batches, LOOKAHEAD)), batches, pool)
    else:
        yield from map_tasks(function, batches, jobs=jobs, expected=0)


def map_tasks(
    function: Callable[[T], R],
    tasks: Iterable[T],
    *,
    jobs: int | None,
    expected: float = LONG_SECONDS,
) -> Iterator[R]:
    """Call a picklable function on each task, here and in ``jobs - 1`` workers; yield in order.

    Workers start only where that pays, going by the seconds that a task is ``expected`` to take,
    and then by those that the latest took.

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
        seconds = [expected] * 2
        while (
            0 < len(ahead) < LOOKAHEAD and (left := min(seconds[-2:]) * len(ahead)) < LONG_SECONDS
        ):
            if left > SHORT_SECONDS and any(future.done() for future in _head_starts):
                jobs = 2
                break
            started = time.perf_counter()
            result = function(ahead.popleft())
            seconds.append(time.perf_counter() - started)
            yield result
        with cores(function, count_jobs(jobs) - 1 if len(ahead) > 1 else 0) as pool:
            yield from _bounded(function, ahead, tasks, pool)


@contextmanager
def head_start(warm_up: Callable[[], object], jobs: int | None) -> Iterator[None]:
    """Start one worker now, and have it load or compile what later work will need."""
    if count_jobs(jobs) == 1:
        yield
        return
    executor = local_executor(1)
    with block_sigint():
        _head_starts.append(executor.submit(warm_up))
    try:
        yield
    finally:
        if not _head_starts.pop().done():
            executor.shutdown(kill_workers=True)


def await_head_start() -> None:
    """Wait for any warming up, rather than compile the same kernels here."""
    wait(_head_starts)


def map_threads(function: Callable[[T], R], tasks: Iterable[T], *, jobs: int | None) -> list[R]:
    """Call a function on a few tasks that share large arrays and spend their time in BLAS."""
    with single_threaded(), ThreadPoolExecutor(count_jobs(jobs)) as pool:
        return list(pool.map(function, tasks))


def _bounded(
    here: Callable[[T], R] | None, ahead: deque[T], rest: Iterator[T], pool: Pool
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
            pending[place] = call_here(here, task)
        most = LOOKAHEAD + QUEUE * pool.workers if ahead else 0
        while pending and (pending[0].done() or len(pending) > most):
            yield pending.popleft().result()
