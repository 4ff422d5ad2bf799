"""Times the GPU path on random BERT-base weights and generated patents, within five minutes.

Each part runs in a process of its own, so one that fails or hangs costs only its own figures. results.json is
written after every part, and each part's log lies beside it.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.accuracy import Figures
from benchmarks.gpu import baselines, parts
from benchmarks.gpu.inputs import BERT_BASE, Workspace, write_backbone, write_patents
from paircore.errors import SetupError
from paircore.onnx.runtime import choose_device
from paircore.store.atomic import atomic_file

_SECONDS = 285
_TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
_TINY_ROWS, _TINY_TRAINING_ROWS = 300, 180
_LINES_OF_A_FAILURE = 5


def _inputs(workspace: Workspace) -> Figures:
    sizes = _TINY if workspace.rows == _TINY_ROWS else BERT_BASE
    write_patents(workspace)
    write_backbone(workspace, sizes)
    return {"rows": workspace.rows, "training_rows": workspace.training_rows, **sizes}


PARTS: dict[str, tuple[Callable[[Workspace], Figures], float]] = {
    "machine": (parts.machine, 20),
    "inputs": (_inputs, 60),
    "model": (parts.trained, 180),
    "batch": (parts.batch, 60),
    "server": (parts.server, 60),
    "baselines": (baselines.measure, 60),
    "placement": (parts.placement, 30),
    "parity": (parts.parity, 60),
    "encoder": (parts.encoder, 30),
}
"""In their order, each with the most seconds that it may take."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument(
        "--work", type=Path, default=Path("benchmarks/runs/gpu"), help="for model and results"
    )
    parser.add_argument("--tiny", action="store_true", help="try it out with a tiny model, on the CPU")
    return parser


def _workspace(arguments: argparse.Namespace) -> Workspace:
    whole = Workspace(arguments.work, "cuda")
    tiny = replace(whole, device="cpu", rows=_TINY_ROWS, training_rows=_TINY_TRAINING_ROWS)
    return tiny if arguments.tiny else whole


def main(words: Sequence[str]) -> None:
    deadline, parser = time.monotonic() + _SECONDS, _parser()
    arguments = parser.parse_args(words)
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}; there are {', '.join(PARTS)}")
    try:
        choose_device(_workspace(arguments).device)
    except SetupError as error:
        raise SystemExit(f"{str(error).splitlines()[0]}\nWithout a GPU, only --tiny runs.") from error
    arguments.work.mkdir(parents=True, exist_ok=True)
    path, names = arguments.work / "results.json", arguments.parts or list(PARTS)
    results = json.loads(path.read_bytes()) if arguments.parts and path.exists() else {}
    for name in names:
        started = time.monotonic()
        figures = _run_part(name, arguments, min(PARTS[name][1], deadline - started))
        results[name] = figures | {"part_seconds": round(time.monotonic() - started, 1)}
        with atomic_file(path) as draft:
            draft.write_text(json.dumps(results, indent=1))
        print(name, json.dumps(results[name]), flush=True)
    if failed := [name for name in names if "failed" in results[name]]:
        raise SystemExit(f"These parts failed: {', '.join(failed)}. Name them to run them again.")


def _run_part(name: str, arguments: argparse.Namespace, seconds: float) -> Figures:
    if seconds <= 0:
        return {"failed": "No time was left for it."}
    command = [sys.executable, "-m", __name__, name, "--work", arguments.work, *["--tiny"] * arguments.tiny]
    log, environment = arguments.work / f"{name}.log", os.environ | {"HF_HUB_OFFLINE": "1"}
    with (
        log.open("w") as file,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=file, env=environment, process_group=0
        ) as part,
    ):
        try:
            output = part.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            return {"failed": f"It was stopped after {seconds:.0f} s. See {log}."}
        finally:
            with suppress(ProcessLookupError):  # The group has any server or command that the part started.
                os.killpg(part.pid, signal.SIGKILL)
    if part.returncode:
        last_lines = log.read_text(errors="replace").splitlines()[-_LINES_OF_A_FAILURE:]
        return {"failed": f"It ended with status {part.returncode}. See {log}.", "last_lines": last_lines}
    return dict(json.loads(output.splitlines()[-1], parse_float=lambda text: float(f"{float(text):.4g}")))


if __name__ == "__main__":
    given = _parser().parse_args()
    print(json.dumps(PARTS[given.parts[0]][0](_workspace(given)), default=float))
