"""shapeclf inside another program."""

import logging
import random
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import cv2
import loky
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from shapeclf import load
from shapeclf._util.host import ignoring_warnings
from shapeclf._util.parallel import count_jobs
from shapeclf.rules.evolve import Problem, evolve


def settings():
    counts = [one["num_threads"] for one in threadpool_info()]
    return (
        cv2.getNumThreads(),
        counts,
        [*warnings.filters],
        [*logging.getLogger("imagecodecs").filters],
    )


def test_threads_leave_every_setting_as_it_was(rules_model, shape_folder):
    model, paths = load(rules_model), sorted(shape_folder.glob("*/*.png"))
    expected, threads = [model.predict(path).guess for path in paths], cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        with threadpool_limits(2), ThreadPoolExecutor(6) as pool:
            before = settings()
            assert [one.guess for one in pool.map(model.predict, paths)] == expected
            assert settings() == before
    finally:
        cv2.setNumThreads(threads)


def test_other_threads_still_warn():
    with pytest.warns(UserWarning) as heard, ignoring_warnings():
        warnings.warn("ours", stacklevel=1)
        (other := threading.Thread(target=warnings.warn, args=["theirs"])).start()
        other.join()
    assert [str(one.message) for one in heard] == ["theirs"]


def test_evolution_does_not_touch_the_global_generator(monkeypatch):
    values = np.random.default_rng(0).normal(size=(60, 2)).astype(np.float32)
    problem = Problem(
        values, "xy", np.zeros(2, int), np.full(2, -1), np.arange(60) % 2, "ab", np.ones(60)
    )
    for name in ("seed", "setstate", "random", "choice", "sample"):
        monkeypatch.setattr(random, name, None)
    assert len(evolve(problem, max_conditions=2, seed=0, effort=0.05)) > 1


def test_negative_jobs_count_back_from_all_cores(monkeypatch):
    monkeypatch.setattr(loky, "cpu_count", lambda: 8)
    assert [count_jobs(jobs) for jobs in (None, -1, -2, -20)] == [8, 8, 7, 1]


HOST = """
import multiprocessing, sys
from PIL import Image

def work(_):
    from shapeclf._util.parallel import map_tasks
    return list(map_tasks(abs, [-1, -2, -3], jobs=2)), len(multiprocessing.active_children())

if __name__ == "__main__":
    limit = Image.MAX_IMAGE_PIXELS
    import joblib, numba.np.arraymath, shapeclf
    shapeclf.load(sys.argv[1]).predict(sys.argv[2])
    assert Image.MAX_IMAGE_PIXELS == limit and numba.np.arraymath._HAVE_BLAS
    assert work(0) == ([1, 2, 3], 1)
    multiprocessing.set_start_method("spawn")
    with multiprocessing.Pool(1) as pool:
        assert pool.map(work, [0]) == [([1, 2, 3], 0)]
    assert joblib.Parallel(2)([joblib.delayed(work)(0)]) == [([1, 2, 3], 0)]
"""


def test_a_host_with_workers_of_its_own_in_another_process(rules_model, shape_folder, tmp_path):
    (tmp_path / "host.py").write_text(HOST)
    command = [sys.executable, tmp_path / "host.py", rules_model, shape_folder / "ring/0000.png"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
