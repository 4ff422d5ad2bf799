"""What a scorer is, and what it learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from paircore.labels import LabelSet
from paircore.records import Record
from paircore.splits import group_numbers

State = tuple[dict[str, Any], dict[str, np.ndarray]]
"""A fitted part as it is stored: plain JSON values, and arrays."""


class Scorer(Protocol):
    """Rates every label in one pass. Its `fit` also gives out-of-fold scores for the rows it learnt from."""

    kind: ClassVar[str]
    version: ClassVar[int]

    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        """A records × labels array. `encoded` holds the encoder's features, if the model has an encoder."""
        ...

    def state(self) -> State: ...


@dataclass(frozen=True)
class Lessons:
    """The labelled records, followed by one for each thing that the label table says about a label."""

    records: list[Record]
    targets: np.ndarray
    groups: np.ndarray
    multi_label: bool
    labelled: int
    """How many of the records are the user's own rows."""

    @classmethod
    def gather(cls, records: Sequence[Record], labels: LabelSet, *, multi_label: bool) -> "Lessons":
        everything = [*records] + [
            Record(label.id, {"text": text}, (label.id,))
            for label in labels
            for text in (label.name, label.description, " ".join(label.keywords), *label.examples)
            if text
        ]
        return cls(
            everything, labels.targets(everything), group_numbers(everything), multi_label, len(records)
        )

    @property
    def weights(self) -> np.ndarray:
        """Row weights that give each label the same say. With several labels to a row, none can."""
        if self.multi_label:
            return np.ones(len(self.records))
        weights = 1 / self.targets.sum(axis=0)[self.targets.argmax(axis=1)]
        return weights / weights.mean()
