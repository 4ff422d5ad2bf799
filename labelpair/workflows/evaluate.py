"""Measuring a cascade against true labels, stage by stage."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from labelpair.reports.scorecard import GivenAnswers, Scorecard
from labelpair.workflows.loading.input_checks import trained_columns, watch_fields
from labelpair.workflows.loading.warm_start import WarmStart
from labelpair.workflows.taxonomy.label_set import list_labels
from labelpair_recall.shortlist import answers, ranks
from paircascade.abstention.precision import ThresholdFitter, report_precision
from paircascade.cascade import Cascade, RerankMode
from paircascade.predict import score_in_chunks
from paircascade.scores import Scores
from paircore.errors import DataError
from paircore.io.columns.options import Columns
from paircore.io.read.records import read_records
from paircore.io.read.sources import Data
from paircore.metrics import ConfusionCounts, ratio
from paircore.predictions import Prediction
from paircore.progress import Progress
from paircore.records import Record
from paircore.store.model_folder import ModelFolder

_DEPTHS = (1, 3, 5, 8, 10)


def labelled_rows(data: Data, columns: Columns, folder: ModelFolder, progress: Progress) -> list[Record]:
    """The rows that can be measured against, checked before any is scored."""
    model, trained_on = WarmStart(folder), trained_columns(folder)
    records = list(read_records(data, columns, trained_on=trained_on, progress=progress))
    records = model.resolved(records, columns.label_sep, progress)
    labelled = [record for record in records if record.labels is not None]
    if not labelled:
        raise DataError(
            "No row has a label to measure against. Fill them in, or name their column with --label-col."
        )
    if len(labelled) < len(records):
        progress.warn(f"Left out {len(records) - len(labelled):,} of the rows, which have no label.")
    labelled, known = model.respelled(labelled, progress), model.labels
    found = {label for record in labelled for label in record.labels or ()}
    if unknown := sorted(found - set(known.ids)):
        if len(unknown) == len(found):
            raise DataError(
                f"The model knows none of the rows' {list_labels(unknown)}. "
                f"It has {list_labels(known.ids)}. Check --label-col."
            )
        progress.warn(f"The model does not know the {list_labels(unknown)}. Such rows count as wrong.")
    watch_fields(iter(labelled), folder, progress)
    return labelled


def for_precision(
    precision: float | None, cascade: Cascade, folder: ModelFolder, progress: Progress
) -> Cascade:
    if precision is None:
        return cascade
    return report_precision(
        ThresholdFitter.read(folder, cascade).for_precision(cascade, precision, "auto"), progress
    )


class Evaluation:
    """Metrics and predictions, pooled over any number of runs, such as the folds of a cross-validation."""

    scorecard: Scorecard
    """Of `auto`'s top prediction for every row, whatever is declined or left to a parent."""
    _given: GivenAnswers

    def __init__(self, training_counts: Mapping[str, int]) -> None:
        self._training_counts = training_counts
        self._stages: dict[str, ConfusionCounts] = defaultdict(ConfusionCounts)
        self._totals: Counter[str] = Counter()
        self._found_by_depth: Counter[int] = Counter()
        self._targets: list[dict[str, Any]] = []
        self.results: list[tuple[Prediction, Sequence[str]]] = []

    def add(self, cascade: Cascade, records: Sequence[Record], progress: Progress) -> None:
        """Run, and keep each prediction with its true labels in `results`."""
        truths = (record.labels or () for record in records)
        self.results += zip(self.run(cascade, records, progress), truths, strict=True)

    def run(self, cascade: Cascade, records: Sequence[Record], progress: Progress) -> Iterator[Prediction]:
        """Yield what `auto` predicts. Every row is reranked, so that one pass measures all the modes."""
        if not self._stages:
            self.scorecard = Scorecard(cascade.labels, self._training_counts)
            self._given = GivenAnswers(cascade.labels)
        if cascade.thresholds:
            self._targets.append(cascade.thresholds.summary)
        mode: RerankMode = "always" if cascade.rerank_stage else "never"
        ungated = replace(cascade, exit_margin=None)
        plain = replace(cascade, thresholds=None, hierarchy=False)
        for chunk, always in score_in_chunks(ungated, records, mode, progress, len(records)):
            lexical_prediction = cascade.recall.predict_lexical(chunk)
            auto = plain.as_auto(always, lexical_prediction)
            stages = {"lexical": lexical_prediction, "recall": always.recalled}
            if cascade.rerank_stage:
                stages["rerank"] = cascade.probabilities(always)
            self._count_answers(cascade, chunk, stages)
            self._count_candidates(cascade, chunk, always)
            self._totals.update(early=int(auto.early.sum()), reranked=int(auto.reranked.any(axis=1).sum()))
            given = cascade.predictions(
                chunk, cascade.as_auto(always, lexical_prediction, chunk) if cascade.thresholds else auto
            )
            for record, top, prediction in zip(chunk, plain.predictions(chunk, auto), given, strict=True):
                self.scorecard.add(record, top)
                self._given.add(record, prediction, top)
                yield prediction

    def report(self) -> dict[str, Any]:
        auto, totals = self.scorecard.tally, self._totals
        report: dict[str, Any] = {"rows": auto.rows, **auto.summary()}
        if self._targets:
            report |= {
                "target_precision": self._targets[0]["target"],
                "target_supported": all(each["reached"] for each in self._targets),
                **self._given.at_precision(),
            }
        if self.scorecard.labels.branches:
            report |= {"parent_answers": self._given.of_parents()}
        return report | {
            "share_early": ratio(totals["early"], auto.rows),
            "share_reranked": ratio(totals["reranked"], auto.rows),
            "stages": {stage: tally.summary() for stage, tally in (self._stages | {"auto": auto}).items()},
            "recall_at": {
                str(depth): ratio(self._found_by_depth[depth], auto.true.total()) for depth in _DEPTHS
            },
            "candidates": {
                "mean_count": ratio(totals["candidates"], auto.rows),
                "recall": ratio(totals["kept"], auto.true.total()),
            },
            **self.scorecard.report(),
        }

    def _count_answers(
        self, cascade: Cascade, records: Sequence[Record], stages: Mapping[str, np.ndarray]
    ) -> None:
        for stage, probabilities in stages.items():
            chosen = answers(probabilities, cascade.recall.threshold)
            for record, answered in zip(records, chosen, strict=True):
                answer = list(compress(cascade.labels.ids, answered)) if record.text else []
                self._stages[stage].add(record.labels or (), answer)

    def _count_candidates(self, cascade: Cascade, records: Sequence[Record], scores: Scores) -> None:
        truths = np.array(
            [
                [bool(record.text) and label in (record.labels or ()) for label in cascade.labels.ids]
                for record in records
            ]
        )
        true_ranks = ranks(scores.recalled)[truths]
        self._found_by_depth.update({depth: int((true_ranks < depth).sum()) for depth in _DEPTHS})
        self._totals.update(
            candidates=int(scores.shortlisted.sum()), kept=int((scores.shortlisted & truths).sum())
        )
