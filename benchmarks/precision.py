"""What `predict --precision` delivers: how right its answers are, how many it gives, and what it declines."""

import json
from collections import Counter
from pathlib import Path

from benchmarks.accuracy import Figures
from benchmarks.commands import labelpair
from paircore.io.read.records import read_records


def banking77(data: Path, work: Path, target: float = 0.9) -> Figures:
    """It takes the model of `banking77-10`, if that has been trained."""
    folder, model, output = data / "banking77", work / "banking77-10", work / "banking77-precision.jsonl"
    if not model.exists():
        labelpair("train", folder / "train_10.csv", "-o", model, "--device", "cpu")
    files = folder / "test.csv", folder / "out_of_scope.csv"
    labelpair("predict", model, *files, "-o", output, "--precision", str(target), "--device", "cpu")
    truths = [list(record.labels or ()) for record in read_records(files[0])]
    predictions = list(map(json.loads, output.read_bytes().splitlines()))
    tested, foreign = predictions[: len(truths)], predictions[len(truths) :]
    right = [each["labels"] == truth for each, truth in zip(tested, truths, strict=True) if each["labels"]]
    return {
        "precision": sum(right) / max(len(right), 1),
        "coverage": len(right) / len(tested),
        "out_of_scope_declined": sum(not each["labels"] for each in foreign) / len(foreign),
        "out_of_scope_doubts": Counter(each.get("doubt", "answered") for each in foreign),
    }
