"""The text that stands for a label in the cross-encoder, and the search for its nearest examples.

The candidates themselves are chosen in `labelpair_recall.shortlist`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelpair_recall.features.ngrams import Ngrams
from paircore.labels import LabelSet
from paircore.records import Record
from paircore.rules.parser import positive_terms
from paircore.splits import rows_by_group

_CHARACTERS_COMPARED = 300
_RECORDS_AT_ONCE = 64
_NONE = np.zeros(0, dtype=np.int64)
_KEYWORDS = 5
_EXAMPLES_A_LABEL = 200


@dataclass(frozen=True)
class Example:
    """A text that has a label, by the label's column."""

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
    """Finds a label's nearest examples to a text, by the cosine of their n-grams."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._examples = examples
        # A zero-shot model has no examples, and n-grams need a text to be fitted on.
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


@dataclass(frozen=True)
class CandidateTexts:
    """A label's names or description, or else its keywords and the title of its example nearest the text.

    The first terms of its rule follow a name, or come before the keywords. Its codes are the last resort.
    """

    labels: LabelSet
    examples: list[Example]

    @classmethod
    def gather(cls, labels: LabelSet, records: Sequence[Record], seed: int) -> "CandidateTexts":
        nameless = [column for column, label in enumerate(labels) if not label.wording]
        return cls(labels, gather_examples(labels, records, nameless, _EXAMPLES_A_LABEL, seed))

    def of(
        self,
        record: Record,
        columns: Sequence[int],
        keywords: Sequence[Sequence[str]] | None = None,
        hidden_rows: np.ndarray | None = None,
    ) -> list[str]:
        """For a training text, pass the `keywords` chosen without it, and mask the rows to leave out."""
        (cosines,) = self._cosines([record], columns)
        keywords = keywords or [self.labels[column].keywords for column in columns]
        return [
            self._text(column, words, cosines, hidden_rows)
            for column, words in zip(columns, keywords, strict=True)
        ]

    def of_many(self, records: Sequence[Record], columns: Sequence[Sequence[int]]) -> list[list[str]]:
        """The same for new texts, each with columns of its own."""
        return [
            [self._text(column, self.labels[column].keywords, cosines) for column in own]
            for own, cosines in zip(columns, self._cosines(records, set().union(*columns)), strict=True)
        ]

    def typical(self, column: int) -> str:
        """For no text in particular: as if for the label's most representative example."""
        example = next(iter(self.labels[column].examples), "")
        return self.of(Record("", {"text": example}), [column])[0]

    def _cosines(self, records: Sequence[Record], columns: Iterable[int]) -> Iterable[np.ndarray | None]:
        needed = self.examples and not all(self.labels[column].wording for column in columns)
        return self._index.cosines(records) if needed else [None] * len(records)

    def _text(
        self,
        column: int,
        keywords: Sequence[str],
        cosines: np.ndarray | None,
        hidden_rows: np.ndarray | None = None,
    ) -> str:
        label = self.labels[column]
        terms = positive_terms(label.rule)
        if label.wording:
            return " ".join(
                [label.wording, *[each for each in terms if each not in label.wording][:_KEYWORDS]]
            )
        words = list(dict.fromkeys([*terms, *keywords]))[:_KEYWORDS]
        nearest = [] if cosines is None else self._index.best(cosines, column, 1, hidden_rows)
        text = " ".join([*words, *(each.title for each, _ in nearest)]).strip()
        return text or " ".join(label.codes[:_KEYWORDS]) or label.id

    @cached_property
    def _index(self) -> ExampleIndex:
        return ExampleIndex(self.examples)
