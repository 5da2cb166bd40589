"""Answer for a model over HTTP: the bytes of an image in, and what the commands print out."""

import asyncio
import io
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from typing import Annotated

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from shapeclf._util.host import ignoring_warnings
from shapeclf.errors import ShapeclfError
from shapeclf.io.items import Item
from shapeclf.model.explain import explain
from shapeclf.model.explanation import Explanation
from shapeclf.model.model import BaseModel
from shapeclf.model.predict import scene_isolation
from shapeclf.report.answers import Job
from shapeclf.segment.objects import Search
from shapeclf.synth.draw import draw_shape
from shapeclf.web.guard import application, chunks, reply
from shapeclf.web.openapi import describe

Pixels = Annotated[int, msgspec.Meta(ge=0, le=10**6)]


class Naming(msgspec.Struct, forbid_unknown_fields=True):
    """The query of a request for an explanation."""

    name: Annotated[str, msgspec.Meta(description="Comes back as `path`.")] = "image"


class Query(Naming):
    """The query of a request for a prediction. What it leaves out is as the command was told."""

    objects: bool | None = None
    min_size: Pixels | None = None
    split: bool | None = None
    gap: Pixels | None = None
    labels: bool | None = None

    def search(self, usual: Search | None) -> Search | None:
        given = {k: v for k in Search.__struct_fields__ if (v := getattr(self, k)) is not None}
        if self.objects or (usual and self.objects is None):
            return msgspec.structs.replace(usual or Search(), **given)
        if given:
            raise HTTPException(400, f"{min(given)} needs objects=true.")
        return None


class Service:
    """One model. Bodies wait as files in ``folder``, and one thread answers them in turn.

    So memory does not grow with the queue, and a refusal never waits for a large scene.
    """

    def __init__(
        self, model: BaseModel, file_hash: str, search: Search | None, most: int, folder: str
    ) -> None:
        self.model, self.file_hash, self.search = model, file_hash, search
        self.most, self.folder = most, folder
        self._numbers, self._worker = count(), ThreadPoolExecutor(1)
        scene_isolation(model) if search else model.features  # Each explains why it cannot be had.
        # A drawn shape goes first, so that no real one waits for the kernels to load.
        Job(model, search).answer([(Item("", draw_shape("star")), "")])

    def app(self) -> Starlette:
        description = describe(self.model, Query, Naming)
        health = {"status": "ok", "classes": self.model.classes, "model_sha256": self.file_hash}
        return application(
            [
                Route("/predict", self._endpoint(self._predict, Query), methods=["POST"]),
                Route("/explain", self._endpoint(self._explain, Naming), methods=["POST"]),
                Route("/explain.png", self._endpoint(self._draw, Naming), methods=["POST"]),
                Route("/health", reply(health), methods=["GET"]),
                *(Route(at, reply(description), methods=["GET"]) for at in ("/openapi.json", "/")),
            ]
        )

    def _endpoint(self, answer: Callable[..., Response], kind: type[Naming]) -> Callable:
        async def endpoint(request: Request) -> Response:
            try:
                query = msgspec.convert(dict(request.query_params), kind, strict=False)
            except msgspec.ValidationError as error:
                raise HTTPException(400, f"The query is wrong: {error}.") from error
            if request.headers.get("content-type", "").startswith("multipart/"):
                raise HTTPException(415, "Send the image itself, as curl --data-binary @FILE does.")
            path = os.path.join(self.folder, f"body{next(self._numbers)}")
            try:
                with open(path, "wb") as file:
                    async for chunk in chunks(request, self.most, "Raise --max-megabytes."):
                        file.write(chunk)
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(self._worker, answer, path, query)
            except ShapeclfError as error:
                raise ShapeclfError(str(error).replace(path, query.name)) from error
            finally:
                os.unlink(path)

        return endpoint

    def _predict(self, path: str, query: Query) -> Response:
        job = Job(self.model, query.search(self.search))
        [answer] = job.answer([(Item(query.name, path), "")])
        if error := (record := job.record(answer))["error"]:
            return reply(record | {"error": error.replace(path, query.name)}, 422)
        return reply(record)

    def _explanation(self, path: str, query: Naming) -> Explanation:
        found = explain(self.model, Item(path, path))
        return replace(
            found, result=replace(found.result, path=query.name), file_hash=self.file_hash
        )

    def _explain(self, path: str, query: Naming) -> Response:
        return reply(self._explanation(path, query).to_dict())

    def _draw(self, path: str, query: Naming) -> Response:
        return Response(evidence_png(self._explanation(path, query)), media_type="image/png")


def evidence_png(explanation: Explanation) -> bytes:
    """The picture that ``explain -o`` draws."""
    from shapeclf.report.evidence import evidence_figure

    with io.BytesIO() as file, ignoring_warnings():  # A missing glyph is drawn as a box.
        evidence_figure(explanation).savefig(file, format="png")
        return file.getvalue()
