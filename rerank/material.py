"""What a cascade is trained on."""

from dataclasses import dataclass, field

from paircore.labels import LabelSet
from paircore.records import Record
from pairgen.pair_reader import PairSet


@dataclass(frozen=True)
class Material:
    records: list[Record]
    """Labelled, and each with some text."""
    labels: LabelSet
    dev: list[Record] = field(default_factory=list)
    pairs: PairSet | None = None
    unseen: list[Record] = field(default_factory=list)
    """Rows that the model will be tested on, which must be kept out of `pairs`."""

    @property
    def label_counts(self) -> dict[str, int]:
        return dict(zip(self.labels.ids, self.labels.targets(self.records).sum(axis=0).tolist(), strict=True))
