"""The two threads that keep up with the labels: one reads images, and one learns."""

import threading
import traceback
from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from shapeclf._util.output import say
from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.io.label_store import MOST_SAMPLED, LabelStore, side_folder
from shapeclf.web import learner, queues
from shapeclf.web.encoding import Encoding, Recipe, State
from shapeclf.web.learner import Draft
from shapeclf.web.pile import Pile

FIRST_READ = queues.SAMPLE + MOST_SAMPLED  # Shapes, after which the first groups are made.
FEWEST_GROUPS = 12  # That are kept ready.


class Worker:
    """A thread that does its job again whenever it has been woken since it last began."""

    def __init__(self, job: Callable[[], None]) -> None:
        self._job, self._woken = job, threading.Event()
        self._asked = self._done = 0
        self.fault: str | None = None
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def is_busy(self) -> bool:
        return self._done < self._asked

    def wake(self) -> None:
        self._asked += 1
        self._woken.set()

    def _run(self) -> None:
        while self._woken.wait():
            self._woken.clear()
            asked = self._asked
            try:
                self._job()
                self.fault = None
            except ShapeclfError as error:
                self.fault = str(error)
            except Exception as error:  # Labelling must go on, and the page must say so.
                traceback.print_exc()
                self.fault = f"The work in the background failed: {error!r}"
            self._done = asked


class Background:
    """Holds the latest encoding, draft and groups. Each is replaced whole, so none needs a lock."""

    def __init__(self, pile: Pile, store: LabelStore) -> None:
        self.pile, self.store, self.is_stopped = pile, store, False
        self.order = np.argsort(store.draws)
        self.activity: str | None = None
        self.draft: Draft | None = None
        self.encodings = 0
        self.groups: list[np.ndarray] | None = None
        self._cache = side_folder(store.path) / "shapes.npz"
        self._stamped, self._stamps = store.items, pile.stamps(store.items)
        self._taught: object = None
        self.encoding = Encoding.load(self._cache, self._stamps) or Encoding(
            self._finding(store.items), len(store.items)
        )
        self.reader, self.trainer = Worker(self._read), Worker(self._train)
        self.wake()

    def wake(self) -> None:
        """Say that the labels or the masks have changed."""
        self.trainer.wake()
        self.reader.wake()

    def open_rows(self) -> np.ndarray:
        """In random order, the shapes without a label that may be offered to teach the model."""
        is_open = np.array([label is None for label in self.store.labels])
        is_open &= self.encoding.is_found & ~self.store.is_held_out
        return self.order[is_open[self.order]]

    def _teachers(self, encoding: Encoding) -> dict[int, Item]:
        items, labels = self.store.items, self.store.labels
        rows = np.flatnonzero(encoding.is_found & ~self.store.is_held_out).tolist()
        return {row: replace(items[row], label=labels[row]) for row in rows if labels[row]}

    def _train(self) -> None:
        encoding = self.encoding
        if np.count_nonzero(encoding.states) < min(FIRST_READ, len(self.order)):
            return
        if self.groups is None:
            self.groups = queues.like_groups(encoding, self.open_rows(), None)
        teachers, is_new = self._teachers(encoding), False
        labels = {row: item.label for row, item in teachers.items()}
        if (taught := (encoding, encoding.stamps.tobytes(), labels)) != self._taught:
            can_learn = learner.can_learn(list(labels.values()))
            is_new = can_learn and (self.draft is None or self.draft.encoding is not encoding)
            self.draft = learner.draft(encoding, teachers) if can_learn else None
            self._taught = taught
        rows = self.open_rows()
        left = [np.isin(group, rows).mean() for group in self.groups]
        if is_new or sum(share > 0.5 for share in left) < FEWEST_GROUPS:
            self.groups = queues.like_groups(encoding, rows, self.draft)

    def _finding(self, items: list[Item]) -> Recipe:
        isolation = self.pile.options.isolation(items, self.pile.jobs)
        assert isolation
        return Recipe.first(isolation, _masks(items))

    def _read(self) -> None:
        items, old = self.store.items, self.encoding.recipe
        mended = [row for row, item in enumerate(items) if item is not self._stamped[row]]
        self._stamps[mended], self._stamped = self.pile.stamps([items[r] for r in mended]), items
        try:
            if self._fill(self.encoding, items, "Reading images"):
                self.encoding.save(self._cache)
            recipe = self._next_recipe(items)
            if recipe.isolation is old.isolation and recipe.chosen == old.chosen:
                self.encoding.recipe = recipe
            else:
                encoding = Encoding(recipe, len(items))
                self._fill(encoding, items, "Reading images anew")
                self.encoding, self.encodings = encoding, self.encodings + 1
                self.wake()
            if recipe is not old:
                self.encoding.save(self._cache)
        finally:
            self.activity = None

    def _next_recipe(self, items: list[Item]) -> Recipe:
        """Learn the foreground again from new masks, and choose again from twice the labels."""
        recipe, change = self.encoding.recipe, msgspec.structs.replace
        if _masks(items) != recipe.masks:
            self.activity = "Learning the foreground"
            return change(self._finding(items), chosen=recipe.chosen, tuned_on=recipe.tuned_on)
        teachers = self._teachers(self.encoding)
        if not learner.is_due(teachers, recipe.tuned_on):
            return recipe
        self.activity = "Choosing what to read and ignore"
        chosen = learner.tune(teachers, recipe.isolation, 1)  # Leaves a core for the drafts.
        return change(recipe, chosen=chosen, tuned_on=len(teachers))

    def _fill(self, encoding: Encoding, items: list[Item], activity: str) -> bool:
        """Read what is unread or changed, in random order, but a scene's objects together."""
        rows = self.order[(encoding.stamps != self._stamps)[self.order]].tolist()
        turns: dict[object, int] = {}
        rows.sort(key=lambda row: turns.setdefault(items[row].source, len(turns)))
        for done in encoding.fill(rows, [items[row] for row in rows], self._stamps, self.pile.jobs):
            if self.is_stopped:
                raise ShapeclfError("Stopped.")
            self.activity = f"{activity}: {done:,} of {len(rows):,}"
            if (self.groups is None and done >= FIRST_READ) or done == len(rows):
                self.trainer.wake()
        if rows and (faulty := np.count_nonzero(encoding.states[rows] == State.FAULTY)):
            say(f'Unreadable images, listed under "No shape": {faulty:,}.')
        return bool(rows)


def _masks(items: list[Item]) -> frozenset[str]:
    return frozenset(ascii(item.mask) for item in items if item.mask)
