"""The words of many texts at once, as hashes. In a script without spaces, two characters count as a word."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

HASH_BITS = 22
_LATIN, _GREEK, _CYRILLIC, _HEBREW, _ARABIC, _INDIC, _OTHER, _THAI, _HANGUL, _KANA, _HAN = range(1, 12)
SCRIPTS = _HAN + 1
"""How many there are, with 0 for what is no letter. From Thai on, they are read in pairs of characters."""
_SCRIPT_FROM = {
    0: _LATIN, 0x370: _GREEK, 0x400: _CYRILLIC, 0x530: _OTHER, 0x590: _HEBREW, 0x600: _ARABIC,
    0x900: _INDIC, 0xE00: _THAI, 0x1100: _OTHER, 0x1E00: _LATIN, 0x1F00: _OTHER, 0x3040: _KANA,
    0x3100: _OTHER, 0x3400: _HAN, 0xA000: _OTHER, 0xAC00: _HANGUL, 0xD800: _OTHER,
    0xFF00: _LATIN, 0xFF66: _KANA,
}  # fmt: skip
_MIXERS = np.random.RandomState(0).randint(2**31, size=16).astype(np.uint32) * np.uint32(2) + np.uint32(1)


@dataclass(frozen=True)
class HashedWords:
    """Each word's text, script and hash, in reading order."""

    texts: int
    rows: np.ndarray
    scripts: np.ndarray
    hashes: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> "HashedWords":
        codes = np.frombuffer(" ".join(["", *texts, ""]).encode("utf-32-le", "replace"), dtype="<u4")
        scripts = _script_table().take(codes, mode="clip")
        unspaced = scripts >= _THAI
        spaced = (scripts > 0) & ~unspaced
        opens = spaced & ~np.roll(spaced, 1)
        # The last character of a run is in the pair before it, unless it stands alone.
        starts = np.flatnonzero(opens | (unspaced & (np.roll(unspaced, -1) | ~np.roll(unspaced, 1))))
        hashes = codes[starts] * _MIXERS[0] + codes[starts + 1] * unspaced[starts + 1] * _MIXERS[1]
        if len(letters := np.flatnonzero(spaced)):
            firsts = np.flatnonzero(opens[letters])
            places = np.arange(len(letters)) - np.repeat(firsts, np.diff(firsts, append=len(letters)))
            hashes[opens[starts]] = np.add.reduceat(codes[letters] * _MIXERS[places % len(_MIXERS)], firsts)
        ends = np.searchsorted(starts, np.cumsum([len(text) + 1 for text in texts], dtype=int))
        rows = np.repeat(np.arange(len(texts)), np.diff(ends, prepend=0))
        words = cls(len(texts), rows, scripts[starts], (hashes >> np.uint32(32 - HASH_BITS)).astype(int))
        return words._with_kanji_as_kana()

    def __getitem__(self, kept: np.ndarray) -> "HashedWords":
        return HashedWords(self.texts, self.rows[kept], self.scripts[kept], self.hashes[kept])

    @cached_property
    def by_script(self) -> np.ndarray:
        """Texts × scripts: how many words."""
        counts = np.bincount(self.rows * SCRIPTS + self.scripts, minlength=self.texts * SCRIPTS)
        return counts.reshape(self.texts, SCRIPTS)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(np.searchsorted(self.rows, np.arange(self.texts + 1)))

    @cached_property
    def places(self) -> np.ndarray:
        """How many words of its text come before each one."""
        return np.arange(len(self.rows)) - np.repeat(np.cumsum(self.lengths) - self.lengths, self.lengths)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each text, the sum of its words' values."""
        return np.bincount(self.rows, values, minlength=self.texts)

    def _with_kanji_as_kana(self) -> "HashedWords":
        is_japanese = self.by_script[:, _KANA] > self.by_script[:, _HAN] / 10
        if not is_japanese.any():
            return self
        scripts = np.where(is_japanese[self.rows] & (self.scripts == _HAN), _KANA, self.scripts)
        return HashedWords(self.texts, self.rows, scripts, self.hashes)


@cache
def _script_table() -> np.ndarray:
    codes = np.arange(2**16, dtype="<u4")
    scripts = np.repeat(list(_SCRIPT_FROM.values()), np.diff([*_SCRIPT_FROM, len(codes)]))
    return (scripts * np.char.isalpha(codes.view("<U1"))).astype(np.uint8)
