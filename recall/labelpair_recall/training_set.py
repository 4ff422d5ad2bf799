"""What a scorer learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from paircore.labels import LabelSet
from paircore.records import Record
from paircore.rules.parser import positive_terms
from paircore.splits import group_numbers

if TYPE_CHECKING:
    from labelpair_recall.features.text_index import Neighbourhood


@dataclass(frozen=True)
class TrainingSet:
    """The labelled records, then one for each text of the label table, then any pseudo-labelled ones."""

    records: list[Record]
    targets: np.ndarray
    """A records × labels mask. Learn from it, not from a record's own `labels`."""
    groups: np.ndarray
    """Records with the same number are held out together."""
    multi_label: bool
    labelled: int
    """How many of the records are the user's own rows."""
    pseudo_labelled: int = 0
    """How many, at the end, have pseudo-labels."""
    true_weight: float = 1.0
    """What any other row weighs against one of those."""
    zero_shot: np.ndarray | None = None
    """A mask of the labels that have words to go by, but no example."""
    neighbourhood: "Neighbourhood | None" = None
    """The pool's encoder features, where self-training found that smoothing with them helps."""
    labels: LabelSet | None = None
    """As the user gave them, for their rules, codes and keywords."""

    @classmethod
    def gather(cls, records: Sequence[Record], labels: LabelSet, *, multi_label: bool) -> "TrainingSet":
        rows, zero_shot = list(records), labels.without_examples(records)
        for label, has_no_example in zip(labels, zero_shot, strict=True):
            # Beside examples, a rule is left to the scorer that can learn to distrust it.
            words = " ".join((*label.keywords, *positive_terms(label.rule if has_no_example else "")))
            texts = label.name, *label.aliases, label.description, words, *label.examples
            if has_no_example and not any(texts):  # A numbered label that has only codes still needs a row.
                texts = (" ".join((label.rule, *label.codes)).strip(),)
            rows += [Record(label.id, {"text": text}, (label.id,)) for text in texts if text]
        targets, groups = labels.targets(rows), group_numbers(rows)
        return cls(rows, targets, groups, multi_label, len(records), zero_shot=zero_shot, labels=labels)

    @property
    def given(self) -> int:
        """How many of the records are not pseudo-labelled."""
        return len(self.records) - self.pseudo_labelled

    @property
    def weights(self) -> np.ndarray:
        given, pseudo_labelled = np.split(self.targets, [self.given])
        return row_weights(given, pseudo_labelled, self.true_weight, self.multi_label, self.zero_shot)

    @property
    def labelled_targets(self) -> np.ndarray:
        return self.targets[: self.labelled]

    def group_counts(self, rows: int | None = None) -> np.ndarray:
        """How many groups carry each label, among the first `rows` records."""
        return np.array([len(np.unique(self.groups[:rows][carries])) for carries in self.targets[:rows].T])

    def subset(self, rows: np.ndarray) -> "TrainingSet":
        """`rows` are in rising order."""
        return replace(
            self,
            records=[self.records[row] for row in rows.tolist()],
            targets=self.targets[rows],
            groups=self.groups[rows],
            labelled=int((rows < self.labelled).sum()),
            pseudo_labelled=int((rows >= self.given).sum()),
        )

    def with_pseudo_labels(
        self, records: Sequence[Record], targets: np.ndarray, true_weight: float
    ) -> "TrainingSet":
        return replace(
            self,
            records=[*self.records, *records],
            targets=np.concatenate([self.targets, targets]),
            groups=np.concatenate([self.groups, self.groups.max() + 1 + group_numbers(records)]),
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
        # With a whole label's weight each, hundreds of names would outweigh the labelled rows.
        words = given[:, zero_shot].any(axis=1)
        first[words], first[~words] = 1, label_balance(given[~words])
    return np.concatenate([first, second / true_weight])


def label_balance(targets: np.ndarray) -> np.ndarray:
    """Row weights that give each label the same total."""
    weights = 1 / targets.sum(axis=0)[targets.argmax(axis=1)]
    return weights / weights.mean() if len(weights) else weights
