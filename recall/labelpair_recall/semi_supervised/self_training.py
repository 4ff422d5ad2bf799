"""Learning from unlabelled texts in rounds, each of which stays only if held-out rows improve.

A round is run once for each fold, without that fold's labels, and once with all labels for the final fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelpair_recall.label_issues.confident_learning import suspect_rows
from labelpair_recall.scorers.base import FOLDS
from labelpair_recall.scorers.rules import RuleScorer
from labelpair_recall.semi_supervised.folds import FoldState, FoldTrainer, OutOfFoldEvaluation
from labelpair_recall.semi_supervised.pseudo_labels import PseudoLabels, propagated
from labelpair_recall.shortlist import answers
from labelpair_recall.training_set import TrainingSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.schema import Settings
from paircore.splits import assign_folds

_INNER_THRESHOLDS = (0.95, 0.94, 0.93, 0.92, 0.91, 0.9)
_MOST_OUTER_LOOPS = 3
_LEAST_TRUST = 0.4
_LEAST_PROBABILITY_FOR_A_NEIGHBOUR = 0.1

Step = Callable[[FoldState, OutOfFoldEvaluation], FoldState]
"""Changes what a fold learns from."""


@dataclass(frozen=True)
class Round:
    """What one round of self-training did, and whether it was kept."""

    method: str
    pseudo_labels: int
    """All that are in use after it."""
    added: int
    corrected: int
    macro_f1: float
    """Of recall, on held-out rows."""
    kept: bool


class SelfTraining:
    """Runs the rounds on all folds. `encoded` has the training set's features, and then the pool's."""

    def __init__(
        self,
        training_set: TrainingSet,
        pool: Sequence[Record],
        encoded: np.ndarray | None,
        settings: Settings,
    ) -> None:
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
                "neighbourhood", lambda state, _: state, progress, self.fold_trainer.with_neighbourhood()
            )
        if "self-training" in options.methods and self._trusts_rules():
            self._try("weak labels", self._weak_labels, progress)
        for method in ("propagation", "self-training"):
            if method in options.methods:
                self._loop(method, [(share, options.min_score) for share in options.shares], progress)
        if "enlarge" in options.methods:
            for count in range(1, _MOST_OUTER_LOOPS + 1):
                if not self._try("enlarge", self._enlarge_and_clean(count), progress):
                    break
                self._loop("self-training", [(1.0, least) for least in _INNER_THRESHOLDS], progress)

    def without(self, held: np.ndarray) -> FoldState:
        """The kept rounds run again, without the rows in the mask."""
        state = self.fold_trainer.start(held)
        for step, evaluation in self._kept:
            state = self.fold_trainer.refit(step(state, evaluation))
        return state

    def _loop(self, method: str, stages: Sequence[tuple[float, float]], progress: Progress) -> None:
        misses = 0
        for share, least in stages:
            kept = self._try(method, self._pseudo_label(share, least, method == "propagation"), progress)
            misses = 0 if kept else misses + 1
            if misses == self._options.misses:
                return

    def _try(self, method: str, step: Step, progress: Progress, trainer: FoldTrainer | None = None) -> bool:
        trainer, number, states = trainer or self.fold_trainer, len(self.rounds), []
        with progress.step(f"Round {number}, {method}", len(self.fold_states)) as advance:
            for state in self.fold_states:
                states.append(trainer.refit(step(state, self.evaluation).with_round(number, state)))
                advance(1)
        evaluation, final_fit = trainer.evaluate(states[1:]), states[0]
        kept, corrected = evaluation.beats(self.evaluation), len(trainer.corrected(final_fit))
        chosen, added = int(final_fit.chosen.sum()), int((final_fit.rounds == number).sum())
        self.rounds.append(Round(method, chosen, added, corrected, evaluation.macro_f1, kept))
        if kept:
            self._kept.append((step, self.evaluation))
            self.fold_trainer, self.fold_states, self.evaluation = trainer, states, evaluation
        return kept

    def _pseudo_label(self, share: float, least: float, propagate: bool) -> Step:
        def step(state: FoldState, evaluation: OutOfFoldEvaluation) -> FoldState:
            probabilities = evaluation.probabilities(state.pool_scores)
            if propagate:
                probabilities = propagated(probabilities, self.fold_trainer.graph)
            pseudo_labels = PseudoLabels.of(probabilities, evaluation.threshold)
            chosen = pseudo_labels.most_confident(state.seen_targets, share * len(probabilities), least)
            return state.with_pseudo_labels(pseudo_labels, chosen)

        return step

    def _trusts_rules(self) -> bool:
        """Without good rules, labelling the whole pool at once does worse than the gradual rounds."""
        trainer = self.fold_trainer
        if RuleScorer not in trainer.solvers:
            return False
        rules, _ = RuleScorer.cross_fit(trainer.training_set, None, trainer.settings)
        return bool(rules.trust.mean() >= _LEAST_TRUST)

    def _weak_labels(self, state: FoldState, evaluation: OutOfFoldEvaluation) -> FoldState:
        """No label has a quota, since the rules show how common it is better than a few rows do."""
        pseudo_labels = PseudoLabels.of(evaluation.probabilities(state.pool_scores), evaluation.threshold)
        return state.with_pseudo_labels(pseudo_labels, pseudo_labels.confidence >= self._options.min_score)

    def _enlarge_and_clean(self, count: int) -> Step:
        nearest, similarities = self.fold_trainer.index.nearest(self.fold_trainer.training_set.records, count)

        def step(state: FoldState, evaluation: OutOfFoldEvaluation) -> FoldState:
            state, own = self._cleaned(state, evaluation), np.flatnonzero(~state.held)
            neighbours, offered = nearest[own].ravel(), state.targets[own.repeat(nearest.shape[1])]
            probabilities = evaluation.probabilities(state.pool_scores[neighbours])
            confidence = PseudoLabels.given(offered, probabilities, evaluation.threshold).confidence
            taken = (similarities[own].ravel() > 0) & (confidence >= _LEAST_PROBABILITY_FOR_A_NEIGHBOUR)
            return state.with_pinned(neighbours[taken], PseudoLabels(offered[taken], confidence[taken]))

        return step

    def _cleaned(self, state: FoldState, evaluation: OutOfFoldEvaluation) -> FoldState:
        """A model repeats the labels that it learnt, so they are checked by one that knows only the pool."""
        pseudo_labels = PseudoLabels.of(evaluation.probabilities(state.pool_scores), evaluation.threshold)
        chosen = pseudo_labels.most_confident(state.seen_targets, len(state.chosen), self._options.min_score)
        checker = replace(state, seen=np.zeros_like(state.seen), pseudo_labels=pseudo_labels, chosen=chosen)
        own = np.flatnonzero(~state.held)
        checks = evaluation.probabilities(self.fold_trainer.scores(checker)[own])
        wrong = suspect_rows(checks, state.targets[own], multi_label=evaluation.threshold is not None)
        # The checker knows nothing of a label of which the pool has no row.
        wrong &= ~state.targets[own][:, ~pseudo_labels.targets[chosen].any(axis=0)].any(axis=1)
        targets = state.targets.copy()
        targets[own[wrong]] = answers(checks[wrong], evaluation.threshold)
        return replace(state, targets=targets)
