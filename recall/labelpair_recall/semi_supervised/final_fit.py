"""Recall that has learnt from unlabelled texts too, and a student of it."""

from dataclasses import replace

import numpy as np

from labelpair_recall.model import (
    Recall,
    assemble_recall,
    calibration_rows,
    fit_recall,
    fit_scorers,
    with_curve,
)
from labelpair_recall.scorers.base import rows_of
from labelpair_recall.scorers.lexical import LexicalScorer
from labelpair_recall.scorers.student import Student
from labelpair_recall.semi_supervised.folds import FoldState, OutOfFoldEvaluation
from labelpair_recall.semi_supervised.pseudo_labels import PseudoLabels
from labelpair_recall.semi_supervised.self_training import SelfTraining


def final_recall(training: SelfTraining) -> tuple[Recall, np.ndarray, np.ndarray]:
    """Like `fit_recall`, and the very same if no round helped. Also gives each pool row's self-influence."""
    trainer, final_fit = training.fold_trainer, training.final_fit
    training_set, settings = trainer.training_set, trainer.settings
    influence = np.zeros(final_fit.pool_scores.shape)
    if not training.helped:
        own = rows_of(trainer.encoded, slice(len(training_set.records)))
        return *fit_recall(training_set, own, settings), influence
    encoded = rows_of(trainer.encoded, np.concatenate([final_fit.seen, final_fit.chosen]))
    with_pool, given = trainer.training_set_of(final_fit), len(training_set.records)
    scorers, left_out = fit_scorers(with_pool, encoded, settings, list(trainer.solvers))
    # The scorers' own held-out scores won't do: a row's label has shaped the pseudo-labels around it.
    scores = training.evaluation.scores
    recall = assemble_recall(scorers, scores, training_set, settings, balanced=True)
    if final_fit.chosen.any():
        learnt = recall.scores(with_pool.records[given:], rows_of(encoded, slice(given, None)))
        influence[final_fit.chosen] = learnt - left_out[given:]
    return recall, scores, influence


def with_student(recall: Recall, training: SelfTraining) -> tuple[Recall, np.ndarray, np.ndarray]:
    """Distil recall by its answers on the whole pool.

    Also gives the student's held-out scores, and each pool row's influence on its own.
    """
    trainer, evaluation = training.fold_trainer, training.evaluation
    trainer = replace(trainer, solvers={LexicalScorer: trainer.solvers[LexicalScorer]})
    training_set, settings = trainer.training_set, trainer.settings
    voters = settings.unlabeled.neighbours

    def votes(state: FoldState) -> np.ndarray:
        return evaluation.probabilities(state.pool_scores)

    def with_whole_pool(state: FoldState) -> FoldState:
        pseudo_labels = PseudoLabels.of(votes(state), evaluation.threshold)
        return replace(state, pseudo_labels=pseudo_labels, chosen=np.ones_like(state.chosen))

    near = trainer.index.graph(training_set.records[: training_set.labelled], voters)
    scores = np.zeros((*training_set.labelled_targets.shape, 2))
    for state in training.fold_states[1:]:
        own = trainer.refit(with_whole_pool(state)).held_out_scores
        scores[state.held] = np.dstack([own, near[state.held] @ votes(state)])
    own_weight, vote_weight = OutOfFoldEvaluation.of(scores, training_set, settings).fusion.weights
    share = vote_weight / own_weight
    validation = OutOfFoldEvaluation.of(scores @ np.array([[1], [share]]), training_set, settings)
    lexical, left_out = LexicalScorer.cross_fit(
        trainer.training_set_of(with_whole_pool(training.final_fit)), None, settings
    )
    student = Student(lexical, trainer.index, (share * votes(training.final_fit)).astype(np.float32), voters)
    fusion, rows = validation.fusion, calibration_rows(training_set)
    if not training_set.multi_label:
        fusion = with_curve(fusion, validation.scores[rows], training_set.targets[rows], with_pool=True)
    influence = lexical.score(trainer.pool) - left_out[len(training_set.records) :]
    return replace(recall, student=student, lexical_fusion=fusion), validation.scores, influence
