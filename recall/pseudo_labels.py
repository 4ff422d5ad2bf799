"""Choosing the unlabelled rows whose guessed labels are worth learning from."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from recall.choosing import answers

_PROPAGATION_STEPS = 10
_FROM_NEIGHBOURS = 0.5


@dataclass(frozen=True)
class Guesses:
    """What a model says of each row of the pool."""

    targets: np.ndarray
    sureness: np.ndarray
    """The chance that the row's whole answer is right."""

    @classmethod
    def of(cls, chances: np.ndarray, threshold: float | None) -> "Guesses":
        return cls.that(answers(chances, threshold), chances, threshold)

    @classmethod
    def that(cls, targets: np.ndarray, chances: np.ndarray, threshold: float | None) -> "Guesses":
        right = np.where(targets, chances, 1 if threshold is None else 1 - chances)
        return cls(targets, right.prod(axis=1))

    def surest(self, true_targets: np.ndarray, count: float, least: float) -> np.ndarray:
        """A mask of about `count` rows, in which each class has at most its share of the labelled rows.

        Each class thus has a threshold of its own, which is never below `least`.
        """
        sizes = true_targets.sum(axis=0)
        shares = np.bincount(_classes(true_targets, sizes), minlength=len(sizes) + 1) / max(
            len(true_targets), 1
        )
        classes = _classes(self.targets, sizes)
        order = np.lexsort((-self.sureness, classes))
        places = np.empty(len(order), dtype=np.int64)
        places[order] = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
        return (places < np.ceil(count * shares)[classes]) & (self.sureness >= least)


def _classes(targets: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each row's rarest label. "None fits" is one more class."""
    return np.where(targets.any(axis=1), np.where(targets, sizes, np.inf).argmin(axis=1), len(sizes))


def propagated(chances: np.ndarray, graph: sparse.csr_matrix) -> np.ndarray:
    """Label propagation: each row's chances, mixed with its neighbours' until they settle."""
    heard = _FROM_NEIGHBOURS * np.asarray(graph.sum(axis=1))
    spread = chances
    for _ in range(_PROPAGATION_STEPS):
        spread = (1 - heard) * chances + _FROM_NEIGHBOURS * (graph @ spread)
    return spread
