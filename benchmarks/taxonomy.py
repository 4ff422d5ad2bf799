"""Labels that are added to a trained model, and labels that have no examples."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.accuracy import Figures, headlines
from benchmarks.commands import labelpair
from paircascade.storage.load import load_cascade
from paircore.io.read.label_table import write_label_table
from paircore.io.read.records import read_records
from paircore.labels import Label
from paircore.records import Record
from paircore.store.model_folder import ModelFolder

_ADDED = 7


def adding_labels(data: Path, work: Path) -> Figures:
    """Seven of csldcp's labels, drawn at random, are added to a model of the other sixty."""
    rows = list(read_records(data / "csldcp/train.json"))
    ids = sorted({label for row in rows for label in row.labels or ()})
    held = {(ids[at],) for at in np.random.default_rng(0).permutation(len(ids))[:_ADDED]}
    old = _write_rows(work / "csldcp-60.jsonl", [row for row in rows if row.labels not in held])
    new = _write_rows(work / "csldcp-7.jsonl", [row for row in rows if row.labels in held])
    for model, file in ((work / "csldcp", data / "csldcp/train.json"), (work / "csldcp-60", old)):
        if not model.exists():
            labelpair("train", file, "-o", model, "--device", "cpu")
    added = work / "csldcp-added"
    adding = labelpair("labels", "add", work / "csldcp-60", "--examples", new, "-o", added, "--device", "cpu")
    test = list(read_records(data / "csldcp/test.json"))
    own = [row for row in test if row.labels in held]
    # As many rows of the other labels show what the new ones take from those.
    others = [row for row in test if row.labels not in held]
    others = others[:: len(others) // len(own)]
    return {
        "adding": adding.cost,
        "rows": {"new": len(own), "others": len(others)},
        **{
            name: {"new": _accuracies(model, own), "others": _accuracies(model, others)}
            for name, model in (("added", added), ("retrained", work / "csldcp"))
        },
    }


def names_alone(data: Path, work: Path, *, with_pool: bool = False) -> Figures:
    """Banking77 from the labels' ids. The pool is the texts of `train_10.csv`, whose labels are not read."""
    folder, model = data / "banking77", work / ("banking77-names" + "-pool" * with_pool)
    ids = sorted({label for row in read_records(folder / "train_10.csv") for label in row.labels or ()})
    write_label_table(table := work / "banking77-labels.csv", map(Label, ids))
    pool = ["--unlabeled", str(folder / "train_10.csv")] * with_pool
    training = labelpair("train", "--labels", table, "-o", model, "--device", "cpu", *pool)
    report = json.loads(labelpair("evaluate", model, folder / "test.csv", "--json", "--device", "cpu").output)
    return headlines(report) | {"training": training.cost}


def names_alone_multi_label(data: Path, work: Path) -> Figures:
    """From each set's label table."""
    figures = {}
    for name, test in (
        ("ewaste", "test.jsonl"),
        ("cail2019/divorce", "test.json"),
        ("cail2019/labor", "test.json"),
    ):
        model = work / f"{Path(name).name}-names"
        labelpair("train", "--labels", data / name / "labels.csv", "--task", "multi", "-o", model)
        figures[name] = json.loads(labelpair("evaluate", model, data / name / test, "--json").output)[
            "micro_f1"
        ]
    return figures


def _write_rows(path: Path, rows: Sequence[Record]) -> Path:
    lines = (json.dumps({"id": row.id, **row.fields, "label": row.labels}) + "\n" for row in rows)
    path.write_text("".join(lines), encoding="utf-8")
    return path


def _accuracies(model: Path, rows: Sequence[Record]) -> dict[str, float]:
    """Of recall, and of the cascade as `predict` runs it."""
    cascade = load_cascade(ModelFolder(model), "cpu", bulk=True)
    scores, targets = cascade.score(rows, "auto"), cascade.labels.targets(rows)
    stages = {"recall": scores.recalled, "cascade": cascade.probabilities(scores)}
    return {
        name: float((each.argmax(axis=1) == targets.argmax(axis=1)).mean()) for name, each in stages.items()
    }
