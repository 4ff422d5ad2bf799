"""The part of training that learns from unlabelled texts, and what it has to show for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Protocol

import numpy as np

from paircore.labels import LabelSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings import Settings
from recall.model import Recall
from recall.pool import working_set
from recall.pool_learning import graduated_recall, with_student
from recall.prevalence import leaning, prevalence_ratios
from recall.pupils import Pupil
from recall.scorer import Lessons
from recall.self_training import Round, SelfTraining
from rerank.material import Material

_ROWS_FOR_LATER_STAGES = 1000
"""The reranker needs a text's keys and values, and there is no room to keep those of a whole pool."""

Teacher = Callable[[np.ndarray], list[Record]]
"""Gives pseudo-labelled rows that owe nothing to the labelled ones in a mask."""


class FeatureSource(Protocol):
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
class Recalled:
    """Recall, and what the later stages learn from beside the labelled rows."""

    recall: Recall
    held_out: dict[str, np.ndarray]
    guessed: list[Record]
    evidence: np.ndarray
    """For the labelled rows, held out, and then for the guessed ones."""
    report: PoolReport | None = None
    teacher: Teacher | None = None
    """Only for classifiers to learn from, since it holds on to much memory."""

    @cached_property
    def chances(self) -> np.ndarray:
        return self.recall.fusion.chances(self.evidence)


def learn_with_pool(
    material: Material,
    lessons: Lessons,
    held: np.ndarray,
    settings: Settings,
    source: FeatureSource | None,
    progress: Progress,
) -> Recalled:
    """`held` masks the rows that the reranker is weighed on. Its pseudo-labels owe nothing to them."""
    with progress.step("Choosing unlabelled texts"):
        pool = working_set(material.pool, material.records, settings)
    # Every labelled row is in some fold, so no pseudo-label could be free of them.
    for_reranker = 0 if material.rerank_folds(settings) else _ROWS_FOR_LATER_STAGES
    records, remembered = [*lessons.records, *pool], len(lessons.records) + for_reranker
    encoded = source.features(records, progress, remembered) if source else None
    with progress.step("Comparing the texts"):
        training = SelfTraining(lessons, pool, encoded, settings)
    training.run(progress)
    if not training.helped:
        progress.warn("No round with the unlabelled texts improved the held-out rows, so none was kept.")
    with progress.step("Fitting recall"):
        recall, evidence = graduated_recall(training)
        held_out = {"recall": evidence}
        if encoded is not None:
            recall, held_out["student"] = with_student(recall, training)
        if settings.unlabeled.prevalence and not lessons.multi_label:
            # The held-out scores stay as they are, since their rows are not spread like the pool.
            judge = training.judge
            ours, theirs = judge.chances(judge.evidence), judge.chances(training.graduate.pool_evidence)
            recall = leaning(recall, prevalence_ratios(ours, theirs, lessons))
        pupil = training.without(held) if for_reranker and held.any() else training.graduate

    def guessed(pupil: Pupil, among: int = _ROWS_FOR_LATER_STAGES) -> list[Record]:
        rows = np.flatnonzero(pupil.chosen[:among]).tolist()
        return [_carrying(pool[row], pupil.guesses.targets[row], material.labels) for row in rows]

    pool_evidence = pupil.pool_evidence[np.flatnonzero(pupil.chosen[:for_reranker])]
    return Recalled(
        recall,
        held_out,
        guessed(pupil, for_reranker),
        np.concatenate([evidence, pool_evidence]),
        _report(training, material.labels),
        (lambda unseen: guessed(training.without(unseen))) if settings.classifiers else None,
    )


def _report(training: SelfTraining, labels: LabelSet) -> PoolReport:
    school, pupil = training.school, training.graduate
    order = np.lexsort((-pupil.guesses.sureness, pupil.rounds))
    pseudo_labels = [
        PseudoLabel(
            _carrying(school.pool[row], pupil.guesses.targets[row], labels),
            float(pupil.guesses.sureness[row]),
            int(pupil.rounds[row]),
        )
        for row in order[pupil.chosen[order]].tolist()
    ]
    corrections = [
        _carrying(school.lessons.records[row], pupil.targets[row], labels)
        for row in school.corrected(pupil).tolist()
    ]
    return PoolReport(len(school.pool), training.rounds, pseudo_labels, corrections)


def _carrying(record: Record, targets: np.ndarray, labels: LabelSet) -> Record:
    return replace(record, labels=tuple(compress(labels.ids, targets)))
