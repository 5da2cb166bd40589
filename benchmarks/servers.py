"""Start ``serve`` or ``review`` as a process of its own, and call it over one connection."""

import http.client
import json
import re
import subprocess
import sys
from contextlib import contextmanager

import psutil
from processes import SHAPECLF


@contextmanager
def listening(*arguments):
    """Give the process and its port, once it has printed its address."""
    command = [sys.executable, "-c", SHAPECLF, *map(str, arguments), "--port", "0"]
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        said = ""
        while not (found := re.search(r"http://127\.0\.0\.1:(\d+)", said)):
            said += process.stderr.readline() or sys.exit(said)
        yield process, int(found[1])
    finally:
        process.terminate()
        process.wait()


class Client:
    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def post(self, path, body, **headers):
        """Give the status and the decoded answer."""
        self.connection.request("POST", path, body, headers)
        response = self.connection.getresponse()
        return response.status, json.loads(response.read())
