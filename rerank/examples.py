"""The labels' example texts, and which of them are nearest to another text."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from paircore.labels import LabelSet
from paircore.records import Record
from paircore.splits import rows_by_group
from recall.ngrams import Ngrams

_CHARACTERS_COMPARED = 300
_RECORDS_AT_ONCE = 64
_NONE = np.zeros(0, dtype=np.int64)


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
        # A model from names alone has no examples, and n-grams need a text to be fitted on.
        starts = [example.start for example in examples] or [""]
        self._ngrams = Ngrams.fit(starts, longest=3, most=500_000)
        self._by_ngram = self._ngrams.transform(starts).T.tocsr()
        self._rows = np.array([example.row for example in examples])
        columns = np.array([example.column for example in examples])
        self._of_label = {int(columns[own[0]]): own for own in rows_by_group(columns) if len(own)}

    def cosines(self, records: Sequence[Record]) -> Iterator[np.ndarray]:
        """Each record's with every example."""
        for start in range(0, len(records), _RECORDS_AT_ONCE):
            starts = [_start(record) for record in records[start : start + _RECORDS_AT_ONCE]]
            yield from (self._ngrams.transform(starts) @ self._by_ngram).toarray()

    def nearest(
        self, record: Record, columns: Sequence[int], count: int, hidden_rows: np.ndarray | None = None
    ) -> dict[int, list[tuple[Example, float]]]:
        """For each label, its nearest examples with their cosines. `hidden_rows` masks training rows."""
        (cosines,) = self.cosines([record])
        return {column: self.best(cosines, column, count, hidden_rows) for column in columns}

    def best(
        self, cosines: np.ndarray, column: int, count: int, hidden_rows: np.ndarray | None = None
    ) -> list[tuple[Example, float]]:
        own = self._of_label.get(column, _NONE)
        if hidden_rows is not None:
            own = own[~hidden_rows[self._rows[own]] | (self._rows[own] < 0)]
        order = own[(-cosines[own]).argsort(kind="stable")[:count]].tolist()
        return [(self._examples[index], float(cosines[index])) for index in order]


def _start(record: Record) -> str:
    return record.text[:_CHARACTERS_COMPARED]
