"""A storable index that finds which known text a new one is a copy of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from paircore.near_copies.clusters import cluster
from paircore.near_copies.signatures import BANDS, Signatures, compared_text
from paircore.records import Record

_MOST_COMPARED = 4
"""Of the texts with one key. Boilerplate gives many texts one key, but near copies share others too."""


@dataclass(frozen=True)
class CopyIndex:
    """The signatures of some records, which hold none of their text. Each takes 268 bytes."""

    known: Signatures

    @classmethod
    def build(cls, records: Sequence[Record]) -> "CopyIndex":
        return cls(cluster(Signatures.of(list(map(compared_text, records))))[1])

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "CopyIndex":
        return cls(Signatures(*(arrays[each.name] for each in fields(Signatures))))

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self.known))

    def find(self, records: Sequence[Record]) -> np.ndarray:
        """For each record, the first row that it is a copy of, or else its nearest near copy, or -1."""
        new = Signatures.of(list(map(compared_text, records)))
        found = np.array([self._row_of_digest.get(each, -1) for each in new.digests.tolist()], dtype=np.int64)
        rows, candidates = self._candidates(new, np.flatnonzero((found < 0) & (new.thresholds <= 1)))
        margins = new.margin(rows, self.known, candidates)
        order = np.argsort(-margins, kind="stable")[: np.count_nonzero(margins >= 0)]
        matched, best = np.unique(rows[order], return_index=True)
        found[matched] = candidates[order[best]]
        return found

    def _candidates(self, new: Signatures, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct pairs of a new row and a known one that share a key."""
        (keys, owners), wanted = self._sorted_keys, new.band_keys(rows).ravel()
        places = np.searchsorted(keys, wanted)[:, None] + np.arange(_MOST_COMPARED)
        is_hit = keys.take(places, mode="clip") == wanted[:, None]
        size = max(len(self.known.digests), 1)
        pairs = np.unique(rows[np.nonzero(is_hit)[0] // BANDS] * size + owners[places[is_hit]])
        return pairs // size, pairs % size

    @cached_property
    def _row_of_digest(self) -> dict[int, int]:
        return {digest: row for row, digest in reversed([*enumerate(self.known.digests.tolist())]) if digest}

    @cached_property
    def _sorted_keys(self) -> tuple[np.ndarray, np.ndarray]:
        """With a last key that no text has, and the row of each of the others."""
        rows = np.flatnonzero(self.known.thresholds <= 1)
        keys = self.known.band_keys(rows).ravel()
        order = np.argsort(keys, kind="stable")
        return np.append(keys[order], np.iinfo(np.int64).max), rows[order // BANDS]
