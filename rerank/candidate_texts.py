"""The words that stand for a label when the cross-encoder judges it."""

from collections.abc import Sequence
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
        keywords = keywords or [self.labels[column].keywords for column in columns]
        nameless = [column for column in columns if not self.labels[column].wording]
        nearest = self._index.nearest(record, nameless, 1, hidden_rows) if nameless and self.examples else {}
        return [
            self.labels[column].wording
            or " ".join([*words[:_KEYWORDS], *(each.title for each, _ in nearest.get(column, ()))]).strip()
            or self.labels[column].id
            for column, words in zip(columns, keywords, strict=True)
        ]

    def typical(self, column: int) -> str:
        """For no text in particular: as if for the label's most representative example."""
        example = next(iter(self.labels[column].examples), "")
        return self.of(Record("", {"text": example}), [column])[0]

    @cached_property
    def _index(self) -> ExampleIndex:
        return ExampleIndex(self.examples)
