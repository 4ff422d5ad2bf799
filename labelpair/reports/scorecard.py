"""How a model's answers compare with the truth: by label, by level, by pair of labels and by score."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from labelpair.reports.examples import LabelPairs, ShownRow
from paircore.labels import LabelSet, spelt_out
from paircore.metrics import CalibrationCurve, ConfusionCounts, ratio
from paircore.predictions import Prediction
from paircore.records import Record


def _answer(prediction: Prediction, *, multi_label: bool) -> Sequence[str]:
    return () if prediction.stage == "skipped" else spelt_out(prediction.labels, multi_label=multi_label)


class Scorecard:
    """Predictions against the truth, gathered a row at a time into an evaluation report.

    In a single-label task, "none fits" counts as one more label.
    """

    def __init__(self, labels: LabelSet, training_counts: Mapping[str, int], *, multi_label: bool) -> None:
        self.labels = labels
        self.multi_label = multi_label
        self.tally = ConfusionCounts()
        self.reliability = CalibrationCurve()
        self.confusions = LabelPairs()
        self.training_counts = training_counts
        self._levels: dict[int, ConfusionCounts] = defaultdict(ConfusionCounts)

    def add(self, record: Record, prediction: Prediction) -> None:
        truth = spelt_out(record.labels, multi_label=self.multi_label)
        answer, candidates = _answer(prediction, multi_label=self.multi_label), prediction.candidates
        self.tally.add(truth, answer)
        for level in range(1, self.labels.depth + 1) if self.labels.depth > 1 else ():
            self._levels[level].add(
                *({self.labels.at_level(label, level) for label in each} for each in (truth, answer))
            )
        if candidates:
            self.reliability.add(candidates[0].score, candidates[0].label in truth)
        missed = [label for label in truth if label not in answer]
        surplus = [each for each in candidates if each.label in answer and each.label not in truth]
        for label, wrong in product(missed, surplus):
            self.confusions.add(ShownRow.of(record, wrong.label, wrong.score, label), rank=wrong.score)

    def report(self) -> dict[str, Any]:
        tally, counts = self.tally, self.training_counts
        label_ids = [*counts, *sorted(tally.true.keys() - counts.keys())]
        total = sum(counts.values())
        head = dict.fromkeys(label for label in counts if counts[label] * len(counts) >= total)
        parts = {"head": list(head), "tail": [label for label in label_ids if label not in head]}
        return {
            "rows": tally.rows,
            **tally.summary(),
            "ece": self.reliability.error(),
            "calibration": {
                "ece_by_chance": self.reliability.error_by_chance(),
                "bins": self.reliability.bins(),
            },
            "levels": [
                {"level": level, "labels": len(own.true), **own.summary()}
                for level, own in self._levels.items()
            ],
            **{name: {"labels": len(part), **tally.f1_scores(part)} for name, part in parts.items()},
            "labels": {
                label: {**tally.of_label(label), "training_rows": counts.get(label, 0)} for label in label_ids
            },
            "confusions": [
                {"truth": truth, "answer": answer, "rows": rows}
                for pair in self.confusions.commonest()
                for (truth, answer), rows in pair.ways.most_common()
            ],
        }


class GivenAnswers:
    """The precision and coverage of the answers that are left after abstention."""

    def __init__(self, labels: LabelSet, *, multi_label: bool) -> None:
        self._labels = labels
        self._multi_label = multi_label
        self._totals: Counter[str] = Counter()

    def add(self, record: Record, given: Prediction, best: Prediction) -> None:
        """A parent is right if a true label lies below it."""
        totals, truth = self._totals, spelt_out(record.labels, multi_label=self._multi_label)
        # A declined row has no labels either, but it is not the answer "none fits".
        answer = given.labels if given.review else _answer(given, multi_label=self._multi_label)
        above_truth = {ancestor for label in truth for ancestor in self._labels.path(label)}
        parents = (self._labels.branches.keys() & given.labels) - set(best.labels)
        totals["rows"] += 1
        totals["answered"] += not given.review
        totals["no_fit"] += given.doubt == "no_fit"
        totals["labels"] += len(answer)
        totals["right"] += sum(label in (above_truth if label in parents else truth) for label in answer)
        totals["rows_with_parents"] += bool(parents)
        totals["parents"] += len(parents)
        totals["right_parents"] += len(above_truth & parents)

    def at_precision(self) -> dict[str, Any]:
        return {
            "precision": self._precision("right", "labels"),
            "coverage": self._share("answered"),
            "share_no_fit": self._share("no_fit"),
        }

    def of_parents(self) -> dict[str, Any]:
        return {
            "share": self._share("rows_with_parents"),
            "precision": self._precision("right_parents", "parents"),
        }

    def _share(self, key: str) -> float:
        return ratio(self._totals[key], self._totals["rows"])

    def _precision(self, right: str, given: str) -> float | None:
        return self._totals[right] / self._totals[given] if self._totals[given] else None
