"""Run ``shapeclf`` as users do, as a process of its own, and measure it."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil


def run(*arguments):
    """Give a command's seconds, and the peak resident megabytes of all its processes together."""
    command = [sys.executable, "-c", "from shapeclf.cli import main; main()", *map(str, arguments)]
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        while process.returncode is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.1)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - started, peak / 1e6


def best_of(repeats, *arguments):
    seconds, megabytes = zip(*(run(*arguments) for _ in range(repeats)), strict=True)
    return min(seconds), max(megabytes)
