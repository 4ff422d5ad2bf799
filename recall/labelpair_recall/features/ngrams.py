"""Character n-gram TF-IDF, computed for many texts at once."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from paircore.languages import to_simplified, traditional_characters

MAX_CHARACTERS = 20_000
"""The rest of a longer text is not read."""

_CHARACTERS_AT_ONCE = 100_000
_ROW_BITS = 12
_HASH_BITS = np.uint64(64 - _ROW_BITS)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MOST_SHARE_TRADITIONAL = 0.02


@dataclass(frozen=True)
class Ngrams:
    """A TF-IDF vectoriser whose vocabulary is the hashes of character n-grams."""

    longest: int
    hashes: np.ndarray
    """Sorted. A column for each."""
    idf: np.ndarray
    """Each one's inverse document frequency, and last that of an n-gram that was never seen."""
    simplified: bool = False
    """Whether it was fitted on traditional Chinese read as simplified. Version 0.1.0 read it as written."""

    @classmethod
    def fit(cls, texts: Sequence[str], longest: int, most: int) -> "Ngrams":
        """Keep the `most` commonest n-grams."""
        parts = [np.unique(hashes, return_counts=True) for _, _, hashes, _ in _count(texts, longest, True)]
        hashes, which = np.unique(np.concatenate([part[0] for part in parts]), return_inverse=True)
        texts_with = np.bincount(which, np.concatenate([part[1] for part in parts]))
        kept = np.sort(np.argsort(-texts_with, kind="stable")[:most])
        # An unseen n-gram weighs as much as one that only its own training text has.
        frequency = np.append(texts_with[kept], 1)
        idf = (np.log((1 + len(texts)) / (1 + frequency)) + 1).astype(np.float32)
        return cls(longest, hashes[kept], idf, simplified=True)

    def transform(self, texts: Sequence[str]) -> sparse.csr_matrix:
        blocks = []
        for size, rows, hashes, counts in _count(texts, self.longest, self._simplifies):
            columns, known = self._index.find(hashes)
            weights = (1 + np.log(counts)) * self.idf[np.where(known, columns, -1)]
            # Unknown n-grams count towards the length. A new text would otherwise score higher than a
            # held-out training text does, and every threshold would be off.
            weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
            ends = np.searchsorted(rows[known], np.arange(size + 1))
            entries = (weights[known].astype(np.float32), columns[known], ends)
            blocks.append(sparse.csr_matrix(entries, shape=(size, len(self.hashes))))
        return sparse.vstack(blocks, format="csr")

    @cached_property
    def _index(self) -> "_Index":
        return _Index(self.hashes)

    @cached_property
    def _simplifies(self) -> bool:
        """A vocabulary that has traditional characters goes on reading them as they are."""
        if self.simplified:
            return True
        columns, known = self._index.find(_keys([traditional_characters()], 1))
        return not (np.exp(1 - self.idf[columns[known]]) > _MOST_SHARE_TRADITIONAL).any()


class _Index:
    """Finds hashes in a sorted array. They are spread evenly, so their leading bits nearly give the place."""

    def __init__(self, hashes: np.ndarray) -> None:
        bits = len(hashes).bit_length() + 1
        self._shift = _HASH_BITS - np.uint64(bits)
        sizes = np.bincount((hashes >> self._shift).view(np.int64), minlength=2**bits)
        self._starts = (np.cumsum(sizes) - sizes).astype(np.int32)
        self._hashes = np.append(hashes, np.uint64(2**64 - 1))

    def find(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each one is or would be, and whether it is there."""
        places = self._starts.take((wanted >> self._shift).view(np.int64))
        found = self._hashes.take(places)
        short = np.flatnonzero(found < wanted)
        while len(short):
            places[short] += 1
            found[short] = following = self._hashes.take(places[short])
            short = short[following < wanted[short]]
        return places, found == wanted


def _count(
    texts: Sequence[str], longest: int, simplify: bool
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """For each run of texts: its size, and the row, hash and count of every distinct n-gram, sorted."""
    run: list[str] = []
    characters = 0
    for number, text in enumerate(texts, 1):
        normalised = _normalised(text[:MAX_CHARACTERS])
        run.append(to_simplified(normalised) if simplify else normalised)
        characters += len(run[-1])
        if characters >= _CHARACTERS_AT_ONCE or len(run) == 2**_ROW_BITS or number == len(texts):
            keys, counts = np.unique(_keys(run, longest), return_counts=True)
            rows = keys >> _HASH_BITS
            yield len(run), rows.astype(np.int64), keys ^ (rows << _HASH_BITS), counts
            run, characters = [], 0


def _normalised(text: str) -> str:
    # This is NFKC. In two steps Python sees that Chinese has nothing to compose, and skips the slow part.
    composed = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text))
    return " ".join(composed.casefold().split())


def _keys(texts: Sequence[str], longest: int) -> np.ndarray:
    """A number for each n-gram: its row in the high bits and its hash in the others."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), dtype="<u4").astype(np.uint64)
    rows = np.repeat(np.arange(len(texts), dtype=np.uint64), [len(text) for text in texts])
    hashes = np.ones(len(codes), dtype=np.uint64)
    keys = []
    for offset in range(longest):
        count = max(len(codes) - offset, 0)
        hashes = (hashes[:count] ^ codes[offset:]) * _MIXER
        hashes ^= hashes >> np.uint64(29)
        within_one_text = rows[:count] == rows[offset:]
        keys.append(((rows[:count] << _HASH_BITS) | (hashes >> np.uint64(_ROW_BITS)))[within_one_text])
    return np.concatenate(keys)
