"""The cascade: recall rates every label, and the reranker looks again where that is in doubt."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from paircore.errors import ModelError, SettingsError
from paircore.labels import LabelSet
from paircore.predictions import SCORE_DIGITS, Candidate, Prediction, Stage
from paircore.records import Record
from paircore.text_encoder import TextEncoder, TextPass
from pairgen.templates import render
from recall.choosing import answers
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

    lexical: np.ndarray
    recalled: np.ndarray
    logits: np.ndarray
    shortlisted: np.ndarray
    asked: np.ndarray
    """The candidates that the reranker judged, which are the only ones with `logits`."""


@dataclass(frozen=True)
class Cascade:
    labels: LabelSet
    recall: Recall
    encoder: TextEncoder | None
    second_look: SecondLook | None

    def check_mode(self, mode: str) -> None:
        if mode not in ("auto", "always", "never"):
            raise SettingsError(f"Unknown rerank mode {mode!r}. Use auto, always or never.")
        if mode == "always":
            self._require_second_look()

    def score(
        self, records: Sequence[Record], mode: RerankMode, advance: Callable[[int], None] = lambda _: None
    ) -> Scores:
        shape = len(records), len(self.labels)
        scores = Scores(*np.zeros((3, *shape)), *np.zeros((2, *shape), dtype=bool))
        with_text = np.flatnonzero([bool(record.text) for record in records])
        advance(len(records) - len(with_text))

        def fill_in(text_pass: TextPass | None) -> int:
            rows = with_text[text_pass.rows] if text_pass else with_text
            batch = [records[row] for row in rows.tolist()]
            scores.lexical[rows], recalled = self.recall.score(
                batch, text_pass.features if text_pass else None
            )
            scores.recalled[rows] = recalled
            scores.shortlisted[rows] = shortlisted = self.recall.shortlist(recalled)
            scores.asked[rows] = asked = self._asked(recalled, shortlisted, mode)
            if asked.any():
                scores.logits[rows] = self._logits(batch, asked, text_pass)
            return len(rows)

        if self.encoder:
            sequences = self.encoder.format.sequences([render(records[row]) for row in with_text.tolist()])
            for count in self.encoder.read_and(sequences, fill_in):
                advance(count)
        elif len(with_text):
            advance(fill_in(None))
        return scores

    def as_auto(self, always: Scores) -> Scores:
        """What `auto` gives, from what `always` gave."""
        return replace(always, asked=self._asked(always.recalled, always.shortlisted, "auto"))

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
        first_stage: Stage = "recall" if len(self.recall.scorers) > 1 else "lexical"
        for row, record in enumerate(records):
            if not record.text:
                yield Prediction(record.id, [], [], "skipped")
                continue
            best = np.argsort(-chances[row], kind="stable")[: counts[row]].tolist()
            yield Prediction(
                record.id,
                [self.labels.ids[column] for column in best if answered[row, column]],
                [
                    Candidate(self.labels.ids[column], round(float(chances[row, column]), SCORE_DIGITS))
                    for column in best
                ],
                "rerank" if scores.asked[row].any() else first_stage,
            )

    def match(self, query: str, documents: Sequence[str]) -> np.ndarray:
        """The chance that each document fits the query. None depends on the others."""
        return self._require_second_look().matcher.match(query, documents)

    def _require_second_look(self) -> SecondLook:
        if self.second_look is None:
            raise ModelError("This model has no reranker. Train one with --preset balanced.")
        return self.second_look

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
