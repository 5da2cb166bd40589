"""The routes of ``review``. Requests name shapes by number, and never name a file."""

import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import msgspec
from filelock import FileLock, Timeout
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from shapeclf.errors import ShapeclfError
from shapeclf.io.label_store import side_folder
from shapeclf.segment.batches import Outcome
from shapeclf.segment.isolate import WORKING_SIDE
from shapeclf.segment.shape import Shape
from shapeclf.web import pictures
from shapeclf.web.guard import application, chunks, reply
from shapeclf.web.mend import Stroke, as_file, mended
from shapeclf.web.pile import Pile
from shapeclf.web.session import Queue, Session

PAGE = Path(__file__).with_name("page")
MEDIA = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
MOST_BYTES = 4 << 20
SWITCH_SECONDS = 0.001  # How long a request waits, each time, for a thread that is learning.

Row = Annotated[int, msgspec.Meta(ge=0)]


@contextmanager
def reviewing(pile: Pile) -> Iterator[Starlette]:
    """Open a pile, unless another process has its table, and give the application for it."""
    side_folder(pile.table).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(side_folder(pile.table) / "lock").acquire(blocking=False)
    except Timeout:
        raise ShapeclfError(
            f"{pile.table} is open in another review. Use that page, or name another table with -o."
        ) from None
    with lock:
        sys.setswitchinterval(SWITCH_SECONDS)
        session = Session(pile)
        try:
            yield Routes(session).app()
        finally:
            session.close()


class Routes:
    """Each action is a method, posted to as ``/api/NAME`` with its arguments as a JSON object."""

    def __init__(self, session: Session) -> None:
        self.session, self.store, self.work = session, session.store, session.background
        self._lock = threading.Lock()

    def app(self) -> Starlette:
        in_turn = (self.state, self.label, self.rename, self.undo, self.save)
        routes = [self._action(one, self._lock) for one in in_turn]
        routes += [self._action(one, nullcontext()) for one in (self.offer, self.look, self.mend)]
        for file in PAGE.iterdir():
            page = Response(
                file.read_bytes(), 200, {"cache-control": "no-cache"}, MEDIA[file.suffix]
            )
            routes.append(Route(f"/{file.name.removesuffix('index.html')}", page, methods=["GET"]))
        routes.append(Route("/shape/{token}/{row:int}/{kind}", self._picture))
        routes.append(Route("/template/{version}/{index:int}", self._template))
        return application(routes)

    def _action(self, method: Callable[..., object], lock: Any) -> Route:
        fields = [
            one for one in get_type_hints(method, include_extras=True).items() if one[0] != "return"
        ]
        arguments = msgspec.defstruct("Arguments", fields)

        def act(given: Any) -> Response:
            with lock:
                return reply(method(*msgspec.structs.astuple(given)))

        async def endpoint(request: Request) -> Response:
            body = b"".join([chunk async for chunk in chunks(request, MOST_BYTES)])
            try:
                given = msgspec.convert(json.loads(body), arguments)
            except (ValueError, RecursionError) as error:
                raise HTTPException(400, f"The request is ill-formed: {error}.") from error
            if method != self.state:
                self._check(request.query_params.get("token"))
            return await run_in_threadpool(act, given)

        return Route(f"/api/{method.__name__}", endpoint, methods=["POST"])

    def _check(self, token: str | None) -> None:
        if token != self.session.token:
            raise HTTPException(
                409, "The images have changed since this page was opened. Reload it."
            )

    def _known(self, *rows: int) -> None:
        if max(rows, default=0) >= len(self.store.items):
            raise HTTPException(404, "There is no such shape.")

    def _read(self, row: int) -> Outcome[Shape]:
        self._known(row)
        return self.work.encoding.read(self.store.items[row])

    def state(self) -> object:
        before = self.store.version
        self.store.refresh()
        if self.store.version != before:
            self.work.wake()
        return self.session.state()

    def offer(self, queue: Queue, label: str | None, passed: set[Row]) -> object:
        classes = self.store.classes
        return [
            {
                "guess": one.guess if one.guess in classes else None,
                "label": one.label,
                "shapes": list(map(self.session.shape, one.rows)),
            }
            for one in self.session.offer(queue, label, passed)
        ]

    def label(self, edits: list[tuple[Row, str | None, str | None]], added: str | None) -> object:
        by_row = {row: (seen, new) for row, seen, new in edits}
        self._known(*by_row)
        return self.session.done(self.store.label(by_row, added))

    def rename(self, old: str, new: str | None) -> object:
        return self.session.done(self.store.rename(old, new))

    def undo(self, change: str) -> object:
        return self.session.undo(change)

    def save(self, replace: bool) -> object:
        self.store.write()
        self.session.saving.start(replace)
        return self.session.state()

    def look(self, row: Row) -> object:
        outcome, draft = self._read(row), self.work.draft
        seen = self.session.shape(row) | pictures.large(outcome)
        seen["is_held_out"] = bool(self.store.is_held_out[row])
        if draft and outcome.result and not seen["is_held_out"]:
            unswayed = draft.guess(row) if seen["label"] else None  # By its own label.
            more = {"version": draft.name, "unswayed": unswayed}
            seen["evidence"] = pictures.evidence(draft, outcome) | more
        return seen

    def mend(self, row: Row, strokes: list[Stroke], keep: bool) -> object:
        outcome = self._read(row).or_raise()
        mask = mended(outcome.item, outcome.result, strokes)
        if not keep:
            return pictures.listed(pictures.contours(mask))
        file = as_file(outcome.item, mask)
        with self._lock:
            return self.session.done(self.store.mend(row, *file))

    def _picture(self, request: Request) -> Response:
        self._check(request.path_params["token"])
        outcome = self._read(request.path_params["row"]).or_raise()
        if request.path_params["kind"] == "tile":
            return _png(pictures.tile(outcome))
        return _png(outcome.item.read(2 * WORKING_SIDE).pixels)

    def _template(self, request: Request) -> Response:
        # A page that is a draft behind gets the newer picture, and asks again a moment later.
        if (draft := self.work.draft) is None:
            raise HTTPException(404, "There is no model.")
        names = draft.templates.names
        return _png(draft.templates.picture(names[request.path_params["index"] % len(names)]))


def _png(pixels: Any) -> Response:
    return Response(
        pictures.png(pixels), 200, {"cache-control": "private, max-age=3600"}, "image/png"
    )
