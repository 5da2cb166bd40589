"""How the process behaves while any command runs."""

import atexit
import gc
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from shapeclf._util.output import say


def trim_start_and_exit() -> None:
    """Spare a fresh process BLAS threads that would idle, and searches for garbage in imports."""
    if "numpy" not in sys.modules:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        gc.set_threshold(50_000)
        # Triton, which torch loads, complains of leaks unless that search is made.
        atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())


@contextmanager
def exiting_on_terminate() -> Iterator[None]:
    """Let a polite kill unwind the command, so that its unfinished files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so, once, if Numba is found compiling. Commands that never load it pay nothing."""
    finished = threading.Event()

    def watch() -> None:
        while "shapeclf._util.jit" not in sys.modules:
            if finished.wait(0.2):
                return
        importlib.import_module("shapeclf._util.jit")  # Waits until the command has loaded Numba.
        from numba.core import event

        with event.install_recorder("numba:compile") as recorder:
            while not recorder.buffer:
                if finished.wait(0.2):
                    return
        say("Compiling for this machine; later runs start faster.")

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
