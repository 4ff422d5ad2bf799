"""Picking the texts that are most worth labelling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paircore.records import Record
from recall import uncertainty
from recall.model import Recall
from recall.spread import spread_out

_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Pool:
    records: Sequence[Record]
    encoded: np.ndarray | None
    places: np.ndarray
    """On the map of `map_texts`."""

    def part(self, rows: np.ndarray) -> "Pool":
        encoded = None if self.encoded is None else self.encoded[rows]
        return Pool([self.records[row] for row in rows.tolist()], encoded, self.places[rows])


@dataclass(frozen=True)
class Learner:
    """A model, and the labelled texts that it learnt from."""

    recall: Recall
    targets: np.ndarray
    places: np.ndarray
    """On the same map as the pool."""

    def worth(self, pool: Pool, strategy: uncertainty.Strategy) -> np.ndarray:
        fusion = self.recall.fusion
        evidence = evidence_of(self.recall, pool)
        chances = fusion.chances(evidence)
        if strategy == "committee":
            neighbours = uncertainty.neighbour_chances(pool.places, self.places, self.targets)
            members = [*uncertainty.lone_chances(fusion, evidence), neighbours]
            unsure = uncertainty.disagreement(members, multi_label=fusion.multi_label)
        else:
            measure = uncertainty.entropy if strategy == "entropy" else uncertainty.least_confidence
            unsure = measure(chances, multi_label=fusion.multi_label)
        return np.maximum(unsure, 0) * uncertainty.rarity(chances, self.targets.sum(axis=0))


def evidence_of(recall: Recall, pool: Pool) -> np.ndarray:
    """Rows × labels × scorers."""
    return np.stack([scorer.score(pool.records, pool.encoded) for scorer in recall.scorers], axis=-1)


def pick(
    pool: Pool, learner: Learner | None, count: int, strategy: uncertainty.Strategy, seed: int
) -> np.ndarray:
    """Rows of the pool, best first. With no model, only the spread counts."""
    worth = np.ones(len(pool.records))
    if learner:
        for start in range(0, len(worth), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(worth)))
            worth[rows] = learner.worth(pool.part(rows), strategy)
    return spread_out(pool.places, worth, count, seed)
