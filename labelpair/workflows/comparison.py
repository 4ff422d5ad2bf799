"""Cross-validating several settings on the same folds, and weighing their differences."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from labelpair.outputs.rule import reserved
from labelpair.workflows.cross_validation import fold_model, make_folds, without_rows
from labelpair.workflows.finished_folds import FinishedFolds, FoldResult
from labelpair.workflows.intake import Sources, take_in
from paircore.bootstrap import paired_intervals
from paircore.errors import SettingsError
from paircore.metrics import Tally
from paircore.progress import SILENT, Progress
from paircore.runtime import choose_device
from paircore.settings import Settings
from paircore.splits import group_numbers
from rerank.material import Material
from rerank.storage import load_cascade
from rerank.training import CascadeTrainer, cascade_trainer
from serve.batch import predict_stream


@dataclass(frozen=True)
class Entrant:
    name: str
    material: Material
    settings: Settings


def compare(
    sources: Sources,
    variants: Mapping[str, Settings],
    folds: int,
    work: Path,
    device: str,
    progress: Progress,
) -> dict[str, Any]:
    """The first of the `variants` is the baseline, and its seed makes the folds."""
    with reserved(work / "fold.json"):
        pass  # Only to fail now if the folds could not be kept.
    entrants = _entrants(sources, variants, progress)
    first = entrants[0]
    runner = _Runner(make_folds(first.material, folds, first.settings.seed), work, device, progress)
    results = [runner.run(entrant) for entrant in entrants]
    order = np.argsort(runner.fold_of_row, kind="stable").tolist()
    truths = [first.material.records[row].labels or () for row in order]
    groups = group_numbers(first.material.records)[order]
    answers = [[answer for fold in own for answer in fold.answers] for own in results]
    figures = [_figures(truths, *own) for own in zip(answers, results, strict=True)]
    for own_answers, own in zip(answers[1:], figures[1:], strict=True):
        own["differences"] = {
            metric: {"difference": own[metric] - figures[0][metric], "low": low, "high": high}
            for metric, (low, high) in paired_intervals(truths, answers[0], own_answers, groups).items()
        }
    return {"folds": folds, "rows": len(truths), "settings": dict(zip(variants, figures, strict=True))}


def _entrants(sources: Sources, variants: Mapping[str, Settings], progress: Progress) -> list[Entrant]:
    """All are read first, so that a mistake in the last does not wait for hours."""
    entrants: list[Entrant] = []
    for name, settings in variants.items():
        entrant = Entrant(name, *take_in(sources, settings, SILENT if entrants else progress))
        if entrants and _truths(entrant) != _truths(entrants[0]):
            raise SettingsError(
                f"{name} reads other rows than {entrants[0].name}, so they can't be compared. Its `language` "
                "may choose a column with blanks; name the text columns with --text-col."
            )
        if twin := next((each for each in entrants if each.settings == entrant.settings), None):
            progress.warn(f"{name} has the same settings as {twin.name}. Options override the files.")
        entrants.append(entrant)
    return entrants


def _truths(entrant: Entrant) -> list[object]:
    return [(record.id, record.labels) for record in entrant.material.records]


def _figures(
    truths: Sequence[Sequence[str]], answers: Sequence[Sequence[str]], folds: Sequence[FoldResult]
) -> dict[str, Any]:
    return Tally.of(truths, answers).summary() | {
        "training_seconds": sum(fold.training_seconds for fold in folds) / len(folds),
        "rows_a_second": len(truths) / sum(fold.predicting_seconds for fold in folds),
    }


class _Runner:
    def __init__(self, fold_of_row: np.ndarray, work: Path, device: str, progress: Progress) -> None:
        self.fold_of_row = fold_of_row
        self._work, self._device, self._progress = work, device, progress
        self._features: dict[object, dict[str, np.ndarray]] = {}

    def run(self, entrant: Entrant) -> list[FoldResult]:
        material, settings, count = entrant.material, entrant.settings, int(self.fold_of_row.max()) + 1
        device = choose_device(self._device) if settings.encoder.enabled or settings.rerank.enabled else "cpu"
        finished = FinishedFolds(self._work, material, settings, self.fold_of_row, device)
        results = {fold: result for fold in range(count) if (result := finished.read(fold))}
        if results:
            self._progress.note(f"{entrant.name}: {len(results)} of {count} folds are in {self._work}.")
        if len(results) < count:
            with cascade_trainer(material, settings, self._device, self._progress, portable=False) as trainer:
                if trainer.bench:
                    trainer.bench.share_features(self._features)
                for fold in sorted(set(range(count)) - results.keys()):
                    self._progress.note(f"{entrant.name}: fold {fold + 1} of {count}")
                    results[fold] = self._fold(trainer, without_rows(material, self.fold_of_row == fold))
                    finished.write(fold, results[fold])
        return [results[fold] for fold in range(count)]

    def _fold(self, trainer: CascadeTrainer, part: Material) -> FoldResult:
        started = time.perf_counter()
        with fold_model(trainer, part) as model:
            cascade = replace(load_cascade(model, self._device, bulk=True), hierarchy=False)
            trained = time.perf_counter()
            predictions = predict_stream(cascade, iter(part.unseen), "auto", self._progress, len(part.unseen))
            answers = [each.labels for each in predictions]
            return FoldResult(answers, trained - started, time.perf_counter() - trained)
