"""How much of a text a model's own texts know, against what each of those shows when it is left out."""

from dataclasses import dataclass

import numpy as np

from paircascade.abstention.screening.words import HASH_BITS, HashedWords

_FALSE_POSITIVE_RATE = 0.01
_HALF_KNOWN = 2
"""A word that this many texts have counts half, so that one near copy does not make a text familiar."""
_LENGTHS = 2 ** np.arange(1, 8)
_FEWEST_TEXTS = 30
_MOST_OF_MEDIAN = 0.8
"""Texts from one template hardly differ, and would otherwise leave no room for a new word."""
_WORDS_IN_KEY = 32
_KEY_WEIGHTS = np.arange(1.0, _WORDS_IN_KEY + 1) ** 3


@dataclass(frozen=True)
class Vocabulary:
    """The words of a sample of texts, and how familiar a text like them is at the least."""

    texts_with: np.ndarray
    """By a word's hash."""
    keys: frozenset[float]
    """Of the sample's texts, so that none counts towards itself."""
    thresholds: dict[int, np.ndarray]
    """By script, for the first few of `_LENGTHS`: the familiarity of a short text varies more."""

    @classmethod
    def fit(cls, words: HashedWords, label_words: HashedWords) -> "Vocabulary":
        keys, firsts = np.unique(_keys(words), return_index=True)
        words = words[np.isin(words.rows, firsts)]
        pairs = np.sort(words.rows << HASH_BITS | words.hashes)
        hashes, counts = np.unique(pairs[np.diff(pairs, prepend=-1) > 0] % 2**HASH_BITS, return_counts=True)
        texts_with = np.zeros(2**HASH_BITS, np.int16)
        texts_with[hashes] = counts
        texts_with[label_words.hashes] += _HALF_KNOWN
        scripts = words.by_script.argmax(axis=1)
        words = words[words.scripts == scripts[words.rows]]
        known = _known(texts_with[words.hashes] - 1)
        thresholds = {
            script: own
            for script in np.unique(scripts).tolist()
            if len(own := _fit_thresholds(words[words.scripts == script], known[words.scripts == script]))
        }
        return cls(texts_with, frozenset(keys.tolist()), thresholds)

    def is_unfamiliar(self, words: HashedWords, scripts: np.ndarray) -> np.ndarray:
        """A mask of the texts. Each is judged by its words in one script, which `scripts` gives."""
        is_own = np.array([key in self.keys for key in _keys(words).tolist()], dtype=np.int16)
        words = words[words.scripts == scripts[words.rows]]
        known = _known(self.texts_with[words.hashes] - is_own[words.rows])
        unfamiliar = np.zeros(words.texts, dtype=bool)
        for script, thresholds in self.thresholds.items():
            familiarity, lowest = _against(thresholds, words, known)
            unfamiliar |= (scripts == script) & (familiarity <= lowest)
        return unfamiliar


def _known(other_texts: np.ndarray) -> np.ndarray:
    """How well each word is known, from 0 to 1."""
    counts = np.maximum(other_texts, 0).astype(float)
    return counts / (counts + _HALF_KNOWN)


def _fit_thresholds(words: HashedWords, known: np.ndarray) -> np.ndarray:
    """From the start of each text, at every length that enough of them reach."""
    lengths, found = words.lengths, []
    for length in _LENGTHS:
        own = words.sums(known * (words.places < length))[lengths >= length] / length
        if len(own) >= _FEWEST_TEXTS:
            found.append(min(_low_quantile(own), _MOST_OF_MEDIAN * np.median(own)))
    if not (thresholds := np.array(found)).any():
        return thresholds
    # The texts that reach a length are often more familiar than those that stop short of it.
    familiarity, lowest = (each[lengths > 0] for each in _against(thresholds, words, known))
    shares = np.divide(familiarity, lowest, out=np.ones(len(lowest)), where=lowest > 0)
    return thresholds * min(_low_quantile(shares), 1)


def _against(thresholds: np.ndarray, words: HashedWords, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each text's familiarity, which is the mean of its words', and the threshold for its length."""
    measured = _LENGTHS[: len(thresholds)]
    lengths = np.clip(words.lengths, 1, 2 * measured[-1])
    familiarity = words.sums(known * (words.places < 2 * measured[-1])) / lengths
    return familiarity, np.interp(np.log(lengths), np.log(measured), thresholds)


def _low_quantile(values: np.ndarray) -> float:
    # By this method, a new value falls below it that often even if there are only a hundred.
    return float(np.quantile(values, _FALSE_POSITIVE_RATE, method="weibull"))


def _keys(words: HashedWords) -> np.ndarray:
    """Equal for texts that start alike, whatever their punctuation."""
    first = np.flatnonzero(words.places < _WORDS_IN_KEY)
    return np.bincount(
        words.rows[first], words.hashes[first] * _KEY_WEIGHTS[words.places[first]], words.texts
    )
