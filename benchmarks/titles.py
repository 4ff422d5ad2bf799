"""What each stage of a model that reads titles first gives on the patents, with and without their pool."""

from dataclasses import replace
from pathlib import Path

from benchmarks.accuracy import Figures
from benchmarks.cached_features import NO_RERANKER, cached_trainer
from labelpair.workflows.cv.cross_validation import fold_model, make_folds, without_rows
from labelpair.workflows.evaluate import Evaluation
from labelpair.workflows.evaluate.saved_model import for_precision
from labelpair.workflows.loading.training_data import Sources
from paircascade.storage.load import load_cascade
from paircore.io.columns.options import Columns
from paircore.progress import SILENT

_FOLDS = 5
_SHOWN = ("macro_f1", "accuracy", "ece", "precision", "coverage", "share_early", "share_by_title", "stages")


def patents(data: Path, work: Path, fold_seed: int, *, with_pool: bool) -> Figures:
    """With no reranker, whose tuning is most of the time, and in which held-out rows see no gain here."""
    folder = data / "patents"
    sources = Sources(folder / "train.json", Columns())
    sources = replace(sources, unlabeled=folder / "unlabeled.jsonl") if with_pool else sources
    with cached_trainer(sources, "balanced", work / "features-patents", NO_RERANKER) as (trainer, whole):
        evaluation, fold_of_row = Evaluation(whole.label_counts), make_folds(whole, _FOLDS, fold_seed)
        for fold in range(_FOLDS):
            part = without_rows(whole, fold_of_row == fold)
            with fold_model(trainer, part) as model:
                cascade = for_precision(0.8, load_cascade(model, "cpu", bulk=True), model, SILENT)
                evaluation.add(cascade, part.unseen, SILENT)
    report = evaluation.report()
    return {name: report[name] for name in _SHOWN}
