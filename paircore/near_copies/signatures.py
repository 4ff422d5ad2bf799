"""A text's digest and its MinHash signature, by one-permutation hashing of its pairs of tokens."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from paircore.languages import to_simplified
from paircore.records import Record

BANDS = 24

_BIN_BITS = 7
_BINS = 1 << _BIN_BITS
_THRESHOLD_BY_WORDS = (30, 80), (0.85, 0.55)
"""In a shorter text one word may change the meaning, so it has only exact copies. Two translations of an
abstract share about half of their pairs, and two abstracts of one field under a third."""
_DISTINCTIVE_TITLE_BYTES = 40
_CHARACTERS_AT_ONCE, _ROWS_AT_ONCE = 1 << 16, 4096
_FIRST_IDEOGRAPH = 0x2E80
"""From here on a character is a token, and counts as half a word."""
_UNSEEN, _SEPARATOR = 0, 1
_folded = np.zeros(0x110000, dtype=np.uint32)
"""By code point, filled in as characters are met."""


def compared_text(record: Record) -> str:
    """Without the assignee, who may change, unless all the rest is a title that many patents have."""
    rest = {field: text for field, text in record.fields.items() if text and field != "assignee"}
    text = " ".join(rest.values())
    is_common = rest.keys() <= {"title"} and len(text.encode(errors="replace")) < _DISTINCTIVE_TITLE_BYTES
    return record.text if is_common else text


@dataclass(frozen=True)
class Signatures:
    """What texts are compared by. Case, width, spacing and punctuation don't count."""

    digests: np.ndarray
    """Equal for exact copies. 0 for a text that has only punctuation, which is a copy of nothing."""
    minhashes: np.ndarray
    """Texts × bins, with 0 in an empty bin."""
    thresholds: np.ndarray
    """The least Jaccard index that a near copy has with the text. Infinite for a short text."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Signatures":
        batch = np.cumsum([len(text) + _BINS for text in texts], dtype=np.int64) // _CHARACTERS_AT_ONCE
        bounds = [0, *(np.flatnonzero(np.diff(batch)) + 1).tolist(), len(texts)]
        return cls.joined(
            [_signatures(list(map(to_simplified, texts[at:end]))) for at, end in pairwise(bounds)]
        )

    @classmethod
    def joined(cls, parts: Sequence["Signatures"]) -> "Signatures":
        return cls(*(np.concatenate([vars(part)[each.name] for part in parts]) for each in fields(cls)))

    def band_keys(self, rows: np.ndarray) -> np.ndarray:
        """Rows × bands, for locality-sensitive hashing: near copies all but surely share a key."""
        keys = np.zeros((len(rows), BANDS), dtype=np.int64)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            own = self.minhashes[rows[start : start + _ROWS_AT_ONCE]]
            # An empty bin takes the value of the last filled one, so a band's three bins lie far apart.
            filled = np.maximum.accumulate(np.where(own, np.arange(_BINS, dtype=np.uint8), 0), axis=1)
            bins = filled[:, _BINS - 1 - np.arange(3 * BANDS) * _BINS // (3 * BANDS)]
            first, second, third = np.split(np.take_along_axis(own, bins, 1).astype(np.int64), 3, axis=1)
            keys[start : start + _ROWS_AT_ONCE] = np.arange(BANDS) << 48 | first << 32 | second << 16 | third
        return keys

    def similarity_of(self, row: int, other: int) -> float:
        """The estimated Jaccard index of two of the texts."""
        ours, theirs = self.minhashes[row], self.minhashes[other]
        return float(1 - np.count_nonzero(ours != theirs) / np.count_nonzero(ours | theirs))

    def margin(self, rows: np.ndarray, others: "Signatures", other_rows: np.ndarray) -> np.ndarray:
        """How far that index is, for each pair of rows, above both of their thresholds."""
        margins = 1 - np.maximum(self.thresholds[rows], others.thresholds[other_rows])
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            ours, theirs = self.minhashes[rows[part]], others.minhashes[other_rows[part]]
            differing, used = (np.count_nonzero(each, axis=1) for each in (ours != theirs, ours | theirs))
            margins[part] -= differing / used
        return np.asarray(margins)


def _signatures(texts: Sequence[str]) -> Signatures:
    codes = _folded_codes(" ".join([*texts, ""]))
    ends = np.cumsum([len(text) + 1 for text in texts], dtype=np.int64)
    places = np.flatnonzero(codes != _SEPARATOR)
    letters, bounds = codes[places], np.searchsorted(places, [0, *ends])
    digests = b"".join(
        hashlib.blake2b(letters[start:end].data, digest_size=8).digest() if end > start else bytes(8)
        for start, end in pairwise(bounds.tolist())
    )

    is_ideograph, before = letters >= _FIRST_IDEOGRAPH, codes[places - 1]
    starts = np.flatnonzero(is_ideograph | (before == _SEPARATOR) | (before >= _FIRST_IDEOGRAPH))
    before[starts] = 0
    # Summing over pairs of letters tells anagrams apart.
    tokens = _mixed(np.add.reduceat(_mixed(letters << 11 ^ before), starts, dtype=np.uint32))
    row = np.repeat(np.arange(len(texts)), np.diff(np.searchsorted(starts, bounds)))
    pairs = np.flatnonzero(row[1:] == row[:-1])
    hashes = _mixed(tokens[pairs] * np.uint32(31) + tokens[pairs + 1])
    bins = np.zeros(len(texts) * _BINS, dtype=np.uint16)
    np.maximum.at(bins, row[pairs] * _BINS + (hashes >> 32 - _BIN_BITS), hashes.astype(np.uint16) | 1)
    minhashes = bins.reshape(len(texts), _BINS)

    words = np.bincount(row, np.where(is_ideograph[starts], 0.5, 1), len(texts))
    # A text that repeats a few words is short too. Some pairs share a bin, hence the factor.
    words = np.minimum(words, 1.4 * np.count_nonzero(minhashes, axis=1))
    thresholds = np.interp(words, *_THRESHOLD_BY_WORDS, left=np.inf).astype(np.float32)
    return Signatures(np.frombuffer(digests, dtype="<i8"), minhashes, thresholds)


def _folded_codes(text: str) -> np.ndarray:
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")
    if not (codes := _folded.take(points)).all():
        for point in np.unique(points[codes == _UNSEEN]).tolist():
            plain = unicodedata.normalize("NFKC", chr(point)).casefold()
            kept = [each for each in plain if unicodedata.category(each)[0] not in "PZC"]
            _folded[point] = (ord(kept[0]) if len(kept) == 1 else point) if kept else _SEPARATOR
        codes = _folded.take(points)
    return codes


def _mixed(values: np.ndarray) -> np.ndarray:
    """A multiply-xorshift hash of 32 bits."""
    values = (values ^ values >> 15) * np.uint32(0x9E3779B1)
    values = (values ^ values >> 13) * np.uint32(0x85EBCA77)
    return np.asarray(values ^ values >> 16)
