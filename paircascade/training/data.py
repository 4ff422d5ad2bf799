"""What a cascade is trained on."""

from dataclasses import dataclass, field, replace

import numpy as np

from labelpair_recall.semi_supervised.pool import most_rows
from labelpair_recall.training_set import TrainingSet
from paircore.labels import LabelSet
from paircore.records import Preprocessing, Record
from paircore.settings.schema import Settings
from paircore.splits import assign_folds, group_numbers, hold_out, text_key
from paircore.store.history import History
from pairgen.io.reader import PairSet

MOST_HELD_OUT = 1200

_WORDS_A_SAMPLE = 8


@dataclass(frozen=True)
class TrainingData:
    """The labelled rows, the labels, and whatever else a training is given."""

    records: list[Record]
    """Labelled, and each with some text. There are none in a model from names alone."""
    labels: LabelSet
    dev: list[Record] = field(default_factory=list)
    pairs: PairSet | None = None
    unseen: list[Record] = field(default_factory=list)
    """Rows that the model will be tested on, which must be kept out of `pairs`."""
    pool: list[Record] = field(default_factory=list)
    """Unlabelled texts."""
    history: History = field(default_factory=History)
    """Of the `records`. Training only hands it on."""

    @property
    def label_counts(self) -> dict[str, int]:
        return dict(zip(self.labels.ids, self.labels.targets(self.records).sum(axis=0).tolist(), strict=True))

    @property
    def held_out_targets(self) -> np.ndarray:
        """Of the training rows and then the dev rows."""
        return self.labels.targets([*self.records, *self.dev])

    def preprocessed(self, preprocessing: Preprocessing) -> "TrainingData":
        records, dev, unseen, pool = map(preprocessing, (self.records, self.dev, self.unseen, self.pool))
        return replace(self, records=records, dev=dev, unseen=unseen, pool=pool)

    @property
    def zero_shot(self) -> np.ndarray:
        """A mask of the labels that have words to go by, but no example."""
        return self.labels.without_examples(self.records)

    @property
    def samples(self) -> list[Record]:
        """Texts like those that the model will read. With none at hand, the labels' words stand in."""
        if texts := self.records or self.pool or self.dev:
            return texts
        words = TrainingSet.gather([], self.labels, multi_label=False).records
        runs = (" ".join(each.text for each in words[at : at + _WORDS_A_SAMPLE]) for at in range(len(words)))
        return [*words, *(Record("", {"text": run}) for run in runs)]

    def training_set(self, settings: Settings) -> TrainingSet:
        return TrainingSet.gather(self.records, self.labels, multi_label=settings.task == "multi")

    def with_preset_choices(self, settings: Settings) -> Settings:
        """The settings, with what their preset chooses from these data."""
        uses_whole_pool = len(self.pool) <= most_rows(len(self.records), settings)
        return settings.preset_rules.choose(settings, self.records, self.labels, self.pool, uses_whole_pool)

    def rerank_folds(self, settings: Settings) -> list[np.ndarray]:
        """Masks of the rows that each of several tunings goes without. Empty if there is just one tuning."""
        needs_held_out = settings.rerank.fuse and not (self.dev or self.pairs)
        preferred = settings.preset_rules.rerank_folds(settings, self.records, self.labels)
        count = settings.rerank.folds or (
            preferred if needs_held_out and len(self.records) <= MOST_HELD_OUT else 1
        )
        if count == 1 or not (self.records and settings.rerank.enabled):
            return []
        targets, groups = self.labels.targets(self.records), group_numbers(self.records)
        fold_of_row = assign_folds(targets, groups, count, settings.seed)
        return [fold_of_row == fold for fold in np.unique(fold_of_row)] if fold_of_row.any() else []

    def held_rows(self, settings: Settings) -> np.ndarray:
        """The rows to weigh a reranker on: none beside dev rows, else all folds, dev pairs or a share."""
        records, groups = self.records, group_numbers(self.records)
        if self.dev or not (records and settings.rerank.enabled and settings.rerank.fuse):
            return np.zeros(len(records), dtype=bool)
        if self.rerank_folds(settings):
            return np.random.default_rng(settings.seed).permutation(len(records)) < MOST_HELD_OUT
        if self.pairs:
            dev_keys = {text_key(text) for text in {pair.text_a for pair in self.pairs.dev}}
            dev_rows = [row for row, record in enumerate(records) if text_key(record.text) in dev_keys]
            if dev_rows:
                return np.isin(groups, groups[dev_rows[:: -(-len(dev_rows) // MOST_HELD_OUT)]])
        share = min(settings.rerank.held_out_share, MOST_HELD_OUT / len(records))
        return hold_out(self.labels.targets(records), groups, share, settings.seed)
