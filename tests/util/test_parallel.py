import multiprocessing
import os
import socket
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from itertools import count, islice

import cv2
import pytest
from distributed import Client, LocalCluster

from shapeclf._util import parallel, pools
from shapeclf._util.parallel import map_batches, map_tasks
from shapeclf.errors import ShapeclfError
from shapeclf.features.grid import Grid
from shapeclf.features.kinds import FeatureSet
from shapeclf.io.collection import find_images
from shapeclf.model.table import TableSettings


def test_short_jobs_stay_in_the_calling_process():
    # A generator cannot be pickled, so no worker can have been sent this function.
    unpicklable = (step for step in ())
    assert list(map_batches(lambda b: unpicklable and sum(b), range(64), jobs=2)) == [496, 1520]
    assert list(map_batches(sum, [], jobs=2)) == list(map_tasks(abs, [], jobs=2)) == []


def test_long_jobs_are_shared_in_order_and_streamed():
    drawn, weights = count(), bytes(2_000_000)

    def work(batch):
        time.sleep(0.002)
        return batch, os.getpid(), cv2.getNumThreads(), len(weights)

    elsewhere = 0
    with closing(map_batches(work, drawn, jobs=2, batch_size=2)) as results:
        for index, (batch, process, threads, _) in enumerate(islice(results, 20_000)):
            assert (batch, threads) == ([2 * index, 2 * index + 1], 1)
            if (elsewhere := elsewhere + (process != os.getpid())) == 20:
                break
    assert elsewhere == 20
    assert next(drawn) < 2 * (index + 2 * parallel.LOOKAHEAD + 10)


def in_worker(action, marker):
    """Make a task that acts in a worker, while the caller's own task waits for it to start."""
    caller = os.getpid()

    def task(number):
        if os.getpid() != caller:
            marker.touch()
            return action(number)
        give_up = time.monotonic() + 60
        while not marker.exists() and time.monotonic() < give_up:
            time.sleep(0.01)

    return task


def test_tasks_reuse_workers_and_pass_on_their_faults(tmp_path):
    def refuse(number):
        raise ShapeclfError("No.")

    first, second = (
        set(map_tasks(in_worker(lambda _: os.getpid(), tmp_path / name), range(2), jobs=2))
        for name in "ab"
    )
    assert first == second and len(first - {None}) == 1
    with pytest.raises(ShapeclfError, match="No"):
        list(map_tasks(in_worker(refuse, tmp_path / "c"), range(2), jobs=2))
    with pytest.raises(ShapeclfError, match="worker process died"):
        list(map_tasks(in_worker(lambda _: os._exit(1), tmp_path / "d"), range(2), jobs=2))
    assert list(map_tasks(abs, range(-5, 0), jobs=2)) == [5, 4, 3, 2, 1]


@pytest.fixture
def cluster(tmp_path):
    """A scheduler on loopback, and its two worker processes."""
    settings = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with LocalCluster(n_workers=0, dashboard_address="127.0.0.1:0", **settings) as local:
        address = local.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        command += ["--nthreads=1", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        command += ["--no-dashboard", f"--local-directory={tmp_path}"]
        workers = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]
        try:
            with Client(address) as client:
                client.wait_for_workers(2, timeout=120)
            yield address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_cluster_gives_the_same_rows_even_when_a_worker_dies(
    cluster, cli, shape_folder, rules_model, monkeypatch
):
    address, workers = cluster
    monkeypatch.chdir(shape_folder)
    assert cli("describe", ".", "--scheduler", address).stdout == cli("describe", ".").stdout
    for predict in [("predict", rules_model, "."), ("predict", rules_model, "ring", "--objects")]:
        assert cli(*predict, "--scheduler", address).stdout == cli(*predict).stdout

    describe, rows = TableSettings.all_of(FeatureSet((Grid(),))).describe, []
    for [row] in map_batches(describe, find_images("."), jobs=1, scheduler=address, batch_size=1):
        rows.append((row.item.path, row.result.tolist()))
        if len(rows) == 2:
            workers[0].kill()
    assert rows == [(row.item.path, row.result.tolist()) for row in describe(find_images("."))]


def test_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(pools, "CONNECT_SECONDS", 0.1)
    with socket.socket() as reserved, pytest.raises(ShapeclfError, match="No Dask scheduler"):
        reserved.bind(("127.0.0.1", 0))
        list(map_batches(sum, [1], jobs=1, scheduler=f"127.0.0.1:{reserved.getsockname()[1]}"))


def test_a_worker_with_a_head_start_joins_short_jobs_and_holds_up_no_exit():
    def where(_):
        time.sleep(0.02)
        return os.getpid()

    with parallel.head_start(os.getpid, jobs=2):
        parallel.await_head_start()
        assert len(set(parallel.map_tasks(where, range(12), jobs=2, expected=0))) == 2
    with parallel.head_start(partial(time.sleep, 600), jobs=2):
        pass
    assert not multiprocessing.active_children()
