"""Keywords: the words that set a label's texts apart from the others, and one text's key phrases by RAKE."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import groupby

import numpy as np

from paircore.records import Record
from paircore.settings.schema import ProfileSettings
from pairgen.words import WordSplitter, has_chinese

MAX_CHARACTERS = 500
"""How much of a text is read: its subject is clear by then, and segmenting is slow."""

# Whole numbers, so that taking a text out of a sum is exact.
_ONCE, _REPEATED, _IN_TITLE = 2, 3, 6
_MIN_LIFT = 1.5
_MAX_RAKE_CHARACTERS = 4000
_LONGEST_PHRASE = 5
"""In words. A longer run is a list without commas, and would win by its length alone."""


def weigh_words(record: Record, splitter: WordSplitter) -> dict[str, int]:
    """How much each word says about the record. An assignee names an owner, not a subject."""
    body = " ".join(text for role, text in record.fields.items() if role not in ("title", "assignee"))
    counts = Counter(splitter.words(body[:MAX_CHARACTERS]))
    weights = {word: _ONCE if count == 1 else _REPEATED for word, count in counts.items()}
    return weights | dict.fromkeys(splitter.words(record.fields.get("title", "")[:MAX_CHARACTERS]), _IN_TITLE)


class WordTable:
    """The weighted words of some rows, as numbers."""

    def __init__(self, weights_by_row: Mapping[int, Mapping[str, int]]) -> None:
        # Ties go to the earlier word, so the longer and more specific ones come first.
        self.words = sorted(set().union(*weights_by_row.values()), key=lambda word: (-len(word), word))
        number = {word: index for index, word in enumerate(self.words)}
        self.rows = {
            row: np.array([[number[word] for word in weights], list(weights.values())], dtype=np.int64)
            for row, weights in weights_by_row.items()
        }
        self.total_weights = self.tally(self.rows)[0]

    def tally(self, rows: Collection[int]) -> tuple[np.ndarray, np.ndarray]:
        """For every word, its summed weight in `rows` and how many of them have it."""
        words, weights = np.hstack([np.empty((2, 0), dtype=np.int64), *(self.rows[row] for row in rows)])
        size = len(self.words)
        return np.bincount(words, weights, minlength=size), np.bincount(words, minlength=size)


class LabelWords:
    """The words of one label's rows, set against those of the table's other rows."""

    def __init__(self, table: WordTable, rows: Collection[int]) -> None:
        self._table = table
        self.rows = frozenset(rows)
        weights, texts = table.tally(rows)
        self._words = np.flatnonzero(texts)
        self._weights, self._texts = weights[self._words], texts[self._words]
        self._other_weights = table.total_weights[self._words] - self._weights

    def keywords(self, count: int, without: Sequence[int] = ()) -> tuple[str, ...]:
        """The best words, as if the table lacked the rows `without`."""
        scores = self._scores(without)
        useful = np.flatnonzero(scores > 0)
        chosen: list[str] = []
        for index in useful[np.argsort(-scores[useful], kind="stable")]:
            if len(chosen) == count:
                break
            word = self._table.words[self._words[index]]
            if not any(_repeats(word, earlier) for earlier in chosen):
                chosen.append(word)
        return tuple(chosen)

    def typicality(self) -> dict[int, float]:
        """For each of the label's rows, how closely its words follow the label's."""
        scores = np.zeros(len(self._table.words))
        scores[self._words] = np.maximum(self._scores(()), 0)
        typicality = {}
        for row in self.rows:
            words, weights = self._table.rows[row]
            # The constant keeps a text of one or two good words from winning.
            typicality[row] = float(np.sqrt(scores[words]) @ weights / (np.linalg.norm(weights) + _IN_TITLE))
        return typicality

    def _scores(self, without: Sequence[int]) -> np.ndarray:
        """A word scores by how common it is in the label, and more by how much rarer it is elsewhere."""
        own = [row for row in without if row in self.rows]
        others = [row for row in without if row not in self.rows]
        own_weights, own_texts = self._table.tally(own)
        weights, texts = self._weights - own_weights[self._words], self._texts - own_texts[self._words]
        other_weights = self._other_weights - (self._table.tally(others)[0][self._words] if others else 0)
        size = len(self.rows) - len(own)
        other_size = len(self._table.rows) - len(self.rows) - len(others)

        rate = weights / max(size, 1)
        other_rate = (other_weights + 1) / (other_size + 1)
        # One text's word may be an accident; each further text makes that less likely.
        reliability = 1 - 0.85 / np.maximum(texts, 1)
        return rate * reliability * np.log(np.maximum(rate / other_rate / _MIN_LIFT, 1)) ** 1.5


def _repeats(word: str, earlier: str) -> bool:
    """Whether two words say the same: 电池 and 锂电池, or charge and charged."""
    short, long = sorted((word, earlier), key=len)
    if short not in long:
        return False
    return has_chinese(short) or long.removeprefix(short) in ("s", "es", "d", "ed", "ing")


def key_phrases(text: str, count: int) -> list[str]:
    """By RAKE, the best first. A phrase is a run of words between punctuation and stop words."""
    splitter = _splitter()
    runs = groupby(splitter.pieces(text[:_MAX_RAKE_CHARACTERS]), splitter.is_word)
    phrases = [tuple(words) for are_words, words in runs if are_words]
    phrases = [phrase for phrase in phrases if len(phrase) <= _LONGEST_PHRASE]
    frequency: Counter[str] = Counter()
    degree: Counter[str] = Counter()
    for phrase in phrases:
        for word in phrase:
            frequency[word] += 1
            degree[word] += len(phrase)
    best = sorted(dict.fromkeys(phrases), key=lambda own: -sum(degree[w] / frequency[w] for w in own))
    return [("" if all(map(has_chinese, phrase)) else " ").join(phrase) for phrase in best[:count]]


@cache
def _splitter() -> WordSplitter:
    # Without the user's word lists, which a model folder does not take with it.
    return WordSplitter(ProfileSettings())
