"""Recall fitted again and again on the same texts, each time with other pseudo-labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from labelpair_recall.features.neighbourhood import Neighbourhood
from labelpair_recall.features.standardiser import Standardiser
from labelpair_recall.features.text_index import TextIndex
from labelpair_recall.fusion import Fusion
from labelpair_recall.model import calibrate, fair_rows
from labelpair_recall.scorers.base import TrainingSet, row_weights
from labelpair_recall.scorers.encoder import EncoderScorer
from labelpair_recall.scorers.lexical import LexicalScorer
from labelpair_recall.semi_supervised.pseudo_labels import PseudoLabels
from labelpair_recall.shortlist import answers
from labelpair_recall.solvers import Sample, Solver
from paircore.records import Record
from paircore.settings.schema import Settings


@dataclass(frozen=True)
class FoldState:
    held: np.ndarray
    """A mask of the labelled rows that it is examined on."""
    seen: np.ndarray
    """A mask of the lessons that it learns from."""
    targets: np.ndarray
    """The lessons', after any corrections."""
    pseudo_labels: PseudoLabels
    chosen: np.ndarray
    """A mask of the pool rows whose guesses it learns from."""
    pinned: np.ndarray
    """Those of them that came from a labelled neighbour, and that later rounds leave alone."""
    rounds: np.ndarray
    """The round in which each chosen row got its labels."""
    held_out_scores: np.ndarray
    pool_scores: np.ndarray

    @property
    def seen_targets(self) -> np.ndarray:
        return self.targets[: len(self.held)][~self.held]

    def choosing(self, pseudo_labels: PseudoLabels, chosen: np.ndarray) -> "FoldState":
        kept = PseudoLabels(
            np.where(self.pinned[:, None], self.pseudo_labels.targets, pseudo_labels.targets),
            np.where(self.pinned, self.pseudo_labels.confidence, pseudo_labels.confidence),
        )
        return replace(self, pseudo_labels=kept, chosen=chosen | self.pinned)

    def pinning(self, rows: np.ndarray, pseudo_labels: PseudoLabels) -> "FoldState":
        """Where a row comes twice, its surer guess wins."""
        order = np.argsort(pseudo_labels.confidence, kind="stable")
        targets, confidence, pinned = (
            self.pseudo_labels.targets.copy(),
            self.pseudo_labels.confidence.copy(),
            self.pinned.copy(),
        )
        targets[rows[order]], confidence[rows[order]] = (
            pseudo_labels.targets[order],
            pseudo_labels.confidence[order],
        )
        pinned[rows] = True
        return replace(
            self, pseudo_labels=PseudoLabels(targets, confidence), chosen=self.chosen | pinned, pinned=pinned
        )

    def dated(self, number: int, before: "FoldState") -> "FoldState":
        same = before.chosen & (before.pseudo_labels.targets == self.pseudo_labels.targets).all(axis=1)
        return replace(self, rounds=np.where(same, before.rounds, number) * self.chosen)


@dataclass(frozen=True)
class OutOfFoldEvaluation:
    """How the pupils did on their held-out rows, and the calibration that follows from that."""

    scores: np.ndarray
    fusion: Fusion
    threshold: float | None
    macro_f1: float
    soft_macro_f1: float
    """With probabilities in place of answers."""

    @classmethod
    def of(cls, scores: np.ndarray, training_set: TrainingSet, settings: Settings) -> "OutOfFoldEvaluation":
        fair = fair_rows(training_set)
        targets = training_set.targets[: training_set.labelled][fair]
        fusion, threshold = calibrate(
            scores[fair], targets, training_set.multi_label, settings, balanced=True
        )
        probabilities = fusion.probabilities(scores[fair])
        figures = _macro_f1(answers(probabilities, threshold), targets), _macro_f1(probabilities, targets)
        return cls(scores, fusion, threshold, *figures)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.fusion.probabilities(scores)

    def beats(self, other: "OutOfFoldEvaluation") -> bool:
        """A few lucky rows can raise the one figure, but hardly both."""
        return self.macro_f1 > other.macro_f1 and self.soft_macro_f1 > other.soft_macro_f1


@dataclass(frozen=True)
class FoldTrainer:
    """What all pupils share. The solvers' rows are the lessons, and then the pool."""

    training_set: TrainingSet
    pool: Sequence[Record]
    encoded: np.ndarray | None
    settings: Settings
    index: TextIndex
    solvers: list[Solver]
    neighbourhood: Neighbourhood | None = None

    @classmethod
    def open(
        cls, training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> "FoldTrainer":
        records = [*training_set.records, *pool]
        solvers = [LexicalScorer.solver(records, training_set, settings)]
        if encoded is not None:
            solvers.append(EncoderScorer.solver(records, encoded, training_set, settings, None))
        return cls(training_set, pool, encoded, settings, TextIndex.fit(pool, settings), solvers)

    def with_neighbourhood(self) -> "FoldTrainer":
        assert self.encoded is not None
        standardiser, records = Standardiser.fit(self.encoded), [*self.training_set.records, *self.pool]
        rows = standardiser(self.encoded[len(self.training_set.records) :])
        neighbourhood = Neighbourhood(self.index, standardiser, rows, self.settings.unlabeled.neighbours)
        solver = EncoderScorer.solver(records, self.encoded, self.training_set, self.settings, neighbourhood)
        return replace(self, solvers=[self.solvers[0], solver], neighbourhood=neighbourhood)

    @cached_property
    def graph(self) -> sparse.csr_matrix:
        return self.index.graph(self.pool, self.settings.unlabeled.neighbours)

    def start(self, held: np.ndarray) -> FoldState:
        training_set, nothing = self.training_set, np.zeros(len(self.pool), dtype=bool)
        seen = ~np.isin(training_set.groups, training_set.groups[: training_set.labelled][held])
        pseudo_labels = PseudoLabels(
            np.zeros((len(nothing), training_set.targets.shape[1]), dtype=bool), nothing * 0.0
        )
        untaught = np.zeros(0), np.zeros(0)
        return self.refit(
            FoldState(
                held, seen, training_set.targets, pseudo_labels, nothing, nothing, nothing * 0, *untaught
            )
        )

    def refit(self, fold_state: FoldState) -> FoldState:
        scores, training_set = self.scores(fold_state), self.training_set
        return replace(
            fold_state,
            held_out_scores=scores[: training_set.labelled][fold_state.held],
            pool_scores=scores[len(training_set.records) :].copy(),
        )

    def scores(self, fold_state: FoldState) -> np.ndarray:
        """All rows × labels × scorers."""
        given, pseudo_labelled = (
            fold_state.targets[fold_state.seen],
            fold_state.pseudo_labels.targets[fold_state.chosen],
        )
        weights = row_weights(
            given, pseudo_labelled, self.settings.unlabeled.true_weight, self.training_set.multi_label
        )
        rows = np.flatnonzero(np.concatenate([fold_state.seen, fold_state.chosen]))
        if not len(rows):
            return np.zeros((len(fold_state.seen) + len(self.pool), given.shape[1], len(self.solvers)))
        sample = Sample(rows, np.concatenate([given, pseudo_labelled]), weights)
        return np.stack([solve(sample) for solve in self.solvers], axis=-1)

    def evaluate(self, fold_states: Sequence[FoldState]) -> OutOfFoldEvaluation:
        scores = np.zeros((self.training_set.labelled, *fold_states[0].held_out_scores.shape[1:]))
        for fold_state in fold_states:
            scores[fold_state.held] = fold_state.held_out_scores
        return OutOfFoldEvaluation.of(scores, self.training_set, self.settings)

    def training_set_of(self, fold_state: FoldState) -> TrainingSet:
        """For a pupil that holds nothing out."""
        records = [self.pool[row] for row in np.flatnonzero(fold_state.chosen).tolist()]
        return replace(self.training_set, targets=fold_state.targets).with_pseudo_labels(
            records, fold_state.pseudo_labels.targets[fold_state.chosen], self.settings.unlabeled.true_weight
        )

    def corrected(self, fold_state: FoldState) -> np.ndarray:
        return np.flatnonzero((fold_state.targets != self.training_set.targets).any(axis=1))


def _macro_f1(answered: np.ndarray, targets: np.ndarray) -> float:
    met = targets.any(axis=0)
    if not met.any():
        return 0.0
    answered, targets = answered[:, met], targets[:, met]
    return float((2 * (answered * targets).sum(axis=0) / (answered.sum(axis=0) + targets.sum(axis=0))).mean())
