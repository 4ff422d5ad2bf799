"""The labels' example texts, and which of them are nearest to another text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from paircore.labels import LabelSet
from paircore.records import Record
from recall.ngrams import Ngrams

_CHARACTERS_COMPARED = 300


@dataclass(frozen=True)
class Example:
    column: int
    title: str
    start: str
    """As much of the text as is compared."""
    row: int
    """Its place among the training rows, or -1 for one from the label table."""


def gather_examples(
    labels: LabelSet, records: Sequence[Record], columns: Collection[int], most_a_label: int, seed: int
) -> list[Example]:
    """A sample of each label's training rows or, where it has none, of its examples in the label table."""
    order = np.random.default_rng(seed).permutation(len(records))
    targets = labels.targets(records)[order]
    examples = [
        Example(column, records[row].title[:_CHARACTERS_COMPARED], _start(records[row]), row)
        for column in columns
        for row in order[targets[:, column]][:most_a_label].tolist()
    ]
    return examples + [
        Example(column, text[:_CHARACTERS_COMPARED], text[:_CHARACTERS_COMPARED], -1)
        for column in columns
        if not targets[:, column].any()
        for text in labels[column].examples[:most_a_label]
    ]


class ExampleIndex:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._examples = examples
        starts = [example.start for example in examples]
        self._ngrams = Ngrams.fit(starts, longest=3, most=500_000)
        self._by_ngram = self._ngrams.transform(starts).T.tocsr()
        self._columns, self._rows = np.array([(example.column, example.row) for example in examples]).T

    def nearest(
        self, record: Record, columns: Sequence[int], count: int, hidden_rows: np.ndarray | None = None
    ) -> dict[int, list[tuple[Example, float]]]:
        """For each label, its nearest examples with their cosines. `hidden_rows` masks training rows."""
        cosines = (self._ngrams.transform([_start(record)]) @ self._by_ngram).toarray()[0]
        allowed = True if hidden_rows is None else ~hidden_rows[self._rows] | (self._rows < 0)
        choices = {column: np.flatnonzero((self._columns == column) & allowed) for column in columns}
        return {
            column: [
                (self._examples[index], float(cosines[index]))
                for index in own[np.argsort(-cosines[own], kind="stable")[:count]]
            ]
            for column, own in choices.items()
        }


def _start(record: Record) -> str:
    return record.text[:_CHARACTERS_COMPARED]
