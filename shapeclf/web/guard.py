"""Keep other websites out, and give every refusal as JSON with a sentence in it."""

import ipaddress
import json
import re
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Any

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shapeclf.errors import ShapeclfError

HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?", re.ASCII)
HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    ),
]


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """JSON as the commands print it: a line of ASCII, which any file name survives."""
    return Response(json.dumps(content) + "\n", status, headers, "application/json")


def refusal(sentence: str, status: int, headers: Mapping[str, str] | None = None) -> Response:
    """What every request that fails gets."""
    return reply({"status": "error", "error": sentence}, status, headers)


def application(routes: Sequence[BaseRoute]) -> Starlette:
    """An application in which the library's errors are the client's, with status 422."""

    async def refuse(_: Request, error: Any) -> Response:
        if isinstance(error, HTTPException):
            return refusal(error.detail, error.status_code, error.headers)
        return refusal(str(error), 422)

    faults = (HTTPException, ShapeclfError, ClientDisconnect)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(faults, refuse))


async def chunks(request: Request, most: int, remedy: str = "") -> AsyncIterator[bytes]:
    """A body as it arrives. One of over ``most`` bytes is refused as soon as that is known."""
    stream, size = request.stream(), 0
    if int(request.headers.get("content-length", 0)) <= most:
        async for chunk in stream:
            if (size := size + len(chunk)) > most:
                break
            yield chunk
        else:
            return
    raise HTTPException(413, f"The body is over the limit of {most:,} bytes. {remedy}".strip())


class Guard:
    """Passes only requests that are addressed to this server and come from no other site.

    A site can point a name of its own at this machine, so a name must be one of ``names``. No site
    can do that with a numeric address, and ``is_public`` admits any of those.
    """

    def __init__(self, app: ASGIApp, names: Collection[str], is_public: bool) -> None:
        self.app, self.is_public = app, is_public
        self.names = {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        fault = self._fault(Headers(scope=scope), (scope["method"], scope["path"]) == ("GET", "/"))
        await (refusal(fault, 403) if fault else self.app)(scope, receive, send_guarded)

    def _fault(self, headers: Headers, is_front_page: bool) -> str | None:
        host = headers.get("host", "").lower()
        if not (match := HOST.fullmatch(host)) or not self._is_ours(match["six"] or match["name"]):
            return "The Host header names another server. If it is this one, add --allow-host NAME."
        origins = (f"http://{host}", f"https://{host}")
        is_foreign = headers.get("origin", origins[0]).lower() not in origins
        is_embedded = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        is_link = is_front_page and headers.get("sec-fetch-dest") == "document"
        if is_foreign or (is_embedded and not is_link):
            return "Requests from other websites are refused."
        return None

    def _is_ours(self, name: str) -> bool:
        try:
            return ipaddress.ip_address(name).is_loopback or self.is_public
        except ValueError:
            return name in self.names
