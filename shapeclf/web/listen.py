"""Take a port, and answer on it until the process is stopped."""

import ipaddress
import socket
from collections.abc import Sequence
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp

from shapeclf._util.output import say
from shapeclf._util.parallel import single_threaded
from shapeclf.errors import ShapeclfError
from shapeclf.web.guard import Guard

LAST_SECONDS = 3  # That requests get to finish when the server is stopped.
IDLE_SECONDS = 600  # That a client may keep its connection between requests.


class Listener(NamedTuple):
    """A bound socket, and the names by which clients may call it."""

    socket: socket.socket
    names: tuple[str, ...]

    @classmethod
    def on(cls, host: str, port: int, names: Sequence[str] = ()) -> "Listener":
        """Take a port now, so that a busy one is refused before any work; 0 takes a free one."""
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            bound = socket.create_server(address, family=family)
        except (OSError, UnicodeError) as error:
            reason = str(getattr(error, "strerror", None) or error).partition(" (")[0].lower()
            raise ShapeclfError(
                f"Port {port} of {host} cannot be used: {reason}. Choose another --port or --host."
            ) from error
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return cls(bound, (host, *names))

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def run(self, app: ASGIApp) -> None:
        """Answer requests until Ctrl-C or a polite kill."""
        is_public = not ipaddress.ip_address(self.socket.getsockname()[0]).is_loopback
        if is_public:
            say("Any machine that can reach this one may use it, without a password.")
        config = uvicorn.Config(
            Guard(app, [*self.names, *[socket.gethostname()] * is_public], is_public),
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=LAST_SECONDS,
        )
        with self.socket, single_threaded():
            uvicorn.Server(config).run([self.socket])
