"""Taking a pool row's own pseudo-label out of its scores.

The pool is usually the very export that is labelled next. A row that recall learnt from would repeat its
pseudo-label with a confidence that no held-out row has, and no threshold would hold for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paircore.near_copies.index import CopyIndex
from paircore.records import Record

_INDEX = "index_"
_MOST_MULTIPLE = 2.0
"""Of a pool row's influence that its near copy can have, which also gets that row's vote in a student."""


@dataclass(frozen=True)
class SelfInfluence:
    """How much each pool row's scores owe to the pseudo-labels of its own group."""

    index: CopyIndex
    influence: np.ndarray
    """Pool rows × labels × scorers: the scores less the leave-one-group-out ones. Any student comes last."""
    left_out: np.ndarray
    """Pool rows × scorers: the leave-one-group-out scores' dot product with the influence."""
    reranker: np.ndarray
    """A mask of the pool rows that the reranker learnt from, and so may not score."""

    @classmethod
    def of(
        cls, pool: Sequence[Record], scores: np.ndarray, influence: np.ndarray, reranker: np.ndarray
    ) -> "SelfInfluence":
        left_out = ((scores - influence) * influence).sum(axis=1)
        return cls(CopyIndex.build(pool), influence.astype(np.float32), left_out, reranker)

    def removed_from(self, scores: np.ndarray, records: Sequence[Record], scorers: list[int]) -> np.ndarray:
        """A pool row gets its leave-one-group-out scores. A near copy loses as much as it has in excess."""
        found, scores = self.index.find(records), scores.astype(np.float64)
        rows, twins = found >= 0, found[found >= 0]
        influence = self.influence[twins][..., scorers].astype(np.float64)
        excess = (scores[rows] * influence).sum(axis=1) - self.left_out[twins][:, scorers]
        multiple = excess / np.maximum((influence**2).sum(axis=1), 1e-12)
        scores[rows] -= multiple.clip(0, _MOST_MULTIPLE)[:, None] * influence
        return scores

    def known_to_reranker(self, records: Sequence[Record]) -> np.ndarray:
        rows = self.index.find(records)
        return (rows >= 0) & self.reranker[rows]

    def arrays(self) -> dict[str, np.ndarray]:
        own = {name: getattr(self, name) for name in ("influence", "left_out", "reranker")}
        return own | {_INDEX + name: array for name, array in self.index.arrays().items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "SelfInfluence":
        index = {name.removeprefix(_INDEX): arrays[name] for name in arrays if name.startswith(_INDEX)}
        return cls(CopyIndex.from_arrays(index), arrays["influence"], arrays["left_out"], arrays["reranker"])
