"""How many rows a second 2 cores can feed to a GPU: the `predict` job, on a device that takes no time."""

import argparse
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.commands import run_module
from benchmarks.gpu import model
from benchmarks.gpu.inputs import BATCH_ROWS, BERT_BASE, Workspace, write_backbone, write_patents
from labelpair.workflows.predict import Inputs, Outputs, predict_into
from labelpair_serve.batch.parts import Scoring
from paircore.io.columns.options import Columns
from paircore.onnx.runtime import SHAPES, Device, batch_threads
from paircore.progress import SILENT

_CORES = 2
_BACKBONE = BERT_BASE | {"num_hidden_layers": 1, "intermediate_size": 64}
"""Only its width matters to the host."""
_FEATURES = 3 * BERT_BASE["hidden_size"]
"""The mean state, and those at the prompt's two masks."""
_DISTINCT_OUTPUTS = 1009


@cache
def _outputs() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((_DISTINCT_OUTPUTS, _FEATURES), np.float32)


class StandInGraph:
    """Has the GPU's shapes and threads. Its outputs are random numbers, which a row's tokens pick."""

    inputs = ("ids", "mask")

    def __init__(self, path: Path, device: Device, *, bulk: bool = False) -> None:
        self.device, self.shapes, self.threads = device, SHAPES[device], batch_threads(device) if bulk else 1

    def run(self, inputs: Mapping[str, Any], fetch: str) -> tuple[np.ndarray, dict[str, Any]]:
        if fetch == "logits":
            return np.zeros(len(inputs["starts"]), dtype=np.float32), {}
        return _outputs()[inputs["ids"].sum(axis=1) % _DISTINCT_OUTPUTS], {}


@contextmanager
def stand_in_device() -> Iterator[None]:
    _outputs()
    with (
        patch("paircore.store.graphs.Graph", StandInGraph),
        patch("paircore.onnx.runtime._cuda_problem", return_value=None),
    ):
        yield


def _prepare(workspace: Workspace) -> None:
    write_patents(workspace)
    write_backbone(workspace, _BACKBONE)
    model.train(replace(workspace, device="cpu"), {})
    with stand_in_device():
        model.set_gates(workspace)


def _measure(workspace: Workspace) -> Figures:
    """The times include loading the model, but not starting Python."""
    output, inputs = (
        Outputs(workspace.folder / "predictions.jsonl"),
        Inputs([workspace.batch_file], Columns()),
    )
    with stand_in_device():
        started, cpu_started = time.perf_counter(), time.process_time()
        totals = predict_into(output, workspace.model, inputs, Scoring(device="cuda"), SILENT)
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    stages = totals.stages
    return {
        "rows": stages.total(),
        "seconds": round(seconds, 2),
        "cpu_seconds": round(cpu_seconds, 2),
        "rows_a_second": round(stages.total() / seconds),
        "rows_a_cpu_second": round(stages.total() / cpu_seconds),
        "shares": {stage: round(count / stages.total(), 3) for stage, count in stages.items()},
    }


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks host-feed", description=__doc__)
    parser.add_argument(
        "--work", type=Path, default=Path("benchmarks/runs/host-feed"), help="keeps the model"
    )
    parser.add_argument("--rows", type=int, default=BATCH_ROWS, help="in a new work folder's batch")
    arguments = parser.parse_args(words)
    workspace = Workspace(arguments.work, "cuda", arguments.rows)
    if not (ready := workspace.folder / "ready").exists():
        workspace.folder.mkdir(parents=True, exist_ok=True)
        _prepare(workspace)
        ready.touch()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:_CORES])
    # A new process has no cache warm, and sizes its thread pools for those cores.
    run = run_module(__name__, workspace.folder)
    print("host-feed", json.dumps(json.loads(run.output) | {"with_start_up": run.cost}))


if __name__ == "__main__":
    print(json.dumps(_measure(Workspace(Path(sys.argv[1]), "cuda"))))
