"""Recall that has learnt from unlabelled texts too, and a lexical student of it."""

from dataclasses import replace

import numpy as np

from recall.lexical import LexicalScorer
from recall.model import Recall, assemble_recall, fit_recall, fit_scorers
from recall.pseudo_labels import Guesses
from recall.pupils import Pupil
from recall.self_training import SelfTraining


def graduated_recall(training: SelfTraining) -> tuple[Recall, np.ndarray]:
    """Like `fit_recall`, and the very same if no round helped."""
    school = training.school
    lessons, encoded, settings = school.lessons, school.encoded, school.settings
    if not training.helped:
        return fit_recall(lessons, None if encoded is None else encoded[: len(lessons.records)], settings)
    if encoded is not None:
        encoded = encoded[np.concatenate([training.graduate.seen, training.graduate.chosen])]
    # The scorers' own held-out scores won't do: a row's label has shaped the pseudo-labels around it.
    scorers, _ = fit_scorers(school.lessons_of(training.graduate), encoded, settings, school.neighbourhood)
    evidence = training.judge.evidence
    return assemble_recall(scorers, evidence, lessons, settings, balanced=True), evidence


def with_student(recall: Recall, training: SelfTraining) -> tuple[Recall, np.ndarray]:
    """Distil recall into n-grams, by its answers on the whole pool. Also gives the held-out scores."""
    school, judge = replace(training.school, solvers=training.school.solvers[:1]), training.judge

    def copying(pupil: Pupil) -> Pupil:
        guesses = Guesses.of(judge.chances(pupil.pool_evidence), judge.threshold)
        return replace(pupil, guesses=guesses, chosen=np.ones_like(pupil.chosen))

    exam = school.examine([school.teach(copying(pupil)) for pupil in training.pupils[1:]])
    student, _ = LexicalScorer.fit(school.lessons_of(copying(training.graduate)), school.settings)
    return replace(recall, student=student, lexical_fusion=exam.fusion), exam.evidence
