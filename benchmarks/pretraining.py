"""What twenty minutes of pre-training do to the held-out loss, and to recall on the patents."""

import json
from pathlib import Path

from benchmarks.accuracy import Figures
from benchmarks.commands import labelpair


def pretraining(data: Path, work: Path) -> Figures:
    folder, recall_alone = work / "pretrained", work / "recall-alone.toml"
    recall_alone.write_text("[rerank]\nenabled = false\n")
    run = labelpair("pretrain", data / "patents/unlabeled.jsonl", "-o", folder, "--minutes", 20, "--json")

    def macro_f1(*options: str | Path) -> float:
        folds = labelpair("cv", data / "patents/train.json", "--config", recall_alone, "--json", *options)
        return float(json.loads(folds.output)["macro_f1"])

    return json.loads(run.output) | {
        "pretraining": run.cost,
        "macro_f1_before": macro_f1(),
        "macro_f1_after": macro_f1("--backbone", folder),
    }
