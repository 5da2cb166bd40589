"""Measure what ``serve`` adds to a prediction, and how it holds up. Prints a Markdown table.

    python benchmarks/serve.py [--requests 50000] [--clients 8]

Every answer is compared with the line that ``predict -`` gives for the same file.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import numpy as np
from markdown_table import print_header, print_row
from processes import SHAPECLF, run
from servers import Client, listening

ROUNDS = 10


def timed(call, *arguments, **settings):
    started = time.perf_counter()
    return call(*arguments, **settings), 1000 * (time.perf_counter() - started)


def piped(model, files):
    """The answers of ``predict -``, and the median milliseconds of a round trip."""
    command = [sys.executable, "-c", SHAPECLF, "predict", model, "-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:

        def ask(file):
            print(file, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        answers, times = zip(*(timed(ask, file) for file in files * ROUNDS), strict=True)
    return answers[: len(files)], np.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=50_000)
    parser.add_argument("--clients", type=int, default=8)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "shapes"), Path(folder, "shapes.model")
        run("generate", data, "--count", 50)
        run("evolve-rules", data, "-o", model, "--features", "templates", "--max-conditions", 0)
        files = sorted(data.glob("*/*.png"))
        expected, pipe = piped(model, files)
        calls = [(f"/predict?name={quote(str(file))}", file.read_bytes()) for file in files]
        with listening("serve", model) as (process, port):
            measure(process, port, calls, expected, pipe, arguments)


def measure(process, port, calls, expected, pipe, arguments):
    client = Client(port)
    http = np.median([timed(client.post, *call)[1] for call in calls * ROUNDS])
    print_header("Measure", "Result")
    print_row("A prediction through `predict -`", f"{pipe:.2f} ms")
    print_row("The same through `serve`", f"{http:.2f} ms, or {http - pipe:.2f} ms more")

    def count_wrong(count, seed):
        own, order = Client(port), np.random.default_rng(seed).integers(len(calls), size=count)
        return sum(own.post(*calls[index]) != (200, expected[index]) for index in order)

    clients, each = arguments.clients, arguments.requests // arguments.clients // ROUNDS
    wrong, sizes, started = 0, [], time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        for seeds in np.arange(ROUNDS * clients).reshape(ROUNDS, clients):
            wrong += sum(pool.map(count_wrong, [each] * clients, seeds))
            sizes.append(process.memory_info().rss / 1e6)
    total, seconds = ROUNDS * clients * each, time.perf_counter() - started
    print_row(f"{total:,} requests of {clients} clients", f"{total / seconds:,.0f} a second")
    print_row("Wrong answers among them", wrong)
    print_row("Memory after a tenth, and after all", f"{sizes[0]:.1f} and {sizes[-1]:.1f} MB")
    for name, body, headers in [
        ("A truncated image", calls[0][1][:100], {}),
        ("A body of 10 GB", b"", {"Content-Length": str(10**10)}),
    ]:
        (status, _), milliseconds = timed(Client(port).post, "/predict", body, **headers)
        print_row(name, f"status {status} in {milliseconds:.1f} ms")


if __name__ == "__main__":
    main()
