"""Finding the texts that share the most rare n-grams with another."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from labelpair_recall.features.lexical import LexicalFeatures
from labelpair_recall.features.standardiser import Standardiser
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
    """An inverted index of rare n-grams, for nearest-neighbour search."""

    features: LexicalFeatures
    by_ngram: sparse.csr_matrix
    checksums: np.ndarray
    """A checksum of each text, by which none is taken for its own neighbour."""

    @classmethod
    def fit(cls, records: Sequence[Record], settings: Settings) -> "TextIndex":
        features = LexicalFeatures.fit(records, settings)
        rows = features(records)
        rows.data *= (rows.getnnz(axis=0) <= max(_RARE_SHARE * len(records), _ALWAYS_RARE))[rows.indices]
        rows.eliminate_zeros()
        return cls(features, rows.T.tocsr(), _checksums(records))

    def nearest(self, records: Sequence[Record], count: int) -> tuple[np.ndarray, np.ndarray]:
        """Two records × count arrays, nearest first: the neighbours' indices and similarities, up to 1."""
        count, indices, similarities = min(count, len(self.checksums)), [], []
        for start in range(0, len(records), _RECORDS_AT_ONCE):
            some = records[start : start + _RECORDS_AT_ONCE]
            found = (self.features(some) @ self.by_ngram).toarray()
            found[_checksums(some)[:, None] == self.checksums] = 0
            best = np.argpartition(-found, count - 1, axis=1)[:, :count]
            order = np.argsort(-np.take_along_axis(found, best, axis=1), axis=1, kind="stable")
            indices.append(np.take_along_axis(best, order, axis=1))
            similarities.append(np.take_along_axis(found, indices[-1], axis=1))
        return np.concatenate(indices), np.concatenate(similarities)

    def graph(self, records: Sequence[Record], count: int) -> sparse.csr_matrix:
        """Records × indexed texts. A row's weights add up to 1, or to 0 if it shares nothing with any."""
        indices, similarities = self.nearest(records, count)
        weights = similarities**2 / np.maximum((similarities**2).sum(axis=1, keepdims=True), 1e-12)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return sparse.csr_matrix(
            (weights.ravel(), indices.ravel(), starts), (len(records), len(self.checksums))
        )

    def state(self) -> State:
        values, arrays = self.features.state()
        parts = {f"index_{name}": getattr(self.by_ngram, name) for name in ("data", "indices", "indptr")}
        return values, arrays | parts | {"marks": self.checksums}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "TextIndex":
        parts = tuple(arrays[f"index_{name}"] for name in ("data", "indices", "indptr"))
        by_ngram = sparse.csr_matrix(parts, (len(parts[2]) - 1, len(arrays["marks"])))
        return cls(LexicalFeatures.restore(values, arrays), by_ngram, arrays["marks"])


@dataclass(frozen=True)
class Neighbourhood:
    """Smooths a text's encoder features with those of the unlabelled texts that are worded like it.

    The encoder reads only a text's start, and noisily. The neighbours are found by the whole text.
    """

    index: TextIndex
    standardiser: Standardiser
    rows: np.ndarray
    """The indexed texts' standardised features."""
    size: int

    def means(self, records: Sequence[Record]) -> np.ndarray:
        return self.index.graph(records, self.size) @ self.rows

    def state(self) -> State:
        values, arrays = self.index.state()
        return values | {"size": self.size}, arrays | {"neighbours": self.rows}

    @classmethod
    def restore(
        cls, values: dict[str, Any], arrays: dict[str, np.ndarray], standardiser: Standardiser
    ) -> "Neighbourhood":
        return cls(TextIndex.restore(values, arrays), standardiser, arrays["neighbours"], values["size"])


def _checksums(records: Sequence[Record]) -> np.ndarray:
    return np.array([zlib.crc32(text_key(record.text).encode()) for record in records], dtype=np.uint32)
