"""Finding the texts that share the most rare n-grams with another."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from labelpair_recall.features.lexical import LexicalFeatures
from labelpair_recall.scorers.base import State
from paircore.records import Record
from paircore.settings.schema import Settings
from paircore.splits import text_key

# Commoner n-grams would be nearly all of the work, and say little about a text's subject.
_RARE_SHARE = 0.03
_ALWAYS_RARE = 30
_RECORDS_AT_ONCE = 256


@dataclass(frozen=True)
class TextIndex:
    features: LexicalFeatures
    by_ngram: sparse.csr_matrix
    marks: np.ndarray
    """A checksum of each text, by which none is taken for its own neighbour."""

    @classmethod
    def fit(cls, records: Sequence[Record], settings: Settings) -> "TextIndex":
        features = LexicalFeatures.fit(records, settings)
        rows = features(records)
        rows.data *= (rows.getnnz(axis=0) <= max(_RARE_SHARE * len(records), _ALWAYS_RARE))[rows.indices]
        rows.eliminate_zeros()
        return cls(features, rows.T.tocsr(), _marks(records))

    def nearest(self, records: Sequence[Record], count: int) -> tuple[np.ndarray, np.ndarray]:
        """Two records × count arrays, nearest first: the neighbours' places and their likeness, up to 1."""
        count, places, similarities = min(count, len(self.marks)), [], []
        for start in range(0, len(records), _RECORDS_AT_ONCE):
            some = records[start : start + _RECORDS_AT_ONCE]
            found = (self.features(some) @ self.by_ngram).toarray()
            found[_marks(some)[:, None] == self.marks] = 0
            best = np.argpartition(-found, count - 1, axis=1)[:, :count]
            order = np.argsort(-np.take_along_axis(found, best, axis=1), axis=1, kind="stable")
            places.append(np.take_along_axis(best, order, axis=1))
            similarities.append(np.take_along_axis(found, places[-1], axis=1))
        return np.concatenate(places), np.concatenate(similarities)

    def graph(self, records: Sequence[Record], count: int) -> sparse.csr_matrix:
        """Records × indexed texts. A row's weights add up to 1, or to 0 if it shares nothing with any."""
        places, similarities = self.nearest(records, count)
        weights = similarities**2 / np.maximum((similarities**2).sum(axis=1, keepdims=True), 1e-12)
        starts = np.arange(0, places.size + 1, places.shape[1])
        return sparse.csr_matrix((weights.ravel(), places.ravel(), starts), (len(records), len(self.marks)))

    def state(self) -> State:
        values, arrays = self.features.state()
        parts = {f"index_{name}": getattr(self.by_ngram, name) for name in ("data", "indices", "indptr")}
        return values, arrays | parts | {"marks": self.marks}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "TextIndex":
        parts = tuple(arrays[f"index_{name}"] for name in ("data", "indices", "indptr"))
        by_ngram = sparse.csr_matrix(parts, (len(parts[2]) - 1, len(arrays["marks"])))
        return cls(LexicalFeatures.restore(values, arrays), by_ngram, arrays["marks"])


def _marks(records: Sequence[Record]) -> np.ndarray:
    return np.array([zlib.crc32(text_key(record.text).encode()) for record in records], dtype=np.uint32)
