"""One review: what its page is told, and what it is offered."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection
from hashlib import blake2b
from typing import Any, Literal

import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.io.label_store import NEARLY_ALL, Change
from shapeclf.model.scores import Scores
from shapeclf.rules.text import format_lines
from shapeclf.web import queues
from shapeclf.web.background import Background
from shapeclf.web.encoding import State
from shapeclf.web.learner import Draft
from shapeclf.web.pile import Pile
from shapeclf.web.queues import Section
from shapeclf.web.saving import Saving

Queue = Literal["groups", "unsure", "unfamiliar", "wrong", "check", "labelled", "blank"]
SCREEN, GROUPS, CLASS_SCREEN, OF_EACH = 36, 4, 240, 20  # How much is offered at a time.
UNDOABLE = 500


class Session:
    """Shapes go by their places in the list, which ``token`` names.

    A tab that outlives the list is refused, and so labels nothing by a stale number.
    """

    def __init__(self, pile: Pile) -> None:
        self.pile, self.store = pile, pile.open()
        self.store.write()
        self.background, self.saving = Background(pile, self.store), Saving(pile)
        self.token = blake2b(ascii(self.store.keys).encode(), digest_size=8).hexdigest()
        self.run = os.urandom(4).hex()
        self._changes: dict[str, Change] = {}

    def close(self) -> None:
        self.background.is_stopped = True
        self.saving.stop()

    def done(self, change: Change) -> dict[str, Any]:
        """Keep a change for undoing, and tell the page of it."""
        self._changes[name := os.urandom(8).hex()] = change
        if len(self._changes) > UNDOABLE:
            del self._changes[next(iter(self._changes))]
        self.background.wake()
        count = len(change.labels) + len(change.items)
        return {"change": name, "count": count, "state": self.state()}

    def undo(self, name: str) -> dict[str, Any]:
        if name not in self._changes:
            raise ShapeclfError("That is too long ago to undo.")
        return self.done(self.store.undo(self._changes[name]))

    def state(self) -> dict[str, Any]:
        store, work, draft = self.store, self.background, self.background.draft
        counts = Counter(store.labels)
        sizes = {name: len(self._rows(name, draft)) for name in ("wrong", "check", "blank")}
        return {
            "token": self.token,
            "version": f"{self.run}.{store.version}",
            "outlines": f"{self.run}.{work.encodings}",
            "name": os.path.basename(os.path.abspath(self.pile.data)),
            "table": str(self.pile.table),
            "total": len(store.labels),
            "labelled": len(store.labels) - counts[None],
            "classes": [{"name": name, "count": counts[name]} for name in store.classes],
            "sizes": sizes | {"groups": len(work.open_rows())},
            "is_ready": work.groups is not None,
            "is_learning": work.trainer.is_busy,
            "is_reading": work.reader.is_busy,
            "activity": work.activity,
            "fault": work.reader.fault or work.trainer.fault,
            "foreground": work.encoding.recipe.isolation.describe(),
            "model": draft and self._model(draft),
            "is_tested": bool(store.splits(store.labels)) or not self._is_chosen(counts[None]),
            "saving": self.saving.state(),
        }

    def _is_chosen(self, unlabelled: int) -> bool:
        return unlabelled > (1 - NEARLY_ALL) * len(self.store.labels)

    def _model(self, draft: Draft) -> dict[str, Any]:
        model, descriptor = draft.model, draft.templates.descriptor
        used = model.templates_of(model.classifier)
        return {
            "version": draft.name,
            "labels": sum(model.record.counts),
            "untaught": [name for name in self.store.classes if name not in model.classes],
            "rules": format_lines(model.classifier.rules),
            "reads": list(dict.fromkeys(name.split(".")[-1] for name in descriptor.names)),
            "templates": [
                {"index": index, "label": model.classes[draft.templates.labels[index]]}
                for index, name in enumerate(draft.templates.names)
                if name in used
            ],
            "held_out": self._held_out(draft),
        }

    def _held_out(self, draft: Draft) -> dict[str, Any] | None:
        """The draft's accuracy on the labelled shapes of the sample, which never teach it."""
        order, labels, states = self.background.order, self.store.labels, draft.encoding.states
        is_readable = (draft.guesses >= 0) | (states == State.BLANK)
        sample = order[(self.store.is_held_out & is_readable)[order]].tolist()
        if not (rows := [row for row in sample if labels[row]]):
            return None
        wrong = [int(draft.guess(row) != labels[row]) for row in rows]
        scores = Scores.count(["right", "wrong"], [0] * len(rows), wrong, "")
        return {
            "right": scores.right,
            "of": scores.images,
            "interval": scores.interval,
            "passed_over": sample.index(rows[-1]) + 1 - len(rows),
        }

    def _rows(self, name: str, draft: Draft | None) -> np.ndarray:
        """All that a queue holds, in its order."""
        store, work = self.store, self.background
        if name == "blank":
            return np.flatnonzero(work.encoding.states >= State.BLANK)
        if name == "check":
            rows = work.order[(store.is_held_out & work.encoding.is_found)[work.order]]
            return rows[[store.labels[row] is None for row in rows]]
        if draft is None:
            return np.arange(0)
        if name == "wrong":
            # Looking again only where the model disagrees would flatter the sample.
            rows = np.flatnonzero((draft.guesses >= 0) & ~store.is_held_out)
            rows = queues.look_wrong(draft, rows, store.labels)
            return rows[[store.keys[row] not in store.notes.confirmed for row in rows]]
        rows = work.open_rows()
        rank = queues.least_sure if name == "unsure" else queues.unfamiliar
        return rank(draft, rows[draft.guesses[rows] >= 0])

    def offer(self, name: Queue, label: str | None, passed: Collection[int]) -> list[Section]:
        """The next screenful of a queue, without the shapes that a tab has passed."""
        draft, labels = self.background.draft, self.store.labels
        if name == "groups":
            return self._groups(draft, passed)
        if name == "labelled":
            members = defaultdict(list)
            for row in self.background.order.tolist():
                if labels[row] and label in (None, labels[row]) and row not in passed:
                    members[labels[row]].append(row)
            most = CLASS_SCREEN if label else max(OF_EACH, CLASS_SCREEN // max(len(members), 1))
            return [Section(members[c][:most], label=c) for c in self.store.classes if members[c]]
        rows = self._rows(name, draft)
        rows = rows[~np.isin(rows, list(passed))][:SCREEN]
        if draft and name in ("unsure", "wrong"):
            return queues.by_guess(draft, rows, labels)
        return [Section(rows.tolist())] if len(rows) else []

    def _groups(self, draft: Draft | None, passed: Collection[int]) -> list[Section]:
        work = self.background
        if work.groups is None:
            return []
        rows = work.open_rows()
        rows = rows[~np.isin(rows, list(passed))]
        left = [(group[np.isin(group, rows)], len(group)) for group in work.groups]
        groups = [group for group, size in left if 2 * len(group) > size]
        if not groups:
            groups = work.groups = queues.like_groups(work.encoding, rows, draft)
        return [
            Section(g.tolist(), queues.agreed(draft, g) if draft else None) for g in groups[:GROUPS]
        ]

    def shape(self, row: int) -> dict[str, Any]:
        """What a tile needs."""
        item = self.store.items[row]
        return {
            "id": row,
            "path": item.path,
            "label": self.store.labels[row],
            "mask": os.path.basename(str(item.mask or "")),
        }
