"""Recall fitted again and again on the same texts, each time with other pseudo-labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from labelpair_recall.features.standardiser import Standardiser
from labelpair_recall.features.text_index import Neighbourhood, TextIndex
from labelpair_recall.fusion import Fusion
from labelpair_recall.model import calibrate, calibration_rows
from labelpair_recall.scorers.base import Sample, Solver, TrainableScorer, rows_of
from labelpair_recall.scorers.registry import applicable_scorers, stack_scores
from labelpair_recall.semi_supervised.pseudo_labels import PseudoLabels
from labelpair_recall.shortlist import answers
from labelpair_recall.training_set import TrainingSet, row_weights
from paircore.records import Record
from paircore.settings.schema import Settings


@dataclass(frozen=True)
class FoldState:
    """What one fold of self-training learns from, and the scores that it gives."""

    held: np.ndarray
    """A mask of the labelled rows that it holds out."""
    seen: np.ndarray
    """A mask of the training set's rows that it learns from."""
    targets: np.ndarray
    """The training set's, after any corrections."""
    pseudo_labels: PseudoLabels
    chosen: np.ndarray
    """A mask of the pool rows whose pseudo-labels it learns from."""
    pinned: np.ndarray
    """Those of them that came from a labelled neighbour, and that later rounds leave alone."""
    rounds: np.ndarray
    """The round in which each chosen row got its labels."""
    held_out_scores: np.ndarray
    pool_scores: np.ndarray

    @property
    def seen_targets(self) -> np.ndarray:
        return self.targets[: len(self.held)][~self.held]

    def with_pseudo_labels(self, pseudo_labels: PseudoLabels, chosen: np.ndarray) -> "FoldState":
        kept = PseudoLabels(
            np.where(self.pinned[:, None], self.pseudo_labels.targets, pseudo_labels.targets),
            np.where(self.pinned, self.pseudo_labels.confidence, pseudo_labels.confidence),
        )
        return replace(self, pseudo_labels=kept, chosen=chosen | self.pinned)

    def with_pinned(self, rows: np.ndarray, pseudo_labels: PseudoLabels) -> "FoldState":
        """Where a row comes twice, its more confident pseudo-label wins."""
        order = np.argsort(pseudo_labels.confidence, kind="stable")
        targets, confidence = self.pseudo_labels.targets.copy(), self.pseudo_labels.confidence.copy()
        targets[rows[order]] = pseudo_labels.targets[order]
        confidence[rows[order]] = pseudo_labels.confidence[order]
        pinned = self.pinned.copy()
        pinned[rows] = True
        merged = PseudoLabels(targets, confidence)
        return replace(self, pseudo_labels=merged, chosen=self.chosen | pinned, pinned=pinned)

    def with_round(self, number: int, before: "FoldState") -> "FoldState":
        same = before.chosen & (before.pseudo_labels.targets == self.pseudo_labels.targets).all(axis=1)
        return replace(self, rounds=np.where(same, before.rounds, number) * self.chosen)


@dataclass(frozen=True)
class OutOfFoldEvaluation:
    """How the folds did on their held-out rows, and the calibration that follows from that."""

    scores: np.ndarray
    fusion: Fusion
    threshold: float | None
    macro_f1: float
    soft_macro_f1: float
    """With probabilities in place of answers."""

    @classmethod
    def of(cls, scores: np.ndarray, training_set: TrainingSet, settings: Settings) -> "OutOfFoldEvaluation":
        rows, multi_label = calibration_rows(training_set), training_set.multi_label
        targets = training_set.targets[rows]
        fusion, threshold = calibrate(scores[rows], targets, multi_label, settings, balanced=True)
        probabilities = fusion.probabilities(scores[rows])
        figures = _macro_f1(answers(probabilities, threshold), targets), _macro_f1(probabilities, targets)
        return cls(scores, fusion, threshold, *figures)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.fusion.probabilities(scores)

    def beats(self, other: "OutOfFoldEvaluation") -> bool:
        """A few lucky rows can raise the one figure, but hardly both."""
        return self.macro_f1 > other.macro_f1 and self.soft_macro_f1 > other.soft_macro_f1


@dataclass(frozen=True)
class FoldTrainer:
    """Fits the scorers for any fold. The solvers' rows are the training set's, and then the pool's."""

    training_set: TrainingSet
    pool: Sequence[Record]
    encoded: np.ndarray | None
    settings: Settings
    index: TextIndex
    solvers: dict[type[TrainableScorer], Solver]

    @classmethod
    def open(
        cls, training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> "FoldTrainer":
        own = rows_of(encoded, slice(len(training_set.records)))
        classes = applicable_scorers(training_set, own, settings)
        solvers = {each: each.solver(training_set, pool, encoded, settings) for each in classes}
        return cls(training_set, pool, encoded, settings, TextIndex.fit(pool, settings), solvers)

    def with_neighbourhood(self) -> "FoldTrainer":
        assert self.encoded is not None
        standardiser = Standardiser.fit(self.encoded)
        rows = standardiser(self.encoded[len(self.training_set.records) :])
        neighbourhood = Neighbourhood(self.index, standardiser, rows, self.settings.unlabeled.neighbours)
        training_set, solvers = replace(self.training_set, neighbourhood=neighbourhood), dict(self.solvers)
        for each in solvers:
            if each.uses_neighbourhood:
                solvers[each] = each.solver(training_set, self.pool, self.encoded, self.settings)
        return replace(self, training_set=training_set, solvers=solvers)

    @cached_property
    def graph(self) -> sparse.csr_matrix:
        return self.index.graph(self.pool, self.settings.unlabeled.neighbours)

    def start(self, held: np.ndarray) -> FoldState:
        targets, groups = self.training_set.targets, self.training_set.groups
        seen, none = ~np.isin(groups, groups[: len(held)][held]), np.zeros(len(self.pool), dtype=bool)
        pseudo_labels = PseudoLabels(np.zeros((len(none), targets.shape[1]), dtype=bool), none * 0.0)
        no_scores = np.zeros(0), np.zeros(0)
        return self.refit(FoldState(held, seen, targets, pseudo_labels, none, none, none * 0, *no_scores))

    def refit(self, state: FoldState) -> FoldState:
        given, pool = np.split(self.scores(state), [len(self.training_set.records)])
        return replace(state, held_out_scores=given[: len(state.held)][state.held], pool_scores=pool.copy())

    def scores(self, state: FoldState) -> np.ndarray:
        """All rows × labels × scorers."""
        given, pseudo_labelled = state.targets[state.seen], state.pseudo_labels.targets[state.chosen]
        true_weight = self.settings.unlabeled.true_weight
        weights = row_weights(given, pseudo_labelled, true_weight, self.training_set.multi_label)
        rows = np.flatnonzero(np.concatenate([state.seen, state.chosen]))
        if not len(rows):
            return np.zeros((len(state.seen) + len(self.pool), given.shape[1], len(self.solvers)))
        sample = Sample(rows, np.concatenate([given, pseudo_labelled]), weights)
        return stack_scores([solve(sample) for solve in self.solvers.values()])

    def evaluate(self, states: Sequence[FoldState]) -> OutOfFoldEvaluation:
        scores = np.zeros((self.training_set.labelled, *states[0].held_out_scores.shape[1:]))
        for state in states:
            scores[state.held] = state.held_out_scores
        return OutOfFoldEvaluation.of(scores, self.training_set, self.settings)

    def training_set_of(self, state: FoldState) -> TrainingSet:
        """For the final fit, which holds nothing out."""
        records = [self.pool[row] for row in np.flatnonzero(state.chosen).tolist()]
        return replace(self.training_set, targets=state.targets).with_pseudo_labels(
            records, state.pseudo_labels.targets[state.chosen], self.settings.unlabeled.true_weight
        )

    def corrected(self, state: FoldState) -> np.ndarray:
        return np.flatnonzero((state.targets != self.training_set.targets).any(axis=1))


def _macro_f1(answered: np.ndarray, targets: np.ndarray) -> float:
    met = targets.any(axis=0)
    if not met.any():
        return 0.0
    answered, targets = answered[:, met], targets[:, met]
    return float((2 * (answered * targets).sum(axis=0) / (answered.sum(axis=0) + targets.sum(axis=0))).mean())
