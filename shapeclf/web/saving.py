"""Save the model by running ``evolve-rules`` itself, on the table of labels."""

import os
import shlex
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from shapeclf.errors import ShapeclfError
from shapeclf.web.pile import Pile

PROGRAM = "from shapeclf.cli import main; main(prog_name='shapeclf')"


class Saving:
    """One run of the command at a time, and what the last one printed."""

    def __init__(self, pile: Pile) -> None:
        self.path = pile.model
        self.arguments = ["evolve-rules", _named(pile.table), "-o", _named(pile.model), *pile.flags]
        self.jobs = ["--jobs", str(pile.jobs)] if pile.jobs else []
        self.status, self.report = "idle", ""
        self._process: subprocess.Popen[str] | None = None

    def start(self, replace: bool) -> None:
        if self.status == "running":
            raise ShapeclfError("The model is being saved already.")
        self._process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-c",
                PROGRAM,
                *self.arguments,
                *self.jobs,
                *["--force"] * replace,
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONIOENCODING": "utf-8", "COLUMNS": "100"},
            encoding="utf-8",
            errors="replace",
        )
        self.status, self.report = "running", ""
        threading.Thread(target=self._wait, args=[self._process], daemon=True).start()

    def _wait(self, process: "subprocess.Popen[str]") -> None:
        report, news = process.communicate()
        self.report = report or news  # The report is printed only once the model is saved.
        self.status = "saved" if report else "failed"

    def stop(self) -> None:
        if self._process:
            self._process.terminate()

    def state(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "report": self.report,
            "path": str(self.path),
            "exists": self.path.exists(),
            "command": shlex.join(["shapeclf", *self.arguments]),
        }


def _named(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)
