"""Where the int8 graphs' time goes on one core, and their rate against this CPU's int8 peak."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.accuracy import Figures
from labelpair_rerank.packing import pack
from paircore.onnx.runtime import onnx_runtime
from paircore.onnx.text_encoder import WITH_FEATURES
from paircore.store.graphs import ENCODER_TEXT, RERANKER, graph_name

_RUNS = 12
_PRODUCT = "MatMulIntegerToFloat"
_PEAK_SHAPES = [(96, 384, 768), (192, 768, 768), (480, 768, 768), (192, 768, 3072), (192, 3072, 768)]
_QUERY_TOKENS, _CANDIDATES, _CANDIDATE_TOKENS = 128, 10, 22
_SMALLEST_SHARE = 0.01
_SIDES = "input", "output"

_Inputs = Mapping[str, np.ndarray]


def shares(data: Path, work: Path) -> Figures:
    """A kernel's time does not depend on the words, so the tokens are made up."""
    text, reranker = (work / "patents" / graph_name(part, "int8") for part in (ENCODER_TEXT, RERANKER))
    query, session = _texts(1, _QUERY_TOKENS, with_features=False), _session(text)
    memory = dict(zip([each.name for each in session.get_outputs()], session.run(None, query), strict=True))
    del memory["features"], session
    candidates = pack([[list(range(_CANDIDATE_TOKENS))] * _CANDIDATES], [_QUERY_TOKENS], _QUERY_TOKENS)
    passes = {
        "16 texts of 32 tokens": (text, _texts(16, 32)),
        "8 texts of 64 tokens": (text, _texts(8, 64)),
        "a request's query": (text, query),
        "a request's candidates": (reranker, candidates | memory | {"text_rows": np.zeros(1, np.int64)}),
    }
    figures = {}
    for name, (graph, inputs) in passes.items():
        # A shared machine's speed drifts, so each pass has a peak of its own.
        figures[name] = _profile(graph, inputs, work, max(_product_rate(*shape) for shape in _PEAK_SHAPES))
    return figures


def _texts(count: int, length: int, *, with_features: bool = True) -> _Inputs:
    ids = np.arange(count * length).reshape(count, length)
    return {"ids": ids, "mask": np.ones_like(ids), WITH_FEATURES: np.array([with_features])}


def _session(graph: Path | bytes, profile: Path | None = None) -> Any:
    options = onnx_runtime().SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = 1, False
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
    return onnx_runtime().InferenceSession(graph, options, ["CPUExecutionProvider"])


def _seconds(session: Any, inputs: _Inputs) -> float:
    """The median CPU time of a run."""
    times = []
    for _ in range(_RUNS):
        started = time.thread_time()
        session.run(None, inputs)
        times.append(time.thread_time() - started)
    return median(times)


def _product_rate(rows: int, inner: int, columns: int) -> float:
    """Operations a second in a plain MatMulInteger, whose weights stay in the cache."""
    from onnx import TensorProto, helper, numpy_helper

    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["a", "b"], ["y"])],
        "product",
        [helper.make_tensor_value_info("a", TensorProto.UINT8, [rows, inner])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, [rows, columns])],
        [numpy_helper.from_array(np.ones((inner, columns), np.int8), "b")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    seconds = _seconds(_session(model.SerializeToString()), {"a": np.ones((rows, inner), np.uint8)})
    return 2 * rows * inner * columns / seconds


def _profile(graph: Path, inputs: _Inputs, work: Path, peak: float) -> Figures:
    seconds = _seconds(_session(graph), inputs)  # The profiler adds microseconds to every node.
    session = _session(graph, work / "kernels-profile")
    _seconds(session, inputs)
    trace = Path(session.end_profiling())
    events = json.loads(trace.read_bytes())
    trace.unlink()
    durations, operations = defaultdict(list), {}
    for event in events:
        # The nodes of a branch have events of their own.
        if event["cat"] == "Node" and (kernel := event["args"]["op_name"]) != "If":
            durations[kernel, event["name"]].append(event["dur"] / 1e6)
            if kernel == _PRODUCT:
                (left,), (result,) = (event["args"][f"{side}_type_shape"][0].values() for side in _SIDES)
                operations[event["name"]] = 2 * math.prod(left) * result[-1]
    by_kernel: dict[str, float] = defaultdict(float)
    for (kernel, _), own in durations.items():
        by_kernel[kernel] += median(own)
    total, rate = sum(by_kernel.values()), sum(operations.values()) / seconds
    ranked = sorted(by_kernel, key=by_kernel.__getitem__, reverse=True)
    return {
        "ms": seconds * 1e3,
        "peak_gigaops": peak / 1e9,
        "gigaops": rate / 1e9,
        "share_of_the_peak": rate / peak,
        "shares": {
            kernel: share for kernel in ranked if (share := by_kernel[kernel] / total) >= _SMALLEST_SHARE
        },
    }
