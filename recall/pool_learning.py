"""Recall that has learnt from unlabelled texts too, and a student of it."""

from dataclasses import replace

import numpy as np

from recall.lexical import LexicalScorer
from recall.model import Recall, assemble_recall, fair_rows, fit_recall, fit_scorers
from recall.pseudo_labels import Guesses
from recall.pupils import Judge, Pupil
from recall.self_training import SelfTraining
from recall.student import Student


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
    """Distil recall by its answers on the whole pool. Also gives the student's held-out scores."""
    school, judge = replace(training.school, solvers=training.school.solvers[:1]), training.judge
    lessons, settings, voters = school.lessons, school.settings, school.settings.unlabeled.neighbours

    def votes(pupil: Pupil) -> np.ndarray:
        return judge.chances(pupil.pool_evidence)

    def copying(pupil: Pupil) -> Pupil:
        guesses = Guesses.of(votes(pupil), judge.threshold)
        return replace(pupil, guesses=guesses, chosen=np.ones_like(pupil.chosen))

    near = school.index.graph(lessons.records[: lessons.labelled], voters)
    evidence = np.zeros((lessons.labelled, lessons.targets.shape[1], 2))
    for pupil in training.pupils[1:]:
        worded = school.teach(copying(pupil)).held_evidence
        evidence[pupil.held] = np.dstack([worded, near[pupil.held] @ votes(pupil)])
    own_weight, vote_weight = Judge.of(evidence, lessons, settings).fusion.weights
    share = vote_weight / own_weight
    exam = Judge.of(evidence @ np.array([[1], [share]]), lessons, settings)
    lexical, _ = LexicalScorer.fit(school.lessons_of(copying(training.graduate)), settings)
    student = Student(lexical, school.index, (share * votes(training.graduate)).astype(np.float32), voters)
    fusion, fair = exam.fusion, fair_rows(lessons)
    if not lessons.multi_label:
        fusion = fusion.bent_to(exam.evidence[fair], lessons.targets[fair])
    return replace(recall, student=student, lexical_fusion=fusion), exam.evidence
