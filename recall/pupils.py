"""Recall fitted again and again on the same texts, each time with other pseudo-labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from paircore.records import Record
from paircore.settings import Settings
from recall.choosing import answers
from recall.directions import Directions
from recall.encoder import EncoderScorer
from recall.fusion import Fusion
from recall.lexical import LexicalScorer
from recall.model import calibrate, fair_rows
from recall.neighbourhood import Neighbourhood
from recall.pseudo_labels import Guesses
from recall.scorer import Lessons, row_weights
from recall.solvers import Sample, Solver
from recall.text_index import TextIndex


@dataclass(frozen=True)
class Pupil:
    held: np.ndarray
    """A mask of the labelled rows that it is examined on."""
    seen: np.ndarray
    """A mask of the lessons that it learns from."""
    targets: np.ndarray
    """The lessons', after any corrections."""
    guesses: Guesses
    chosen: np.ndarray
    """A mask of the pool rows whose guesses it learns from."""
    pinned: np.ndarray
    """Those of them that came from a labelled neighbour, and that later rounds leave alone."""
    rounds: np.ndarray
    """The round in which each chosen row got its labels."""
    held_evidence: np.ndarray
    pool_evidence: np.ndarray

    @property
    def seen_targets(self) -> np.ndarray:
        return self.targets[: len(self.held)][~self.held]

    def choosing(self, guesses: Guesses, chosen: np.ndarray) -> "Pupil":
        kept = Guesses(
            np.where(self.pinned[:, None], self.guesses.targets, guesses.targets),
            np.where(self.pinned, self.guesses.sureness, guesses.sureness),
        )
        return replace(self, guesses=kept, chosen=chosen | self.pinned)

    def pinning(self, rows: np.ndarray, guesses: Guesses) -> "Pupil":
        """Where a row comes twice, its surer guess wins."""
        order = np.argsort(guesses.sureness, kind="stable")
        targets, sureness, pinned = (
            self.guesses.targets.copy(),
            self.guesses.sureness.copy(),
            self.pinned.copy(),
        )
        targets[rows[order]], sureness[rows[order]] = guesses.targets[order], guesses.sureness[order]
        pinned[rows] = True
        return replace(self, guesses=Guesses(targets, sureness), chosen=self.chosen | pinned, pinned=pinned)

    def dated(self, number: int, before: "Pupil") -> "Pupil":
        same = before.chosen & (before.guesses.targets == self.guesses.targets).all(axis=1)
        return replace(self, rounds=np.where(same, before.rounds, number) * self.chosen)


@dataclass(frozen=True)
class Judge:
    """How the pupils did on their held-out rows, and the calibration that follows from that."""

    evidence: np.ndarray
    fusion: Fusion
    threshold: float | None
    macro_f1: float
    soft_macro_f1: float
    """With chances in place of answers."""

    @classmethod
    def of(cls, evidence: np.ndarray, lessons: Lessons, settings: Settings) -> "Judge":
        fair = fair_rows(lessons)
        targets = lessons.targets[: lessons.labelled][fair]
        fusion, threshold = calibrate(evidence[fair], targets, lessons.multi_label, settings, balanced=True)
        chances = fusion.chances(evidence[fair])
        figures = _macro_f1(answers(chances, threshold), targets), _macro_f1(chances, targets)
        return cls(evidence, fusion, threshold, *figures)

    def chances(self, evidence: np.ndarray) -> np.ndarray:
        return self.fusion.chances(evidence)

    def beats(self, other: "Judge") -> bool:
        """A few lucky rows can raise the one figure, but hardly both."""
        return self.macro_f1 > other.macro_f1 and self.soft_macro_f1 > other.soft_macro_f1


@dataclass(frozen=True)
class School:
    """What all pupils share. The solvers' rows are the lessons, and then the pool."""

    lessons: Lessons
    pool: Sequence[Record]
    encoded: np.ndarray | None
    settings: Settings
    index: TextIndex
    solvers: list[Solver]
    neighbourhood: Neighbourhood | None = None

    @classmethod
    def open(
        cls, lessons: Lessons, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> "School":
        records = [*lessons.records, *pool]
        solvers = [LexicalScorer.solver(records, lessons, settings)]
        if encoded is not None:
            solvers.append(EncoderScorer.solver(records, encoded, lessons, settings, None))
        return cls(lessons, pool, encoded, settings, TextIndex.fit(pool, settings), solvers)

    def with_neighbourhood(self) -> "School":
        assert self.encoded is not None
        directions, records = Directions.fit(self.encoded), [*self.lessons.records, *self.pool]
        rows = directions(self.encoded[len(self.lessons.records) :])
        neighbourhood = Neighbourhood(self.index, directions, rows, self.settings.unlabeled.neighbours)
        solver = EncoderScorer.solver(records, self.encoded, self.lessons, self.settings, neighbourhood)
        return replace(self, solvers=[self.solvers[0], solver], neighbourhood=neighbourhood)

    @cached_property
    def graph(self) -> sparse.csr_matrix:
        return self.index.graph(self.pool, self.settings.unlabeled.neighbours)

    def enrol(self, held: np.ndarray) -> Pupil:
        lessons, nothing = self.lessons, np.zeros(len(self.pool), dtype=bool)
        seen = ~np.isin(lessons.groups, lessons.groups[: lessons.labelled][held])
        guesses = Guesses(np.zeros((len(nothing), lessons.targets.shape[1]), dtype=bool), nothing * 0.0)
        untaught = np.zeros(0), np.zeros(0)
        return self.teach(
            Pupil(held, seen, lessons.targets, guesses, nothing, nothing, nothing * 0, *untaught)
        )

    def teach(self, pupil: Pupil) -> Pupil:
        evidence, lessons = self.evidence(pupil), self.lessons
        return replace(
            pupil,
            held_evidence=evidence[: lessons.labelled][pupil.held],
            pool_evidence=evidence[len(lessons.records) :].copy(),
        )

    def evidence(self, pupil: Pupil) -> np.ndarray:
        """All rows × labels × scorers."""
        given, guessed = pupil.targets[pupil.seen], pupil.guesses.targets[pupil.chosen]
        weights = row_weights(given, guessed, self.settings.unlabeled.true_weight, self.lessons.multi_label)
        rows = np.flatnonzero(np.concatenate([pupil.seen, pupil.chosen]))
        if not len(rows):
            return np.zeros((len(pupil.seen) + len(self.pool), given.shape[1], len(self.solvers)))
        sample = Sample(rows, np.concatenate([given, guessed]), weights)
        return np.stack([solve(sample) for solve in self.solvers], axis=-1)

    def examine(self, pupils: Sequence[Pupil]) -> Judge:
        evidence = np.zeros((self.lessons.labelled, *pupils[0].held_evidence.shape[1:]))
        for pupil in pupils:
            evidence[pupil.held] = pupil.held_evidence
        return Judge.of(evidence, self.lessons, self.settings)

    def lessons_of(self, pupil: Pupil) -> Lessons:
        """For a pupil that holds nothing out."""
        records = [self.pool[row] for row in np.flatnonzero(pupil.chosen).tolist()]
        return replace(self.lessons, targets=pupil.targets).with_guesses(
            records, pupil.guesses.targets[pupil.chosen], self.settings.unlabeled.true_weight
        )

    def corrected(self, pupil: Pupil) -> np.ndarray:
        return np.flatnonzero((pupil.targets != self.lessons.targets).any(axis=1))


def _macro_f1(answered: np.ndarray, targets: np.ndarray) -> float:
    met = targets.any(axis=0)
    if not met.any():
        return 0.0
    answered, targets = answered[:, met], targets[:, met]
    return float((2 * (answered * targets).sum(axis=0) / (answered.sum(axis=0) + targets.sum(axis=0))).mean())
