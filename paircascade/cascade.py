"""The cascade: n-grams, then all of recall, then the reranker, each only while the answer is uncertain."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal

import numpy as np

from labelpair_recall.features.views import View, with_views
from labelpair_recall.model import Recall
from labelpair_recall.shortlist import answers, margins
from labelpair_rerank.candidate_texts import CandidateTexts
from labelpair_rerank.fusion import RerankFusion
from labelpair_rerank.matcher import Matcher
from labelpair_rerank.reranker import Reranker
from paircascade.abstention.decisions import Parents, decide
from paircascade.abstention.screening.screen import TextScreen
from paircascade.abstention.thresholds import AbstentionThresholds
from paircascade.scores import Scores, as_unchecked, label_predictions, with_parents, with_review
from paircore.errors import ModelError, SettingsError
from paircore.labels import LabelSet
from paircore.onnx.text_encoder import EncodedBatch, TextEncoder
from paircore.predictions import Prediction
from paircore.records import Record, as_read
from pairgen.templates import render

RerankMode = Literal["auto", "always", "never"]


@dataclass(frozen=True)
class RerankStage:
    """The reranker, the text that it reads for each label, and its fusion with recall."""

    reranker: Reranker
    candidate_texts: CandidateTexts
    rerank_fusion: RerankFusion
    document_tokens: int
    """How much the matcher reads of a document, which may be far longer than a label's candidate."""

    @property
    def matcher(self) -> Matcher:
        return Matcher(self.reranker, self.rerank_fusion.match, self.document_tokens)


@dataclass(frozen=True)
class Cascade:
    """A loaded model: it scores records stage by stage, and turns the scores into predictions."""

    labels: LabelSet
    recall: Recall
    encoder: TextEncoder | None
    rerank_stage: RerankStage | None
    exit_margin: float | None = None
    """The lead, in log odds, with which a row stops after the n-grams. `None` is never."""
    thresholds: AbstentionThresholds | None = None
    """For abstention and review flags. The multi-label threshold is `recall.threshold`."""
    hierarchy: bool = True
    """If not, the labels' parents are ignored."""
    views: Sequence[View] = ()
    screen: TextScreen | None = None
    """Declines junk and foreign rows, whichever stage answered them."""
    reads_assignee: bool = True
    checked: bool = True
    """If not, there were no held-out rows to calibrate it on, and every answer is marked for review."""

    @cached_property
    def parents(self) -> Parents | None:
        return Parents(self.labels) if self.hierarchy and self.labels.branches else None

    def as_read(self, records: Sequence[Record]) -> list[Record]:
        """For `recall` and the encoder. The cascade's own methods take records as they are."""
        return as_read(records, self.reads_assignee)

    def check_mode(self, mode: str) -> None:
        if mode not in ("auto", "always", "never"):
            raise SettingsError(f"Unknown rerank mode {mode!r}. Use auto, always or never.")
        if mode == "always":
            self._require_rerank_stage()

    def score(
        self, records: Sequence[Record], mode: RerankMode, advance: Callable[[int], None] = lambda _: None
    ) -> Scores:
        """Run the stages: the early exit, recall, the choice of candidates, and the reranker."""
        scores, records = Scores.blank(len(records), len(self.labels)), self.as_read(records)
        pending = np.flatnonzero([bool(record.text) for record in records])
        if len(pending) and self.exit_margin is not None and mode != "always":
            self._exit_early(
                scores, pending, *self._predict_lexical([records[row] for row in pending.tolist()])
            )
            pending = pending[~scores.early[pending]]
        advance(len(records) - len(pending))

        def fill_in(encoded_batch: EncodedBatch | None) -> int:
            rows = pending[encoded_batch.rows] if encoded_batch else pending
            batch = [records[row] for row in rows.tolist()]
            encoded = with_views(encoded_batch.features, self.views, batch) if encoded_batch else None
            scorer_scores = self.recall.scores(batch, encoded)
            scores.recalled[rows] = recalled = self.recall.fusion.probabilities(scorer_scores)
            if self.thresholds and self.thresholds.ood_scorer and encoded is not None:
                scores.ood_score[rows] = self.thresholds.ood_scorer(encoded)
            elif self.thresholds:
                scores.ood_score[rows] = self.recall.fusion.ood_score(scorer_scores)
            scores.shortlisted[rows] = shortlisted = self.recall.shortlist(recalled)
            reranked = self._to_rerank(recalled, shortlisted, mode)
            if self.recall.self_influence and reranked.any():
                reranked = reranked & ~self.recall.self_influence.known_to_reranker(batch)[:, None]
            scores.reranked[rows] = reranked
            if reranked.any():
                scores.logits[rows] = self._logits(batch, reranked, encoded_batch)
            return len(rows)

        if self.encoder:
            sequences = self.encoder.format.sequences([render(records[row]) for row in pending.tolist()])
            for count in self.encoder.map_batches(sequences, fill_in):
                advance(count)
        elif len(pending):
            advance(fill_in(None))
        return scores

    def as_auto(self, full: Scores, lexical_prediction: np.ndarray, records: Sequence[Record] = ()) -> Scores:
        """`gated` for the mode `auto`. With thresholds, it needs the `records`."""
        lexical_ood = self._predict_lexical(self.as_read(records))[1] if self.thresholds else full.ood_score
        return self.gated(full, lexical_prediction, lexical_ood, "auto")

    def gated(
        self, full: Scores, lexical_prediction: np.ndarray, lexical_ood: np.ndarray, mode: RerankMode
    ) -> Scores:
        """What `mode` gives, from what every stage gave for every row."""
        own = Scores(*(getattr(full, field.name).copy() for field in fields(full)))
        own.reranked[:] &= self._to_rerank(full.recalled, full.shortlisted, mode)
        if mode != "always":
            rows = np.flatnonzero(full.recalled.any(axis=1))
            self._exit_early(own, rows, lexical_prediction[rows], lexical_ood[rows])
        return own

    def probabilities(self, scores: Scores) -> np.ndarray:
        """Every label's final probability."""
        probabilities, rows = scores.recalled.copy(), scores.reranked.any(axis=1)
        if self.rerank_stage:
            probabilities[rows] = self.rerank_stage.rerank_fusion.probabilities(
                probabilities, scores.reranked, scores.logits
            )[rows]
        return probabilities

    def predictions(self, records: Sequence[Record], scores: Scores) -> Iterator[Prediction]:
        found, strict = self._unscreened(records, scores), bool(self.thresholds and self.thresholds.support)
        return self.screen.declining(records, found, strict=strict) if self.screen else found

    def _unscreened(self, records: Sequence[Record], scores: Scores) -> Iterator[Prediction]:
        probabilities, threshold = self.probabilities(scores), self.recall.threshold
        answered, decision = answers(probabilities, threshold), None
        shown, thresholds = scores.shortlisted | answered, self.thresholds or AbstentionThresholds()
        if self.thresholds or self.parents:
            decision = decide(probabilities, scores.ood_score, threshold, self.parents, thresholds)
            answered = decision.labels
        early = scores.early | (len(self.recall.scorers) == 1)
        stages = np.where(
            scores.reranked.any(axis=1), "rerank", np.where(early, "lexical", "recall")
        ).tolist()
        for row, each in enumerate(
            label_predictions(self.labels, records, probabilities, answered, shown, stages)
        ):
            if decision and self.parents:
                each = with_parents(each, self.labels, decision, row)
            if decision and self.thresholds:
                each = with_review(each, decision, row)
            yield each if self.checked else as_unchecked(each)

    def match(self, query: str, documents: Sequence[str]) -> np.ndarray:
        """The probability that each document fits the query. None depends on the others."""
        return self._require_rerank_stage().matcher.match(query, documents)

    def _require_rerank_stage(self) -> RerankStage:
        if self.rerank_stage is None:
            raise ModelError("This model has no reranker. Train one with --preset balanced.")
        return self.rerank_stage

    def _predict_lexical(self, records: Sequence[Record]) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities and the out-of-distribution scores, by n-grams alone."""
        scorer_scores, fusion = self.recall.lexical_scores(records), self.recall.lexical_fusion
        return fusion.probabilities(scorer_scores), fusion.ood_score(scorer_scores)

    def _exit_early(
        self, scores: Scores, rows: np.ndarray, lexical: np.ndarray, ood_score: np.ndarray
    ) -> None:
        if self.exit_margin is None:
            return
        thresholds = self.thresholds or AbstentionThresholds()
        confident = margins(lexical, self.recall.threshold) >= self.exit_margin
        in_distribution = ood_score >= thresholds.lexical_ood
        if thresholds.support:  # No row is declined before the later stages have tried.
            confident &= in_distribution & thresholds.passed(lexical, answers(lexical, self.recall.threshold))
        rows, lexical = rows[confident], lexical[confident]
        scores.early[rows], scores.reranked[rows] = True, False
        scores.recalled[rows], scores.shortlisted[rows] = lexical, self.recall.shortlist(lexical)
        # The n-grams' out-of-distribution score is on a scale of its own, so only its outcome is kept.
        scores.ood_score[rows] = np.where(in_distribution[confident], np.inf, -np.inf)

    def _to_rerank(self, recalled: np.ndarray, shortlisted: np.ndarray, mode: RerankMode) -> np.ndarray:
        """A mask of the candidates that go to the reranker."""
        if self.rerank_stage is None or mode == "never":
            return np.zeros_like(shortlisted)
        if mode == "always":
            return shortlisted
        return self.rerank_stage.rerank_fusion.within_margin(recalled, shortlisted, self.recall.threshold)

    def _logits(
        self, records: Sequence[Record], reranked: np.ndarray, encoded_batch: EncodedBatch | None
    ) -> np.ndarray:
        rerank_stage = self._require_rerank_stage()
        candidates = rerank_stage.candidate_texts.of_many(
            records, [np.flatnonzero(own).tolist() for own in reranked]
        )
        passes = {self.encoder: encoded_batch} if self.encoder and encoded_batch else {}
        found = rerank_stage.reranker.logits([render(record) for record in records], candidates, passes)
        logits = np.zeros(reranked.shape)
        logits[reranked] = np.concatenate([np.zeros(0), *found])
        return logits
