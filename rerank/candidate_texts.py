"""The words that stand for a label when the cross-encoder judges it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from paircore.labels import LabelSet
from paircore.records import Record
from recall.ngrams import Ngrams

_KEYWORDS = 5
_EXAMPLES_A_LABEL = 200
_CHARACTERS_COMPARED = 300


@dataclass(frozen=True)
class Example:
    column: int
    title: str
    start: str
    """As much of the text as is compared."""
    row: int
    """Its place among the training rows, or -1 for one from the label table."""


@dataclass(frozen=True)
class CandidateTexts:
    """A label's name. Without one: its keywords, and the title of its example nearest the text."""

    labels: LabelSet
    examples: list[Example]

    @classmethod
    def gather(cls, labels: LabelSet, records: Sequence[Record], seed: int) -> "CandidateTexts":
        order = np.random.default_rng(seed).permutation(len(records))
        targets = labels.targets(records)[order]
        examples = [
            Example(column, records[row].title[:_CHARACTERS_COMPARED], _start(records[row]), row)
            for column, label in enumerate(labels)
            if not label.wording
            for row in order[targets[:, column]][:_EXAMPLES_A_LABEL].tolist()
        ]
        examples += [
            Example(column, text[:_CHARACTERS_COMPARED], text[:_CHARACTERS_COMPARED], -1)
            for column, label in enumerate(labels)
            if not label.wording and not targets[:, column].any()
            for text in label.examples[:_EXAMPLES_A_LABEL]
        ]
        return cls(labels, examples)

    def of(
        self,
        record: Record,
        columns: Sequence[int],
        keywords: Sequence[Sequence[str]] | None = None,
        hidden_rows: np.ndarray | None = None,
    ) -> list[str]:
        """For a training text, pass the `keywords` chosen without it, and mask the rows it must not meet."""
        keywords = keywords or [self.labels[column].keywords for column in columns]
        nameless = [column for column in columns if not self.labels[column].wording]
        titles = self._nearest_titles(record, nameless, hidden_rows) if nameless and self.examples else {}
        return [
            self.labels[column].wording
            or " ".join([*words[:_KEYWORDS], titles.get(column, "")]).strip()
            or self.labels[column].id
            for column, words in zip(columns, keywords, strict=True)
        ]

    def _nearest_titles(
        self, record: Record, columns: Sequence[int], hidden_rows: np.ndarray | None
    ) -> dict[int, str]:
        ngrams, by_ngram, example_columns, example_rows = self._index
        nearness = (ngrams.transform([_start(record)]) @ by_ngram).toarray()[0]
        allowed = True if hidden_rows is None else ~hidden_rows[example_rows] | (example_rows < 0)
        choices = {column: np.flatnonzero((example_columns == column) & allowed) for column in columns}
        return {
            column: self.examples[own[nearness[own].argmax()]].title
            for column, own in choices.items()
            if len(own)
        }

    @cached_property
    def _index(self) -> tuple[Ngrams, sparse.csr_matrix, np.ndarray, np.ndarray]:
        starts = [example.start for example in self.examples]
        ngrams = Ngrams.fit(starts, longest=3, most=500_000)
        columns, rows = np.array([(example.column, example.row) for example in self.examples]).T
        return ngrams, ngrams.transform(starts).T.tocsr(), columns, rows


def _start(record: Record) -> str:
    return record.text[:_CHARACTERS_COMPARED]
