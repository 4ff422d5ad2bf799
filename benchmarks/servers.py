"""Starting a server on loopback, and stopping it again."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests

INFINITY_VARIABLE = "INFINITY"
"""Names the `infinity_emb` program, which needs an environment of its own."""


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process


def labelpair_server(log: Path, *arguments: str | int | Path) -> AbstractContextManager[Server]:
    return _running(log, [sys.executable, "-m", "labelpair", "serve", *map(str, arguments)])


def infinity_server(log: Path, model: str) -> AbstractContextManager[Server]:
    options = ["--model-id", model, "--engine", "torch", "--no-bettertransformer"]
    return _running(log, [os.environ[INFINITY_VARIABLE], "v2", *options])


@contextmanager
def _running(log: Path, command: list[str]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    print("$", *command, file=sys.stderr, flush=True)
    environment = os.environ | {"DO_NOT_TRACK": "1"}
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=environment) as process,
    ):
        try:
            while not _is_healthy(url := f"http://127.0.0.1:{port}"):
                if process.poll() is not None:
                    raise SystemExit(f"The server stopped. See {log}.")
                time.sleep(0.2)
            yield Server(url, psutil.Process(process.pid))
        finally:
            process.kill()


def _is_healthy(url: str) -> bool:
    try:
        return requests.get(f"{url}/health", timeout=600).ok
    except requests.ConnectionError:
        return False
