"""Training and testing the whole cascade on each fold."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress

import numpy as np

from labelpair.workflows.evaluate import Evaluation
from labelpair.workflows.evaluate.saved_model import for_precision
from labelpair.workflows.loading.training_data import Sources, load_training_data
from paircascade.storage.load import load_cascade
from paircascade.training.data import TrainingData
from paircascade.training.trainer import CascadeTrainer, cascade_trainer
from paircore.errors import DataError
from paircore.labels import LabelSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.schema import Settings
from paircore.splits import assign_folds, group_numbers, shares_group
from paircore.store.model_folder import ModelFolder
from paircore.store.temporary import temporary_folder


def run_folds(
    sources: Sources, settings: Settings, folds: int, device: str, progress: Progress, precision: float | None
) -> tuple[Evaluation, LabelSet]:
    """The evaluation of the pooled out-of-fold predictions, which it has in the rows' order."""
    training_data, settings = load_training_data(sources, settings, progress)
    fold_of_row = make_folds(training_data, folds, settings.seed)
    if training_data.pairs or any(label.keywords for label in training_data.labels):
        progress.warn("If the given keywords were learnt from these same rows, the figures will be too high.")
    evaluation = Evaluation(training_data.label_counts, training_data.labels)
    with cascade_trainer(training_data, settings, device, progress, portable=False) as trainer:
        for fold in range(folds):
            progress.note(f"Fold {fold + 1} of {folds}")
            part = without_rows(training_data, fold_of_row == fold)
            with fold_model(trainer, part) as model:
                cascade = for_precision(precision, load_cascade(model, device, bulk=True), model, progress)
                evaluation.add(cascade, part.unseen, progress)
    place_of_row = np.argsort(np.argsort(fold_of_row, kind="stable"))
    evaluation.results = [evaluation.results[place] for place in place_of_row]
    return evaluation, training_data.labels


@contextmanager
def fold_model(trainer: CascadeTrainer, part: TrainingData) -> Iterator[ModelFolder]:
    with temporary_folder() as folder:
        trainer.write(folder, part, {})
        yield ModelFolder(folder)


def without_rows(training_data: TrainingData, tested: np.ndarray) -> TrainingData:
    """A label table from `labelpair pairs` quotes training texts, so the tested ones go from there too."""
    unseen = list(compress(training_data.records, tested))
    quoted = [Record("", {"text": text}) for label in training_data.labels for text in label.examples]
    copies = (
        {each.fields["text"] for each in compress(quoted, shares_group(quoted, unseen))} if quoted else ()
    )
    labels = training_data.labels.with_labels(
        replace(label, examples=tuple(text for text in label.examples if text not in copies))
        for label in training_data.labels
    )
    return replace(
        training_data, records=list(compress(training_data.records, ~tested)), labels=labels, unseen=unseen
    )


def make_folds(training_data: TrainingData, folds: int, seed: int) -> np.ndarray:
    """Where it applies, this is scikit-learn's shuffled StratifiedKFold, so that figures can be compared."""
    from sklearn.model_selection import StratifiedKFold

    records = training_data.records
    targets, groups = training_data.labels.targets(records), group_numbers(records)
    group_count = int(groups.max()) + 1
    if not 2 <= folds <= group_count:
        raise DataError(
            f"Can't make {folds} folds from {group_count:,} groups of rows. Ask for fewer, or add rows."
        )
    if group_count < len(groups) or (targets.sum(axis=1) != 1).any() or targets.sum(axis=0).max() < folds:
        return assign_folds(targets, groups, folds, seed)
    fold_of_row = np.zeros(len(groups), dtype=np.int64)
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    # It warns of labels with fewer rows than folds.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for fold, (_, tested) in enumerate(splitter.split(groups, targets.argmax(axis=1))):
            fold_of_row[tested] = fold
    return fold_of_row
