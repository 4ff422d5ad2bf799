"""Accuracy on the public sets, always through the exported model."""

import json
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.commands import labelpair
from labelpair.workflows.evaluate import Evaluation
from paircascade.storage.load import load_cascade
from paircore.io.read.records import read_records
from paircore.progress import SILENT
from paircore.store.model_folder import ModelFolder

PAIR_MATCHING = Path(__file__).parent.parent / "examples" / "pair-matching.toml"
Figures = dict[str, Any]


def patents(data: Path, work: Path, *options: str | Path, preset: str = "balanced") -> Figures:
    """The target precision adds figures, and changes none of the others."""
    train = data / "patents/train.json"
    run = labelpair("cv", train, "--preset", preset, "--precision", "0.8", "--json", *options)
    return headlines(json.loads(run.output)) | {"cv": run.cost}


def csldcp(data: Path, work: Path) -> Figures:
    return train_and_test(
        work / "csldcp", data / "csldcp/train.json", data / "csldcp/test.json", *_with_float32(work)
    )


def banking77(data: Path, work: Path, rows: int) -> Figures:
    folder = data / "banking77"
    return train_and_test(
        work / f"banking77-{rows}", folder / f"train_{rows}.csv", folder / "test.csv", *_with_float32(work)
    )


def float32(data: Path, work: Path, model: str, test: str) -> Figures:
    """The same trained model as an earlier benchmark's, through its float32 graphs."""
    folder = ModelFolder(work / model)
    evaluation = Evaluation(folder.manifest["label_counts"])
    for _ in evaluation.run(
        load_cascade(folder, "cpu", "float32", bulk=True), list(read_records(data / test)), SILENT
    ):
        pass
    return headlines(evaluation.report())


def cail(data: Path, work: Path, topic: str, *options: str | Path) -> Figures:
    folder = data / "cail2019" / topic
    return train_and_test(
        work / f"cail-{topic}",
        folder / "train.json",
        folder / "test.json",
        "--labels",
        folder / "labels.csv",
        *options,
    )


def cail_pair_matching(data: Path, work: Path, topic: str, token_budget: int) -> Figures:
    """The example's settings, but for a smaller budget and lexical recall, so that it takes minutes."""
    settings = work / "pair-matching.toml"
    lines = [line for line in PAIR_MATCHING.read_text().splitlines() if not line.startswith("token_budget")]
    settings.write_text("\n".join([*lines, f"token_budget = {token_budget}", "[encoder]", "enabled = false"]))
    return cail(data, work, topic, "--config", settings) | {"token_budget": token_budget}


def cail_svm(data: Path, work: Path) -> Figures:
    from benchmarks.svm_baseline import svm_scores

    return {
        f"{topic}, 1 to {longest} characters": svm_scores(
            data / "cail2019" / topic / "train.json", data / "cail2019" / topic / "test.json", longest
        )
        for topic in ("divorce", "labor")
        for longest in (2, 3)
    }


def _with_float32(work: Path) -> tuple[str, Path]:
    """Export float32 graphs in place of the GPU's. Training and the int8 graphs stay as they are."""
    (work / "float32.toml").write_text('[export]\ngpu = "float32"\n')
    return "--config", work / "float32.toml"


def train_and_test(
    model: Path, train: Path, test: Path, *options: str | Path, device: str = "cpu"
) -> Figures:
    training = labelpair("train", train, "-o", model, "--device", device, *options)
    report = json.loads(labelpair("evaluate", model, test, "--json", "--device", device).output)
    return headlines(report) | {"training": training.cost}


def headlines(report: dict[str, Any]) -> Figures:
    # In CAIL's score, a label that is in no truth and no answer counts as 1.
    f1_scores = [
        each["f1"] if each["support"] or each["answered"] else 1 for each in report["labels"].values()
    ]
    competition = (report["micro_f1"] + fmean(f1_scores)) / 2
    return {name: value for name, value in report.items() if name != "labels"} | {"competition": competition}
