"""The patents' model on a GPU: its speed, and how near its answers come to the CPU's."""

from pathlib import Path

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.commands import run_module
from benchmarks.speed import spread_sample, timed_predict
from paircascade.storage.load import load_cascade
from paircore.io.read.records import read_records
from paircore.onnx.runtime import choose_device
from paircore.store.model_folder import ModelFolder

_PLAIN_LOOP_ROWS = 2000
_COMPARED_ROWS = 500
_ROWS_ALONE = 50


def batch(data: Path, work: Path) -> Figures:
    """The plain loop runs on the GPU too."""
    choose_device("cuda")
    plain_loop = run_module("benchmarks.plain_loop", spread_sample(data, work, _PLAIN_LOOP_ROWS))
    texts = data / "patents/batch.jsonl.gz"
    return {
        "plain_loop_rows_a_second": float(plain_loop.output),
        "one_row": timed_predict(work / "patents", spread_sample(data, work, 1), "always"),
        **{mode: timed_predict(work / "patents", texts, mode) for mode in ("always", "auto")},
    }


def parity(data: Path, work: Path) -> Figures:
    records = list(read_records(spread_sample(data, work, _COMPARED_ROWS), labels="ignore"))
    gpu, cpu = (load_cascade(ModelFolder(work / "patents"), device, bulk=True) for device in ("cuda", "cpu"))
    on_gpu, on_cpu = (each.probabilities(each.score(records, "always")) for each in (gpu, cpu))
    alone = np.concatenate(
        [gpu.probabilities(gpu.score([record], "always")) for record in records[:_ROWS_ALONE]]
    )
    return {
        "against_the_cpu": _differences(on_gpu, on_cpu),
        "alone_against_in_a_batch": _differences(alone, on_gpu[:_ROWS_ALONE]),
    }


def _differences(probabilities: np.ndarray, others: np.ndarray) -> Figures:
    largest = np.abs(probabilities - others).max(axis=1)
    return {
        "share_with_the_same_answer": (probabilities.argmax(axis=1) == others.argmax(axis=1)).mean(),
        "median_difference": np.median(largest),
        "largest_difference": largest.max(),
    }
