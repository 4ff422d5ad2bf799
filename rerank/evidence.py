"""Why a label was proposed: each stage's score, the keywords that the text has, and the nearest examples."""

from collections.abc import Sequence
from typing import Any

from paircore.predictions import SCORE_DIGITS, Prediction
from paircore.records import Record
from rerank.cascade import Cascade, Scores
from rerank.examples import Example, ExampleIndex, gather_examples

_EXAMPLES_SHOWN = 3
_EXAMPLES_SEARCHED = 20_000
_FEWEST_SEARCHED_A_LABEL = 10


class Witness:
    def __init__(self, cascade: Cascade, training_rows: Sequence[Record]) -> None:
        self._cascade = cascade
        self._ids = [record.id for record in training_rows]
        labels = cascade.labels
        most = max(_EXAMPLES_SEARCHED // len(labels), _FEWEST_SEARCHED_A_LABEL)
        self._index = ExampleIndex(gather_examples(labels, training_rows, range(len(labels)), most, seed=0))

    def evidence(
        self, record: Record, prediction: Prediction, scores: Scores, row: int
    ) -> list[dict[str, Any]]:
        """An entry for each of the prediction's candidates. `row` is the record's place in `scores`."""
        labels, second_look = self._cascade.labels, self._cascade.second_look
        columns = [labels.column[candidate.label] for candidate in prediction.candidates]
        nearest = self._index.nearest(record, columns, _EXAMPLES_SHOWN)
        matches = second_look.matcher.chances(scores.logits[row]).tolist() if second_look else []
        text = record.text.casefold()
        return [
            {
                "label": labels[column].id,
                "name": labels[column].name,
                "recall_score": round(float(scores.recalled[row, column]), SCORE_DIGITS),
                "rerank_score": matches[column] if scores.asked[row, column] else None,
                "keywords": [word for word in labels[column].keywords if word.casefold() in text],
                "examples": [self._cite(example, cosine) for example, cosine in nearest[column] if cosine],
            }
            for column in columns
        ]

    def _cite(self, example: Example, cosine: float) -> dict[str, Any]:
        row_id = self._ids[example.row] if example.row >= 0 else None
        return {"id": row_id, "title": example.title, "similarity": round(cosine, 3)}
