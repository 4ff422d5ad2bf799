"""Fitting recall on whatever there is: labelled rows, unlabelled texts, or only the labels' names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelpair_recall.model import fit_recall, with_student_fused
from labelpair_recall.rescaling import rare_label_rescaling, with_rescaling, zero_shot_rescaling
from labelpair_recall.scorers.base import rows_of
from labelpair_recall.semi_supervised.pool import working_set
from labelpair_recall.training_set import TrainingSet
from labelpair_recall.zero_shot import zero_shot_recall
from paircascade.predict import in_chunks
from paircascade.scores import HeldOutScores
from paircascade.training.data import TrainingData
from paircascade.training.fair_rows import fair_rows
from paircascade.training.pool import (
    FeatureProvider,
    LearntPool,
    PoolReport,
    PseudoLabel,
    RecallStage,
    learn_with_pool,
)
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.schema import Settings


def fit_recall_stage(
    training_data: TrainingData,
    held: np.ndarray,
    settings: Settings,
    source: FeatureProvider | None,
    progress: Progress,
) -> RecallStage:
    training_set = training_data.training_set(settings)
    if not training_data.records:
        return _zero_shot_stage(training_data, training_set, settings, source, progress)
    if training_data.pool:
        stage = learn_with_pool(training_data, training_set, held, settings, source, progress)
    else:
        encoded = source.features(training_set.records, progress) if source else None
        with progress.step("Fitting recall"):
            recall, scores = fit_recall(training_set, encoded, settings)
        stage = RecallStage(recall, scores)
    if training_set.multi_label and settings.recall.rare_boost:
        stage = _with_rare_labels_rescaled(stage, training_set, settings)
    return _with_zero_shot_rescaled(stage, training_data) if training_data.zero_shot.any() else stage


def checked_stage(
    stage: RecallStage,
    training_data: TrainingData,
    settings: Settings,
    source: FeatureProvider | None,
    progress: Progress,
) -> RecallStage:
    """Once all scorers are there: score the dev rows, find the fair sample, and fuse any student."""
    recall, held_out, pool = stage.recall, stage.held_out, stage.learnt_pool

    def scores_of(records: Sequence[Record]) -> np.ndarray:
        parts = [
            stage.recall.scores(chunk, source.features(chunk, progress, 0) if source else None)
            for chunk in in_chunks(records)
        ]
        return np.concatenate([held_out.recall[:0], *parts])

    scores, student = np.concatenate([held_out.recall, scores_of(training_data.dev)]), held_out.student
    if student is not None and training_data.dev:
        student = np.concatenate([student, recall.lexical_scores(training_data.dev)])
    pool_scores = scores_of(pool.records if pool else ())
    if pool:
        recall = replace(recall, self_influence=pool.self_influence(recall, pool_scores))
        pool_scores[..., : pool.influence.shape[-1]] -= pool.influence
    ours, theirs = map(recall.fusion.probabilities, (scores, pool_scores))
    targets = training_data.held_out_targets
    fair = fair_rows(training_data.records, training_data.dev, targets, ours, theirs, recall.threshold)
    if student is not None and recall.threshold is None:
        scores, training_set = np.dstack([scores, student]), training_data.training_set(settings)
        recall = with_student_fused(recall, scores, training_set, settings)
    checked = HeldOutScores(scores, student, fair=fair)
    return replace(stage, recall=recall, checked=checked, plain_fusion=stage.recall.fusion)


def used_pool(training_data: TrainingData, settings: Settings) -> list[Record]:
    """The unlabelled texts that recall learns from, in the order in which they were given."""
    if not training_data.pool:
        return []
    guides = training_data.records or training_data.training_set(settings).records
    used = {id(record) for record in working_set(training_data.pool, guides, settings)}
    return [record for record in training_data.pool if id(record) in used]


def _with_zero_shot_rescaled(stage: RecallStage, training_data: TrainingData) -> RecallStage:
    """With the scores of zero-shot labels brought up to those of the others."""
    recall, targets = stage.recall, training_data.labels.targets(training_data.records)
    held_out, zero_shot = stage.held_out.recall, training_data.zero_shot
    rescaling = zero_shot_rescaling(recall, held_out, targets, zero_shot)
    scorers = [rescaling.applied_to(each, at) for at, each in enumerate(recall.scorers)]
    return stage.rescaled(replace(recall, scorers=scorers), rescaling)


def _with_rare_labels_rescaled(
    stage: RecallStage, training_set: TrainingSet, settings: Settings
) -> RecallStage:
    rescaling = rare_label_rescaling(training_set, stage.recall.scorers, settings.recall.rare_boost)
    recall = with_rescaling(stage.recall, rescaling, stage.held_out.recall, training_set, settings)
    return stage.rescaled(recall, rescaling)


def _zero_shot_stage(
    training_data: TrainingData,
    training_set: TrainingSet,
    settings: Settings,
    source: FeatureProvider | None,
    progress: Progress,
) -> RecallStage:
    pool, ids = used_pool(training_data, settings), training_data.labels.ids
    encoded = source.features([*training_set.records, *pool], progress, 0) if source else None
    with progress.step("Fitting recall"):
        recall, pseudo_targets, probabilities, left_out = zero_shot_recall(
            training_set, pool, encoded, settings
        )
    if pool and training_set.multi_label and not pseudo_targets.any():
        progress.note(
            "No unlabelled text was learnt from. With several labels to a text, that takes tagged rows, or "
            "keywords, a rule or codes for every label."
        )
    pseudo_labels = [
        PseudoLabel(replace(pool[row], labels=(ids[column],)), float(probabilities[row, column]), 1)
        for row, column in np.argwhere(pseudo_targets).tolist()
    ]
    report = PoolReport(len(pool), [], sorted(pseudo_labels, key=lambda each: -each.score), [])
    nothing = np.zeros((0, len(ids), len(recall.scorers)))
    if not pool:
        return RecallStage(recall, nothing)
    learnt = recall.scores(pool, rows_of(encoded, slice(len(training_set.records), None)))
    return RecallStage(recall, nothing, report=report, learnt_pool=LearntPool(pool, learnt - left_out))
