"""Choosing the unlabelled rows whose pseudo-labels are worth learning from."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelpair_recall.shortlist import answers

_PROPAGATION_STEPS = 10
_FROM_NEIGHBOURS = 0.5


@dataclass(frozen=True)
class PseudoLabels:
    """What a model says of each row of the pool."""

    targets: np.ndarray
    confidence: np.ndarray
    """The probability that the row's whole answer is right."""

    @classmethod
    def of(cls, probabilities: np.ndarray, threshold: float | None) -> "PseudoLabels":
        return cls.given(answers(probabilities, threshold), probabilities, threshold)

    @classmethod
    def given(cls, targets: np.ndarray, probabilities: np.ndarray, threshold: float | None) -> "PseudoLabels":
        right = np.where(targets, probabilities, 1 if threshold is None else 1 - probabilities)
        return cls(targets, right.prod(axis=1))

    def most_confident(self, true_targets: np.ndarray, count: float, least: float) -> np.ndarray:
        """A mask of about `count` rows, in which each class has at most its share of the labelled rows.

        Each class thus has a threshold of its own, which is never below `least`.
        """
        sizes = true_targets.sum(axis=0)
        counts = np.bincount(_classes(true_targets, sizes), minlength=len(sizes) + 1)
        shares = counts / max(len(true_targets), 1)
        classes = _classes(self.targets, sizes)
        order = np.lexsort((-self.confidence, classes))
        ranks = np.empty(len(order), dtype=np.int64)
        ranks[order] = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
        return (ranks < np.ceil(count * shares)[classes]) & (self.confidence >= least)


def _classes(targets: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each row's rarest label. "None fits" is one more class."""
    return np.where(targets.any(axis=1), np.where(targets, sizes, np.inf).argmin(axis=1), len(sizes))


def propagated(probabilities: np.ndarray, graph: sparse.csr_matrix) -> np.ndarray:
    """Label propagation: each row's probabilities, mixed with its neighbours' until they settle."""
    from_neighbours = _FROM_NEIGHBOURS * np.asarray(graph.sum(axis=1))
    spread = probabilities
    for _ in range(_PROPAGATION_STEPS):
        spread = (1 - from_neighbours) * probabilities + _FROM_NEIGHBOURS * (graph @ spread)
    return spread
