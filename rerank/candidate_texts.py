"""The words that stand for a label when the cross-encoder judges it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paircore.labels import LabelSet
from paircore.records import Record
from rerank.examples import Example, ExampleIndex, gather_examples

_KEYWORDS = 5
_EXAMPLES_A_LABEL = 200


@dataclass(frozen=True)
class CandidateTexts:
    """A label's name. Without one: its keywords, and the title of its example nearest the text."""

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
        """For a training text, pass the `keywords` chosen without it, and mask the rows it must not meet."""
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
        if label.wording:
            return label.wording
        nearest = [] if cosines is None else self._index.best(cosines, column, 1, hidden_rows)
        return " ".join([*keywords[:_KEYWORDS], *(each.title for each, _ in nearest)]).strip() or label.id

    @cached_property
    def _index(self) -> ExampleIndex:
        return ExampleIndex(self.examples)
