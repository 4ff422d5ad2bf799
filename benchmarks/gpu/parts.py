"""What `python -m benchmarks gpu` measures of labelpair. Each function is one part."""

import asyncio
import os
import subprocess
import time
from collections import Counter, defaultdict
from importlib import metadata
from shutil import which
from statistics import median

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.commands import labelpair
from benchmarks.gpu import model
from benchmarks.gpu.inputs import PatentGenerator, Workspace
from benchmarks.load import load, summary
from benchmarks.servers import labelpair_server
from paircascade.storage.load import load_cascade
from paircore.onnx.runtime import PROVIDERS, choose_device, onnx_runtime
from paircore.onnx.text_encoder import WITH_FEATURES
from paircore.settings.schema import NumberFormat
from paircore.store.graphs import graph_name
from paircore.store.model_folder import ModelFolder

_PACKAGES = ("onnxruntime", "nvidia-", "torch", "transformers", "sentence", "tokenizers")
_CLIENTS, _SECONDS_A_LOAD, _BODIES = (1, 8, 64), 4, 64
_QUERY_TOKENS, _CANDIDATES, _CANDIDATE_TOKENS = 128, 10, 20
_COMPARED_ROWS = 100
_TIMED_RUNS = 5


def machine(workspace: Workspace) -> Figures:
    query = ["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv,noheader"]
    versions = {each.name: each.version for each in metadata.distributions()}
    return {
        "gpus": subprocess.check_output(query, text=True).splitlines() if which(query[0]) else [],
        "cores": os.cpu_count(),
        "versions": {name: versions[name] for name in sorted(versions) if name.startswith(_PACKAGES)},
    }


def trained(workspace: Workspace) -> Figures:
    seconds = model.train(workspace, {})
    model.set_gates(workspace)
    return {
        "training_seconds": seconds,
        "precisions": ModelFolder(workspace.model).manifest["precisions"],
        "shares": model.stage_shares(model.load(workspace), model.first_patents(workspace, 2000)),
    }


def batch(workspace: Workspace) -> Figures:
    """The whole command. One row shows how much of it is start-up."""
    one_row, output = workspace.folder / "one.jsonl", workspace.folder / "predictions.jsonl"
    one_row.write_bytes(workspace.batch_file.read_bytes().partition(b"\n")[0])
    alone, whole = (
        labelpair("predict", workspace.model, texts, "-o", output, "--device", workspace.device)
        for texts in (one_row, workspace.batch_file)
    )
    rows = len(output.read_bytes().splitlines())
    return whole.cost | {"rows": rows, "rows_a_second": rows / whole.seconds, "one_row": alone.cost}


def rerank_bodies() -> list[Figures]:
    text = PatentGenerator().text
    return [
        {
            "query": text(0, _QUERY_TOKENS),
            "documents": [text(0, _CANDIDATE_TOKENS) for _ in range(_CANDIDATES)],
        }
        for _ in range(_BODIES)
    ]


def server(workspace: Workspace) -> Figures:
    patents = [{"inputs": [each.fields]} for each in model.first_patents(workspace, _BODIES)]
    figures: Figures = {}
    # A small run is a test, and need not wait.
    seconds = min(_SECONDS_A_LOAD, workspace.rows / 5000)
    log = workspace.folder / "server-output.log"
    with labelpair_server(log, workspace.model, "--device", workspace.device) as running:
        for route, bodies in (("rerank", rerank_bodies()), ("classify", patents)):
            url = f"{running.url}/v1/{route}"
            for clients in _CLIENTS:
                asyncio.run(load(url, bodies, clients))  # The first run of a shape is slow.
                calls = asyncio.run(load(url, bodies, clients, seconds))
                in_model = {"model_p50_ms": median(call.model_ms for call in calls)}
                figures[f"{route}, {clients} clients"] = summary(calls) | in_model
    return figures


def placement(workspace: Workspace) -> Figures:
    """For each of the GPU's graphs: its nodes on the GPU by kind, and every one on the CPU by name."""
    folder, runtime, figures = ModelFolder(workspace.model), onnx_runtime(), {}
    providers = PROVIDERS[choose_device(workspace.device)]
    for part, precision in folder.manifest["precisions"]["float16"].items():
        options, name = runtime.SessionOptions(), graph_name(part, "float16", precision)
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        session = runtime.InferenceSession(folder.path / name, options, providers, enable_fallback=False)
        on_gpu, on_cpu = Counter[str](), defaultdict(list)
        for subgraph in session.get_provider_graph_assignment_info():
            for node in subgraph.get_nodes():
                if subgraph.ep_name.startswith("CPU"):
                    on_cpu[node.op_type].append(node.name)
                else:
                    on_gpu[node.op_type] += 1
        figures[name] = {"on_the_gpu": on_gpu, "on_the_cpu": on_cpu}
    return figures


def encoder(workspace: Workspace) -> Figures:
    """The median time of the text graph alone, for one text and for a full batch."""
    text_encoder, figures = model.load(workspace).encoder, {}
    assert text_encoder
    graph = text_encoder.graph
    switch = {WITH_FEATURES: np.array([True])} if WITH_FEATURES in graph.inputs else {}
    for length in (32, 64, 128):
        for texts in (1, graph.shapes.batch_tokens // length):
            ones, seconds = np.ones((texts, length), dtype=np.int64), []
            for _ in range(_TIMED_RUNS):
                started = time.perf_counter()
                graph.run({"ids": ones, "mask": ones, **switch}, "features")
                seconds.append(time.perf_counter() - started)
            figures[f"{texts} texts of {length} tokens"] = {
                "first_ms": seconds[0] * 1e3,
                "ms": median(seconds) * 1e3,
            }
    return figures


def parity(workspace: Workspace) -> Figures:
    """With every stage on every row. The CPU computes the float16 graphs in float32."""
    records = model.first_patents(workspace, _COMPARED_ROWS)

    def probabilities(device: str, precision: NumberFormat, step: int) -> np.ndarray:
        cascade = load_cascade(ModelFolder(workspace.model), device, precision, bulk=True)
        scores = (cascade.score(records[at : at + step], "always") for at in range(0, len(records), step))
        return np.concatenate([cascade.probabilities(each) for each in scores])

    found = probabilities(workspace.device, "float16", len(records))
    return {
        "the_same_graphs_on_the_cpu": _differences(found, probabilities("cpu", "float16", len(records))),
        "int8_on_the_cpu": _differences(found, probabilities("cpu", "int8", len(records))),
        "each_row_alone": _differences(found, probabilities(workspace.device, "float16", 1)),
    }


def _differences(probabilities: np.ndarray, others: np.ndarray) -> Figures:
    largest = np.abs(probabilities - others).max(axis=1)
    return {
        "share_with_the_same_answer": (probabilities.argmax(axis=1) == others.argmax(axis=1)).mean(),
        "median_difference": np.median(largest),
        "largest_difference": largest.max(),
    }
