"""The part of training that learns from unlabelled texts, and what it has to show for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Protocol

import numpy as np

from labelpair_recall.model import Recall
from labelpair_recall.scorers.base import TrainingSet
from labelpair_recall.semi_supervised.final_fit import final_recall, with_student
from labelpair_recall.semi_supervised.folds import FoldState
from labelpair_recall.semi_supervised.pool import working_set
from labelpair_recall.semi_supervised.prevalence import prevalence_ratios, with_logit_adjustment
from labelpair_recall.semi_supervised.self_training import Round, SelfTraining
from paircascade.training.data import TrainingData
from paircore.labels import LabelSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.schema import Settings

_ROWS_FOR_LATER_STAGES = 1000
"""The reranker needs a text's keys and values, and there is no room to keep those of a whole pool."""

Teacher = Callable[[np.ndarray], list[Record]]
"""Gives pseudo-labelled rows that owe nothing to the labelled ones in a mask."""


class FeatureProvider(Protocol):
    """A workbench, or a model folder's own graph."""

    def features(
        self, records: Sequence[Record], progress: Progress, remembered: int | None = None
    ) -> np.ndarray | None: ...


@dataclass(frozen=True)
class PseudoLabel:
    record: Record
    """With the guessed labels."""
    score: float
    round: int


@dataclass(frozen=True)
class PoolReport:
    rows: int
    rounds: list[Round]
    pseudo_labels: list[PseudoLabel]
    corrections: list[Record]
    """Labelled rows, with the labels that recall learnt in place of theirs."""


@dataclass(frozen=True)
class RecallStage:
    """Recall, and what the later stages learn from beside the labelled rows."""

    recall: Recall
    held_out: dict[str, np.ndarray]
    pseudo_labelled: list[Record]
    scores: np.ndarray
    """For the labelled rows, held out, and then for the guessed ones."""
    report: PoolReport | None = None
    teacher: Teacher | None = None
    """Only for classifiers to learn from, since it holds on to much memory."""

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.recall.fusion.probabilities(self.scores)


def learn_with_pool(
    training_data: TrainingData,
    training_set: TrainingSet,
    held: np.ndarray,
    settings: Settings,
    source: FeatureProvider | None,
    progress: Progress,
) -> RecallStage:
    """`held` masks the rows that the reranker is weighed on. Its pseudo-labels owe nothing to them."""
    with progress.step("Choosing unlabelled texts"):
        pool = working_set(training_data.pool, training_data.records, settings)
    # Every labelled row is in some fold, so no pseudo-label could be free of them.
    for_reranker = 0 if training_data.rerank_folds(settings) else _ROWS_FOR_LATER_STAGES
    records, remembered = [*training_set.records, *pool], len(training_set.records) + for_reranker
    encoded = source.features(records, progress, remembered) if source else None
    with progress.step("Comparing the texts"):
        training = SelfTraining(training_set, pool, encoded, settings)
    training.run(progress)
    if not training.helped:
        progress.warn("No round with the unlabelled texts improved the held-out rows, so none was kept.")
    with progress.step("Fitting recall"):
        recall, scores = final_recall(training)
        held_out = {"recall": scores}
        if encoded is not None:
            recall, held_out["student"] = with_student(recall, training)
        if settings.unlabeled.prevalence and not training_set.multi_label:
            # The held-out scores stay as they are, since their rows are not spread like the pool.
            evaluation = training.evaluation
            ours, theirs = (
                evaluation.probabilities(evaluation.scores),
                evaluation.probabilities(training.final_fit.pool_scores),
            )
            recall = with_logit_adjustment(recall, prevalence_ratios(ours, theirs, training_set))
        fold_state = training.without(held) if for_reranker and held.any() else training.final_fit

    def pseudo_labelled(fold_state: FoldState, among: int = _ROWS_FOR_LATER_STAGES) -> list[Record]:
        rows = np.flatnonzero(fold_state.chosen[:among]).tolist()
        return [
            _carrying(pool[row], fold_state.pseudo_labels.targets[row], training_data.labels) for row in rows
        ]

    pool_scores = fold_state.pool_scores[np.flatnonzero(fold_state.chosen[:for_reranker])]
    return RecallStage(
        recall,
        held_out,
        pseudo_labelled(fold_state, for_reranker),
        np.concatenate([scores, pool_scores]),
        _report(training, training_data.labels),
        (lambda unseen: pseudo_labelled(training.without(unseen))) if settings.classifiers else None,
    )


def _report(training: SelfTraining, labels: LabelSet) -> PoolReport:
    fold_trainer, fold_state = training.fold_trainer, training.final_fit
    order = np.lexsort((-fold_state.pseudo_labels.confidence, fold_state.rounds))
    pseudo_labels = [
        PseudoLabel(
            _carrying(fold_trainer.pool[row], fold_state.pseudo_labels.targets[row], labels),
            float(fold_state.pseudo_labels.confidence[row]),
            int(fold_state.rounds[row]),
        )
        for row in order[fold_state.chosen[order]].tolist()
    ]
    corrections = [
        _carrying(fold_trainer.training_set.records[row], fold_state.targets[row], labels)
        for row in fold_trainer.corrected(fold_state).tolist()
    ]
    return PoolReport(len(fold_trainer.pool), training.rounds, pseudo_labels, corrections)


def _carrying(record: Record, targets: np.ndarray, labels: LabelSet) -> Record:
    return replace(record, labels=tuple(compress(labels.ids, targets)))
