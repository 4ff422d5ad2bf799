"""The preset `best` on the public sets, through the exported model. Training texts are read once for all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.accuracy import Figures, headlines
from benchmarks.commands import labelpair
from benchmarks.shelf import Shelf
from labelpair.workflows.cross_validation import fold_model, make_folds, without_rows
from labelpair.workflows.evaluation import Evaluation
from labelpair.workflows.intake import Sources, take_in
from paircore.bootstrap import paired_intervals
from paircore.config import load_settings
from paircore.files.columns import Columns
from paircore.files.reading import read_records
from paircore.progress import SILENT
from paircore.records import Record
from paircore.splits import group_numbers
from rerank.material import Material
from rerank.storage import load_cascade
from rerank.training import CascadeTrainer, cascade_trainer

_FOLDS = 5


def training(data: Path, work: Path) -> Figures:
    train, pool = data / "patents/train.json", data / "patents/unlabeled.jsonl"
    return labelpair(
        "train", train, "--unlabeled", pool, "--preset", "best", "-o", work / "patents-best"
    ).cost


def patents(data: Path, work: Path, fold_seed: int) -> Figures:
    sources = Sources(data / "patents/train.json", Columns(), unlabeled=data / "patents/unlabeled.jsonl")
    with _trainer(sources, "best", work / "shelf/patents") as (trainer, material):
        fold_of_row, evaluation = make_folds(material, _FOLDS, fold_seed), Evaluation(material.label_counts)
        for fold in range(_FOLDS):
            part = without_rows(material, fold_of_row == fold)
            _answers(trainer, part, part.unseen, evaluation)
    return headlines(evaluation.report())


def csldcp(data: Path, work: Path) -> Figures:
    sources = Sources(data / "csldcp/train.json", Columns(), unlabeled=data / "csldcp/unlabeled.json")
    return _tested(sources, list(read_records(data / "csldcp/test.json")), "best", work / "shelf/csldcp")[0]


def banking77(data: Path, work: Path, rows: int) -> Figures:
    sources = Sources(data / f"banking77/train_{rows}.csv", Columns())
    return _beside_balanced(sources, data / "banking77/test.csv", work / f"shelf/banking77-{rows}")


def cail(data: Path, work: Path, topic: str) -> Figures:
    folder = data / "cail2019" / topic
    sources = Sources(folder / "train.json", Columns(), labels=folder / "labels.csv")
    return _beside_balanced(sources, folder / "test.json", work / f"shelf/cail-{topic}")


def _beside_balanced(sources: Sources, test: Path, shelf: Path) -> Figures:
    records = list(read_records(test))
    (balanced, before), (best, after) = (
        _tested(sources, records, preset, shelf) for preset in ("balanced", "best")
    )
    truths = [record.labels or () for record in records]
    lead = paired_intervals(truths, before, after, group_numbers(records))
    return {"balanced": balanced, "best": best, "lead": lead}


def _tested(
    sources: Sources, records: list[Record], preset: str, shelf: Path
) -> tuple[Figures, list[list[str]]]:
    with _trainer(sources, preset, shelf) as (trainer, material):
        evaluation = Evaluation(material.label_counts)
        answers = _answers(trainer, material, records, evaluation)
    return headlines(evaluation.report()), answers


def _answers(
    trainer: CascadeTrainer, material: Material, records: list[Record], evaluation: Evaluation
) -> list[list[str]]:
    with fold_model(trainer, material) as model:
        cascade = load_cascade(model, "auto", bulk=True)
        return [each.labels for each in evaluation.run(cascade, records, SILENT)]


@contextmanager
def _trainer(sources: Sources, preset: str, folder: Path) -> Iterator[tuple[CascadeTrainer, Material]]:
    material, settings = take_in(sources, load_settings(preset=preset), SILENT)
    with cascade_trainer(material, settings, "auto", SILENT, portable=False) as trainer:
        assert trainer.bench
        shelf = Shelf(folder, trainer.bench)
        yield trainer, material
        shelf.save()
