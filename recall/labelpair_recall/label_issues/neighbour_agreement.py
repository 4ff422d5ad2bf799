"""How similar the training rows are. Memory grows with the rows, not with their square."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from labelpair_recall.model import Recall
from labelpair_recall.training_set import TrainingSet

MAX_NEIGHBOURS = 4_000
_ROWS_AT_ONCE = 500
_LEAST_VOTE = 1e-3


@dataclass(frozen=True)
class Similarities:
    """Of some rows to the neighbours."""

    rows: np.ndarray
    others: np.ndarray
    """False for the neighbours in a row's own group, which have no vote on it."""
    views: list[np.ndarray]
    """For each scorer: standard deviations above the row's mean similarity, times the sharpness."""

    def scores(self, votes: np.ndarray) -> list[np.ndarray]:
        """From neighbours × labels: each label's mean similarity in each view, and its size. All are logs."""
        sizes = self.others @ votes
        similarities = [(np.exp(view) * self.others) @ votes for view in self.views]
        return [
            *(np.log((each + _LEAST_VOTE) / (sizes + _LEAST_VOTE)) for each in similarities),
            np.log1p(sizes),
        ]

    def nearest(self, among: np.ndarray) -> np.ndarray:
        """Each row's nearest neighbour in the mask `among`, or -1."""
        among = among & self.others
        return np.where(among.any(axis=1), np.where(among, sum(self.views), -np.inf).argmax(axis=1), -1)


class NeighbourAgreement:
    """Compares rows with neighbours: the whole training set or, if it is large, a sample with every label."""

    def __init__(self, training_set: TrainingSet, recall: Recall, seed: int) -> None:
        targets = np.column_stack([training_set.targets, ~training_set.targets.any(axis=1)])
        commonness = np.where(targets, targets.sum(axis=0), len(targets)).min(axis=1)
        order = np.argsort(np.random.default_rng(seed).random(len(targets)) * commonness)
        self.neighbours = np.sort(order[:MAX_NEIGHBOURS])
        self._groups = training_set.groups
        self._views: list[tuple[Any, Any, float]] = []
        for rows, sharpness in filter(
            None, (each.similarity_features(training_set) for each in recall.scorers)
        ):
            columns = rows[self.neighbours].T
            self._views.append((rows, columns.tocsr() if sparse.issparse(columns) else columns, sharpness))

    def compare(self, rows: np.ndarray) -> Iterator[Similarities]:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            others = self._groups[some, None] != self._groups[self.neighbours]
            views = [
                sharpness * _standardised(features[some] @ neighbours, others)
                for features, neighbours, sharpness in self._views
            ]
            yield Similarities(some, others, views)


def _standardised(similarities: Any, counted: np.ndarray) -> np.ndarray:
    values = (similarities.toarray() if sparse.issparse(similarities) else similarities) * counted
    counts = np.maximum(counted.sum(axis=1, keepdims=True), 1).astype(np.float32)
    values = (values - values.sum(axis=1, keepdims=True) / counts) * counted
    return values / (np.sqrt((values**2).sum(axis=1, keepdims=True) / counts) + 1e-6)
