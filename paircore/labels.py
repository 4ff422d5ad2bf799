"""Labels and what represents them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from paircore.records import Record


@dataclass(frozen=True, slots=True)
class Label:
    id: str
    name: str = ""
    """Empty for a label known only by a code, such as `17` or `DV3`."""
    description: str = ""
    keywords: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    parent: str = ""

    @property
    def wording(self) -> str:
        """What the label is called: its name, or else its description."""
        return self.name or self.description


class LabelSet:
    """Labels in a fixed order, which is the column order of every texts × labels array."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self._labels = tuple(labels)
        self.ids = tuple(label.id for label in self._labels)
        self.column = {label_id: column for column, label_id in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Label]:
        return iter(self._labels)

    def __getitem__(self, column: int) -> Label:
        return self._labels[column]

    def targets(self, records: Sequence[Record]) -> np.ndarray:
        """A boolean records × labels array of the labels that each record carries."""
        targets = np.zeros((len(records), len(self)), dtype=bool)
        for row, record in enumerate(records):
            targets[row, [self.column[label] for label in record.labels or ()]] = True
        return targets
