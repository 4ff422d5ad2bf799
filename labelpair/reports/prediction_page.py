"""The page of a predict job. It is fed a row at a time, and its memory does not grow with the job."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from labelpair.reports.examples import LabelPairs, ShownRow, TopK
from labelpair.reports.model_card import ModelCard
from labelpair.reports.page import write_page
from paircascade.storage.save import read_labels
from paircore.labels import NONE_FITS
from paircore.predictions import Prediction
from paircore.records import Record
from paircore.store.model_folder import ModelFolder

_UNCERTAIN_ROWS_SHOWN = 30
_CLOSE_CALL = 0.5
"""The share of the best label's score that the runner-up must have."""


class PredictionDigest:
    """A summary of a job's predictions: counts, scores, close calls and the least confident rows."""

    def __init__(self, folder: ModelFolder) -> None:
        self._folder = folder
        self._labels = read_labels(folder)
        self._totals: Counter[str] = Counter()
        self._rows_by_label = Counter(dict.fromkeys(self._labels.ids, 0))
        self._rows_by_tenth = [0] * 10
        self._close_calls = LabelPairs()
        self._uncertain = TopK(_UNCERTAIN_ROWS_SHOWN)

    def add(self, prediction: Prediction, record: Record | None = None) -> None:
        """The record, if it is at hand, gives an example its title."""
        self._rows_by_label.update(prediction.labels)
        self._totals["rows"] += 1
        self._totals["labelled"] += bool(prediction.labels)
        best_label = next((each.label for each in prediction.candidates), None)
        if not prediction.labels and best_label == NONE_FITS and self._labels.none_column is not None:
            self._totals["none_to_review" if prediction.review else "none"] += 1
        self._totals["review"] += bool(prediction.review)
        self._totals[prediction.doubt or "sure"] += 1
        self._totals[prediction.stage] += 1
        # A parent that stands in for its children is no rival of theirs.
        rivals = [each for each in prediction.candidates if each.label in self._labels.column][:2]
        if len(rivals) < 2:
            return
        best, runner_up = rivals
        self._rows_by_tenth[min(int(10 * best.score), 9)] += 1
        example = ShownRow.of(record or Record(prediction.id, {}), best.label, best.score, runner_up.label)
        self._uncertain.offer(example, rank=-best.score)
        if runner_up.score >= _CLOSE_CALL * best.score and runner_up.label not in prediction.labels:
            self._close_calls.add(example, rank=runner_up.score)

    def write(self, path: Path, inputs: Sequence[Path] = (), precision: float | None = None) -> None:
        card = ModelCard.read(self._folder)
        if self._labels.none_column is not None:
            # With a precision, a row to review is declined. Without one, it keeps its answer.
            self._rows_by_label[NONE_FITS] = self._totals["none"] + self._totals["none_to_review"] * (
                not precision
            )
        write_page(
            path,
            "prediction.html",
            model=self._folder.path.resolve().name,
            inputs=[each.name for each in inputs],
            precision=precision,
            labels=self._labels,
            totals=self._totals,
            rows_by_label=self._rows_by_label,
            scores=self._rows_by_tenth,
            card=card,
            scorecard=card.scorecard,
            report=card.report,
            close_calls=self._close_calls.commonest(),
            uncertain=self._uncertain.examples,
        )
