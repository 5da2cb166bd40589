"""Start the servers as a user would, and call them over HTTP."""

import http.client
import json
import re
import subprocess
import sys

import pytest


class Server:
    """A command that listens on a free port of this machine."""

    def __init__(self, arguments):
        hear = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        code = f"{hear}; from shapeclf.cli import main; main(prog_name='shapeclf')"
        self.process = subprocess.Popen(
            [sys.executable, "-c", code, *map(str, arguments), "--port", "0"],
            stderr=subprocess.PIPE,
            text=True,
        )
        said = ""
        while not (found := re.search(r"http://127\.0\.0\.1:(\d+)", said)):
            said += (line := self.process.stderr.readline())
            assert line, said
        self.url, self.port = found[0], int(found[1])

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def call(self, path, body=None, status=200, **headers):
        """GET, or with a body POST; checks the status, and decodes JSON."""
        connection = self.connect()
        body = json.dumps(body) if isinstance(body, dict) else body
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        content = response.read()
        connection.close()
        assert response.status == status, content
        return json.loads(content) if "json" in response.headers["content-type"] else content

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture(scope="module")
def start():
    """Start a server, which is killed at the end of the module."""
    started = []

    def run(*arguments):
        started.append(Server(arguments))
        return started[-1]

    yield run
    for server in started:
        if server.process.poll() is None:
            server.kill()
