"""Recall that has learnt from unlabelled texts too, and a student of it."""

from dataclasses import replace

import numpy as np

from labelpair_recall.model import Recall, assemble_recall, fair_rows, fit_recall, fit_scorers
from labelpair_recall.scorers.lexical import LexicalScorer
from labelpair_recall.scorers.student import Student
from labelpair_recall.semi_supervised.folds import FoldState, OutOfFoldEvaluation
from labelpair_recall.semi_supervised.pseudo_labels import PseudoLabels
from labelpair_recall.semi_supervised.self_training import SelfTraining


def final_recall(training: SelfTraining) -> tuple[Recall, np.ndarray]:
    """Like `fit_recall`, and the very same if no round helped."""
    fold_trainer = training.fold_trainer
    training_set, encoded, settings = fold_trainer.training_set, fold_trainer.encoded, fold_trainer.settings
    if not training.helped:
        return fit_recall(
            training_set, None if encoded is None else encoded[: len(training_set.records)], settings
        )
    if encoded is not None:
        encoded = encoded[np.concatenate([training.final_fit.seen, training.final_fit.chosen])]
    # The scorers' own held-out scores won't do: a row's label has shaped the pseudo-labels around it.
    scorers, _ = fit_scorers(
        fold_trainer.training_set_of(training.final_fit), encoded, settings, fold_trainer.neighbourhood
    )
    scores = training.evaluation.scores
    return assemble_recall(scorers, scores, training_set, settings, balanced=True), scores


def with_student(recall: Recall, training: SelfTraining) -> tuple[Recall, np.ndarray]:
    """Distil recall by its answers on the whole pool. Also gives the student's held-out scores."""
    fold_trainer, evaluation = (
        replace(training.fold_trainer, solvers=training.fold_trainer.solvers[:1]),
        training.evaluation,
    )
    training_set, settings, voters = (
        fold_trainer.training_set,
        fold_trainer.settings,
        fold_trainer.settings.unlabeled.neighbours,
    )

    def votes(fold_state: FoldState) -> np.ndarray:
        return evaluation.probabilities(fold_state.pool_scores)

    def copying(fold_state: FoldState) -> FoldState:
        pseudo_labels = PseudoLabels.of(votes(fold_state), evaluation.threshold)
        return replace(fold_state, pseudo_labels=pseudo_labels, chosen=np.ones_like(fold_state.chosen))

    near = fold_trainer.index.graph(training_set.records[: training_set.labelled], voters)
    scores = np.zeros((training_set.labelled, training_set.targets.shape[1], 2))
    for fold_state in training.fold_states[1:]:
        worded = fold_trainer.refit(copying(fold_state)).held_out_scores
        scores[fold_state.held] = np.dstack([worded, near[fold_state.held] @ votes(fold_state)])
    own_weight, vote_weight = OutOfFoldEvaluation.of(scores, training_set, settings).fusion.weights
    share = vote_weight / own_weight
    validation = OutOfFoldEvaluation.of(scores @ np.array([[1], [share]]), training_set, settings)
    lexical, _ = LexicalScorer.fit(fold_trainer.training_set_of(copying(training.final_fit)), settings)
    student = Student(
        lexical, fold_trainer.index, (share * votes(training.final_fit)).astype(np.float32), voters
    )
    fusion, fair = validation.fusion, fair_rows(training_set)
    if not training_set.multi_label:
        fusion = fusion.with_calibration_curve(validation.scores[fair], training_set.targets[fair])
    return replace(recall, student=student, lexical_fusion=fusion), validation.scores
