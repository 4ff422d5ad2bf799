"""A pretrained cross-encoder, exported once and kept in the user's cache."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from labelpair_recall.fusion import Fusion
from labelpair_rerank.matcher import Matcher
from labelpair_rerank.reranker import PairReranker
from paircore.errors import ModelError, SetupError
from paircore.onnx.runtime import Device, Graph, choose_device
from paircore.progress import Progress
from paircore.settings.schema import NumberFormat
from paircore.store.backbone_identity import file_stamps
from paircore.store.graphs import RERANKER, graph_name, read_text_format
from paircore.store.model_folder import ModelFolder

PretrainedPrecision = Literal["float32", "float16", "int8"]

_EXPORT_VERSION = 1
"""Raise it when the graph changes, so that cached exports are made again."""


def load_pretrained(
    name: str, device: str, precision: PretrainedPrecision | None, progress: Progress
) -> Matcher:
    chosen = choose_device(device)
    precision = precision or ("float16" if chosen == "cuda" else "float32")
    path = user_cache_path("labelpair", appauthor=False) / "rerankers" / _cache_key(name, precision)
    if not path.exists():
        with progress.step(f"Exporting {name}"):
            _export_in_subprocess(name, path, precision, chosen)
    try:
        folder = ModelFolder(path)
        text_format = read_text_format(folder, RERANKER)
        graph = Graph(folder.file(graph_name(RERANKER, precision)), chosen)
    except ModelError as error:
        raise ModelError(f"The cached export of {name} can't be loaded. Delete {path}.") from error
    reranker = PairReranker(text_format, graph, text_format.max_tokens - 2, text_format.max_tokens)
    return Matcher(reranker, Fusion([1.0], 0.0, multi_label=True), reranker.candidate_tokens)


def _cache_key(name: str, precision: NumberFormat) -> str:
    """A folder's files count too, so that one which was trained again is exported again."""
    source = [(str(Path(name, file).resolve()), *stamp) for file, *stamp in file_stamps(name)] or name
    return hashlib.sha256(repr((source, precision, _EXPORT_VERSION)).encode()).hexdigest()[:20]


def _export_in_subprocess(name: str, path: Path, precision: NumberFormat, device: Device) -> None:
    """In a process of its own, so that torch never enters this one."""
    # Without -P, a file in the user's folder could stand in for one of our packages.
    module = "labelpair_rerank.training.pretrained_export"
    command = [sys.executable, "-P", "-m", module, name, str(path), precision, device]
    # A pipe is otherwise in the local code page, which may lack the characters of a message.
    variables = os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"}
    export = subprocess.run(command, stdout=subprocess.PIPE, env=variables, check=False)
    if export.returncode == 2:
        raise ModelError(export.stdout.decode(errors="replace").strip())
    if export.returncode:
        raise SetupError(f"Exporting {name} stopped with status {export.returncode}. Check the free memory.")
