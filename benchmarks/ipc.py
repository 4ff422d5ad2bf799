"""The IPC's hierarchy on a PatSnap export: from its titles alone, and with examples."""

import json
from collections import Counter
from pathlib import Path

from benchmarks.accuracy import Figures
from benchmarks.commands import labelpair
from paircore.io.columns.options import Columns, LabelLevel
from paircore.io.read.records import read_records

_EXPORT, _TABLE = "exports/patsnap.XLSX", "ipc/ipc_levels.tsv"
_LEVELS: tuple[LabelLevel, ...] = ("section", "class", "subclass")


def titles_alone(data: Path, work: Path, preset: str = "fast") -> Figures:
    """No patent is seen in training. The truth is each patent's main code."""
    model = work / f"ipc-titles-{preset}"
    run = labelpair("train", *_options(data, preset), "-o", model)
    return _by_level(labelpair("evaluate", model, data / _EXPORT, "--json").output, data) | run.cost


def with_examples(data: Path, work: Path, preset: str = "fast") -> Figures:
    """Five folds of the export, in which most subclasses still have only their title."""
    return _by_level(labelpair("cv", data / _EXPORT, *_options(data, preset), "--json").output, data)


def _options(data: Path, preset: str) -> tuple[str | Path, ...]:
    return "--labels", data / _TABLE, "--label-level", "subclass", "--preset", preset


def _by_level(output: str, data: Path) -> Figures:
    report = json.loads(output)
    levels: Figures = {
        level: figures | {"commonest_share": _commonest_share(data, level)}
        for level, figures in zip(_LEVELS, report["levels"], strict=True)
    }
    return {"rows": report["rows"], **levels, "recall_at": report["recall_at"]}


def _commonest_share(data: Path, level: LabelLevel) -> float:
    """The accuracy of always giving one answer, which is high in the result of one search."""
    records = read_records(data / _EXPORT, Columns(label_level=level))
    counts = Counter(record.labels for record in records if record.labels)
    return max(counts.values()) / counts.total()
