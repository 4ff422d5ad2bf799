"""The scores of the cascade's stages, for new rows and for held-out ones, and the predictions from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress

import numpy as np

from labelpair_recall.early_exits import EarlyExit
from paircascade.abstention.decisions import Decision
from paircore.labels import LabelSet
from paircore.predictions import SCORE_DIGITS, Candidate, Doubt, Prediction, Stage
from paircore.records import Record

_FEWEST_CANDIDATES_SHOWN = 3
_RERANK_KEYS = {
    "rows": "rerank_rows",
    "targets": "rerank_targets",
    "lexical": "rerank_glanced",
    "recalled": "rerank_recalled",
    "shortlisted": "rerank_shortlisted",
    "logits": "rerank_logits",
}
"""The stored name of each field of `RerankScores`."""


@dataclass(frozen=True)
class Scores:
    """What each stage gave for some rows: rows × labels, all 0 for a row with no text."""

    recalled: np.ndarray
    logits: np.ndarray
    shortlisted: np.ndarray
    reranked: np.ndarray
    """The candidates that the reranker scored, which are the only ones with `logits`."""
    exit: np.ndarray
    """The early exit that decided each row and gave its `recalled`, or -1."""
    ood_score: np.ndarray
    """Each row's out-of-distribution score, which is low for an outlier. Infinite where it is not known."""
    early: np.ndarray
    """Rows × exits × labels: the probabilities at each exit that the row has come to."""
    early_ood: np.ndarray
    """Rows × exits, each on a scale of its own."""

    @classmethod
    def blank(cls, rows: int, labels: int, exits: int) -> "Scores":
        (recalled, logits), masks = (np.zeros((2, rows, labels), kind) for kind in (float, bool))
        early = np.zeros((rows, exits, labels)), np.full((rows, exits), np.inf)
        return cls(recalled, logits, masks[0], masks[1], np.full(rows, -1), np.full(rows, np.inf), *early)

    def select(self, rows: np.ndarray) -> "Scores":
        """A copy of these rows."""
        return Scores(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True)
class RerankScores:
    """The held-out rows that the reranker's fusion was fitted on. All but `rows` are rows × labels."""

    rows: np.ndarray
    """Their places among the held-out rows. Empty for dev rows whose texts were not stored."""
    targets: np.ndarray
    lexical: np.ndarray
    """The probabilities from n-grams alone."""
    recalled: np.ndarray
    shortlisted: np.ndarray
    logits: np.ndarray

    def early(self, exits: int) -> np.ndarray:
        """Rows × exits × labels, for rows with no other stored scores, whose model has one exit at most."""
        return np.repeat(self.lexical[:, None], exits, axis=1)


@dataclass(frozen=True)
class HeldOutScores:
    """Each stage's scores for labelled rows that it had not learnt from. A model folder keeps them."""

    recall: np.ndarray
    """Rows × labels × scorers, for the training rows and then the dev rows."""
    student: np.ndarray | None = None
    """Rows × labels × 1."""
    rerank: RerankScores | None = None
    fair: np.ndarray | None = None
    """A mask of the rows that are a fair sample of the texts to come. `None` if that is unknown."""

    @property
    def lexical(self) -> np.ndarray:
        """The student's, or else the lexical scorer's."""
        return self.recall[..., :1] if self.student is None else self.student

    def with_student(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.dstack([each[rows] for each in (self.recall, self.student) if each is not None]).astype(
            float
        )

    def early_probabilities(self, exits: Sequence[EarlyExit], rows: np.ndarray | slice) -> np.ndarray:
        """Rows × exits × labels."""
        scores = self.with_student(rows)
        early = np.zeros((len(scores), len(exits), scores.shape[1]))
        for at, each in enumerate(exits):
            early[:, at] = each.fusion.probabilities(scores[..., each.scorers])
        return early

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"recall": self.recall.astype(np.float32)}
        if self.student is not None:
            arrays["student"] = self.student.astype(np.float32)
        if self.fair is not None:
            arrays["fair"] = self.fair
        if self.rerank:
            arrays |= {key: getattr(self.rerank, name) for name, key in _RERANK_KEYS.items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "HeldOutScores":
        rerank = {name: arrays[key] for name, key in _RERANK_KEYS.items() if key in arrays}
        student, fair = arrays.get("student"), arrays.get("fair")
        return cls(arrays["recall"], student, RerankScores(**rerank) if rerank else None, fair)


def label_predictions(
    labels: LabelSet,
    records: Sequence[Record],
    probabilities: np.ndarray,
    answered: np.ndarray,
    shown: np.ndarray,
    stages: Sequence[Stage],
) -> Iterator[Prediction]:
    """`answered` and `shown` mask each row's labels and its candidates."""
    counts = np.maximum(shown.sum(axis=1), _FEWEST_CANDIDATES_SHOWN)
    order = np.argsort(-probabilities, axis=1, kind="stable")[:, : counts.max(initial=0)]
    columns, best_probabilities, best_answered = (
        each.tolist()
        for each in (order, *(np.take_along_axis(own, order, 1) for own in (probabilities, answered)))
    )
    for row, (record, count) in enumerate(zip(records, counts.tolist(), strict=True)):
        if not record.text:
            yield Prediction(record.id, [], [], "skipped")
            continue
        ids = [labels.ids[column] for column in columns[row][:count]]
        candidates = map(
            Candidate, ids, (round(probability, SCORE_DIGITS) for probability in best_probabilities[row])
        )
        answer = [
            label for label in compress(ids, best_answered[row]) if not labels.by_id[label].is_none_fits
        ]
        yield Prediction(record.id, answer, list(candidates), stages[row])


def with_parents(prediction: Prediction, labels: LabelSet, decision: Decision, row: int) -> Prediction:
    """A parent that is given joins the candidates, with the probability of its whole branch."""
    answer, candidates = prediction.labels, prediction.candidates
    if decision.parents[row].any():
        probabilities = zip(labels.branches, decision.parent_probabilities[row].tolist(), strict=True)
        given = dict(compress(probabilities, decision.parents[row]))
        candidates = sorted(
            [Candidate(parent, round(probability, SCORE_DIGITS)) for parent, probability in given.items()]
            + [each for each in candidates if each.label not in given],
            key=lambda each: -each.score,
        )
        answer = [each.label for each in candidates if each.label in given or each.label in answer]
    paths = [list(labels.path(label)) for label in answer]
    return replace(prediction, labels=answer, candidates=candidates, paths=paths)


def with_review(prediction: Prediction, decision: Decision, row: int) -> Prediction:
    doubt: Doubt | None = None
    if prediction.stage == "skipped":
        doubt = "no_text"
    elif decision.review[row]:
        doubt = (
            "no_fit" if decision.no_label_fits[row] else "unchecked" if decision.unchecked[row] else "unsure"
        )
    return replace(prediction, review=doubt is not None, doubt=doubt)


def as_unchecked(prediction: Prediction) -> Prediction:
    """For a model that has no held-out rows, whose scores are only a guess."""
    is_unexplained = prediction.doubt in (None, "unsure") and prediction.stage != "skipped"
    return replace(prediction, review=True, doubt="unchecked") if is_unexplained else prediction
