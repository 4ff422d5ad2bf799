"""Picking the texts that are most worth labelling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelpair_recall.active_learning import uncertainty
from labelpair_recall.active_learning.diversity import diverse_sample
from labelpair_recall.model import Recall
from labelpair_recall.scorers.base import rows_of
from paircore.records import Record

_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class EncodedPool:
    """The unlabelled texts to choose from, with their encoder features and embeddings."""

    records: Sequence[Record]
    encoded: np.ndarray | None
    embeddings: np.ndarray
    """From `embed_texts`."""

    def part(self, rows: np.ndarray) -> "EncodedPool":
        records = [self.records[row] for row in rows.tolist()]
        return EncodedPool(records, rows_of(self.encoded, rows), self.embeddings[rows])


@dataclass(frozen=True)
class Learner:
    """A model, and the labelled texts that it learnt from."""

    recall: Recall
    targets: np.ndarray
    embeddings: np.ndarray
    """In the same space as the pool's."""

    def utility(self, pool: EncodedPool, strategy: uncertainty.Strategy) -> np.ndarray:
        fusion, scores = self.recall.fusion, self.recall.scores(pool.records, pool.encoded)
        probabilities = fusion.probabilities(scores)
        if strategy == "committee":
            neighbours = uncertainty.neighbour_probabilities(pool.embeddings, self.embeddings, self.targets)
            members = [*uncertainty.lone_probabilities(fusion, scores), neighbours]
            uncertain = uncertainty.disagreement(members, multi_label=fusion.multi_label)
        else:
            measure = uncertainty.entropy if strategy == "entropy" else uncertainty.least_confidence
            uncertain = measure(probabilities, multi_label=fusion.multi_label)
        return np.maximum(uncertain, 0) * uncertainty.rare_label_weight(
            probabilities, self.targets.sum(axis=0)
        )


def pick(
    pool: EncodedPool, learner: Learner | None, count: int, strategy: uncertainty.Strategy, seed: int
) -> np.ndarray:
    """Rows of the pool, best first. With no model, only diversity counts."""
    utility = np.ones(len(pool.records))
    if learner:
        for start in range(0, len(utility), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(utility)))
            utility[rows] = learner.utility(pool.part(rows), strategy)
    return diverse_sample(pool.embeddings, utility, count, seed)
