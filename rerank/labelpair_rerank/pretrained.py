"""A pretrained cross-encoder, exported once and kept in the user's cache."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal

from platformdirs import user_cache_path

from labelpair_recall.fusion import Fusion
from labelpair_rerank.matcher import Matcher
from labelpair_rerank.pair_format import PairFormat, PairTemplate
from labelpair_rerank.reranker import PairReranker
from paircore.errors import LabelpairError, ModelError, SetupError
from paircore.extras import require_extra
from paircore.onnx.runtime import Device, choose_device
from paircore.onnx.side_by_side import graph_for_requests
from paircore.progress import Progress
from paircore.settings.schema import NumberFormat
from paircore.store.backbone_identity import file_stamps
from paircore.store.graphs import RERANKER, checked_graph, read_text_format
from paircore.store.model_folder import ModelFolder

PretrainedPrecision = Literal["float32", "float16", "int8"]

_EXPORT_VERSION = 3
"""Raise it when the graph changes, so that cached exports are made again."""
_REVISION_DIGITS = 40


def load_pretrained(
    name: str, device: str, precision: PretrainedPrecision | None, progress: Progress
) -> Matcher:
    chosen = choose_device(device)
    precision = precision or ("float16" if chosen == "cuda" else "float32")
    path = _cache_path(name, precision)
    if not path.exists():
        with progress.step(f"Exporting {name}"):
            _export_in_subprocess(name, path, precision, chosen)
    try:
        folder = ModelFolder(path)
        entries: dict[str, Any] = dict(folder.manifest)
        text_format = read_text_format(folder, RERANKER)
        graph = graph_for_requests(checked_graph(folder, entries["graph"]), chosen)
    except ModelError as error:
        raise ModelError(f"The cached export of {name} can't be loaded. Delete {path}.") from error
    longest, template = text_format.max_tokens, PairTemplate.restore(entries["template"])
    reranker = PairReranker(PairFormat(text_format, longest - 2, template, longest), graph)
    return Matcher(reranker, Fusion([1.0], 0.0, multi_label=True), longest - 2, folder.checksum)


def _cache_path(name: str, precision: NumberFormat) -> Path:
    """By a folder's files or a Hub model's revision, so that a changed model is exported again."""
    cache, folder = user_cache_path("labelpair", appauthor=False) / "rerankers", Path(name).expanduser()
    source = (str(folder.resolve()), file_stamps(folder)) if folder.is_dir() else name
    key = hashlib.sha256(repr((source, precision, _EXPORT_VERSION)).encode()).hexdigest()[:20]
    if folder.is_dir():
        return cache / key
    try:
        require_extra("train", "Exporting a cross-encoder")
        from pairtrain.backbones.hub import local_model

        return cache / f"{key}-{local_model(name).revision}"
    except LabelpairError:
        # A machine that only serves may have been given the export alone.
        if exports := list(cache.glob(f"{key}-{'[0-9a-f]' * _REVISION_DIGITS}")):
            return max(exports, key=os.path.getmtime)
        raise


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
