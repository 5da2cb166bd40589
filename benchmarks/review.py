"""Measure ``review``. Prints Markdown tables.

    python benchmarks/review.py DATASETS [--parts timings,labeller] [--sets digits] [--design]

timings   the command on 10,000 images without labels, through the requests that its page makes
labeller  labels that come within 2 points of the draft model's accuracy with every label

The simulated labeller names the two most typical shapes of each group, and then labels what "Least
sure" offers. Random order gets the same learner. What templates read and ignore is chosen once for
each set, and serves both. Accuracy is on ``test``; with --design, on a third of ``train``.
"""

import argparse
import json
import shutil
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from markdown_table import print_header, print_row
from servers import Client, listening

from shapeclf._util.parallel import map_tasks
from shapeclf.io.collection import find_images
from shapeclf.train.options import Options
from shapeclf.web import learner, queues
from shapeclf.web.encoding import Encoding, Recipe

WITHIN = 0.02
GROWTH = 1.25  # Of the labels, from one draft to the next.


class Page:
    """Makes the page's requests."""

    def __init__(self, port):
        self.client, self.token = Client(port), None
        self.token = self.call("state")["token"]

    def call(self, action, **given):
        status, answer = self.client.post(f"/api/{action}?token={self.token}", json.dumps(given))
        assert status == 200, answer
        return answer

    def wait(self, is_done):
        while not is_done(state := self.call("state")):
            assert not state["fault"], state["fault"]
            time.sleep(0.05)
        return state

    def groups(self):
        self.wait(lambda state: state["is_ready"])
        return self.call("offer", queue="groups", label=None, passed=[])


def is_idle(state):
    return not state["is_reading"] and not state["is_learning"]


def timings(folder, count, labels=1000):
    """Seconds to the first screen and on reopening, milliseconds an action, seconds a model."""
    files, truth = sorted(folder.glob("*/*/*.*")), {}
    with tempfile.TemporaryDirectory() as work:
        (pile := Path(work, "pile")).mkdir()
        for index, file in enumerate(islice(cycle(files), count)):
            truth[shutil.copy(file, str(pile / f"{index:05}{file.suffix}"))] = file.parent.name
        started = time.perf_counter()
        with listening("review", pile) as (_, port):
            (page := Page(port)).groups()
            first, actions = time.perf_counter() - started, []
            for name in sorted(set(truth.values())):
                page.call("label", edits=[], added=name)

            def label(shapes):
                edits = [(one["id"], None, truth[one["path"]]) for one in shapes]
                before = time.perf_counter()
                state = page.call("label", edits=edits, added=None)["state"]
                actions.append(1000 * (time.perf_counter() - before))
                return state

            # These actions compete with the reading and the learning.
            while not actions or page.call("state")["labelled"] < labels:
                for group in page.groups():
                    label(group["shapes"])
                    time.sleep(0.2)
            models = []
            for _ in range(3):
                page.wait(is_idle)
                shapes, started = page.groups()[0]["shapes"][:1], time.perf_counter()
                old = label(shapes)["model"]["version"]
                page.wait(lambda state, old=old: state["model"]["version"] != old)
                models.append(time.perf_counter() - started)
            page.wait(is_idle)
        started = time.perf_counter()
        with listening("review", pile) as (_, port):
            Page(port).groups()
            again = time.perf_counter() - started
    action = f"{np.median(actions):.0f} ms; slowest {max(actions):.0f}"
    return f"{first:.1f} s", f"{again:.1f} s", action, f"{np.median(models):.1f} s"


def labeller(seeds, is_design, folder):
    """The accuracy with every label, and the labels that each order needs to come near it."""
    train = list(find_images(folder / "train"))
    train = [train[index] for index in np.random.default_rng(0).permutation(len(train))]
    size = 2 * len(train) // 3 if is_design else len(train)
    items = train if is_design else train + list(find_images(folder / "test"))
    isolation = Options().isolation(items[:size], 1)
    chosen = learner.tune(dict(enumerate(items[: learner.MOST_TUNED])), isolation, 1)
    encoding = Encoding(Recipe(isolation, chosen=chosen, tuned_on=1), len(items))
    list(encoding.fill(range(len(items)), items, np.zeros(len(items)), 1))
    pool = np.flatnonzero(encoding.is_found[:size])

    def learn(rows):
        draft = learner.draft(encoding, {row: items[row] for row in rows}, most=len(rows))
        return draft, np.mean([draft.guess(r) == items[r].label for r in range(size, len(items))])

    def needed(is_guided):
        """Where the mean curve of the seeds first reaches the mark."""
        orders = [np.random.default_rng(seed).permutation(pool) for seed in range(seeds)]
        count = 2 * queues.SAMPLE // queues.GROUP
        if is_guided:
            groups = (queues.like_groups(encoding, order, None) for order in orders)
            typical = ([row for group in own for row in group[:2]] for own in groups)
            orders = [np.r_[t, o[~np.isin(o, t)]] for t, o in zip(typical, orders, strict=True)]
        last = (0, 0)
        while True:
            drafts, accuracies = zip(*(learn(order[:count]) for order in orders), strict=True)
            if (accuracy := np.mean(accuracies)) >= full - WITHIN or count >= len(pool):
                return np.interp(full - WITHIN, (last[1], accuracy), (last[0], count))
            for order, draft in zip(orders, drafts, strict=True) if is_guided else ():
                order[count:] = queues.least_sure(draft, order[count:])
            last, count = (count, accuracy), min(round(GROWTH * count), len(pool))

    full = learn(pool)[1]
    at_random, guided = needed(False), needed(True)
    counts = (f"{count:,.0f}" for count in (at_random, guided))
    return f"{100 * full:.1f}% with {len(pool):,}", *counts, f"{guided / at_random:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--parts", default="timings,labeller")
    parser.add_argument("--sets", default="hand-drawn,digits,plankton")
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--design", action="store_true")
    arguments = parser.parse_args()
    folders = [arguments.datasets / name for name in arguments.sets.split(",")]
    if "timings" in arguments.parts:
        print_header("Set", "First screen", "Reopening", "An action", "A model of 1,000 labels")
        for folder in folders:
            print_row(folder.name, *timings(folder, arguments.images))
        print()
    if "labeller" in arguments.parts:
        print_header("Set", "Accuracy with every label", "Random order", "As offered", "Ratio")
        work = partial(labeller, arguments.seeds, arguments.design)
        for folder, row in zip(folders, map_tasks(work, folders, jobs=arguments.jobs), strict=True):
            print_row(folder.name, *row)


if __name__ == "__main__":
    main()
