"""What a scorer is, and what it learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
class TrainingSet:
    """The labelled records, followed by one for each thing that the label table says about a label."""

    records: list[Record]
    targets: np.ndarray
    groups: np.ndarray
    multi_label: bool
    labelled: int
    """How many of the records are the user's own rows."""
    pseudo_labelled: int = 0
    """How many, at the end, have pseudo-labels."""
    true_weight: float = 1.0
    """What any other row weighs against one of those."""
    zero_shot: np.ndarray | None = None
    """A mask of the labels that have words to go by, but no example."""

    @classmethod
    def gather(cls, records: Sequence[Record], labels: LabelSet, *, multi_label: bool) -> "TrainingSet":
        everything = [*records] + [
            Record(label.id, {"text": text}, (label.id,))
            for label in labels
            for text in (
                label.name,
                *label.aliases,
                label.description,
                " ".join(label.keywords),
                *label.examples,
            )
            if text
        ]
        targets, groups = labels.targets(everything), group_numbers(everything)
        return cls(
            everything, targets, groups, multi_label, len(records), zero_shot=labels.without_examples(records)
        )

    @property
    def given(self) -> int:
        """How many of the records have labels that are no guess."""
        return len(self.records) - self.pseudo_labelled

    @property
    def weights(self) -> np.ndarray:
        given, pseudo_labelled = np.split(self.targets, [self.given])
        return row_weights(given, pseudo_labelled, self.true_weight, self.multi_label, self.zero_shot)

    def with_pseudo_labels(
        self, records: Sequence[Record], targets: np.ndarray, true_weight: float
    ) -> "TrainingSet":
        return replace(
            self,
            records=[*self.records, *records],
            targets=np.concatenate([self.targets, targets]),
            groups=np.concatenate([self.groups, self.groups.max() + 1 + np.arange(len(records))]),
            pseudo_labelled=len(records),
            true_weight=true_weight,
        )


def row_weights(
    given: np.ndarray,
    pseudo_labelled: np.ndarray,
    true_weight: float,
    multi_label: bool,
    zero_shot: np.ndarray | None = None,
) -> np.ndarray:
    """For the rows of both targets in turn. With several labels to a row, no weights can balance them."""
    first, second = (
        np.ones(len(each)) if multi_label else label_balance(each) for each in (given, pseudo_labelled)
    )
    if zero_shot is not None and not (multi_label or zero_shot.all()):
        # With a whole label's say each, hundreds of mere names would leave the rows none.
        words = given[:, zero_shot].any(axis=1)
        first[words], first[~words] = 1, label_balance(given[~words])
    return np.concatenate([first, second / true_weight])


def label_balance(targets: np.ndarray) -> np.ndarray:
    """Row weights that give each label the same say."""
    weights = 1 / targets.sum(axis=0)[targets.argmax(axis=1)]
    return weights / weights.mean() if len(weights) else weights
