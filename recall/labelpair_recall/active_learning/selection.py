"""Picking the texts that are most worth labelling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelpair_recall.active_learning import uncertainty
from labelpair_recall.active_learning.diversity import diverse_sample
from labelpair_recall.model import Recall
from paircore.records import Record

_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class EncodedPool:
    records: Sequence[Record]
    encoded: np.ndarray | None
    places: np.ndarray
    """On the map of `map_texts`."""

    def part(self, rows: np.ndarray) -> "EncodedPool":
        encoded = None if self.encoded is None else self.encoded[rows]
        return EncodedPool([self.records[row] for row in rows.tolist()], encoded, self.places[rows])


@dataclass(frozen=True)
class Learner:
    """A model, and the labelled texts that it learnt from."""

    recall: Recall
    targets: np.ndarray
    places: np.ndarray
    """On the same map as the pool."""

    def worth(self, pool: EncodedPool, strategy: uncertainty.Strategy) -> np.ndarray:
        fusion = self.recall.fusion
        scores = scores_of(self.recall, pool)
        probabilities = fusion.probabilities(scores)
        if strategy == "committee":
            neighbours = uncertainty.neighbour_probabilities(pool.places, self.places, self.targets)
            members = [*uncertainty.lone_probabilities(fusion, scores), neighbours]
            unsure = uncertainty.disagreement(members, multi_label=fusion.multi_label)
        else:
            measure = uncertainty.entropy if strategy == "entropy" else uncertainty.least_confidence
            unsure = measure(probabilities, multi_label=fusion.multi_label)
        return np.maximum(unsure, 0) * uncertainty.rare_label_weight(probabilities, self.targets.sum(axis=0))


def scores_of(recall: Recall, pool: EncodedPool) -> np.ndarray:
    """Rows × labels × scorers."""
    return np.stack([scorer.score(pool.records, pool.encoded) for scorer in recall.scorers], axis=-1)


def pick(
    pool: EncodedPool, learner: Learner | None, count: int, strategy: uncertainty.Strategy, seed: int
) -> np.ndarray:
    """Rows of the pool, best first. With no model, only the spread counts."""
    worth = np.ones(len(pool.records))
    if learner:
        for start in range(0, len(worth), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(worth)))
            worth[rows] = learner.worth(pool.part(rows), strategy)
    return diverse_sample(pool.places, worth, count, seed)
