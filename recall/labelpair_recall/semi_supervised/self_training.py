"""Learning from unlabelled texts in rounds, each of which stays only if held-out rows improve.

A round is played once for each fold, by a pupil that never sees that fold's labels, and once with them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelpair_recall.label_issues.confident_learning import suspect_rows
from labelpair_recall.scorers.base import TrainingSet
from labelpair_recall.semi_supervised.folds import FoldState, FoldTrainer, OutOfFoldEvaluation
from labelpair_recall.semi_supervised.pseudo_labels import PseudoLabels, propagated
from labelpair_recall.shortlist import answers
from labelpair_recall.solvers import FOLDS
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.schema import Settings
from paircore.splits import assign_folds

_INNER_THRESHOLDS = (0.95, 0.94, 0.93, 0.92, 0.91, 0.9)
_MOST_OUTER_LOOPS = 3
_LEAST_PROBABILITY_FOR_A_NEIGHBOUR = 0.1

Step = Callable[[FoldState, OutOfFoldEvaluation], FoldState]
"""Changes what a pupil learns from."""


@dataclass(frozen=True)
class Round:
    method: str
    pseudo_labels: int
    """All that are in use after it."""
    added: int
    corrected: int
    macro_f1: float
    """Of recall, on held-out rows."""
    kept: bool


class SelfTraining:
    def __init__(
        self,
        training_set: TrainingSet,
        pool: Sequence[Record],
        encoded: np.ndarray | None,
        settings: Settings,
    ) -> None:
        """`encoded` has the lessons' features, and then the pool's."""
        self.fold_trainer = FoldTrainer.open(training_set, pool, encoded, settings)
        self._options = settings.unlabeled
        own = slice(training_set.labelled)
        folds = assign_folds(training_set.targets[own], training_set.groups[own], FOLDS, settings.seed)
        masks = [np.zeros(training_set.labelled, dtype=bool), *(folds == fold for fold in np.unique(folds))]
        self.fold_states = [self.fold_trainer.start(held) for held in masks]
        self.evaluation = self.fold_trainer.evaluate(self.fold_states[1:])
        self.rounds = [Round("none", 0, 0, 0, self.evaluation.macro_f1, True)]
        self._kept: list[tuple[Step, OutOfFoldEvaluation]] = []

    @property
    def final_fit(self) -> FoldState:
        """The one that learnt from every label."""
        return self.fold_states[0]

    @property
    def helped(self) -> bool:
        return bool(self._kept)

    def run(self, progress: Progress) -> None:
        options = self._options
        if "neighbourhood" in options.methods and self.fold_trainer.encoded is not None:
            self._try(
                "neighbourhood",
                lambda fold_state, _: fold_state,
                progress,
                self.fold_trainer.with_neighbourhood(),
            )
        for method in ("propagation", "self-training"):
            if method in options.methods:
                self._loop(method, [(share, options.min_score) for share in options.shares], progress)
        if "enlarge" in options.methods:
            for count in range(1, _MOST_OUTER_LOOPS + 1):
                if not self._try("enlarge", self._enlarge_and_clean(count), progress):
                    break
                self._loop("self-training", [(1.0, least) for least in _INNER_THRESHOLDS], progress)

    def without(self, held: np.ndarray) -> FoldState:
        """The kept rounds played again, by a pupil that never sees the rows in the mask."""
        fold_state = self.fold_trainer.start(held)
        for step, evaluation in self._kept:
            fold_state = self.fold_trainer.refit(step(fold_state, evaluation))
        return fold_state

    def _loop(self, method: str, stages: Sequence[tuple[float, float]], progress: Progress) -> None:
        misses = 0
        for share, least in stages:
            kept = self._try(method, self._pseudo_label(share, least, method == "propagation"), progress)
            misses = 0 if kept else misses + 1
            if misses == self._options.misses:
                return

    def _try(
        self, method: str, step: Step, progress: Progress, fold_trainer: FoldTrainer | None = None
    ) -> bool:
        fold_trainer, number, fold_states = fold_trainer or self.fold_trainer, len(self.rounds), []
        with progress.step(f"Round {number}, {method}", len(self.fold_states)) as advance:
            for fold_state in self.fold_states:
                fold_states.append(
                    fold_trainer.refit(step(fold_state, self.evaluation).dated(number, fold_state))
                )
                advance(1)
        evaluation, final_fit = fold_trainer.evaluate(fold_states[1:]), fold_states[0]
        kept = evaluation.beats(self.evaluation)
        chosen, added = int(final_fit.chosen.sum()), int((final_fit.rounds == number).sum())
        self.rounds.append(
            Round(method, chosen, added, len(fold_trainer.corrected(final_fit)), evaluation.macro_f1, kept)
        )
        if kept:
            self._kept.append((step, self.evaluation))
            self.fold_trainer, self.fold_states, self.evaluation = fold_trainer, fold_states, evaluation
        return kept

    def _pseudo_label(self, share: float, least: float, propagate: bool) -> Step:
        def step(fold_state: FoldState, evaluation: OutOfFoldEvaluation) -> FoldState:
            probabilities = evaluation.probabilities(fold_state.pool_scores)
            pseudo_labels = PseudoLabels.of(
                propagated(probabilities, self.fold_trainer.graph) if propagate else probabilities,
                evaluation.threshold,
            )
            return fold_state.choosing(
                pseudo_labels,
                pseudo_labels.surest(fold_state.seen_targets, share * len(probabilities), least),
            )

        return step

    def _enlarge_and_clean(self, count: int) -> Step:
        places, similarities = self.fold_trainer.index.nearest(self.fold_trainer.training_set.records, count)

        def step(fold_state: FoldState, evaluation: OutOfFoldEvaluation) -> FoldState:
            fold_state = self._cleaned(fold_state, evaluation)
            own = np.flatnonzero(~fold_state.held)
            takers, offered = places[own].ravel(), fold_state.targets[own.repeat(places.shape[1])]
            pseudo_labels = PseudoLabels.that(
                offered, evaluation.probabilities(fold_state.pool_scores[takers]), evaluation.threshold
            )
            taken = (similarities[own].ravel() > 0) & (
                pseudo_labels.confidence >= _LEAST_PROBABILITY_FOR_A_NEIGHBOUR
            )
            return fold_state.pinning(
                takers[taken], PseudoLabels(offered[taken], pseudo_labels.confidence[taken])
            )

        return step

    def _cleaned(self, fold_state: FoldState, evaluation: OutOfFoldEvaluation) -> FoldState:
        """A pupil repeats the labels that it learnt, so they are checked by one that knows only the pool."""
        pseudo_labels, own = (
            PseudoLabels.of(evaluation.probabilities(fold_state.pool_scores), evaluation.threshold),
            np.flatnonzero(~fold_state.held),
        )
        chosen = pseudo_labels.surest(
            fold_state.seen_targets, len(pseudo_labels.confidence), self._options.min_score
        )
        checker = replace(
            fold_state, seen=np.zeros_like(fold_state.seen), pseudo_labels=pseudo_labels, chosen=chosen
        )
        checks = evaluation.probabilities(self.fold_trainer.scores(checker)[own])
        wrong = suspect_rows(checks, fold_state.targets[own], multi_label=evaluation.threshold is not None)
        # The checker's doubt says nothing about a label of which the pool has no row.
        wrong &= ~fold_state.targets[own][:, ~pseudo_labels.targets[chosen].any(axis=0)].any(axis=1)
        targets = fold_state.targets.copy()
        targets[own[wrong]] = answers(checks[wrong], evaluation.threshold)
        return replace(fold_state, targets=targets)
