"""Running a command as a user would, and measuring it."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    peak_gb: float

    @property
    def cost(self) -> dict[str, float]:
        return {"seconds": round(self.seconds, 1), "peak_gb": round(self.peak_gb, 2)}


def run_module(module: str, *arguments: str | int | Path) -> Run:
    """The time includes start-up."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    print("$ python", *command[1:], file=sys.stderr, flush=True)
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"The command failed with status {os.waitstatus_to_exitcode(status)}.")
    bytes_a_unit = 1 if sys.platform == "darwin" else 1024
    return Run(output, time.monotonic() - started, usage.ru_maxrss * bytes_a_unit / 1e9)


def labelpair(*arguments: str | int | Path) -> Run:
    return run_module("labelpair", *arguments)
