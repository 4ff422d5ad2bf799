"""The cascade: n-grams, then all of recall, then the reranker, each only while the answer is in doubt."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from paircore.errors import ModelError, SettingsError
from paircore.labels import LabelSet
from paircore.predictions import Prediction
from paircore.records import Record
from paircore.text_encoder import TextEncoder, TextPass
from pairgen.templates import render
from recall.bars import Bars
from recall.choosing import answers, margins
from recall.deciding import Parents, decide
from recall.model import Recall
from recall.views import View, with_views
from rerank.candidate_texts import CandidateTexts
from rerank.matcher import Matcher
from rerank.reranker import PackedReranker, Reranker
from rerank.scores import Scores, label_predictions, with_parents, with_review
from rerank.verdict import Verdict

RerankMode = Literal["auto", "always", "never"]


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
class Cascade:
    labels: LabelSet
    recall: Recall
    encoder: TextEncoder | None
    second_look: SecondLook | None
    exit_margin: float | None = None
    """As in `Gates`."""
    bars: Bars | None = None
    """With them, each prediction says whether it needs review."""
    hierarchy: bool = True
    """If not, the labels' parents are ignored."""
    views: Sequence[View] = ()

    @cached_property
    def parents(self) -> Parents | None:
        return Parents(self.labels) if self.hierarchy and self.labels.branches else None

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
            self._exit_early(scores, pending, *self._glance([records[row] for row in pending.tolist()]))
            pending = pending[~scores.early[pending]]
        advance(len(records) - len(pending))

        def fill_in(text_pass: TextPass | None) -> int:
            rows = pending[text_pass.rows] if text_pass else pending
            batch = [records[row] for row in rows.tolist()]
            encoded = with_views(text_pass.features, self.views, batch) if text_pass else None
            evidence = self.recall.evidence(batch, encoded)
            scores.recalled[rows] = recalled = self.recall.fusion.chances(evidence)
            if self.bars and self.bars.nearness and encoded is not None:
                scores.fit[rows] = self.bars.nearness(encoded)
            elif self.bars:
                scores.fit[rows] = self.recall.fusion.fit_of(evidence)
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

    def as_auto(self, full: Scores, glanced: np.ndarray, records: Sequence[Record] = ()) -> Scores:
        """What `auto` gives, from what every stage gave for every row. With bars, it needs the `records`."""
        return self.gated(full, glanced, self._glance(records)[1] if self.bars else full.fit, "auto")

    def gated(self, full: Scores, glanced: np.ndarray, lexical_fit: np.ndarray, mode: RerankMode) -> Scores:
        asked = self._asked(full.recalled, full.shortlisted, mode) & full.asked
        own = Scores(
            full.recalled.copy(),
            full.logits,
            full.shortlisted.copy(),
            asked,
            full.early.copy(),
            full.fit.copy(),
        )
        if mode != "always":
            rows = np.flatnonzero(full.recalled.any(axis=1))
            self._exit_early(own, rows, glanced[rows], lexical_fit[rows])
        return own

    def chances(self, scores: Scores) -> np.ndarray:
        """Every label's final chance."""
        chances, reranked = scores.recalled.copy(), scores.asked.any(axis=1)
        if self.second_look:
            chances[reranked] = self.second_look.verdict.chances(chances, scores.asked, scores.logits)[
                reranked
            ]
        return chances

    def predictions(self, records: Sequence[Record], scores: Scores) -> Iterator[Prediction]:
        chances, threshold = self.chances(scores), self.recall.threshold
        answered, decision = answers(chances, threshold), None
        shown = scores.shortlisted | answered
        if self.bars or self.parents:
            decision = decide(chances, scores.fit, threshold, self.parents, self.bars or Bars())
            answered = decision.labels
        early = scores.early | (len(self.recall.scorers) == 1)
        stages = np.where(scores.asked.any(axis=1), "rerank", np.where(early, "lexical", "recall")).tolist()
        for row, each in enumerate(label_predictions(self.labels, records, chances, answered, shown, stages)):
            if decision and self.parents:
                each = with_parents(each, self.labels, decision, row)
            yield with_review(each, decision, row) if decision and self.bars else each

    def match(self, query: str, documents: Sequence[str]) -> np.ndarray:
        """The chance that each document fits the query. None depends on the others."""
        return self._require_second_look().matcher.match(query, documents)

    def _require_second_look(self) -> SecondLook:
        if self.second_look is None:
            raise ModelError("This model has no reranker. Train one with --preset balanced.")
        return self.second_look

    def _glance(self, records: Sequence[Record]) -> tuple[np.ndarray, np.ndarray]:
        """The chances and the fit, by n-grams alone."""
        evidence, fusion = self.recall.lexical_evidence(records), self.recall.lexical_fusion
        return fusion.chances(evidence), fusion.fit_of(evidence)

    def _exit_early(self, scores: Scores, rows: np.ndarray, glanced: np.ndarray, fit: np.ndarray) -> None:
        if self.exit_margin is None:
            return
        sure = margins(glanced, self.recall.threshold) >= self.exit_margin
        fits = fit >= (self.bars or Bars()).lexical_fit
        if self.bars and self.bars.support:  # No row is declined before the later stages have tried.
            sure &= fits & self.bars.passed(glanced, answers(glanced, self.recall.threshold))
        rows, glanced = rows[sure], glanced[sure]
        scores.early[rows], scores.asked[rows] = True, False
        scores.recalled[rows], scores.shortlisted[rows] = glanced, self.recall.shortlist(glanced)
        # The n-grams' fit is on a scale of its own, so only its outcome is kept.
        scores.fit[rows] = np.where(fits[sure], np.inf, -np.inf)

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
