"""Run ``shapeclf`` as users do, as a process of its own, and measure it."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

import psutil

SHAPECLF = "from shapeclf.cli import main; main()"


def run(*arguments, code=SHAPECLF, **environment):
    """Give a command's seconds, and the peak resident megabytes of all its processes together."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    # As in any installed package, modules are compiled to bytecode once.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    finished, sizes = threading.Event(), [0]

    def watch(process):
        while not finished.wait(0.1):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                sizes.append(sum(member.memory_info().rss for member in family))

    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log, env=environment)
        threading.Thread(target=watch, args=(psutil.Process(process.pid),), daemon=True).start()
        process.wait()
        seconds = time.perf_counter() - started
        finished.set()
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return seconds, max(sizes) / 1e6


def best_of(repeats, *arguments, **settings):
    seconds, megabytes = zip(*(run(*arguments, **settings) for _ in range(repeats)), strict=True)
    return min(seconds), max(megabytes)
