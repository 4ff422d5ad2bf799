"""The presets `best` and `balanced` side by side on the public sets, with each training text read once."""

from itertools import compress
from pathlib import Path

import numpy as np

from benchmarks.accuracy import Figures, headlines
from benchmarks.cached_features import cached_trainer
from benchmarks.commands import labelpair
from labelpair.workflows.cv.cross_validation import fold_model, make_folds, without_rows
from labelpair.workflows.evaluate import Evaluation
from labelpair.workflows.loading.training_data import Sources
from labelpair_recall.model import fit_recall
from labelpair_recall.rescaling import rare_label_rescaling, with_rescaling
from labelpair_recall.shortlist import answers
from paircascade.storage.load import load_cascade
from paircascade.training.data import TrainingData
from paircascade.training.recall_stage import fit_recall_stage
from paircascade.training.trainer import CascadeTrainer
from paircore.bootstrap import paired_intervals
from paircore.io.columns.options import Columns
from paircore.io.read.records import read_records
from paircore.metrics import ConfusionCounts
from paircore.progress import SILENT
from paircore.records import Record
from paircore.splits import group_numbers

FOLD_SEEDS = (0, 1)
_FOLDS = 5


def training(data: Path, work: Path) -> Figures:
    train, pool = data / "patents/train.json", data / "patents/unlabeled.jsonl"
    return labelpair(
        "train", train, "--unlabeled", pool, "--preset", "best", "-o", work / "patents-best"
    ).cost


def patents(data: Path, work: Path, fold_seed: int) -> Figures:
    with cached_trainer(_patents(data), "best", work / "features/patents") as (trainer, training_data):
        fold_of_row, evaluation = (
            make_folds(training_data, _FOLDS, fold_seed),
            Evaluation(training_data.label_counts),
        )
        for fold in range(_FOLDS):
            part = without_rows(training_data, fold_of_row == fold)
            _answers(trainer, part, part.unseen, evaluation)
    return headlines(evaluation.report())


def patents_recall(data: Path, work: Path) -> Figures:
    """Both presets without the reranker, which takes nearly all of a fold's time."""
    found = {}
    for preset in ("balanced", "best"):
        with cached_trainer(_patents(data), preset, work / "features/patents") as (trainer, training_data):
            found[preset] = [_recalled(trainer, training_data, seed) for seed in FOLD_SEEDS]
    truths, groups = (
        [record.labels or () for record in training_data.records],
        group_numbers(training_data.records),
    )
    return {
        f"fold seed {seed}": {
            "balanced": ConfusionCounts.of(truths, before).summary(),
            "best": ConfusionCounts.of(truths, after).summary(),
            "lead": paired_intervals(truths, before, after, groups),
        }
        for seed, before, after in zip(FOLD_SEEDS, *found.values(), strict=True)
    }


def csldcp(data: Path, work: Path) -> Figures:
    sources = Sources(data / "csldcp/train.json", Columns(), unlabeled=data / "csldcp/unlabeled.json")
    with cached_trainer(sources, "best", work / "features/csldcp") as (trainer, training_data):
        return _tested(trainer, training_data, list(read_records(data / "csldcp/test.json")))[0]


def banking77(data: Path, work: Path, rows: int) -> Figures:
    sources = Sources(data / f"banking77/train_{rows}.csv", Columns())
    return _beside_balanced(sources, data / "banking77/test.csv", work / f"features/banking77-{rows}")


def cail(data: Path, work: Path, topic: str) -> Figures:
    test = data / "cail2019" / topic / "test.json"
    return _beside_balanced(_cail(data, topic), test, work / f"features/cail-{topic}")


def rare_labels(data: Path, work: Path, topic: str) -> Figures:
    """What `recall.rare_boost` does for `balanced`, by recall's held-out scores on the training rows."""
    with cached_trainer(_cail(data, topic), "balanced", work / f"features/cail-{topic}") as (
        trainer,
        training_data,
    ):
        assert trainer.extractor
        settings, training_set = trainer.settings, training_data.training_set(trainer.settings)
        plain, scores = fit_recall(
            training_set, trainer.extractor.features(training_set.records, SILENT, 0), settings
        )
    rescaling = rare_label_rescaling(training_set, plain.scorers, settings.recall.rare_boost)
    rescaled = with_rescaling(plain, rescaling, scores, training_set, settings)
    before, after = (
        [list(compress(training_data.labels.ids, row)) for row in answered]
        for answered in (
            answers(plain.fusion.probabilities(scores), plain.threshold),
            answers(rescaled.fusion.probabilities(rescaling(scores)), rescaled.threshold),
        )
    )
    truths = [record.labels or () for record in training_data.records]
    lead = paired_intervals(truths, before, after, group_numbers(training_data.records))
    return {
        "without": ConfusionCounts.of(truths, before).summary(),
        "with": ConfusionCounts.of(truths, after).summary(),
        "lead": lead,
    }


def _cail(data: Path, topic: str) -> Sources:
    folder = data / "cail2019" / topic
    return Sources(folder / "train.json", Columns(), labels=folder / "labels.csv")


def _patents(data: Path) -> Sources:
    return Sources(data / "patents/train.json", Columns(), unlabeled=data / "patents/unlabeled.jsonl")


def _recalled(trainer: CascadeTrainer, training_data: TrainingData, fold_seed: int) -> list[list[str]]:
    assert trainer.extractor
    fold_of_row = make_folds(training_data, _FOLDS, fold_seed)
    columns = np.zeros_like(fold_of_row)
    for fold in range(_FOLDS):
        part = without_rows(training_data, tested := fold_of_row == fold)
        nothing_held = np.zeros(len(part.records), dtype=bool)
        recall = fit_recall_stage(part, nothing_held, trainer.settings, trainer.extractor, SILENT).recall
        columns[tested] = recall.probabilities(
            part.unseen, trainer.extractor.features(part.unseen, SILENT)
        ).argmax(1)
    return [[training_data.labels.ids[column]] for column in columns.tolist()]


def _beside_balanced(sources: Sources, test: Path, cache: Path) -> Figures:
    records = list(read_records(test))
    found = []
    for preset in ("balanced", "best"):
        with cached_trainer(sources, preset, cache) as (trainer, training_data):
            found.append(_tested(trainer, training_data, records))
    (balanced, before), (best, after) = found
    truths = [record.labels or () for record in records]
    lead = paired_intervals(truths, before, after, group_numbers(records))
    return {"balanced": balanced, "best": best, "lead": lead}


def _tested(
    trainer: CascadeTrainer, training_data: TrainingData, records: list[Record]
) -> tuple[Figures, list[list[str]]]:
    evaluation = Evaluation(training_data.label_counts)
    found = _answers(trainer, training_data, records, evaluation)
    return headlines(evaluation.report()), found


def _answers(
    trainer: CascadeTrainer, training_data: TrainingData, records: list[Record], evaluation: Evaluation
) -> list[list[str]]:
    with fold_model(trainer, training_data) as model:
        cascade = load_cascade(model, "auto", bulk=True)
        return [each.labels for each in evaluation.run(cascade, records, SILENT)]
