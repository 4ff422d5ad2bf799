"""The cascade: n-grams, the title, all of recall and the reranker, each only while in doubt."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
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
from paircore.records import Preprocessing, Record
from pairgen.templates import render

RerankMode = Literal["auto", "always", "never"]
_AS_GIVEN = Preprocessing()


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
    thresholds: AbstentionThresholds | None = None
    """For abstention and review flags. The multi-label threshold is `recall.threshold`."""
    hierarchy: bool = True
    """If not, the labels' parents are ignored."""
    views: Sequence[View] = ()
    screen: TextScreen | None = None
    """Declines junk and foreign rows, whichever stage answered them."""
    preprocessing: Preprocessing = _AS_GIVEN
    """For those who call `recall` or the encoder. The cascade's own methods take records as they are."""
    checked: bool = True
    """If not, there were no held-out rows to calibrate it on, and every answer is marked for review."""

    @cached_property
    def parents(self) -> Parents | None:
        return Parents(self.labels) if self.hierarchy and self.labels.branches else None

    def check_mode(self, mode: str) -> None:
        if mode not in ("auto", "always", "never"):
            raise SettingsError(f"Unknown rerank mode {mode!r}. Use auto, always or never.")
        if mode == "always":
            self._require_rerank_stage()

    def score(
        self,
        records: Sequence[Record],
        mode: RerankMode,
        advance: Callable[[int], None] = lambda _: None,
        *,
        every_stage: bool = False,
    ) -> Scores:
        """Run the early exits, recall and the reranker. With `every_stage` no row exits, as `gated` needs."""
        records, exits = self.preprocessing(records), self.recall.exits
        scores = Scores.blank(len(records), len(self.labels), len(exits))
        pending = np.flatnonzero([bool(record.text) for record in records])
        titles: dict[int, np.ndarray] = {}
        known: dict[int, np.ndarray] = {}  # By scorer, for the pending rows.
        advance(len(records) - len(pending))
        for at, early_exit in enumerate(exits):
            if not (len(pending) and (every_stage or (early_exit.margin is not None and mode != "always"))):
                continue
            batch = [records[row] for row in pending.tolist()]
            encoded = self.views[0].read(batch) if early_exit.reads_title else None
            titles = {} if encoded is None else dict(zip(pending.tolist(), encoded, strict=True))
            own, fusion = self.recall.scores(batch, encoded, early_exit.scorers, known), early_exit.fusion
            scores.early[pending, at], scores.early_ood[pending, at] = (
                fusion.probabilities(own),
                fusion.ood_score(own),
            )
            if not every_stage:
                going_on = np.isin(pending, self._exit_early(scores, pending, at))
                pending, known = pending[going_on], {column: each[going_on] for column, each in known.items()}
                advance(len(batch) - len(pending))

        def fill_in(encoded_batch: EncodedBatch | None) -> int:
            places = encoded_batch.rows if encoded_batch else np.arange(len(pending))
            rows = pending[places]
            batch, encoded = [records[row] for row in rows.tolist()], None
            if encoded_batch and titles:
                encoded = np.hstack([encoded_batch.features, [titles[row] for row in rows.tolist()]])
            elif encoded_batch:
                encoded = with_views(encoded_batch.features, self.views, batch)
            self._recall(
                scores, rows, batch, encoded, {column: each[places] for column, each in known.items()}
            )
            reranked = self._to_rerank(scores.recalled[rows], scores.shortlisted[rows], mode)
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

    def gated(self, full: Scores, mode: RerankMode) -> Scores:
        """What `mode` gives, from what every stage gave for every row."""
        own, pending = full.select(np.arange(len(full.exit))), np.flatnonzero(full.recalled.any(axis=1))
        own.reranked[:] &= self._to_rerank(full.recalled, full.shortlisted, mode)
        for at in range(len(self.recall.exits) * (mode != "always")):
            pending = self._exit_early(own, pending, at)
        return own

    def without_encoder(self, scores: Scores) -> np.ndarray:
        """A mask of the rows that no transformer has read."""
        is_last = all(each.reads == "words" for each in self.recall.scorers)
        return np.array([*(not each.reads_title for each in self.recall.exits), is_last])[scores.exit]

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
        early = self.without_encoder(scores)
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

    def _recall(
        self,
        scores: Scores,
        rows: np.ndarray,
        records: Sequence[Record],
        encoded: np.ndarray | None,
        known: dict[int, np.ndarray],
    ) -> None:
        scorer_scores = self.recall.scores(records, encoded, known=known)
        scores.recalled[rows] = recalled = self.recall.fusion.probabilities(scorer_scores)
        scores.shortlisted[rows] = self.recall.shortlist(recalled)
        if self.thresholds and self.thresholds.ood_scorer and encoded is not None:
            scores.ood_score[rows] = self.thresholds.ood_scorer(encoded)
        elif self.thresholds:
            scores.ood_score[rows] = self.recall.fusion.ood_score(scorer_scores)

    def _exit_early(self, scores: Scores, rows: np.ndarray, at: int) -> np.ndarray:
        """Lets the confident rows stop at an exit, and returns the others."""
        if (margin := self.recall.exits[at].margin) is None:
            return rows
        thresholds, early = self.thresholds or AbstentionThresholds(), scores.early[rows, at]
        confident = margins(early, self.recall.threshold) >= margin
        in_distribution = scores.early_ood[rows, at] >= (
            thresholds.early_ood[at] if thresholds.early_ood else -np.inf
        )
        if thresholds.support:  # No row is declined before the later stages have tried.
            confident &= in_distribution & thresholds.passed(early, answers(early, self.recall.threshold))
        stopped, early = rows[confident], early[confident]
        scores.exit[stopped], scores.reranked[stopped] = at, False
        scores.recalled[stopped], scores.shortlisted[stopped] = early, self.recall.shortlist(early)
        # An exit's out-of-distribution score is on a scale of its own, so only its outcome is kept.
        scores.ood_score[stopped] = np.where(in_distribution[confident], np.inf, -np.inf)
        return rows[~confident]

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
