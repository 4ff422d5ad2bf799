"""The cascade: n-grams, then all of recall, then the reranker, each only while the answer is in doubt."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np

from paircore.errors import ModelError, SettingsError
from paircore.labels import LabelSet
from paircore.predictions import SCORE_DIGITS, Candidate, Prediction
from paircore.records import Record
from paircore.text_encoder import TextEncoder, TextPass
from pairgen.templates import render
from recall.choosing import answers, margins
from recall.model import Recall
from rerank.candidate_texts import CandidateTexts
from rerank.matcher import Matcher
from rerank.reranker import PackedReranker, Reranker
from rerank.verdict import Verdict

RerankMode = Literal["auto", "always", "never"]

_FEWEST_CANDIDATES_SHOWN = 3


@dataclass(frozen=True)
class SecondLook:
    reranker: Reranker
    candidate_texts: CandidateTexts
    verdict: Verdict
    document_tokens: int
    """How much the matcher reads of a document, which may be far longer than a label's candidate."""

    @property
    def matcher(self) -> Matcher:
        return Matcher(replace(self.reranker, candidate_tokens=self.document_tokens), self.verdict.match)


@dataclass(frozen=True)
class Scores:
    """Arrays of rows × labels. They are all 0 for a row with no text."""

    recalled: np.ndarray
    logits: np.ndarray
    shortlisted: np.ndarray
    asked: np.ndarray
    """The candidates that the reranker judged, which are the only ones with `logits`."""
    early: np.ndarray
    """A mask of the rows that n-grams alone decided, and whose `recalled` comes from those."""

    @classmethod
    def blank(cls, rows: int, labels: int) -> "Scores":
        (recalled, logits), (shortlisted, asked) = (
            np.zeros((2, rows, labels), kind) for kind in (float, bool)
        )
        return cls(recalled, logits, shortlisted, asked, np.zeros(rows, dtype=bool))


@dataclass(frozen=True)
class Cascade:
    labels: LabelSet
    recall: Recall
    encoder: TextEncoder | None
    second_look: SecondLook | None
    exit_margin: float | None = None
    """As in `Gates`."""

    def check_mode(self, mode: str) -> None:
        if mode not in ("auto", "always", "never"):
            raise SettingsError(f"Unknown rerank mode {mode!r}. Use auto, always or never.")
        if mode == "always":
            self._require_second_look()

    def score(
        self, records: Sequence[Record], mode: RerankMode, advance: Callable[[int], None] = lambda _: None
    ) -> Scores:
        scores = Scores.blank(len(records), len(self.labels))
        pending = np.flatnonzero([bool(record.text) for record in records])
        if len(pending) and self.exit_margin is not None and mode != "always":
            self._exit_early(scores, pending, self.recall.glance([records[row] for row in pending.tolist()]))
            pending = pending[~scores.early[pending]]
        advance(len(records) - len(pending))

        def fill_in(text_pass: TextPass | None) -> int:
            rows = pending[text_pass.rows] if text_pass else pending
            batch = [records[row] for row in rows.tolist()]
            scores.recalled[rows] = recalled = self.recall.chances(
                batch, text_pass.features if text_pass else None
            )
            scores.shortlisted[rows] = shortlisted = self.recall.shortlist(recalled)
            scores.asked[rows] = asked = self._asked(recalled, shortlisted, mode)
            if asked.any():
                scores.logits[rows] = self._logits(batch, asked, text_pass)
            return len(rows)

        if self.encoder:
            sequences = self.encoder.format.sequences([render(records[row]) for row in pending.tolist()])
            for count in self.encoder.read_and(sequences, fill_in):
                advance(count)
        elif len(pending):
            advance(fill_in(None))
        return scores

    def as_auto(self, full: Scores, glanced: np.ndarray) -> Scores:
        """What `auto` gives, from what every stage gave for every row."""
        asked = self._asked(full.recalled, full.shortlisted, "auto")
        auto = Scores(full.recalled.copy(), full.logits, full.shortlisted.copy(), asked, full.early.copy())
        rows = np.flatnonzero(full.recalled.any(axis=1))
        self._exit_early(auto, rows, glanced[rows])
        return auto

    def chances(self, scores: Scores) -> np.ndarray:
        """Every label's final chance."""
        chances, reranked = scores.recalled.copy(), scores.asked.any(axis=1)
        if self.second_look:
            chances[reranked] = self.second_look.verdict.chances(chances, scores.asked, scores.logits)[
                reranked
            ]
        return chances

    def predictions(self, records: Sequence[Record], scores: Scores) -> Iterator[Prediction]:
        chances = self.chances(scores)
        answered = answers(chances, self.recall.threshold)
        counts = np.maximum((scores.shortlisted | answered).sum(axis=1), _FEWEST_CANDIDATES_SHOWN)
        order = np.argsort(-chances, axis=1, kind="stable")[:, : counts.max(initial=0)]
        columns, best_chances, best_answered = (
            each.tolist()
            for each in (order, *(np.take_along_axis(own, order, 1) for own in (chances, answered)))
        )
        early = scores.early | (len(self.recall.scorers) == 1)
        stages = np.where(scores.asked.any(axis=1), "rerank", np.where(early, "lexical", "recall")).tolist()
        for row, (record, count) in enumerate(zip(records, counts.tolist(), strict=True)):
            if not record.text:
                yield Prediction(record.id, [], [], "skipped")
                continue
            labels = [self.labels.ids[column] for column in columns[row][:count]]
            candidates = map(Candidate, labels, (round(chance, SCORE_DIGITS) for chance in best_chances[row]))
            yield Prediction(
                record.id, list(compress(labels, best_answered[row])), list(candidates), stages[row]
            )

    def match(self, query: str, documents: Sequence[str]) -> np.ndarray:
        """The chance that each document fits the query. None depends on the others."""
        return self._require_second_look().matcher.match(query, documents)

    def _require_second_look(self) -> SecondLook:
        if self.second_look is None:
            raise ModelError("This model has no reranker. Train one with --preset balanced.")
        return self.second_look

    def _exit_early(self, scores: Scores, rows: np.ndarray, glanced: np.ndarray) -> None:
        if self.exit_margin is None:
            return
        sure = margins(glanced, self.recall.threshold) >= self.exit_margin
        rows, glanced = rows[sure], glanced[sure]
        scores.early[rows], scores.asked[rows] = True, False
        scores.recalled[rows], scores.shortlisted[rows] = glanced, self.recall.shortlist(glanced)

    def _asked(self, recalled: np.ndarray, shortlisted: np.ndarray, mode: RerankMode) -> np.ndarray:
        if self.second_look is None or mode == "never":
            return np.zeros_like(shortlisted)
        if mode == "always":
            return shortlisted
        return self.second_look.verdict.in_doubt(recalled, shortlisted, self.recall.threshold)

    def _logits(self, records: Sequence[Record], asked: np.ndarray, text_pass: TextPass | None) -> np.ndarray:
        second_look = self._require_second_look()
        reranker = second_look.reranker
        candidates = second_look.candidate_texts.of_many(
            records, [np.flatnonzero(own).tolist() for own in asked]
        )
        if text_pass and isinstance(reranker, PackedReranker) and reranker.text_encoder is self.encoder:
            found = reranker.logits_after(text_pass, candidates)
        else:
            rows = np.flatnonzero(asked.any(axis=1)).tolist()
            found = reranker.logits([render(records[row]) for row in rows], [candidates[row] for row in rows])
        logits = np.zeros(asked.shape)
        logits[asked] = np.concatenate([np.zeros(0), *found])
        return logits
