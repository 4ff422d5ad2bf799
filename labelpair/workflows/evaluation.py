"""Measuring a cascade against true labels, stage by stage."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from labelpair.workflows.taxonomy import list_labels, refuse_joined_labels
from paircore.errors import DataError
from paircore.files.columns import Columns
from paircore.files.reading import Data, read_records
from paircore.labels import LabelSet
from paircore.metrics import Tally, ratio
from paircore.predictions import Prediction
from paircore.progress import Progress
from paircore.records import Record
from paircore.reliability import Reliability
from recall.choosing import answers, ranks
from rerank.cascade import Cascade, RerankMode, Scores
from serve.batch import score_in_chunks

_DEPTHS = (1, 3, 5, 8, 10)


def labelled_rows(
    data: Data, columns: Columns, trained_on: Columns, known: LabelSet, progress: Progress
) -> list[Record]:
    """The rows that can be measured against, checked before any is scored."""
    records = list(read_records(data, columns, trained_on=trained_on))
    labelled = [record for record in records if record.labels is not None]
    if not labelled:
        raise DataError(
            "No row has a label to measure against. Fill them in, or name their column with --label-col."
        )
    if len(labelled) < len(records):
        progress.warn(f"Left out {len(records) - len(labelled):,} of the rows, which have no label.")
    found = {label for record in labelled for label in record.labels or ()}
    if unknown := sorted(found - set(known.ids)):
        refuse_joined_labels({*found, *known.ids}, columns.label_sep or trained_on.label_sep)
        if len(unknown) == len(found):
            raise DataError(
                f"The model knows none of the rows' {list_labels(unknown)}. "
                f"It has {list_labels(known.ids)}. Check --label-col."
            )
        progress.warn(f"The model does not know the {list_labels(unknown)}. Such rows count as wrong.")
    return labelled


class Evaluation:
    """Pools any number of runs, such as the folds of a cross-validation."""

    def __init__(self, training_counts: Mapping[str, int]) -> None:
        self._training_counts = training_counts
        self._stages: dict[str, Tally] = defaultdict(Tally)
        self._totals: Counter[str] = Counter()
        self._found_by_depth: Counter[int] = Counter()
        self.reliability = Reliability()

    def run(self, cascade: Cascade, records: Sequence[Record], progress: Progress) -> Iterator[Prediction]:
        """Yield what `auto` predicts. Every row is reranked, so that one pass measures all the modes."""
        mode: RerankMode = "always" if cascade.second_look else "never"
        ungated = replace(cascade, exit_margin=None)
        for chunk, always in score_in_chunks(ungated, records, mode, progress, len(records)):
            glanced = cascade.recall.glance(chunk)
            auto = cascade.as_auto(always, glanced)
            stages = {"lexical": glanced, "recall": always.recalled, "auto": cascade.chances(auto)}
            self._count_answers(
                cascade, chunk, stages | ({"rerank": cascade.chances(always)} if cascade.second_look else {})
            )
            self._count_candidates(cascade, chunk, always)
            self._totals.update(early=int(auto.early.sum()), reranked=int(auto.asked.any(axis=1).sum()))
            for record, prediction in zip(chunk, cascade.predictions(chunk, auto), strict=True):
                for best in prediction.candidates[:1]:
                    self.reliability.add(best.score, best.label in (record.labels or ()))
                yield prediction

    def report(self) -> dict[str, Any]:
        auto, totals, counts = self._stages["auto"], self._totals, self._training_counts
        label_ids = [*counts, *sorted(auto.true.keys() - counts.keys())]
        head = [label for label in counts if counts[label] * len(counts) >= sum(counts.values())]
        parts = {"head": head, "tail": [label for label in label_ids if label not in head]}
        stages = [stage for stage in ("lexical", "recall", "rerank", "auto") if stage in self._stages]
        return {
            "rows": auto.rows,
            **auto.summary(),
            "ece": self.reliability.error(),
            "calibration": {
                "ece_by_chance": self.reliability.error_by_chance(),
                "bins": self.reliability.bins(),
            },
            "share_early": ratio(totals["early"], auto.rows),
            "share_reranked": ratio(totals["reranked"], auto.rows),
            "stages": {stage: self._stages[stage].summary() for stage in stages},
            "recall_at": {
                str(depth): ratio(self._found_by_depth[depth], auto.true.total()) for depth in _DEPTHS
            },
            "candidates": {
                "mean_count": ratio(totals["candidates"], auto.rows),
                "recall": ratio(totals["kept"], auto.true.total()),
            },
            **{name: {"labels": len(part), **auto.f1_scores(part)} for name, part in parts.items()},
            "labels": {
                label: {**auto.of_label(label), "training_rows": counts.get(label, 0)} for label in label_ids
            },
        }

    def _count_answers(
        self, cascade: Cascade, records: Sequence[Record], stages: Mapping[str, np.ndarray]
    ) -> None:
        for stage, chances in stages.items():
            for record, answered in zip(records, answers(chances, cascade.recall.threshold), strict=True):
                answer = list(compress(cascade.labels.ids, answered)) if record.text else []
                self._stages[stage].add(record.labels or (), answer)

    def _count_candidates(self, cascade: Cascade, records: Sequence[Record], scores: Scores) -> None:
        truths = np.array(
            [
                [bool(record.text) and label in (record.labels or ()) for label in cascade.labels.ids]
                for record in records
            ]
        )
        places = ranks(scores.recalled)[truths]
        self._found_by_depth.update({depth: int((places < depth).sum()) for depth in _DEPTHS})
        self._totals.update(
            candidates=int(scores.shortlisted.sum()),
            kept=int((scores.shortlisted & truths).sum()),
        )
