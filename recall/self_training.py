"""Learning from unlabelled texts in rounds, each of which stays only if held-out rows improve.

A round is played once for each fold, by a pupil that never sees that fold's labels, and once with them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paircore.progress import Progress
from paircore.records import Record
from paircore.settings import Settings
from paircore.splits import assign_folds
from recall.choosing import answers
from recall.confident import suspect_rows
from recall.pseudo_labels import Guesses, propagated
from recall.pupils import Judge, Pupil, School
from recall.scorer import Lessons
from recall.solvers import FOLDS

_INNER_THRESHOLDS = (0.95, 0.94, 0.93, 0.92, 0.91, 0.9)
_MOST_OUTER_LOOPS = 3
_LEAST_CHANCE_FOR_A_NEIGHBOUR = 0.1

Step = Callable[[Pupil, Judge], Pupil]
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
        self, lessons: Lessons, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> None:
        """`encoded` has the lessons' features, and then the pool's."""
        self.school = School.open(lessons, pool, encoded, settings)
        self._options = settings.unlabeled
        own = slice(lessons.labelled)
        folds = assign_folds(lessons.targets[own], lessons.groups[own], FOLDS, settings.seed)
        masks = [np.zeros(lessons.labelled, dtype=bool), *(folds == fold for fold in np.unique(folds))]
        self.pupils = [self.school.enrol(held) for held in masks]
        self.judge = self.school.examine(self.pupils[1:])
        self.rounds = [Round("none", 0, 0, 0, self.judge.macro_f1, True)]
        self._kept: list[tuple[Step, Judge]] = []

    @property
    def graduate(self) -> Pupil:
        """The one that learnt from every label."""
        return self.pupils[0]

    @property
    def helped(self) -> bool:
        return bool(self._kept)

    def run(self, progress: Progress) -> None:
        options = self._options
        if "neighbourhood" in options.methods and self.school.encoded is not None:
            self._try("neighbourhood", lambda pupil, _: pupil, progress, self.school.with_neighbourhood())
        for method in ("propagation", "self-training"):
            if method in options.methods:
                self._loop(method, [(share, options.min_score) for share in options.shares], progress)
        if "enlarge" in options.methods:
            for count in range(1, _MOST_OUTER_LOOPS + 1):
                if not self._try("enlarge", self._enlarge_and_clean(count), progress):
                    break
                self._loop("self-training", [(1.0, least) for least in _INNER_THRESHOLDS], progress)

    def without(self, held: np.ndarray) -> Pupil:
        """The kept rounds played again, by a pupil that never sees the rows in the mask."""
        pupil = self.school.enrol(held)
        for step, judge in self._kept:
            pupil = self.school.teach(step(pupil, judge))
        return pupil

    def _loop(self, method: str, stages: Sequence[tuple[float, float]], progress: Progress) -> None:
        misses = 0
        for share, least in stages:
            kept = self._try(method, self._pseudo_label(share, least, method == "propagation"), progress)
            misses = 0 if kept else misses + 1
            if misses == self._options.misses:
                return

    def _try(self, method: str, step: Step, progress: Progress, school: School | None = None) -> bool:
        school, number, pupils = school or self.school, len(self.rounds), []
        with progress.step(f"Round {number}, {method}", len(self.pupils)) as advance:
            for pupil in self.pupils:
                pupils.append(school.teach(step(pupil, self.judge).dated(number, pupil)))
                advance(1)
        judge, graduate = school.examine(pupils[1:]), pupils[0]
        kept = judge.beats(self.judge)
        chosen, added = int(graduate.chosen.sum()), int((graduate.rounds == number).sum())
        self.rounds.append(
            Round(method, chosen, added, len(school.corrected(graduate)), judge.macro_f1, kept)
        )
        if kept:
            self._kept.append((step, self.judge))
            self.school, self.pupils, self.judge = school, pupils, judge
        return kept

    def _pseudo_label(self, share: float, least: float, propagate: bool) -> Step:
        def step(pupil: Pupil, judge: Judge) -> Pupil:
            chances = judge.chances(pupil.pool_evidence)
            guesses = Guesses.of(
                propagated(chances, self.school.graph) if propagate else chances, judge.threshold
            )
            return pupil.choosing(guesses, guesses.surest(pupil.seen_targets, share * len(chances), least))

        return step

    def _enlarge_and_clean(self, count: int) -> Step:
        places, likenesses = self.school.index.nearest(self.school.lessons.records, count)

        def step(pupil: Pupil, judge: Judge) -> Pupil:
            pupil = self._cleaned(pupil, judge)
            own = np.flatnonzero(~pupil.held)
            takers, offered = places[own].ravel(), pupil.targets[own.repeat(places.shape[1])]
            guesses = Guesses.that(offered, judge.chances(pupil.pool_evidence[takers]), judge.threshold)
            taken = (likenesses[own].ravel() > 0) & (guesses.sureness >= _LEAST_CHANCE_FOR_A_NEIGHBOUR)
            return pupil.pinning(takers[taken], Guesses(offered[taken], guesses.sureness[taken]))

        return step

    def _cleaned(self, pupil: Pupil, judge: Judge) -> Pupil:
        """A pupil repeats the labels that it learnt, so they are checked by one that knows only the pool."""
        guesses, own = (
            Guesses.of(judge.chances(pupil.pool_evidence), judge.threshold),
            np.flatnonzero(~pupil.held),
        )
        chosen = guesses.surest(pupil.seen_targets, len(guesses.sureness), self._options.min_score)
        checker = replace(pupil, seen=np.zeros_like(pupil.seen), guesses=guesses, chosen=chosen)
        checks = judge.chances(self.school.evidence(checker)[own])
        wrong = suspect_rows(checks, pupil.targets[own], multi_label=judge.threshold is not None)
        # The checker's doubt says nothing about a label of which the pool has no row.
        wrong &= ~pupil.targets[own][:, ~guesses.targets[chosen].any(axis=0)].any(axis=1)
        targets = pupil.targets.copy()
        targets[own[wrong]] = answers(checks[wrong], judge.threshold)
        return replace(pupil, targets=targets)
