"""Measuring a cascade against true labels, stage by stage."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from labelpair.reports.scorecard import GivenAnswers, Scorecard
from labelpair.workflows.evaluate.rule_quality import RuleQuality
from labelpair_recall.shortlist import answers, ranks
from paircascade.cascade import Cascade, RerankMode
from paircascade.predict import score_in_chunks
from paircascade.scores import Scores
from paircore.labels import LabelSet, spelt_out
from paircore.metrics import ConfusionCounts, ratio
from paircore.predictions import Prediction
from paircore.progress import Progress
from paircore.records import Record
from pairgen.rules.matcher import RuleMatcher

_DEPTHS = (1, 3, 5, 8, 10)


class Evaluation:
    """Metrics and predictions, pooled over any number of runs, such as the folds of a cross-validation."""

    scorecard: Scorecard
    """Of `auto`'s top prediction for every row, whatever is declined or left to a parent."""
    _given: GivenAnswers

    def __init__(self, training_counts: Mapping[str, int], given: LabelSet | None = None) -> None:
        """`given` are the labels as the user described them, whose rules are then measured too."""
        self._training_counts, self._given_labels = training_counts, given
        self._records: list[Record] = []
        self.overlap: dict[str, Any] | None = None
        """What became of the rows that a saved model had learnt from."""
        self._stages: dict[str, ConfusionCounts] = defaultdict(ConfusionCounts)
        self._totals: Counter[str] = Counter()
        self._found_by_depth: Counter[int] = Counter()
        self._targets: list[dict[str, Any]] = []
        self.results: list[tuple[Prediction, Sequence[str]]] = []

    def add(self, cascade: Cascade, records: Sequence[Record], progress: Progress) -> None:
        """Run, and keep each prediction with its true labels in `results`."""
        self._keep(records, self.run(cascade, records, progress))

    def add_scored(
        self, cascade: Cascade, records: Sequence[Record], always: Scores, lexical_prediction: np.ndarray
    ) -> None:
        """The same for rows whose scores are at hand."""
        self._start(cascade)
        self._keep(records, self._count(cascade, records, always, lexical_prediction))

    def run(self, cascade: Cascade, records: Sequence[Record], progress: Progress) -> Iterator[Prediction]:
        """Yield what `auto` predicts. Every row is reranked, so that one pass measures all the modes."""
        self._start(cascade)
        mode: RerankMode = "always" if cascade.rerank_stage else "never"
        for chunk, always in score_in_chunks(
            cascade, records, mode, progress, len(records), every_stage=True
        ):
            yield from self._count(
                cascade, chunk, always, cascade.recall.predict_lexical(cascade.preprocessing(chunk))
            )

    def report(self) -> dict[str, Any]:
        auto, totals = self.scorecard.tally, self._totals
        report: dict[str, Any] = {"rows": auto.rows, **auto.summary()}
        if self.overlap:
            report["overlap"] = self.overlap
        if self._targets:
            report |= {
                "target_precision": self._targets[0]["target"],
                "target_supported": all(each["reached"] for each in self._targets),
                **self._given.at_precision(),
            }
        if self.scorecard.labels.branches:
            report |= {"parent_answers": self._given.of_parents()}
        stages = self._stages | {"auto": auto}
        if (given := self._given_labels) and RuleMatcher(given).can_match.any():
            quality = RuleQuality(given, self._records, multi_label=self.scorecard.multi_label)
            stages, report["rules"] = {"rules": quality.baseline()} | stages, quality.by_label()
        return report | {
            "share_early": ratio(totals["early"], auto.rows),
            "share_by_title": ratio(totals["by_title"], auto.rows),
            "share_reranked": ratio(totals["reranked"], auto.rows),
            "stages": {stage: tally.summary() for stage, tally in stages.items()},
            "recall_at": {
                str(depth): ratio(self._found_by_depth[depth], auto.true.total()) for depth in _DEPTHS
            },
            "candidates": {
                "mean_count": ratio(totals["candidates"], auto.rows),
                "recall": ratio(totals["kept"], auto.true.total()),
            },
            **self.scorecard.report(),
        }

    def _start(self, cascade: Cascade) -> None:
        if not self._stages:
            multi_label = cascade.recall.fusion.multi_label
            self.scorecard = Scorecard(cascade.labels, self._training_counts, multi_label=multi_label)
            self._given = GivenAnswers(cascade.labels, multi_label=multi_label)
        if cascade.thresholds:
            self._targets.append(cascade.thresholds.summary)

    def _keep(self, records: Sequence[Record], predictions: Iterable[Prediction]) -> None:
        self._records += records
        self.results += zip(predictions, (record.labels or () for record in records), strict=True)

    def _count(
        self, cascade: Cascade, chunk: Sequence[Record], always: Scores, lexical_prediction: np.ndarray
    ) -> Iterator[Prediction]:
        plain = replace(cascade, thresholds=None, hierarchy=False)
        auto = plain.gated(always, "auto")
        stages = {"lexical": lexical_prediction, "recall": always.recalled}
        if cascade.rerank_stage:
            stages["rerank"] = cascade.probabilities(always)
        self._count_answers(cascade, chunk, stages)
        self._count_candidates(cascade, chunk, always)
        exited, cheap = auto.exit >= 0, cascade.without_encoder(auto)
        self._totals.update(
            early=int((exited & cheap).sum()),
            by_title=int((exited & ~cheap).sum()),
            reranked=int(auto.reranked.any(axis=1).sum()),
        )
        given = cascade.predictions(chunk, cascade.gated(always, "auto") if cascade.thresholds else auto)
        for record, top, prediction in zip(chunk, plain.predictions(chunk, auto), given, strict=True):
            self.scorecard.add(record, top)
            self._given.add(record, prediction, top)
            yield prediction

    def _truth(self, record: Record) -> Sequence[str]:
        return spelt_out(record.labels, multi_label=self.scorecard.multi_label)

    def _count_answers(
        self, cascade: Cascade, records: Sequence[Record], stages: Mapping[str, np.ndarray]
    ) -> None:
        for stage, probabilities in stages.items():
            chosen = answers(probabilities, cascade.recall.threshold)
            for record, answered in zip(records, chosen, strict=True):
                answer = list(compress(cascade.labels.ids, answered)) if record.text else []
                self._stages[stage].add(self._truth(record), answer)

    def _count_candidates(self, cascade: Cascade, records: Sequence[Record], scores: Scores) -> None:
        truths = np.array(
            [
                [bool(record.text) and label in self._truth(record) for label in cascade.labels.ids]
                for record in records
            ]
        )
        true_ranks = ranks(scores.recalled)[truths]
        self._found_by_depth.update({depth: int((true_ranks < depth).sum()) for depth in _DEPTHS})
        self._totals.update(
            candidates=int(scores.shortlisted.sum()), kept=int((scores.shortlisted & truths).sum())
        )
